//! Solving a symmetric system that is given as a matrix.

use super::cpu::HostFactor;
use super::{Penalty, RIGHT_HAND_SIDES, check_order, check_rhs_shape, gpu, potrf, qr};
use crate::matrix::{AsMatrix, AsMatrixMut, Matrices, Part, zeros};
use crate::symmetric::{check_entries, order_of};
use crate::{Error, Executor, Result};
use faer::{Mat, MatRef};
use gramlin_device_runtime::internal::{Call, ExecutorInternals};
use gramlin_policy::DispatchOp;
use std::cell::RefCell;

/// Solves A·X = B for a symmetric positive definite A, with a right-hand side in each column of B.
/// Both may lie on either side, with any strides. To keep X on the device, use
/// [`CholeskyFactor::solve_many_into`](crate::CholeskyFactor::solve_many_into).
///
/// # Errors
/// Those of [`cholesky()`](crate::cholesky()), whose rules for symmetry and pivots hold here too;
/// [`Error::ShapeMismatch`] unless B has as many rows as A; and [`Error::NonFinite`] for an entry of
/// B, or a solution that overflows.
///
/// ```
/// use gramlin_linalg_gpu::{Executor, faer::mat, spd_solve};
///
/// let a = mat![[2.0, 1.0], [1.0, 2.0]];
/// let b = mat![[6.0, 9.0], [9.0, 12.0]];
/// let x = spd_solve(&Executor::auto()?, a.as_ref(), b.as_ref())?;
/// assert!((x - mat![[1.0, 2.0], [4.0, 5.0]]).norm_max() < 1e-14);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn spd_solve(executor: &Executor, a: impl AsMatrix, b: impl AsMatrix) -> Result<Mat<f64>> {
    solve(executor, a.matrices(), b.matrices(), Extras::default())
}

/// How [`spd_solve_or_qr`] found its solution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SolveRoute {
    /// The matrix is positive definite, and the solution is that of [`spd_solve`].
    Cholesky,
    /// It is not, so a QR factorization with column pivoting ran on the host.
    #[non_exhaustive]
    PivotedQr {
        /// Where the Cholesky factorization failed.
        pivot: usize,
    },
}

/// [`spd_solve`], which falls back to a pivoted QR on the host if A is not positive definite, and
/// tells which route it took.
///
/// # Errors
/// [`Error::Singular`] if A is rank-deficient to working precision: with its rows and columns
/// scaled to a common size, a diagonal entry of R is at most 4·p·ε times the first. Its `pivot` is
/// then the rank that was found. All other errors are those of [`spd_solve`], with no fallback.
///
/// ```
/// use gramlin_linalg_gpu::{Executor, SolveRoute, faer::mat, spd_solve_or_qr};
///
/// let indefinite = mat![[1.0, 2.0], [2.0, 1.0]];
/// let (x, route) = spd_solve_or_qr(&Executor::auto()?, &indefinite, mat![[5.0], [4.0]])?;
/// assert!(matches!(route, SolveRoute::PivotedQr { pivot: 1, .. }));
/// assert!((x - mat![[1.0], [2.0]]).norm_max() < 1e-14);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn spd_solve_or_qr(
    executor: &Executor,
    a: impl AsMatrix,
    b: impl AsMatrix,
) -> Result<(Mat<f64>, SolveRoute)> {
    let (a, b) = (a.matrices(), b.matrices());
    match solve(executor, a, b, Extras::default()) {
        Err(Error::NotPositiveDefinite { pivot, .. }) => {
            tracing::info!(pivot, "not positive definite, so a pivoted QR answers");
            Ok((qr::solve(executor.threads(), a, b)?, SolveRoute::PivotedQr { pivot }))
        }
        outcome => Ok((outcome?, SolveRoute::Cholesky)),
    }
}

/// [`spd_solve`] with L too. A ridge fit's solve that `is_dual` has a lower floor in the policy.
pub fn solve_with_factor(
    executor: &Executor,
    a: MatRef<f64>,
    b: MatRef<f64>,
    is_dual: bool,
) -> Result<(Mat<f64>, Mat<f64>)> {
    let mut lower = zeros(a.nrows(), a.nrows())?;
    let extras = Extras { lower: Some(&mut lower), is_dual };
    solve(executor, a.into(), b.into(), extras).map(|x| (x, lower))
}

#[derive(Default)]
struct Extras<'a> {
    /// Zeros of A's shape, to take L.
    lower: Option<&'a mut Mat<f64>>,
    is_dual: bool,
}

fn solve(executor: &Executor, a: Matrices, b: Matrices, extras: Extras) -> Result<Mat<f64>> {
    let (order, count) = (order_of(a)?, b.shape().1);
    check_order("the order of the matrix", order)?;
    check_rhs_shape(order, b)?;
    let mut x = zeros(order, count)?;
    b.check_finite(RIGHT_HAND_SIDES, Part::All)?;
    check_entries(executor.threads(), a)?;
    if order == 0 {
        return Ok(x);
    }
    let lower_bytes = if extras.lower.is_some() { a.geometry().bytes() } else { 0 };
    // Either twin may write them, and the CPU's runs after the GPU's has failed.
    let (out, lower) = (RefCell::new(x.matrices_mut()), RefCell::new(extras.lower));
    let on_host = || {
        let factor = HostFactor::new(executor.threads(), a.to_host()?.view(), &Penalty::None)?;
        if let Some(lower) = &mut *lower.borrow_mut() {
            lower.copy_from_triangular_lower(factor.lower());
        }
        factor.solve_many(executor.threads(), b, &mut out.borrow_mut())
    };
    let on_device = |call: &Call| {
        let factor = gpu::factor_one(call, a)?;
        if let Some(lower) = &mut *lower.borrow_mut() {
            factor.lower_into(call, &mut lower.matrices_mut())?;
        }
        factor.solve_many(call, b, &mut out.borrow_mut())
    };
    // Each right-hand side takes two triangular solves.
    let solves = DispatchOp::Trsm { m: order, n: 2 * count };
    let demand = b.add_to(potrf::demand(executor, order, &[a]).followed_by(solves), executor);
    let demand = demand.dual_solve(extras.is_dual);
    executor
        .run(demand.download(b.geometry().bytes() + lower_bytes), on_host, on_device)
        .map(|()| x)
}
