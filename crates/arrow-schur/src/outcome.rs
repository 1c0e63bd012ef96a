//! What a solve gives back.

use crate::{Error, Place, Result, Ridges};
use gramlin_core::internal::{invalid_argument, invalid_entry, no_convergence};
use std::sync::Arc;

/// How a solve at one damping ended.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
#[non_exhaustive]
pub enum Outcome {
    /// The system is solved: directly, or with a true residual within the
    /// [tolerance](crate::Pcg::tolerance). The step is a descent direction, unless the gradients are 0.
    Solved(Solution),
    /// Conjugate gradients stopped short of the tolerance. This is their last iterate, which is
    /// never uphill, and its [`Solution::convergence`] says why.
    Unconverged(Solution),
    /// A damped row block is not positive definite.
    #[non_exhaustive]
    RowNotPositiveDefinite {
        /// The first such row.
        row: usize,
        /// A ρ_t that is sure to mend this row, by Gershgorin's bound. A smaller one may do.
        mending_ridge: f64,
    },
    /// The Schur complement is not positive definite. Conjugate gradients see that if it shows in
    /// their preconditioner, along one of their directions, or along the step.
    /// [`ArrowSystem::factor`](crate::ArrowSystem::factor) names the atom whose pivot fails.
    SchurNotPositiveDefinite,
}

impl Outcome {
    /// The solution, for callers to whom every other outcome is a failure.
    ///
    /// # Errors
    /// [`Error::NoConvergence`](crate::Error::NoConvergence) for an unconverged solve,
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) naming a row block that is not positive
    /// definite, and [`Error::InvalidArgument`](crate::Error::InvalidArgument) for such an S.
    pub fn into_solution(self) -> Result<Solution> {
        match self {
            Self::Solved(solution) => Ok(solution),
            Self::Unconverged(_) => Err(no_convergence("the conjugate gradient method")),
            Self::RowNotPositiveDefinite { row, mending_ridge } => {
                Err(row_error(row, mending_ridge))
            }
            Self::SchurNotPositiveDefinite => {
                Err(invalid_argument("Schur complement", "not positive definite at these ridges"))
            }
        }
    }
}

pub(crate) fn row_error(row: usize, mending_ridge: f64) -> Error {
    let reason = format!("not positive definite; a ridge of {mending_ridge:e} mends it");
    invalid_entry("row block", Place::Row(row), reason)
}

/// How the ridge ladder ended. Rung 0 adds nothing to the ridges, and rung n, up to 22, adds 10ⁿ⁻⁹.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
#[non_exhaustive]
pub enum LadderOutcome {
    /// At this rung, and at none below, nothing was found not to be positive definite.
    #[non_exhaustive]
    Held {
        /// The rung.
        rung: usize,
        /// The caller's ridges with the rung's addition.
        ridges: Ridges,
        /// How many rungs were tried. Those at which a failed row would fail again are skipped.
        attempts: usize,
        /// [`Outcome::Solved`] or [`Outcome::Unconverged`].
        outcome: Outcome,
    },
    /// The top rung failed too.
    #[non_exhaustive]
    Spent {
        /// How many rungs were tried.
        attempts: usize,
        /// What was not positive definite at the top rung.
        outcome: Outcome,
    },
}

impl LadderOutcome {
    /// The solution at the rung that held.
    ///
    /// # Errors
    /// Those of [`Outcome::into_solution`], for the last rung tried.
    pub fn into_solution(self) -> Result<Solution> {
        let (Self::Held { outcome, .. } | Self::Spent { outcome, .. }) = self;
        outcome.into_solution()
    }
}

/// A Newton step. Every entry is finite.
#[derive(Clone, Debug, PartialEq)]
pub struct Solution {
    pub(crate) t: Vec<f64>,
    pub(crate) row_starts: Arc<Vec<usize>>,
    pub(crate) beta: Vec<f64>,
    pub(crate) predicted_decrease: f64,
    pub(crate) summary: Summary,
}

/// What a route knows beside the step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Summary {
    Direct { log_det: f64 },
    Pcg(Convergence),
}

impl Solution {
    /// The shared unknown β.
    pub fn beta(&self) -> &[f64] {
        &self.beta
    }

    /// The private unknowns of all rows, one row after another.
    pub fn t(&self) -> &[f64] {
        &self.t
    }

    /// The private unknown of one row, if there is such a row.
    pub fn t_of(&self, row: usize) -> Option<&[f64]> {
        let &[start, end] = self.row_starts.get(row..)?.first_chunk()?;
        Some(&self.t[start..end])
    }

    /// How far the step x lowers the quadratic model with no damping: −gᵀx − ½xᵀHx. For residual
    /// blocks that is ½‖r‖² − ½‖r + Jx‖². Levenberg-Marquardt compares the true decrease with it.
    pub fn predicted_decrease(&self) -> f64 {
        self.predicted_decrease
    }

    /// The log determinant of the whole matrix, damping included, after a direct solve.
    pub fn log_det(&self) -> Option<f64> {
        match self.summary {
            Summary::Direct { log_det } => Some(log_det),
            Summary::Pcg(_) => None,
        }
    }

    /// How far conjugate gradients came, after a solve by them.
    pub fn convergence(&self) -> Option<Convergence> {
        match self.summary {
            Summary::Direct { .. } => None,
            Summary::Pcg(convergence) => Some(convergence),
        }
    }
}

/// How far conjugate gradients came.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convergence {
    pub(crate) iterations: usize,
    pub(crate) relative_residual: f64,
    pub(crate) stop: Stop,
}

impl Convergence {
    /// How many times β was updated.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// The Euclidean ‖b − Sβ‖ / ‖b‖, from a product with the final β. It is 0 when b is.
    pub fn relative_residual(&self) -> f64 {
        self.relative_residual
    }

    /// Why they stopped.
    pub fn stop(&self) -> Stop {
        self.stop
    }
}

/// Why conjugate gradients stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The true residual is within the tolerance, in both norms.
    Converged,
    /// The iterations ran out.
    IterationLimit,
    /// The true residual no longer falls: the tolerance is below what rounding allows.
    Stagnated,
}
