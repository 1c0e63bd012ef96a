//! The factorization on the CPU, through faer's in-place routines.

use super::factor::Storage;
use super::{CholeskyFactor, PENALISED_MATRIX, Penalty, check_result, pivot_tolerance};
use crate::matrix::zeros;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt;
use faer::linalg::cholesky::llt::factor::LltError;
use faer::{Mat, MatMut, MatRef, Par};
use gramlin_core::internal::{not_positive_definite, out_of_memory};
use gramlin_core::{Memory, Result};
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::{ExecutorInternals, Threads};

/// Below this many operations, handing work to other threads costs more than it saves.
const PARALLEL_FLOPS: f64 = 3e7;

/// L, in the lower triangle.
pub(super) struct HostFactor(Mat<f64>);

/// Factors a finite symmetric matrix plus a checked penalty. Only their lower triangles are read.
pub(crate) fn factor(
    exec: &Executor,
    matrix: MatRef<'_, f64>,
    penalty: &Penalty<'_>,
) -> Result<CholeskyFactor> {
    let factor = HostFactor::new(exec.threads(), matrix, penalty)?;
    let (order, log_det) = (matrix.nrows(), factor.log_det());
    Ok(CholeskyFactor { storage: Storage::Host(factor), exec: exec.clone(), order, log_det })
}

pub(super) fn spd_solve(
    threads: &Threads,
    a: MatRef<'_, f64>,
    b: MatRef<'_, f64>,
) -> Result<Mat<f64>> {
    HostFactor::new(threads, a, &Penalty::None)?.solve_many(threads, b)
}

fn penalised_lower(matrix: MatRef<'_, f64>, penalty: &Penalty<'_>) -> Result<Mat<f64>> {
    let order = matrix.nrows();
    let mut sum = zeros(order, order)?;
    sum.copy_from_triangular_lower(matrix);
    match *penalty {
        Penalty::None => return Ok(sum),
        Penalty::Ridge(ridge) => (0..order).for_each(|j| sum[(j, j)] += ridge),
        Penalty::Diagonal(diagonal) => (0..order).for_each(|j| sum[(j, j)] += diagonal[j]),
        Penalty::Matrix(added) => {
            for j in 0..order {
                let mut column = sum.get_mut(j.., j);
                column += added.get(j.., j);
            }
        }
    }
    check_result(PENALISED_MATRIX, sum.as_ref())?;
    Ok(sum)
}

impl HostFactor {
    fn new(threads: &Threads, matrix: MatRef<'_, f64>, penalty: &Penalty<'_>) -> Result<Self> {
        let order = matrix.nrows();
        let mut lower = penalised_lower(matrix, penalty)?;
        let diagonal: Vec<f64> = lower.diagonal().column_vector().iter().copied().collect();

        let ending = with_parallelism(threads, (order as f64).powi(3) / 3.0, |par| {
            let needs =
                llt::factor::cholesky_in_place_scratch::<f64>(order, par, Default::default());
            with_stack(needs, |stack| {
                let (regularization, params) = Default::default();
                llt::factor::cholesky_in_place(lower.as_mut(), regularization, par, stack, params)
            })
        })?;
        let accepted = match ending {
            Ok(_) => order,
            Err(LltError::NonPositivePivot { index }) => index,
        };
        // faer accepts any positive pivot, so ours may fail sooner.
        let tolerance = pivot_tolerance(order);
        let too_small = |&j: &usize| lower[(j, j)] * lower[(j, j)] <= tolerance * diagonal[j];
        let first_failure = (0..accepted).find(too_small).unwrap_or(accepted);
        if first_failure < order {
            return Err(not_positive_definite(first_failure));
        }

        Ok(Self(lower))
    }

    fn log_det(&self) -> f64 {
        self.0.diagonal().column_vector().iter().fold(0.0, |sum, root| sum + 2.0 * root.ln())
    }

    pub(super) fn solve(&self, threads: &Threads, rhs: &[f64]) -> Vec<f64> {
        let mut solution = rhs.to_vec();
        let column = MatMut::from_column_major_slice_mut(&mut solution, rhs.len(), 1);
        self.solve_in_place(threads, column);
        solution
    }

    pub(super) fn solve_many(&self, threads: &Threads, rhs: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let mut solution = zeros(rhs.nrows(), rhs.ncols())?;
        // With no rows there may be more columns than could ever be walked.
        if rhs.nrows() > 0 {
            solution.copy_from(rhs);
            self.solve_in_place(threads, solution.as_mut());
        }
        Ok(solution)
    }

    fn solve_in_place(&self, threads: &Threads, rhs: MatMut<'_, f64>) {
        let flops = 2.0 * (rhs.nrows() as f64).powi(2) * rhs.ncols() as f64;
        with_parallelism(threads, flops, |par| {
            llt::solve::solve_in_place(self.0.as_ref(), rhs, par, MemStack::new(&mut []));
        });
    }

    /// The lower triangle of the inverse.
    pub(super) fn lower_inverse(&self, threads: &Threads) -> Result<Mat<f64>> {
        let order = self.0.nrows();
        let mut inverse = zeros(order, order)?;
        with_parallelism(threads, (order as f64).powi(3) * 2.0 / 3.0, |par| {
            with_stack(llt::inverse::inverse_scratch::<f64>(order, par), |stack| {
                llt::inverse::inverse(inverse.as_mut(), self.0.as_ref(), par, stack);
            })
        })?;
        Ok(inverse)
    }

    /// Solves instead of inverting, since the inverse can overflow where the trace does not.
    pub(super) fn trace_of_solve(&self, threads: &Threads, matrix: MatRef<'_, f64>) -> Result<f64> {
        Ok(self.solve_many(threads, matrix)?.diagonal().column_vector().sum())
    }
}

fn with_parallelism<R: Send>(
    threads: &Threads,
    flops: f64,
    work: impl FnOnce(Par) -> R + Send,
) -> R {
    if flops < PARALLEL_FLOPS {
        return work(Par::Seq);
    }
    threads.install(|count| work(if count > 1 { Par::rayon(count) } else { Par::Seq }))
}

fn with_stack<R>(needs: StackReq, work: impl FnOnce(&mut MemStack) -> R) -> Result<R> {
    let mut buffer =
        MemBuffer::try_new(needs).map_err(|_| out_of_memory(Memory::Host, needs.size_bytes()))?;
    Ok(work(MemStack::new(&mut buffer)))
}
