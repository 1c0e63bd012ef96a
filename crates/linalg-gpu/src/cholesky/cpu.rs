//! The factorization on the CPU, through faer's in-place routines.

use super::factor::Storage;
use super::{
    Basis, CholeskyFactor, PENALISED_MATRIX, Penalty, SOLUTION, check_result, pivot_tolerance,
};
use crate::matrix::{AsMatrixMut, Contents, Matrices, MatricesMut, zeros};
use crate::parallel::{is_worth_threads, with_parallelism, with_stack};
use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt;
use faer::linalg::cholesky::llt::factor::LltError;
use faer::{Mat, MatMut, MatRef};
use gramlin_core::internal::{not_positive_definite, zeroed_vec};
use gramlin_core::{Error, Result};
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::{ExecutorInternals, Threads};

/// L, in the lower triangle, and any better coordinates to solve in.
pub(super) struct HostFactor(Mat<f64>, pub(super) Option<Box<Basis>>);

/// Factors a finite symmetric matrix plus a checked penalty. Only their lower triangles are read.
pub fn factor(
    exec: &Executor,
    matrix: MatRef<'_, f64>,
    penalty: &Penalty<'_>,
) -> Result<CholeskyFactor> {
    Ok(HostFactor::new(exec.threads(), matrix, penalty)?.into_public(exec))
}

/// The factor whose L is `lower`, which must be finite and have a positive diagonal.
pub fn factor_from_lower(exec: &Executor, lower: Mat<f64>) -> CholeskyFactor {
    HostFactor(lower, None).into_public(exec)
}

/// The same, where `inner` is the L of TᵀHT for the `vectors` T, whose determinant is 1. Products of
/// rows with its `exact` columns take doubled precision.
pub fn factor_in_basis(
    exec: &Executor,
    lower: Mat<f64>,
    vectors: Mat<f64>,
    exact: Vec<usize>,
    inner: Mat<f64>,
) -> CholeskyFactor {
    HostFactor(lower, Some(Box::new(Basis { vectors, exact, inner }))).into_public(exec)
}

