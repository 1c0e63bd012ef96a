//! The error type.

use std::fmt;

/// The result of a gramlin call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Bad input gives the same error on the CPU and on the GPU.
///
/// Indices count from 0. Each `what` names an operand for people to read: do not match on it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A length or a dimension does not fit the other operands.
    #[error("{what} is {found}, but must be {expected}")]
    #[non_exhaustive]
    ShapeMismatch {
        /// The dimension at fault.
        what: &'static str,
        /// What the other operands call for.
        expected: usize,
        /// What was given.
        found: usize,
    },
    /// An operand holds a NaN or an infinity, or a result overflowed.
    #[error("NaN or infinity in {what}{}", .place.map(|at| format!(" at {at}")).unwrap_or_default())]
    #[non_exhaustive]
    NonFinite {
        /// The operand, or the result that overflowed.
        what: &'static str,
        /// The first such entry of an operand; `None` for a result.
        place: Option<Place>,
    },
    /// A Cholesky factorization met a pivot that is negative, zero or lost in rounding.
    #[error("the matrix is not positive definite at pivot {pivot}")]
    #[non_exhaustive]
    NotPositiveDefinite {
        /// The first such pivot.
        pivot: usize,
    },
    /// A system has no unique solution.
    #[error("the matrix is singular at pivot {pivot}")]
    #[non_exhaustive]
    Singular {
        /// The first pivot that vanishes: in a triangular matrix, the first zero on its diagonal.
        pivot: usize,
    },
    /// A design's columns are linearly dependent, so its coefficients are not determined.
    #[error("{reason}")]
    #[non_exhaustive]
    RankDeficient {
        /// A column that the others, with any intercept, reproduce up to rounding.
        column: usize,
        /// The same in words, with the column's name if it has one.
        reason: String,
    },
    /// An iteration reached its limit without converging.
    #[error("{what} did not converge{}", .detail.as_ref().map(|text| format!(": {text}")).unwrap_or_default())]
    #[non_exhaustive]
    NoConvergence {
        /// The computation.
        what: &'static str,
        /// Why not, and what would help.
        detail: Option<String>,
    },
    /// A matrix that must be symmetric differs from its transpose by more than rounding.
    #[error("{what} is not symmetric: entry ({row}, {column}) differs from ({column}, {row})")]
    #[non_exhaustive]
    NotSymmetric {
        /// The matrix.
        what: &'static str,
        /// The row of the first such entry below the diagonal.
        row: usize,
        /// Its column.
        column: usize,
    },
    /// A size is past a stated limit, or past what can be addressed.
    #[error("{what} is too large: the limit is {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// The size at fault.
        what: &'static str,
        /// The largest value allowed.
        limit: usize,
    },
    /// An argument or a setting has a value that is not allowed.
    #[error("invalid {what}: {reason}")]
    #[non_exhaustive]
    InvalidArgument {
        /// The argument or setting.
        what: &'static str,
        /// Its value, and what is allowed.
        reason: String,
    },
    /// One part of an operand has a value or a length that is not allowed.
    #[error("invalid {what} at {place}: {reason}")]
    #[non_exhaustive]
    InvalidEntry {
        /// The operand.
        what: &'static str,
        /// The first such part.
        place: Place,
        /// Its value, and what is allowed.
        reason: String,
    },
    /// Memory ran out, or the executor's limit would be passed.
    #[error("cannot allocate {bytes} bytes {memory}")]
    #[non_exhaustive]
    OutOfMemory {
        /// Which memory.
        memory: Memory,
        /// The size of the request.
        bytes: usize,
    },
    /// There is no usable GPU, or a library that the operation needs is missing.
    #[error("{reason}")]
    #[non_exhaustive]
    GpuUnavailable {
        /// What is missing.
        reason: String,
    },
    /// A call into the CUDA driver, cuBLAS or cuSOLVER failed.
    #[error("{call} failed with code {code}: {message}")]
    #[non_exhaustive]
    Device {
        /// NVIDIA's name for the function.
        call: &'static str,
        /// The status that it returned.
        code: i64,
        /// What that status means.
        message: String,
    },
    /// One of the processes that share a design failed. All of them return this.
    #[error("rank {rank}: {cause}")]
    #[non_exhaustive]
    OnRank {
        /// The lowest rank that failed.
        rank: usize,
        /// Its error. A place in it counts that rank's own rows.
        cause: Box<Error>,
    },
}

/// The position of an entry in an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// An index into a vector.
    Index(usize),
    /// A row and a column of a matrix.
    Entry(usize, usize),
    /// An item of a batch of matrices, and a row and a column of it.
    BatchEntry(usize, usize, usize),
    /// A row of a table or of an arrow system.
    Row(usize),
    /// A block in a list of blocks.
    Block(usize),
    /// A block of a design, and a row of it.
    BlockRow(usize, usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "index {index}"),
            Self::Entry(row, column) => write!(f, "row {row}, column {column}"),
            Self::BatchEntry(item, row, column) => {
                write!(f, "item {item}, row {row}, column {column}")
            }
            Self::Row(row) => write!(f, "row {row}"),
            Self::Block(block) => write!(f, "block {block}"),
            Self::BlockRow(block, row) => write!(f, "block {block}, row {row}"),
        }
    }
}

/// The memory that ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// Ordinary host memory.
    Host,
    /// Page-locked host memory.
    Pinned,
    /// The card's memory.
    Device,
    /// The share of the card that the executor may use, in bytes.
    Limit(usize),
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("on the host"),
            Self::Pinned => f.write_str("of pinned memory"),
            Self::Device => f.write_str("on the device"),
            Self::Limit(limit) => write!(f, "within the executor's memory limit of {limit} bytes"),
        }
    }
}
