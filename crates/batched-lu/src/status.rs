//! What became of each system of a batch.

use crate::job::code;
use std::fmt;

/// Why one system has no solution. It is the same on the CPU and on the GPU.
///
/// Columns count from 0 and are those of the array as it is factored, so with
/// [`Layout::RowMajor`](crate::Layout::RowMajor) they are the rows of an LU system's matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Failure {
    /// An LU pivot is only rounding noise, or no candidate for it reached the singular floor.
    #[non_exhaustive]
    Singular {
        /// The first such column.
        column: usize,
    },
    /// The matrix holds a NaN or an infinity, or its factorization overflowed.
    #[non_exhaustive]
    NonFiniteMatrix {
        /// The first column whose pivot it reached.
        column: usize,
    },
    /// The factors are good, but a right-hand side is not finite or a solution overflowed.
    NonFiniteSolution,
    /// The pivots that were handed in are not a permutation of `0..order`.
    InvalidPivots,
    /// A Cholesky factorization met a pivot that is not positive, or is only rounding noise.
    #[non_exhaustive]
    NotPositiveDefinite {
        /// The first such column.
        column: usize,
    },
}

impl Failure {
    /// The column at which the factorization failed, if it was the factorization.
    pub fn column(self) -> Option<usize> {
        match self {
            Self::Singular { column }
            | Self::NonFiniteMatrix { column }
            | Self::NotPositiveDefinite { column } => Some(column),
            Self::NonFiniteSolution | Self::InvalidPivots => None,
        }
    }

    /// The outcome that a twin's code stands for.
    pub(crate) fn check(code: u32) -> Result<(), Self> {
        if code == code::SOLVED { Ok(()) } else { Err(Self::from_code(code)) }
    }

    fn from_code(code: u32) -> Self {
        let column = (code >> code::KIND_BITS) as usize;
        match code & ((1 << code::KIND_BITS) - 1) {
            code::SINGULAR => Self::Singular { column },
            code::NON_FINITE_MATRIX => Self::NonFiniteMatrix { column },
            code::INVALID_PIVOTS => Self::InvalidPivots,
            code::NOT_POSITIVE_DEFINITE => Self::NotPositiveDefinite { column },
            kind => {
                debug_assert_eq!(kind, code::NON_FINITE_SOLUTION);
                Self::NonFiniteSolution
            }
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Singular { column } => write!(f, "the matrix is singular at column {column}"),
            Self::NonFiniteMatrix { column } => {
                write!(f, "NaN or infinity in the matrix reached the pivot of column {column}")
            }
            Self::NonFiniteSolution => {
                f.write_str("NaN or infinity in a right-hand side or its solution")
            }
            Self::InvalidPivots => f.write_str("the pivots are not a permutation"),
            Self::NotPositiveDefinite { column } => {
                write!(f, "the matrix is not positive definite at column {column}")
            }
        }
    }
}

impl std::error::Error for Failure {}

/// The systems of a batch that failed. Their solutions are NaN, and the others are unaffected.
///
/// It holds nothing, and nothing is fetched from the device for it, when every system succeeds.
/// A system that a mask skips does not fail.
#[derive(Clone, Default, PartialEq, Eq)]
#[must_use = "some systems may have failed, and their solutions are then NaN"]
pub struct BatchStatus {
    /// Each failing system and its code, in ascending order.
    codes: Vec<(usize, u32)>,
}

impl BatchStatus {
    pub(crate) fn new(codes: Vec<(usize, u32)>) -> Self {
        Self { codes }
    }

    /// Whether no system failed.
    pub fn is_ok(&self) -> bool {
        self.codes.is_empty()
    }

    /// The index of each system that failed, and why, in ascending order.
    pub fn failures(&self) -> impl ExactSizeIterator<Item = (usize, Failure)> + '_ {
        self.codes.iter().map(|&(system, code)| (system, Failure::from_code(code)))
    }

    /// Why the system with this index failed, if it did.
    pub fn failure(&self, system: usize) -> Option<Failure> {
        let position = self.codes.binary_search_by_key(&system, |&(system, _)| system).ok()?;
        Some(Failure::from_code(self.codes[position].1))
    }
}

impl fmt::Debug for BatchStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("BatchStatus ")?;
        f.debug_map().entries(self.failures()).finish()
    }
}
