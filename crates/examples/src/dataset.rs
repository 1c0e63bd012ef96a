//! A design and its response, in memory.

use crate::table::Levels;
use gramlin_linalg_gpu::Block;
use gramlin_linalg_gpu::faer::MatRef;

/// Finite predictors and a finite response, with their names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dataset {
    /// The name of the response.
    pub response: String,
    /// One name for each column of X. The last is [`Dataset::INTERCEPT`].
    pub terms: Vec<String>,
    /// X, row after row. Each row ends with the intercept's 1.
    pub rows: Vec<f64>,
    /// The response, one value for each row.
    pub y: Vec<f64>,
    /// The predictors that are not in X, because they are categories.
    pub factors: Vec<Factor>,
    /// A prior weight for each row, 0 or more.
    pub weights: Option<Vec<f64>>,
    /// A known term of each row's linear predictor.
    pub offset: Option<Vec<f64>>,
    /// Each row's fold or cluster.
    pub groups: Option<Levels>,
    /// The number of the file's rows that are not here, because they lack a value.
    pub left_out: usize,
}

/// A column of categories.
#[derive(Clone, Debug, PartialEq)]
pub struct Factor {
    /// The column's.
    pub name: String,
    /// The column of X that it stands before.
    pub before: usize,
    /// In sorted order. The first is the reference.
    pub levels: Vec<String>,
    /// Each row's level.
    pub codes: Vec<u32>,
}

impl Dataset {
    /// The name of the column of ones.
    pub const INTERCEPT: &str = "(intercept)";

    /// X, with the column of ones last.
    pub fn x(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.rows, self.y.len(), self.terms.len())
    }

    /// The predictors in order, with no column of ones.
    pub fn blocks(&self) -> Vec<Block<'_>> {
        let (mut blocks, mut first) = (Vec::new(), 0);
        for factor in self.factors.iter().map(Some).chain([None]) {
            let end = factor.map_or(self.terms.len() - 1, |factor| factor.before);
            if end > first || blocks.is_empty() && factor.is_none() {
                blocks.push(
                    Block::dense(self.x().get(.., first..end)).labelled(&self.terms[first..end]),
                );
            }
            blocks.extend(factor.map(|Factor { name, levels, codes, .. }| {
                Block::factor(codes, levels.len()).named(name).labelled(levels).with_reference(0)
            }));
            first = end;
        }
        blocks
    }

    /// The number of coefficients, with the intercept.
    pub fn columns(&self) -> usize {
        self.terms.len() + self.factors.iter().map(|factor| factor.levels.len() - 1).sum::<usize>()
    }

    pub(crate) fn retain_columns(&mut self, is_kept: &[bool]) {
        let (mut of_entries, mut of_terms) = (is_kept.iter().cycle(), is_kept.iter());
        self.rows.retain(|_| of_entries.next() == Some(&true));
        self.terms.retain(|_| of_terms.next() == Some(&true));
    }

    /// Takes out the column before the ones.
    pub(crate) fn take_last_column(&mut self) -> Vec<f64> {
        let p = self.terms.len();
        let column = self.x().col(p - 2).iter().copied().collect();
        self.retain_columns(&Vec::from_iter((0..p).map(|j| j != p - 2)));
        column
    }

    /// Leaves out the rows that are not to be kept, and counts them.
    pub(crate) fn retain_rows(&mut self, is_kept: &[bool]) {
        let (p, mut len) = (self.terms.len(), 0);
        for row in (0..is_kept.len()).filter(|&row| is_kept[row]) {
            self.rows.copy_within(row * p..(row + 1) * p, len * p);
            self.y[len] = self.y[row];
            self.weights
                .iter_mut()
                .chain(&mut self.offset)
                .for_each(|values| values[len] = values[row]);
            len += 1;
        }
        self.left_out += self.y.len() - len;
        self.rows.truncate(len * p);
        self.weights
            .iter_mut()
            .chain(&mut self.offset)
            .chain([&mut self.y])
            .for_each(|values| values.truncate(len));
    }

    /// What a report adds to the number of rows.
    pub(crate) fn note_on_rows(&self) -> String {
        match self.left_out {
            0 => String::new(),
            rows => format!(" ({rows} left out for missing values)"),
        }
    }
}
