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

/// The lanes of a vector that count: all of them, or those of a mask.
#[derive(Clone, Copy)]
pub(super) struct Live<L: Lanes> {
    mask: Option<L::Mask>,
    /// A 0 that the compiler cannot see. It would otherwise turn a load, a blend and a store at one
    /// address into a masked store, which crawls on AMD.
    hidden_zero: usize,
}

impl<L: Lanes> Live<L> {
    pub(super) const ALL: Self = Self { mask: None, hidden_zero: 0 };

    #[inline(always)]
    pub(super) fn only(lanes: L, live: Range<usize>) -> Self {
        let (lane, next) =
            (L::from_fn(Float::from_index), L::from_fn(|lane| Float::from_index(lane + 1)));
        let from_start = lanes.bits_above(next, lanes.index(live.start));
        let mask = lanes.and(from_start, lanes.bits_above(lanes.index(live.end), lane));
        Self { mask: Some(mask), hidden_zero: std::hint::black_box(0) }
    }

    #[inline(always)]
    pub(super) fn select(self, lanes: L, live: L::Vector, dead: L::Vector) -> L::Vector {
        match self.mask {
            Some(mask) => lanes.select(mask, live, dead),
            None => live,
        }
    }

    /// Changes only the live lanes.
    ///
    /// # Safety
    /// A vector's worth of entries must be readable and writable.
    #[inline(always)]
    pub(super) unsafe fn store(self, lanes: L, to: *mut L::Scalar, vector: L::Vector) {
        // SAFETY: the caller vouches for the entries.
        unsafe {
            let merged = self.select(lanes, vector, load::<L>(to.add(self.hidden_zero)));
            to.cast::<L::Vector>().write_unaligned(merged);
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
