//! Solving a positive definite system that is given as a matrix.

use super::symmetry::check_symmetric;
use super::{check_many_rhs, check_order, cpu, finite_solutions, gpu};
use crate::matrix::{IntoMatRef, check_finite, zeros};
use faer::Mat;
use gramlin_core::Result;
use gramlin_core::internal::check_len;
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_policy::DispatchOp;

/// Solves A·X = B for a symmetric positive definite A, with a right-hand side in each column of B.
/// Both may have any layout.
///
/// A must be symmetric up to rounding, |aᵢⱼ − aⱼᵢ| ≤ 10⁻⁸·√|aᵢᵢ|·√|aⱼⱼ|, and its lower triangle is
/// used. The first Cholesky pivot at or below 4·p·ε times its diagonal entry, where p is the order
/// and ε is [`f64::EPSILON`], gives [`Error::NotPositiveDefinite`](crate::Error::NotPositiveDefinite).
/// A wrong shape, an order above 46,340, a NaN or infinity in an operand, and a solution that overflows are errors too.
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
pub fn spd_solve<'a, 'b>(
    exec: &Executor,
    a: impl IntoMatRef<'a>,
    b: impl IntoMatRef<'b>,
) -> Result<Mat<f64>> {
    let (a, b) = (a.into_mat_ref(), b.into_mat_ref());
    let order = a.nrows();
    check_len("the number of columns of the matrix", order, a.ncols())?;
    check_order("the order of the matrix", order)?;
    check_many_rhs(order, b)?;
    check_finite("the matrix", a)?;
    check_symmetric("the matrix", a)?;
    if order == 0 {
        return zeros(0, b.ncols());
    }
    finite_solutions(exec.run(
        DispatchOp::Potrf { p: order, batch: 1 },
        || cpu::spd_solve(exec.threads(), a, b),
        |call| gpu::spd_solve(call, a, b),
    )?)
}
