//! The matrix product at the heart of the elimination. Each entry takes its terms in order.

use super::rows::{Live, load};
use crate::lu::cpu::square::Square;
use crate::simd::Lanes;
use std::ops::Range;

/// A strip of L with this many columns stays in the first-level cache.
const MAX_DEPTH: usize = 64;

/// Subtracts `matrix[rows, terms] · matrix[terms, columns]` from `matrix[rows, columns]`.
///
/// # Safety
/// The ranges must be within the matrix, and `rows.end` a vector or more.
#[inline(never)]
pub(super) unsafe fn update<L: Lanes>(
    lanes: L,
    matrix: Square<L::Scalar>,
    rows: Range<usize>,
    columns: Range<usize>,
    terms: Range<usize>,
) {
    lanes.vectorize(
        #[inline(always)]
        || {
            for first in terms.clone().step_by(MAX_DEPTH) {
                let terms = (first, terms.end.min(first + MAX_DEPTH));
                let strip = Strip { lanes, matrix, columns: (columns.start, columns.end), terms };
                let mut row = rows.start;
                // SAFETY: each strip ends at or before `rows.end`.
                unsafe {
                    while rows.end - row >= 2 * L::COUNT {
                        strip.update::<2>(row, Live::ALL);
                        row += 2 * L::COUNT;
                    }
                    if rows.end - row >= L::COUNT {
                        strip.update::<1>(row, Live::ALL);
                        row += L::COUNT;
                    }
                    if row < rows.end {
                        let at = rows.end - L::COUNT;
                        strip.update::<1>(at, Live::only(lanes, row - at..L::COUNT));
                    }
                }
            }
        },
    );
}

#[derive(Clone, Copy)]
struct Strip<L: Lanes> {
    lanes: L,
    matrix: Square<L::Scalar>,
    columns: (usize, usize),
    terms: (usize, usize),
}

/// Both methods need `HEIGHT` vectors from `row` on to be within the matrix.
impl<L: Lanes> Strip<L> {
    #[inline(always)]
    unsafe fn update<const HEIGHT: usize>(self, row: usize, live: Live<L>) {
        let (mut column, end) = self.columns;
        // SAFETY: each tile ends at or before the last column.
        unsafe {
            // Two vectors by six columns fill AVX2's registers without a spill.
            while column + 6 <= end && column + 8 != end {
                self.tile::<HEIGHT, 6>(row, column, live);
                column += 6;
            }
            while column + 4 <= end {
                self.tile::<HEIGHT, 4>(row, column, live);
                column += 4;
            }
            if column + 2 <= end {
                self.tile::<HEIGHT, 2>(row, column, live);
                column += 2;
            }
            if column < end {
                self.tile::<HEIGHT, 1>(row, column, live);
            }
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are also the tile's coordinates")]
    unsafe fn tile<const HEIGHT: usize, const WIDTH: usize>(
        self,
        row: usize,
        column: usize,
        live: Live<L>,
    ) {
        let Self { lanes, matrix, terms: (first, end), .. } = self;
        let mut sums = [[lanes.index(0); HEIGHT]; WIDTH];
        // SAFETY: the tile and the terms are within the matrix.
        unsafe {
            let at = |vector, column| matrix.at(row + vector * L::COUNT, column);
            for j in 0..WIDTH {
                for v in 0..HEIGHT {
                    sums[j][v] = load::<L>(at(v, column + j));
                }
            }
            for k in first..end {
                let l: [_; HEIGHT] = std::array::from_fn(|v| load::<L>(at(v, k)));
                for j in 0..WIDTH {
                    let u = lanes.splat(*matrix.at(k, column + j));
                    for v in 0..HEIGHT {
                        sums[j][v] = lanes.sub_product(sums[j][v], l[v], u);
                    }
                }
            }
            for j in 0..WIDTH {
                for v in 0..HEIGHT {
                    live.store(lanes, at(v, column + j), sums[j][v]);
                }
            }
        }
    }
}
