//! What a Cholesky twin is asked to do.

use crate::float::{from_f64, noise_tolerance};
use crate::job::{Array, Job, RightHandSides};
use gramlin_core::internal::invalid_argument;
use gramlin_core::{Layout, Result, Scalar};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) layout: Layout,
    /// Of each system's `order` by `rhs_count` block.
    pub(crate) rhs_layout: Layout,
    pub(crate) refuse_noise_pivots: bool,
}

impl Settings {
    /// The share of its diagonal entry that a pivot must exceed.
    #[inline]
    pub(super) fn pivot_tolerance<T: Scalar>(&self, order: usize) -> T {
        if self.refuse_noise_pivots { noise_tolerance(order) } else { from_f64(0.0) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    /// Overwrites the matrices with their factors, and solves if there are right-hand sides.
    Factorize,
    /// Solves, and only reads the matrices.
    SolveOnce,
    /// Solves from factors, which it only reads, like the tasks below.
    Substitute,
    /// Applies L⁻¹.
    Forward,
    /// Applies L⁻ᵀ.
    Backward,
    /// Writes ln det A as each system's solution, which is one element.
    LogDeterminant,
}

impl Task {
    pub(crate) fn factors(self) -> bool {
        matches!(self, Self::Factorize | Self::SolveOnce)
    }

    pub(crate) fn keeps_factor(self) -> bool {
        self == Self::Factorize
    }

    pub(crate) fn sweeps_forward(self) -> bool {
        self != Self::Backward
    }

    pub(crate) fn sweeps_backward(self) -> bool {
        self != Self::Forward
    }
}

/// How many elements apart the rows of a packed matrix are, and how many its columns.
pub(super) fn steps(layout: Layout, rows: usize, columns: usize) -> (usize, usize) {
    match layout {
        Layout::ColMajor => (1, rows),
        Layout::RowMajor => (columns, 1),
    }
}

pub(super) fn given_rhs<T: Copy>(job: &Job<T>) -> Result<Array<T>> {
    match job.rhs {
        RightHandSides::Given(rhs) => Ok(rhs),
        RightHandSides::Canonical { .. } => {
            Err(invalid_argument("right-hand sides", "Cholesky has no canonical ones"))
        }
    }
}
