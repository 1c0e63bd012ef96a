//! Error constructors, checked sizes and seeded bits for the sibling crates. None is a stable API.

pub use crate::random::SplitMix;
use crate::{Error, Memory, Place, Result};

pub fn check_len(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::ShapeMismatch { what, expected, found }) }
}

pub fn non_finite(what: &'static str, place: Option<Place>) -> Error {
    Error::NonFinite { what, place }
}

pub fn not_positive_definite(pivot: usize) -> Error {
    Error::NotPositiveDefinite { pivot }
}

pub fn singular(pivot: usize) -> Error {
    Error::Singular { pivot }
}

pub fn rank_deficient(column: usize) -> Error {
    let reason =
        format!("column {column} of the design depends on the intercept or on other columns");
    rank_deficient_because(column, reason)
}

pub fn rank_deficient_because(column: usize, reason: String) -> Error {
    Error::RankDeficient { column, reason }
}

pub fn no_convergence(what: &'static str) -> Error {
    Error::NoConvergence { what, detail: None }
}

/// An empty `detail` is none.
pub fn no_convergence_because(what: &'static str, detail: impl Into<String>) -> Error {
    Error::NoConvergence { what, detail: Some(detail.into()).filter(|text| !text.is_empty()) }
}

pub fn not_symmetric(what: &'static str, row: usize, column: usize) -> Error {
    Error::NotSymmetric { what, row, column }
}

pub fn too_large(what: &'static str, limit: usize) -> Error {
    Error::TooLarge { what, limit }
}

pub fn invalid_argument(what: &'static str, reason: impl Into<String>) -> Error {
    Error::InvalidArgument { what, reason: reason.into() }
}

pub fn invalid_entry(what: &'static str, place: Place, reason: impl Into<String>) -> Error {
    Error::InvalidEntry { what, place, reason: reason.into() }
}

pub fn out_of_memory(memory: Memory, bytes: usize) -> Error {
    Error::OutOfMemory { memory, bytes }
}

pub fn gpu_unavailable(reason: impl Into<String>) -> Error {
    Error::GpuUnavailable { reason: reason.into() }
}

pub fn device_error(call: &'static str, code: i64, message: impl Into<String>) -> Error {
    Error::Device { call, code, message: message.into() }
}

pub fn on_rank(rank: usize, cause: Error) -> Error {
    Error::OnRank { rank, cause: Box::new(cause) }
}

/// Whether the device is at fault and not the input, so that the CPU might succeed.
pub fn is_device_failure(error: &Error) -> bool {
    match error {
        Error::GpuUnavailable { .. } | Error::Device { .. } => true,
        Error::OutOfMemory { memory, .. } => *memory != Memory::Host,
        _ => false,
    }
}

/// `a · b`, refused when it could not be the size of an allocation.
pub fn checked_size(what: &'static str, a: usize, b: usize) -> Result<usize> {
    const LIMIT: usize = isize::MAX as usize;
    a.checked_mul(b).filter(|&size| size <= LIMIT).ok_or_else(|| too_large(what, LIMIT))
}

/// A size as the 32-bit argument of a kernel or a vendor library.
pub fn checked_i32(what: &'static str, size: usize) -> Result<i32> {
    i32::try_from(size).map_err(|_| too_large(what, i32::MAX as usize))
}

/// A vector of zeros, or an error where `vec!` would abort.
pub fn zeroed_vec<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    let bytes = checked_size("a vector's size in bytes", len, size_of::<T>())?;
    bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory(Memory::Host, bytes))
}

/// `items` is the shape of the column-major matrices in a list, if it is such a list. Reading them as
/// another `shape` or `layout` would be no error later, only a wrong answer.
pub fn check_items(
    what: &'static str,
    items: Option<[usize; 2]>,
    shape: [usize; 2],
    layout: crate::Layout,
) -> Result<()> {
    let reason = match items {
        Some([m, n]) if [m, n] != shape => {
            format!("each is {m} × {n}, and must be {} × {}", shape[0], shape[1])
        }
        Some([m, n]) if m.min(n) > 1 && layout != crate::Layout::ColMajor => {
            "nalgebra's matrices need Layout::ColMajor".to_owned()
        }
        _ => return Ok(()),
    };
    Err(invalid_argument(what, reason))
}
