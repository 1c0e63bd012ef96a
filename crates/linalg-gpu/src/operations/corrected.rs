//! The plain form of a shift: each product of the stored rows is corrected afterwards. That cancels
//! digits where the shift dwarfs a column's spread, so a design with such columns shifts them itself.

use super::{Operations, VisitRun, compensated_sum};
use crate::design::RowRun;
use crate::symmetric::mirror_lower;
use crate::{Executor, Result};
use faer::Mat;
use std::ops::Range;

pub(super) struct Corrected<'a> {
    stored: &'a dyn Operations,
    shift: Vec<f64>,
}

impl<'a> Corrected<'a> {
    pub(super) fn new(stored: &'a dyn Operations, shift: Option<&[f64]>) -> Self {
        Self { stored, shift: shift.map_or_else(|| vec![0.0; stored.ncols()], <[f64]>::to_vec) }
    }
}

impl Operations for Corrected<'_> {
    fn nrows(&self) -> usize {
        self.stored.nrows()
    }

    fn ncols(&self) -> usize {
        self.stored.ncols()
    }

    fn executor(&self) -> &Executor {
        self.stored.executor()
    }

    fn mul(&self, beta: &[f64]) -> Result<Vec<f64>> {
        let at_shift =
            compensated_sum(self.shift.iter().zip(beta).map(|(shift, beta)| shift * beta));
        let mut product = self.stored.mul(beta)?;
        product.iter_mut().for_each(|entry| *entry -= at_shift);
        Ok(product)
    }

    fn transpose_mul(&self, v: &[f64]) -> Result<Vec<f64>> {
        let (mut product, total) =
            (self.stored.transpose_mul(v)?, compensated_sum(v.iter().copied()));
        product.iter_mut().zip(&self.shift).for_each(|(entry, shift)| *entry -= shift * total);
        Ok(product)
    }

    fn gram(&self, weights: &[f64]) -> Result<Mat<f64>> {
        let (mut gram, shift) = (self.stored.gram(weights)?, &self.shift);
        let (stored, shifted) = (self.stored.transpose_mul(weights)?, self.transpose_mul(weights)?);
        for j in 0..shift.len() {
            (j..shift.len())
                .for_each(|i| gram[(i, j)] -= stored[i] * shift[j] + shift[i] * shifted[j]);
        }
        mirror_lower(gram.as_mut());
        Ok(gram)
    }

    fn shift(&self) -> Option<&[f64]> {
        Some(&self.shift)
    }

    fn with_shift(&self, shift: Option<&[f64]>) -> Result<Box<dyn Operations + '_>> {
        Ok(Box::new(Self::new(self.stored, shift)))
    }

    fn for_each_run(&self, rows: Range<usize>, height: usize, visit: VisitRun) -> Result<()> {
        self.stored.for_each_run(rows, height, &mut |rows, run| {
            visit(rows, RowRun::new(run.stored(), Some(&self.shift)))
        })
    }
}
