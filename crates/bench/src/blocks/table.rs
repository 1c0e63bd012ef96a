//! The columns of a case, and plain sums over their entries to check results by.

use faer::sparse::{SparseRowMatRef, SymbolicSparseRowMatRef};
use faer::{Mat, MatRef};
use gramlin_linalg_gpu::{Block, Design, Executor, Result};
use gramlin_testkit::Rng;

/// The entries in each row of a sparse matrix.
const IN_A_ROW: usize = 10;

#[derive(Default)]
pub struct Table {
    pub rows: usize,
    /// Row-major.
    pub dense: Vec<f64>,
    /// Each one's codes and levels.
    pub factors: Vec<(Vec<u32>, usize)>,
    /// Whether their first levels are left out.
    pub has_references: bool,
    sparse: Option<Sparse>,
}

struct Sparse {
    columns: usize,
    starts: Vec<u32>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl Table {
    pub fn mixed(rows: usize, dense: usize, levels: &[usize]) -> Self {
        let mut rng = Rng::new(1);
        let dense = rng.vector(rows * dense);
        let factor = |&levels: &usize| {
            ((0..rows).map(|_| (rng.bits() % levels as u64) as u32).collect(), levels)
        };
        Self { rows, dense, factors: levels.iter().map(factor).collect(), ..Self::default() }
    }

    pub fn sparse(rows: usize, columns: usize) -> Self {
        let (mut rng, mut indices) = (Rng::new(2), Vec::new());
        for _ in 0..rows {
            let mut row = std::collections::BTreeSet::new();
            while row.len() < IN_A_ROW {
                row.insert((rng.bits() % columns as u64) as u32);
            }
            indices.extend(row);
        }
        let starts = (0..=rows).map(|row| (row * IN_A_ROW) as u32).collect();
        Self {
            rows,
            sparse: Some(Sparse { columns, starts, values: rng.vector(indices.len()), indices }),
            ..Self::default()
        }
    }

    /// From a row-major table of one dense column and then codes, with the first levels as references.
    pub fn of_codes(table: MatRef<f64>) -> Self {
        let factor = |column: faer::ColRef<f64>| {
            (column.iter().map(|&code| code as u32).collect(), column.norm_max() as usize + 1)
        };
        let (dense, factors) = (
            table.col(0).iter().copied().collect(),
            table.col_iter().skip(1).map(factor).collect(),
        );
        Self { rows: table.nrows(), dense, factors, has_references: true, sparse: None }
    }

    pub fn dense(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.dense, self.rows, self.dense.len() / self.rows)
    }

    pub fn design(&self, executor: &Executor) -> Result<Design<'_>> {
        let factors = self.factors.iter().map(|(codes, levels)| match self.has_references {
            true => Block::factor(codes, *levels).with_reference(0),
            false => Block::factor(codes, *levels),
        });
        let sparse = self.sparse.iter().map(|Sparse { columns, starts, indices, values }| {
            Block::sparse(SparseRowMatRef::new(
                SymbolicSparseRowMatRef::new_checked(self.rows, *columns, starts, None, indices),
                values,
            ))
        });
        Design::from_blocks(
            executor,
            [Block::dense(self.dense())].into_iter().chain(factors).chain(sparse),
        )
    }

    pub fn columns(&self) -> usize {
        let of_factors: usize =
            self.factors.iter().map(|factor| factor.1 - usize::from(self.has_references)).sum();
        self.dense().ncols() + of_factors + self.sparse.as_ref().map_or(0, |sparse| sparse.columns)
    }

    /// The columns and values of one row.
    pub fn entries(&self, row: usize) -> Vec<(usize, f64)> {
        let mut entries: Vec<_> = self.dense().row(row).iter().copied().enumerate().collect();
        let (mut first, skipped) = (entries.len(), usize::from(self.has_references));
        for (codes, levels) in &self.factors {
            entries.extend(
                (codes[row] as usize).checked_sub(skipped).map(|column| (first + column, 1.0)),
            );
            first += levels - skipped;
        }
        if let Some(Sparse { indices, values, .. }) = &self.sparse {
            entries.extend(
                (row * IN_A_ROW..)
                    .take(IN_A_ROW)
                    .map(|at| (first + indices[at] as usize, values[at])),
            );
        }
        entries
    }

    pub fn gram(&self, weights: &[f64]) -> Mat<f64> {
        let mut gram = Mat::zeros(self.columns(), self.columns());
        for (row, weight) in weights.iter().enumerate() {
            let entries = self.entries(row);
            entries.iter().for_each(|&(j, b)| {
                entries.iter().for_each(|&(i, a)| gram[(i, j)] += weight * a * b)
            });
        }
        gram
    }

    /// As peers/blocks.py takes it, row-major.
    pub fn numbers(&self) -> Vec<f64> {
        let mut numbers = Vec::new();
        for row in 0..self.rows {
            numbers.extend(self.dense().row(row).iter());
            numbers.extend(self.factors.iter().map(|(codes, _)| f64::from(codes[row])));
            if let Some(Sparse { indices, values, .. }) = &self.sparse {
                let entries = row * IN_A_ROW..(row + 1) * IN_A_ROW;
                numbers.extend(
                    indices[entries.clone()]
                        .iter()
                        .copied()
                        .map(f64::from)
                        .chain(values[entries].iter().copied()),
                );
            }
        }
        numbers
    }
}