/// Factors checked matrices. When there are enough to go round, each thread takes whole ones.
pub(super) fn factor_each(
    exec: &Executor,
    matrices: &[Matrices],
) -> Result<Vec<Result<CholeskyFactor>>> {
    let factor_on = |threads: &Threads, matrix: &Matrices| {
        Ok(HostFactor::new(threads, matrix.to_host()?.view(), &Penalty::None)?.into_public(exec))
    };
    // Any other error is not the matrix's fault.
    let sort = |factor| match factor {
        Ok(_) | Err(Error::NotPositiveDefinite { .. }) => Ok(factor),
        Err(failure) => Err(failure),
    };
    let are_on_host = matrices.iter().all(|matrix| matrix.device().is_none());
    if matrices.len() < 2 || matrices.len() < exec.threads().count() || !are_on_host {
        return matrices.iter().map(|matrix| sort(factor_on(exec.threads(), matrix))).collect();
    }
    let alone = Threads::new(Some(1))?;
    let mut factors: Vec<_> = matrices.iter().map(|_| None).collect();
    exec.threads().for_each(factors.iter_mut().zip(matrices), |(factor, matrix)| {
        *factor = Some(factor_on(&alone, matrix));
    });
    factors.into_iter().flatten().map(sort).collect()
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
    pub(super) fn new(
        threads: &Threads,
        matrix: MatRef<'_, f64>,
        penalty: &Penalty<'_>,
    ) -> Result<Self> {
        let order = matrix.nrows();
        let mut lower = penalised_lower(matrix, penalty)?;
        let mut diagonal: Vec<f64> = zeroed_vec(order)?;
        (0..order).for_each(|j| diagonal[j] = lower[(j, j)]);

        let ending =
            with_parallelism(threads, is_worth_threads((order as f64).powi(3) / 3.0), |par| {
                let needs =
                    llt::factor::cholesky_in_place_scratch::<f64>(order, par, Default::default());
                with_stack(needs, |stack| {
                    let (regularization, params) = Default::default();
                    llt::factor::cholesky_in_place(
                        lower.as_mut(),
                        regularization,
                        par,
                        stack,
                        params,
                    )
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

        Ok(Self(lower, None))
    }

    fn into_public(self, exec: &Executor) -> CholeskyFactor {
        let (order, log_det) = (self.0.nrows(), self.log_det());
        CholeskyFactor { storage: Storage::Host(self), exec: exec.clone(), order, log_det }
    }

    /// L, whose entries above the diagonal mean nothing.
    pub(super) fn lower(&self) -> MatRef<'_, f64> {
        self.0.as_ref()
    }

    fn log_det(&self) -> f64 {
        self.innermost()
            .diagonal()
            .column_vector()
            .iter()
            .fold(0.0, |sum, root| sum + 2.0 * root.ln())
    }

    pub(super) fn solve(&self, threads: &Threads, rhs: &[f64]) -> Result<Vec<f64>> {
        let mut solution = zeroed_vec(rhs.len())?;
        solution.copy_from_slice(rhs);
        let column = MatMut::from_column_major_slice_mut(&mut solution, rhs.len(), 1);
        self.solve_in_place(threads, column).map(|()| solution)
    }

    /// `out` has the shape of `rhs`, with 1 or more rows. A solution that is not finite is an error.
    pub(super) fn solve_many(
        &self,
        threads: &Threads,
        rhs: Matrices,
        out: &mut MatricesMut,
    ) -> Result<()> {
        out.write_on_host(Contents::Replaced, |mut solution| {
            solution.assign(rhs)?;
            let mut solution = solution.into_item(0);
            self.solve_in_place(threads, solution.as_mut())?;
            check_result(SOLUTION, solution.as_ref())
        })
    }

    fn innermost(&self) -> MatRef<'_, f64> {
        self.1.as_ref().map_or(&self.0, |basis| &basis.inner).as_ref()
    }

    fn solve_in_place(&self, threads: &Threads, rhs: MatMut<'_, f64>) -> Result<()> {
        match &self.1 {
            Some(basis) => basis.solve(threads, rhs, |rhs| self.solve_innermost(threads, rhs))?,
            None => self.solve_innermost(threads, rhs),
        }
        Ok(())
    }

    fn solve_innermost(&self, threads: &Threads, rhs: MatMut<'_, f64>) {
        let flops = 2.0 * (rhs.nrows() as f64).powi(2) * rhs.ncols() as f64;
        with_parallelism(threads, is_worth_threads(flops), |par| {
            llt::solve::solve_in_place(self.innermost(), rhs, par, MemStack::new(&mut []));
        });
    }

    /// The lower triangle of the inverse.
    pub(super) fn lower_inverse(&self, threads: &Threads) -> Result<Mat<f64>> {
        let order = self.0.nrows();
        let mut inverse = zeros(order, order)?;
        if self.1.is_some() {
            inverse.diagonal_mut().fill(1.0);
            return self.solve_in_place(threads, inverse.as_mut()).map(|()| inverse);
        }
        with_parallelism(threads, is_worth_threads((order as f64).powi(3) * 2.0 / 3.0), |par| {
            with_stack(llt::inverse::inverse_scratch::<f64>(order, par), |stack| {
                llt::inverse::inverse(inverse.as_mut(), self.0.as_ref(), par, stack);
            })
        })?;
        Ok(inverse)
    }

    /// Solves instead of inverting, since the inverse can overflow where the trace does not.
    pub(super) fn trace_of_solve(&self, threads: &Threads, matrix: Matrices) -> Result<f64> {
        let mut solution = zeros(self.0.nrows(), self.0.nrows())?;
        solution.matrices_mut().assign(matrix)?;
        if let Some(basis) = &self.1 {
            solution = basis.matrix_in(threads, solution.as_ref())?;
        }
        self.solve_innermost(threads, solution.as_mut());
        Ok(solution.diagonal().column_vector().sum())
    }
}
