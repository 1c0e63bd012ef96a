//! Many fits at once on chosen rows: their values, and their sums of squared residuals.

mod cpu;
mod gpu;

use super::blocks::cpu::Rows;
use crate::matrix::zeros;
use crate::{Design, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::{non_finite, zeroed_vec};
use gramlin_device_runtime::internal::ExecutorInternals;

/// What a pass needs besides X.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Residuals<'a> {
    /// Ascending.
    pub rows: &'a [usize],
    /// These two cover all the design's rows.
    pub weights: &'a [f64],
    pub response: MatRef<'a, f64>,
    /// A column for each target, and those for each λ.
    pub coefficients: MatRef<'a, f64>,
    pub hat: Option<Hat<'a>>,
}

/// Row x has the leverage w·(`intercept` + Σₖ (x·basisₖ)²·filtersₖₗ) at the l-th λ.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Hat<'a> {
    /// It has at least one column.
    pub basis: MatRef<'a, f64>,
    pub filters: MatRef<'a, f64>,
    pub intercept: f64,
    /// For each λ, the 1 − h that is as good as 0.
    pub tolerances: &'a [f64],
}

impl Residuals<'_> {
    /// For each column of coefficients, Σ w·r² and then Σ w·(r/(1 − h))². The second is NaN if a
    /// row has a leverage of 1, and 0 without a hat.
    pub(crate) fn sums(self, design: &Design) -> Result<Vec<f64>> {
        if self.rows.is_empty() || self.coefficients.ncols() == 0 {
            return zeroed_vec(2 * self.coefficients.ncols());
        }
        let threads = design.executor().threads();
        let parts = Rows::run(
            design,
            "residual_sums",
            |x| cpu::partial_sums(threads, x, self),
            |call, x| gpu::partial_sums(call, x, self),
        )?;
        let mut sums: Vec<f64> = zeroed_vec(2 * self.coefficients.ncols())?;
        for part in parts.chunks(sums.len()) {
            sums.iter_mut().zip(part).for_each(|(sum, part)| *sum += part);
        }
        Ok(sums)
    }

    /// The entries that one row takes in all the blocks of a pass.
    fn entries_per_row(self) -> usize {
        let hat = self.hat.map_or(0, |hat| hat.basis.ncols() + hat.filters.ncols());
        self.coefficients.nrows() + self.coefficients.ncols() + hat + 1 + self.response.ncols()
    }

    /// The weights and then the targets of `rows`, as the columns of a matrix.
    fn observe(self, rows: &[usize], observed: &mut [f64]) {
        let (weights, targets) = observed.split_at_mut(rows.len());
        weights.iter_mut().zip(rows).for_each(|(to, &row)| *to = self.weights[row]);
        for (line, target) in targets.chunks_mut(rows.len()).zip(self.response.col_iter()) {
            line.iter_mut().zip(rows).for_each(|(to, &row)| *to = target[row]);
        }
    }
}

/// The ascending `rows` of X times `coefficients`.
pub(crate) fn fitted(
    design: &Design,
    rows: &[usize],
    coefficients: MatRef<f64>,
) -> Result<Mat<f64>> {
    if rows.is_empty() || coefficients.ncols() == 0 {
        return zeros(rows.len(), coefficients.ncols());
    }
    let threads = design.executor().threads();
    let fitted = Rows::run(
        design,
        "mul_rows",
        |x| cpu::fitted(threads, x, rows, coefficients),
        |call, x| gpu::fitted(call, x, rows, coefficients),
    )?;
    if fitted.is_all_finite() {
        return Ok(fitted);
    }
    // This product names the entry of X, if one is at fault.
    design.mul(&zeroed_vec::<f64>(design.ncols())?)?;
    Err(non_finite("the predictions", None))
}
