//! A design and its response, in memory.

use gramlin_linalg_gpu::faer::MatRef;

/// Finite predictors and a finite response, with their names.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// The name of the response.
    pub response: String,
    /// One name for each column of X. The last is [`Dataset::INTERCEPT`].
    pub terms: Vec<String>,
    /// X, row after row. Each row ends with the intercept's 1.
    pub rows: Vec<f64>,
    /// The response, one value for each row.
    pub y: Vec<f64>,
    /// The number of the file's rows that are not here, because they lack a value.
    pub left_out: usize,
}

impl Dataset {
    /// The name of the column of ones.
    pub const INTERCEPT: &str = "(intercept)";

    /// X, with the column of ones last.
    pub fn x(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.rows, self.y.len(), self.terms.len())
    }

    /// Leaves out the rows that are not to be kept, and counts them.
    pub(crate) fn retain_rows(&mut self, is_kept: &[bool]) {
        let (p, mut len) = (self.terms.len(), 0);
        for row in (0..is_kept.len()).filter(|&row| is_kept[row]) {
            self.rows.copy_within(row * p..(row + 1) * p, len * p);
            self.y[len] = self.y[row];
            len += 1;
        }
        self.left_out += self.y.len() - len;
        self.rows.truncate(len * p);
        self.y.truncate(len);
    }

    /// What a report adds to the number of rows.
    pub(crate) fn note_on_rows(&self) -> String {
        match self.left_out {
            0 => String::new(),
            rows => format!(" ({rows} left out for missing values)"),
        }
    }
}
