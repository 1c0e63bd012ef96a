//! A factor that is known only by its solves, as that of a fit which eliminated a factor's levels.

use super::factor::Storage;
use super::{CholeskyFactor, Penalty, SOLUTION, check_result, cpu};
use crate::matrix::zeros;
use crate::{Executor, Result};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{ColRef, Mat, MatMut, Par};
use std::sync::Arc;

/// A positive definite H.
pub trait Implicit: Send + Sync {
    /// H⁻¹·`rhs`.
    fn solve(&self, rhs: &[f64]) -> Result<Vec<f64>>;
}

/// It is on the host.
pub fn implicit_factor(
    exec: &Executor,
    matrix: Arc<dyn Implicit>,
    order: usize,
    log_det: f64,
) -> CholeskyFactor {
    CholeskyFactor { storage: Storage::Implicit(matrix), exec: exec.clone(), order, log_det }
}

pub(super) fn solve_in_place(matrix: &dyn Implicit, mut rhs: MatMut<f64>) -> Result<()> {
    check_result(SOLUTION, rhs.as_ref())?;
    for mut column in rhs.as_mut().col_iter_mut() {
        let solution = matrix.solve(&Vec::from_iter(column.as_ref().iter().copied()))?;
        column.copy_from(ColRef::from_slice(&solution));
    }
    check_result(SOLUTION, rhs.as_ref())
}

/// H⁻¹ = L⁻ᵀL⁻¹, so with its order reversed, L⁻ᵀ is its Cholesky factor.
pub(super) fn lower_from_inverse(exec: &Executor, inverse: Mat<f64>) -> Result<Mat<f64>> {
    let reversed =
        cpu::factor(exec, inverse.as_ref().reverse_rows_and_cols(), &Penalty::None)?.lower()?;
    let mut lower = zeros(inverse.nrows(), inverse.nrows())?;
    lower.diagonal_mut().fill(1.0);
    solve_lower_triangular_in_place(
        reversed.as_ref().reverse_rows_and_cols().transpose(),
        lower.as_mut(),
        Par::Seq,
    );
    Ok(lower)
}
