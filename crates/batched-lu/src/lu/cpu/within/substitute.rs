//! Solving with one system's factors, wherever they lie.

use super::rows::{for_each_vector, load};
use crate::job::RightHandSides;
use crate::lu::cpu::Work;
use crate::simd::{Float, Lanes};
use gramlin_core::Layout;
use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct Factors<'a, T> {
    pub(super) start: *const T,
    pub(super) row_stride: usize,
    pub(super) column_stride: usize,
    /// The original row at each position.
    pub(super) rows: &'a [u16],
    /// Whether the factors lie in their original rows.
    pub(super) logical: bool,
}

/// Every method needs readable factors, and `rows` a permutation.
impl<T: Float> Factors<'_, T> {
    #[inline(always)]
    unsafe fn at(self, position: usize, column: usize) -> *const T {
        let row = if self.logical { self.rows[position].into() } else { position };
        // SAFETY: the entry is one of the factors'.
        unsafe { self.start.add(row * self.row_stride + column * self.column_stride) }
    }

    #[inline(always)]
    pub(super) unsafe fn diagonal(self) -> impl Iterator<Item = T> {
        // SAFETY: `i` is below the order.
        (0..self.rows.len()).map(move |i| unsafe { *self.at(i, i) })
    }

    /// Solves for the system's right-hand sides, and stops at a solution that is not finite.
    /// `y` and `z` must each have room for one.
    #[inline(always)]
    pub(super) unsafe fn solve<L: Lanes<Scalar = T>>(
        self,
        lanes: L,
        work: &Work<T>,
        system: usize,
        [y, z]: [*mut T; 2],
    ) -> bool {
        let (order, transposed) = (self.rows.len(), work.settings.layout == Layout::RowMajor);
        for rhs in 0..work.job.rhs_count {
            // SAFETY: elements are within this right-hand side, all of which is read before any of
            // its solution is written, and the order fits `y`.
            unsafe {
                for (i, &row) in self.rows.iter().enumerate() {
                    let row = if transposed { i } else { row.into() };
                    *y.add(i) = match work.job.rhs {
                        RightHandSides::Given(b) => *b.at(system, rhs * order + row),
                        RightHandSides::Canonical { first } if row == first + rhs => T::ONE,
                        RightHandSides::Canonical { .. } => T::ZERO,
                    };
                }
                if transposed {
                    self.substitute(lanes, true, [y, z], |r, i| {
                        L::from_fn(|lane| *self.at(i, r + lane))
                    });
                } else if self.logical || self.row_stride != 1 {
                    self.substitute(lanes, false, [y, z], |r, i| {
                        L::from_fn(|lane| *self.at(r + lane, i))
                    });
                } else {
                    self.substitute(lanes, false, [y, z], |r, i| load::<L>(self.at(r, i)));
                }
                for (i, &row) in self.rows.iter().enumerate() {
                    let row = if transposed { row.into() } else { i };
                    *work.job.solutions.at(system, rhs * order + row) = *y.add(i);
                }
                // The first entry is computed last and from all the others, zeros not skipped.
                if !(*y).is_finite() {
                    return false;
                }
            }
        }
        true
    }

    /// Replaces `y` with (LU)⁻¹y or (LU)⁻ᵀy. `entries(r, i)` are the coefficients of unknown `i` in
    /// the equations from `r` on.
    #[inline(always)]
    unsafe fn substitute<L: Lanes<Scalar = T>>(
        self,
        lanes: L,
        transposed: bool,
        [y, z]: [*mut T; 2],
        entries: impl Fn(usize, usize) -> L::Vector,
    ) {
        let order = self.rows.len();
        // Each pass puts its results apart: a vector load would stall on a scalar store into it.
        // SAFETY: every index is below the order, and the first pass fills `z`.
        unsafe {
            for i in 0..order {
                let known = if transposed { self.divided(*y.add(i), i) } else { *y.add(i) };
                eliminate(lanes, y, i + 1..order, order, known, |r| entries(r, i));
                *z.add(i) = known;
            }
            for i in (0..order).rev() {
                let known = if transposed { *z.add(i) } else { self.divided(*z.add(i), i) };
                eliminate(lanes, z, 0..i, order, known, |r| entries(r, i));
                *y.add(i) = known;
            }
        }
    }

    #[inline(always)]
    unsafe fn divided(self, value: T, i: usize) -> T {
        // SAFETY: `i` is below the order.
        value * (T::ONE / unsafe { *self.at(i, i) })
    }
}

/// Subtracts `known` times its coefficients from these rows of `y`.
///
/// # Safety
/// `y` must have `order` entries, a vector or more.
#[inline(always)]
unsafe fn eliminate<L: Lanes>(
    lanes: L,
    y: *mut L::Scalar,
    rows: Range<usize>,
    order: usize,
    known: L::Scalar,
    coefficients: impl Fn(usize) -> L::Vector,
) {
    for_each_vector(
        lanes,
        rows,
        order,
        #[inline(always)]
        // SAFETY: the vector is within `y`.
        |at, live| unsafe {
            let old = load::<L>(y.add(at));
            let new = lanes.sub_product(old, coefficients(at), lanes.splat(known));
            live.store(lanes, y.add(at), new);
        },
    );
}
