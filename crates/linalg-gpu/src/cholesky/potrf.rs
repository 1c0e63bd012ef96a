//! Factoring matrices that the caller gives.

use super::{CholeskyFactor, check_order, cpu, gpu};
use crate::matrix::{AsMatrix, Matrices};
use crate::symmetric::{check_entries_of_each, order_of};
use crate::{Executor, Result};
use gramlin_core::internal::check_len;
use gramlin_device_runtime::internal::{Call, Demand, ExecutorInternals, Library};
use gramlin_policy::DispatchOp;

/// The Cholesky factor of a symmetric positive definite matrix, kept on the side that made it.
///
/// `a` must be symmetric up to rounding: |aᵢⱼ − aⱼᵢ| may reach 10⁻⁸ of |aᵢⱼ| or of √|aᵢᵢ·aⱼⱼ|, and
/// beside a zero on the diagonal 10⁻¹³ of the largest entry. Its lower triangle is used, and it is
/// left unchanged.
///
/// # Errors
/// [`Error::NotPositiveDefinite`](crate::Error::NotPositiveDefinite) at the first pivot that is at most 4·p·ε times its diagonal
/// entry, where p is the order and ε is [`f64::EPSILON`]; [`Error::NonFinite`](crate::Error::NonFinite) and
/// [`Error::NotSymmetric`](crate::Error::NotSymmetric), with the entry; [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless `a` is square;
/// [`Error::TooLarge`](crate::Error::TooLarge) above order 46,340; and when memory runs out or the device fails.
///
/// ```
/// use gramlin_linalg_gpu::{Executor, cholesky, faer::mat};
///
/// let factor = cholesky(&Executor::auto()?, mat![[4.0, 2.0], [2.0, 10.0]])?;
/// assert!((factor.lower()? - mat![[2.0, 0.0], [1.0, 3.0]]).norm_max() < 1e-14);
/// assert!((factor.log_det() - 36.0_f64.ln()).abs() < 1e-14);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn cholesky(executor: &Executor, a: impl AsMatrix) -> Result<CholeskyFactor> {
    cholesky_batch(executor, &[a])?.remove(0)
}

/// [`cholesky()`] of each of several matrices of one order, which share their waits for the GPU.
///
/// A matrix that is not finite, not symmetric or not positive definite has that error in its place,
/// and changes no other. For thousands of small systems, `gramlin-batched-lu` is much faster.
///
/// On the GPU the factorizations are queued one after another and share one wait. Checking matrices that are
/// already there takes one more. On the CPU each thread takes whole matrices when there are enough.
///
/// # Errors
/// Those that are not one matrix's fault: [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless all are square and of one
/// order, [`Error::TooLarge`](crate::Error::TooLarge), and when memory runs out or the device fails.
///
/// ```
/// use gramlin_linalg_gpu::{Error, Executor, cholesky_batch, faer::mat};
///
/// let matrices = [mat![[4.0, 2.0], [2.0, 10.0]], mat![[1.0, 2.0], [2.0, 1.0]]];
/// let factors = cholesky_batch(&Executor::auto()?, &matrices)?;
/// assert!(factors[0].is_ok());
/// assert!(matches!(factors[1], Err(Error::NotPositiveDefinite { pivot: 1, .. })));
/// # Ok::<(), Error>(())
/// ```
pub fn cholesky_batch(
    executor: &Executor,
    matrices: &[impl AsMatrix],
) -> Result<Vec<Result<CholeskyFactor>>> {
    factor_batch(executor, &matrices.iter().map(AsMatrix::matrices).collect::<Vec<_>>())
}

fn factor_batch(executor: &Executor, matrices: &[Matrices]) -> Result<Vec<Result<CholeskyFactor>>> {
    let order = matrices.first().map_or(0, |first| first.shape().0);
    for &matrix in matrices {
        check_len("the order of a later matrix", order, order_of(matrix)?)?;
    }
    check_order("the order of the matrix", order)?;
    let verdicts = check_entries_of_each(executor.threads(), matrices)?;
    let sound = matrices.iter().zip(&verdicts).filter(|(_, verdict)| verdict.is_ok());
    let sound: Vec<Matrices> = sound.map(|(&matrix, _)| matrix).collect();

    let on_host = || cpu::factor_each(executor, &sound);
    let on_device = |call: &Call| {
        let publish =
            |(factor, log_det): (gpu::DeviceFactor, _)| factor.into_public(executor, log_det);
        Ok(gpu::factor_each(call, &sound)?.into_iter().map(|item| item.map(publish)).collect())
    };
    let factors = if order == 0 || sound.is_empty() {
        on_host()?
    } else {
        executor.run(demand(executor, order, &sound), on_host, on_device)?
    };

    let (mut factors, mut items) = (factors.into_iter(), Vec::new());
    for verdict in verdicts {
        items.extend(verdict.map(|()| factors.next()).unwrap_or_else(|fault| Some(Err(fault))));
    }
    Ok(items)
}

/// The factors stay where they are made, so only the matrices may have to move.
pub(super) fn demand(executor: &Executor, order: usize, matrices: &[Matrices]) -> Demand {
    let demand = Demand::new(DispatchOp::Potrf { p: order, batch: matrices.len() });
    let demand = matrices.iter().fold(demand, |demand, matrix| matrix.add_to(demand, executor));
    let demand =
        demand.occupies(matrices.len().saturating_mul(gpu::factor_len(order) * size_of::<f64>()));
    if gpu::needs_solver(order) { demand.needs(Library::Solver) } else { demand }
}
