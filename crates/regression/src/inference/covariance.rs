//! The covariance of the parameters, from its root, so that no variance can cancel.

use super::triangle::{column_norms, gram_of_rows, whiten};
use crate::{Executor, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::non_finite;
use gramlin_linalg_gpu::internal::{pieces, zeros};

/// A fit's Hessian, in the coordinates γ that it was factored in.
#[derive(Clone, Copy)]
pub(crate) struct Precision<'a> {
    pub(crate) executor: &'a Executor,
    /// R, with any intercept eliminated.
    pub(crate) upper: MatRef<'a, f64>,
    /// T with β = Tγ, unless that is the identity.
    pub(crate) basis: Option<MatRef<'a, f64>>,
    /// With an intercept, the weighted means of the columns of XT, and the sum of the weights.
    pub(crate) means: Option<(&'a [f64], f64)>,
}

impl Precision<'_> {
    /// Exactly symmetric, with any intercept last.
    pub(crate) fn covariance(self, dispersion: f64) -> Result<Mat<f64>> {
        let covariance = gram_of_rows(self.executor, self.root(dispersion.sqrt())?.transpose())?;
        if covariance.is_all_finite() { Ok(covariance) } else { Err(overflow()) }
    }

    pub(crate) fn standard_errors(self, dispersion: f64) -> Result<Vec<f64>> {
        let errors = column_norms(self.root(dispersion.sqrt())?.as_ref());
        if errors.iter().all(|error| error.is_finite()) { Ok(errors) } else { Err(overflow()) }
    }

    /// Each coefficient's entry of H⁻¹, times the square of its column's entry of `norms`.
    pub(crate) fn inflation(self, norms: &[f64]) -> Vec<f64> {
        const COLUMNS_AT_ONCE: usize = 64;
        let of_some = |some: std::ops::Range<usize>| {
            let entry = |i, at| self.basis_entry(some.start + at, i) * norms[some.start + at];
            let mut root = Mat::from_fn(norms.len(), some.len(), entry);
            whiten(self.executor, self.upper, root.as_mut());
            column_norms(root.as_ref())
        };
        pieces(0..norms.len(), COLUMNS_AT_ONCE).flat_map(of_some).map(|norm| norm * norm).collect()
    }

    fn basis_entry(self, i: usize, j: usize) -> f64 {
        self.basis.map_or(f64::from(i == j), |basis| basis[(i, j)])
    }

    /// Z with ZᵀZ the covariance. The intercept is the mean of η, which is independent of β, less the
    /// columns' means times β.
    fn root(self, sigma: f64) -> Result<Mat<f64>> {
        let p = self.upper.nrows();
        let order = p + usize::from(self.means.is_some());
        let mut root = zeros(order, order)?;
        for j in 0..p {
            (0..p).for_each(|i| root[(i, j)] = sigma * self.basis_entry(j, i));
        }
        if let Some((means, weight)) = self.means {
            (0..p).for_each(|j| root[(j, p)] = -sigma * means[j]);
            root[(p, p)] = sigma / weight.sqrt();
        }
        whiten(self.executor, self.upper, root.get_mut(..p, ..));
        Ok(root)
    }
}

fn overflow() -> crate::Error {
    non_finite("the covariance", None)
}
