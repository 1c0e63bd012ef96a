//! What the sibling crates need. Nothing here is a stable API.

pub use crate::blocks::{Coupling, Kind, Levels, Part, Schema, Term};
pub use crate::cholesky::checked_rhs;
pub use crate::cholesky::cpu::factor as factor_on_host;
pub use crate::cholesky::cpu::{factor_from_lower, factor_in_basis};
pub use crate::cholesky::gpu::factor as factor_on_device;
pub use crate::cholesky::penalty_rounding;
pub use crate::cholesky::pivot_tolerance;
pub use crate::cholesky::solve_with_factor;
pub use crate::cholesky::{Implicit, check_order, implicit_factor};
pub use crate::chosen_rows::{Entries, Hat, Residuals, Slabs, Subset};
pub use crate::design::RowRun;
pub use crate::design::panel::{PanelView, stride_for};
pub use crate::doubled::Doubled;
pub use crate::gradient::{Model, Observed};
pub use crate::matrix::{check_finite, check_finite_vector, download_matrix, upload_matrix, zeros};
pub use crate::operations::{
    Centring, Cleared, Collective, Extended, Merge, Operations, Sharded, VisitRun, Weights,
    compensated_sum, is_wild,
};
pub use crate::parallel::{is_worth_threads, with_parallelism, with_stack};
pub use crate::simd::partition::pieces;
pub use crate::simd::{prefetch, prefetch_after};
pub use crate::sweep::{
    DeviceMap, Hessian, NewtonTerms, RowMap, Scalars, Sweep, SweepModules, SweepRoom, Swept,
    Totals, Wants,
};
pub use crate::symmetric::TOLERANCE as SYMMETRY_TOLERANCE;
pub use crate::symmetric::host::{mirror_lower, pack_lower, unpack_lower};

use crate::{CholeskyFactor, Executor, Penalty, ResidentGram, Result, SymmetricEigen};
use faer::{Mat, MatRef};
use gramlin_device_runtime::internal::{Call, ExecutorInternals, Staged};

/// The ascending eigenvalues and the eigenvectors of `a`, made where the policy says, on the host.
pub fn eigen_to_host(executor: &Executor, a: MatRef<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let fetch = |eigen: SymmetricEigen| {
        let (values, vectors) = eigen.into_parts();
        Ok((values, vectors.to_mat()?))
    };
    executor.or_on_cpu(fetch(crate::symmetric_eigen(executor, a)?), || {
        fetch(crate::eigen::where_it_lies(executor, a.into())?)
    })
}

/// The upper Cholesky factor of `a`, made where the policy says, on the host.
pub fn upper_factor_to_host(executor: &Executor, a: MatRef<f64>) -> Result<Mat<f64>> {
    let mut upper = zeros(a.nrows(), a.ncols())?;
    let outcome = crate::cholesky(executor, a)?.lower_into(upper.as_mut().transpose_mut());
    executor.or_on_cpu(outcome, || {
        factor_on_host(executor, a, &Penalty::None)?.lower_into(upper.as_mut().transpose_mut())
    })?;
    Ok(upper)
}

/// Entry (i, j) of a checked penalty, from the lower triangle.
#[inline]
pub fn penalty_entry(penalty: &Penalty, i: usize, j: usize) -> f64 {
    penalty.entry(i, j)
}

/// The same design, whose sweeps on a GPU take the route of wide ones, to be compared with.
pub fn in_two_passes<'a>(design: &crate::Design<'a>) -> crate::Design<'a> {
    let mut design = design.clone();
    design.takes_two_passes = true;
    design
}

/// `gram` must be finite and exactly symmetric.
pub fn gram_on_host(executor: &Executor, gram: Mat<f64>) -> ResidentGram {
    ResidentGram::on_host(executor, gram)
}

/// Checks that `penalty` can be added to a matrix of this order.
pub fn check_penalty(penalty: &Penalty, order: usize) -> Result<()> {
    penalty.check(order)
}

/// A copy on the host, with an error where `to_owned` would abort.
pub fn copy_of(matrix: impl crate::AsMatrix) -> Result<Mat<f64>> {
    let (rows, columns) = matrix.matrices().shape();
    let mut copy = zeros(rows, columns)?;
    if rows > 0 && columns > 0 {
        copy.copy_from(matrix.matrices().to_host()?.matrices().item(0));
    }
    Ok(copy)
}

/// [`copy_of`], unless it holds a NaN or an infinity.
pub fn finite_host_copy(what: &'static str, matrix: impl crate::AsMatrix) -> Result<Mat<f64>> {
    let copy = copy_of(matrix)?;
    check_finite(what, copy.as_ref()).map(|()| copy)
}

/// L on the call's device, packed by columns. Its entries above the diagonal mean nothing.
pub fn stage_factor<'a>(factor: &'a CholeskyFactor, call: &'a Call) -> Result<Staged<'a, f64>> {
    factor.stage(call)
}

/// Solves for a finite `rhs` of the factor's order, from within a call.
pub fn solve_within(factor: &CholeskyFactor, call: &Call, rhs: &[f64]) -> Result<Vec<f64>> {
    factor.solve_within(call, rhs)
}
