//! What Newton's method needs of a checked penalty S.

use crate::{Error, Executor, Penalty, Result, penalty};
use gramlin_core::internal::invalid_argument;
use gramlin_linalg_gpu::internal::factor_on_host;

/// Refuses a matrix with an eigenvalue below zero by more than rounding. It takes a factorization,
/// so a fit that goes well does without it.
pub(super) fn check_semidefinite(executor: &Executor, penalty: &Penalty) -> Result<()> {
    let Penalty::Matrix(matrix) = *penalty else { return Ok(()) };
    let largest = matrix.diagonal().column_vector().norm_max();
    let slack = Penalty::Ridge((1e-8 * largest).max(f64::MIN_POSITIVE));
    match factor_on_host(executor, matrix, &slack) {
        Err(Error::NotPositiveDefinite { pivot, .. }) => {
            let reason = format!("it is not positive semidefinite at pivot {pivot}");
            Err(invalid_argument("penalty matrix", reason))
        }
        outcome => outcome.map(drop),
    }
}

/// S times the coefficients among `parameters`, which end with the intercept. A heavy penalty
/// drives them into its null space, where plain sums would cancel to noise.
pub(super) fn pull(penalty: &Penalty, parameters: &[f64]) -> Vec<f64> {
    let coefficients = &parameters[..parameters.len() - 1];
    (0..coefficients.len()).map(|j| penalty::times(penalty, coefficients, j).rounded()).collect()
}

/// Over the shorter length, and with the same bits on every machine.
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
