//! Solving with a group's factors.

use super::Factors;
use crate::simd::Lanes;

/// Every method needs the matrix filled.
impl<L: Lanes> Factors<L> {
    /// Fills `reciprocals`, and calls `ahead` with each column.
    #[inline(always)]
    pub(super) unsafe fn invert_diagonal(self, ahead: impl Fn(usize)) {
        for i in 0..self.matrix.order {
            ahead(i);
            // SAFETY: `i` is below the order.
            unsafe { *self.reciprocals.add(i) = self.lanes.reciprocal(*self.matrix.at(i, i)) };
        }
    }

    /// The lanes whose pivots are all finite and reach the floor.
    #[inline(always)]
    pub(super) unsafe fn regular(self, floor: L::Vector) -> L::Mask {
        let lanes = self.lanes;
        let mut regular = lanes.finite(floor);
        for i in 0..self.matrix.order {
            // SAFETY: `i` is below the order.
            let pivot = unsafe { *self.matrix.at(i, i) };
            let large = lanes.at_least(lanes.abs(pivot), floor);
            regular = lanes.and(regular, lanes.and(large, lanes.finite(pivot)));
        }
        regular
    }

    /// Replaces the `order` vectors at `y` with (LU)⁻¹y, or with (LU)⁻ᵀy.
    #[inline(always)]
    pub(super) unsafe fn substitute<const TRANSPOSED: bool>(self, y: *mut L::Vector) {
        let (lanes, order) = (self.lanes, self.matrix.order);
        // SAFETY: every index is below the order.
        unsafe {
            let entry =
                |r, i| *if TRANSPOSED { self.matrix.at(i, r) } else { self.matrix.at(r, i) };
            for r in 0..order {
                let mut sum = *y.add(r);
                for i in 0..r {
                    sum = lanes.sub_product(sum, entry(r, i), *y.add(i));
                }
                *y.add(r) = if TRANSPOSED { lanes.mul(sum, *self.reciprocals.add(r)) } else { sum };
            }
            for r in (0..order).rev() {
                let mut sum = *y.add(r);
                for i in (r + 1..order).rev() {
                    sum = lanes.sub_product(sum, entry(r, i), *y.add(i));
                }
                *y.add(r) = if TRANSPOSED { sum } else { lanes.mul(sum, *self.reciprocals.add(r)) };
            }
        }
    }
}
