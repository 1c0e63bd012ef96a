//! Covering a range of rows with whole vectors that stay inside the column.

use crate::simd::{Float, Lanes};
use std::ops::Range;

/// # Safety
/// A vector's worth of entries must be readable.
#[inline(always)]
pub(super) unsafe fn load<L: Lanes>(from: *const L::Scalar) -> L::Vector {
    // SAFETY: the caller vouches for the entries.
    unsafe { from.cast::<L::Vector>().read_unaligned() }
}

/// # Safety
/// A vector's worth of entries must be writable.
#[inline(always)]
pub(super) unsafe fn store<L: Lanes>(to: *mut L::Scalar, vector: L::Vector) {
    // SAFETY: the caller vouches for the entries.
    unsafe { to.cast::<L::Vector>().write_unaligned(vector) }
}

/// The lanes of a vector that count: all of them, or those of a mask.
#[derive(Clone, Copy)]
pub(super) struct Live<L: Lanes>(Option<L::Mask>);

impl<L: Lanes> Live<L> {
    pub(super) const ALL: Self = Self(None);

    #[inline(always)]
    pub(super) fn only(lanes: L, live: Range<usize>) -> Self {
        let lane = L::from_fn(Float::from_index);
        let from_start = lanes
            .bits_above(L::from_fn(|lane| Float::from_index(lane + 1)), lanes.index(live.start));
        Self(Some(lanes.and(from_start, lanes.bits_above(lanes.index(live.end), lane))))
    }

    #[inline(always)]
    pub(super) fn select(self, lanes: L, live: L::Vector, dead: L::Vector) -> L::Vector {
        match self.0 {
            Some(mask) => lanes.select(mask, live, dead),
            None => live,
        }
    }
}

/// Calls `visit` with the first row and the live lanes of each vector that covers `rows`, in a
/// column of `height` rows, which is a vector or more.
///
/// Vectors begin at multiples of their length where they can, so that a load meets an earlier
/// store whole and is forwarded from it.
#[inline(always)]
pub(super) fn for_each_vector<L: Lanes>(
    lanes: L,
    rows: Range<usize>,
    height: usize,
    mut visit: impl FnMut(usize, Live<L>),
) {
    let mut row = rows.start;
    let at = row - row % L::COUNT;
    if at < row && at + L::COUNT <= rows.end {
        visit(at, Live::only(lanes, row - at..L::COUNT));
        row = at + L::COUNT;
    }
    while row + L::COUNT <= rows.end {
        visit(row, Live::ALL);
        row += L::COUNT;
    }
    if row < rows.end {
        let at = (row - row % L::COUNT).min(height - L::COUNT);
        visit(at, Live::only(lanes, row - at..rows.end - at));
    }
}
