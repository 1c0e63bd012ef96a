//! The Cholesky factor of a sharded design's Gram.

use crate::faer::{Mat, MatRef};
use crate::first::OnFirst;
use crate::team::Step;
use crate::{AsMatrix, AsVector, Penalty, Result};
use gramlin_core::internal::{check_len, zeroed_vec};
use gramlin_linalg_gpu::CholeskyFactor;
use gramlin_linalg_gpu::internal::{checked_rhs, finite_host_copy, zeros};
use std::{fmt, mem};

/// The Cholesky factor of H, from [`ShardedGram::factor`](crate::ShardedGram::factor).
///
/// Rank 0 holds it and works for all, so results have the same bits on unlike machines. Every rank
/// passes the same operands. Calls that return a [`Result`] are collective, and fail as those of a
/// [`ShardedDesign`](crate::ShardedDesign) do.
///
/// ```no_run
/// # use gramlin_mpi::{Penalty, Result, ShardedDesign};
/// fn ridge(design: &ShardedDesign, y: &[f64]) -> Result<Vec<f64>> {
///     let factor = design.resident_gram(&vec![1.0; y.len()])?.factor(&Penalty::Ridge(0.5))?;
///     factor.solve(&design.transpose_mul(y)?)
/// }
/// ```
pub struct ShardedFactor {
    factor: OnFirst<CholeskyFactor>,
    log_det: f64,
}

impl ShardedFactor {
    pub(crate) fn new(factor: OnFirst<CholeskyFactor>, log_det: f64) -> Self {
        Self { factor, log_det }
    }

    /// The number of rows of H, and of columns.
    pub fn order(&self) -> usize {
        self.factor.order
    }

    /// The natural logarithm of H's determinant.
    pub fn log_det(&self) -> f64 {
        self.log_det
    }

    /// The lower triangular L with LLᵀ = H, with zeros above its diagonal.
    ///
    /// # Errors
    /// When memory runs out on any rank.
    pub fn lower(&self) -> Result<Mat<f64>> {
        self.factor.ask_lower("lower", CholeskyFactor::lower)
    }

    /// H⁻¹, exactly symmetric.
    ///
    /// # Errors
    /// When it overflows, or memory runs out on any rank.
    pub fn inverse(&self) -> Result<Mat<f64>> {
        self.factor.ask_symmetric("inverse", CholeskyFactor::inverse)
    }

    /// H⁻¹·`rhs`.
    ///
    /// # Errors
    /// `ShapeMismatch` or `NonFinite` for a bad `rhs` on any rank, and `NonFinite` for an overflow.
    pub fn solve(&self, rhs: &(impl AsVector + ?Sized)) -> Result<Vec<f64>> {
        let rhs = rhs.operand();
        self.factor.ask(
            "solve",
            checked_rhs(self.order(), &rhs),
            |step, rhs| step.with_numbers(&**rhs),
            |factor, rhs| factor.solve(&*rhs),
        )
    }

    /// H⁻¹·`rhs`, for a right-hand side in each column.
    ///
    /// # Errors
    /// As [`Self::solve`].
    pub fn solve_many(&self, rhs: impl AsMatrix) -> Result<Mat<f64>> {
        let rhs = finite_host_copy("the right-hand sides", rhs).and_then(|rhs| {
            let what = "the number of rows of the right-hand sides";
            check_len(what, self.order(), rhs.nrows()).map(|()| rhs)
        });
        let (rows, columns) = rhs.as_ref().map_or((0, 0), |rhs| rhs.shape());
        let digest = |step, rhs: &Mat<f64>| with_matrix(step, rhs.as_ref());
        let packed = self.factor.ask("solve_many", rhs, digest, |factor, rhs| {
            let (solution, mut packed) = (factor.solve_many(&rhs)?, zeroed_vec(rows * columns)?);
            packed.iter_mut().zip(entries(solution.as_ref())).for_each(|(to, from)| *to = *from);
            Ok(packed)
        })?;
        let mut solution = self.factor.team.agree(zeros(rows, columns))?;
        if !packed.is_empty() {
            solution.copy_from(MatRef::from_column_major_slice(&packed, rows, columns));
        }
        Ok(solution)
    }

    /// trace(H⁻¹·`matrix`), for any square matrix of H's order.
    ///
    /// # Errors
    /// As [`Self::solve`].
    pub fn trace_of_solve(&self, matrix: impl AsMatrix) -> Result<f64> {
        let matrix = finite_host_copy("the matrix", matrix).and_then(|matrix| {
            check_len("the number of rows of the matrix", self.order(), matrix.nrows())?;
            check_len("the number of columns of the matrix", self.order(), matrix.ncols())?;
            Ok(matrix)
        });
        let digest = |step, matrix: &Mat<f64>| with_matrix(step, matrix.as_ref());
        let work = |factor: &CholeskyFactor, matrix| Ok(vec![factor.trace_of_solve(&matrix)?]);
        Ok(self.factor.ask("trace_of_solve", matrix, digest, work)?[0])
    }
}

impl fmt::Debug for ShardedFactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShardedFactor")
            .field("order", &self.order())
            .field("log_det", &self.log_det)
            .finish_non_exhaustive()
    }
}

pub(crate) fn with_penalty(step: Step, penalty: &Penalty) -> Step {
    let step = step.with(mem::discriminant(penalty));
    match *penalty {
        Penalty::Ridge(ridge) => step.with_numbers([&ridge]),
        Penalty::Diagonal(diagonal) => step.with_numbers(diagonal),
        Penalty::Matrix(matrix) => with_matrix(step, matrix),
        _ => step,
    }
}

fn with_matrix(step: Step, matrix: MatRef<f64>) -> Step {
    step.with(matrix.shape()).with_numbers(entries(matrix))
}

/// Column by column. With no rows it ends at once, however many columns there are.
fn entries(matrix: MatRef<'_, f64>) -> impl Iterator<Item = &f64> {
    let columns = if matrix.nrows() == 0 { 0 } else { matrix.ncols() };
    (0..columns).flat_map(move |j| matrix.col(j).iter())
}
