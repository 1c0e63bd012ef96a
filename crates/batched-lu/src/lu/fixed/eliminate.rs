//! Elimination with each row in vector registers. Rows are exchanged by blends, so no branch and no
//! address depends on the pivots. Each entry is rounded as in the batch.

use crate::lu::cpu::safe_share;
use crate::lu::settings::Settings;
use crate::simd::{Float, Lanes};
use bytemuck::{Zeroable, cast};
use gramlin_core::Scalar;
use std::hint::select_unpredictable;

pub(super) const MAX_ORDER: usize = 12;
/// The vectors that hold a row and one more entry, with the narrowest vectors.
const MAX_VECTORS: usize = (MAX_ORDER + 1).div_ceil(2);

/// Runs `$body` for each `$i` in a range within `0..MAX_ORDER`, unrolled whatever the compiler thinks.
macro_rules! unrolled {
    ($i:ident in $range:expr => $body:block) => {
        unrolled!(@ $i, $range, $body, 0 1 2 3 4 5 6 7 8 9 10 11)
    };
    (@ $i:ident, $range:expr, $body:block, $($index:literal)*) => {{
        let range: std::ops::Range<usize> = $range;
        $(if range.start <= $index && $index < range.end {
            let $i: usize = $index;
            $body
        })*
    }};
}
pub(super) use unrolled;

/// A matrix on its way to its factors. With `KEEPS_L` the multipliers and the pivots are kept. With
/// `CARRIES_B` each row ends with its entry of b, which so becomes L⁻¹Pb.
pub(super) struct Rows<L: Lanes, const N: usize, const KEEPS_L: bool, const CARRIES_B: bool> {
    lanes: L,
    rows: [[L::Vector; MAX_VECTORS]; N],
    /// Each row's entry in the next column, in every lane.
    column: [L::Vector; N],
    pub reciprocals: [L::Scalar; N],
    /// The row that each step exchanged with its own.
    winners: [usize; N],
    /// For each column, the sum of U's magnitudes above the diagonal.
    upper_sums: [L::Vector; MAX_VECTORS],
}

#[expect(clippy::needless_range_loop, reason = "iterators keep the rows out of registers")]
impl<L: Lanes, const N: usize, const KEEPS_L: bool, const CARRIES_B: bool>
    Rows<L, N, KEEPS_L, CARRIES_B>
{
    const VECTORS: usize = (N + CARRIES_B as usize).div_ceil(L::COUNT);

    /// `columns` has `L::Scalar`s under another name.
    #[inline(always)]
    pub fn new<T: Scalar>(lanes: L, columns: &[[T; N]; N], b: &[T; N]) -> Self {
        let zeros = [L::Vector::zeroed(); MAX_VECTORS];
        let (mut rows, mut column) = ([zeros; N], [zeros[0]; N]);
        unrolled!(r in 0..N => {
            column[r] = lanes.splat(cast(columns[0][r]));
            for v in 0..Self::VECTORS {
                rows[r][v] = L::from_fn(#[inline(always)] |lane| match v * L::COUNT + lane {
                    j if j < N => cast(columns[j][r]),
                    j if j == N && CARRIES_B => cast(b[r]),
                    _ => Float::ZERO,
                });
            }
        });
        Self {
            lanes,
            rows,
            column,
            reciprocals: [Float::ZERO; N],
            winners: [0; N],
            upper_sums: zeros,
        }
    }

    /// Entry (i, j), where column `N` is b's.
    #[inline(always)]
    pub fn at(&self, i: usize, j: usize) -> L::Scalar {
        L::scalars(&self.rows[i][j / L::COUNT])[j % L::COUNT]
    }

    /// The original row at each position.
    #[inline(always)]
    pub fn origins(&self) -> [usize; N] {
        let mut origins = std::array::from_fn(|row| row);
        unrolled!(i in 0..N.saturating_sub(1) => {
            let displaced = origins[i];
            for r in i + 1..N {
                let has_won = self.winners[i] == r;
                origins[i] = select_unpredictable(has_won, origins[r], origins[i]);
                origins[r] = select_unpredictable(has_won, displaced, origins[r]);
            }
        });
        origins
    }

    /// Whether every pivot is finite, reaches the floor, and is far from noise.
    #[inline(always)]
    pub fn eliminate(&mut self, settings: &Settings<L::Scalar>) -> bool {
        let (lanes, plain) =
            (self.lanes, Settings { relative_pivot_threshold: Float::ONE, ..*settings });
        let (share, floor) =
            (lanes.splat(safe_share(&plain, N)), lanes.splat(settings.singular_floor));
        let mut sizes = [lanes.splat(Float::MAX); MAX_VECTORS];
        unrolled!(i in 0..N => {
            let size = self.step(i);
            sizes[i / L::COUNT] = lanes.select(self.lanes_from(i), size, sizes[i / L::COUNT]);
        });
        let mut are_safe = lanes.finite(sizes[0]);
        for v in 0..N.div_ceil(L::COUNT) {
            let is_large =
                lanes.at_least(sizes[v], lanes.add_product(floor, share, self.upper_sums[v]));
            are_safe = lanes.and(are_safe, lanes.and(is_large, lanes.finite(sizes[v])));
        }
        lanes.all(are_safe)
    }

    /// Eliminates column `i`, and gives its pivot's magnitude.
    #[inline(always)]
    fn step(&mut self, i: usize) -> L::Vector {
        let (lanes, own, next, column) =
            (self.lanes, i / L::COUNT, (i + 1) / L::COUNT, self.column);
        let moved = if KEEPS_L { 0 } else { next }..Self::VECTORS;
        let (mut displaced, mut upper) = ([column[i]; MAX_VECTORS], [column[i]; MAX_VECTORS]);
        for v in moved.clone() {
            (displaced[v], upper[v]) = (self.rows[i][v], self.rows[i][v]);
        }
        let (mut winner, mut pivot, mut largest) =
            (lanes.index(i), column[i], lanes.abs(column[i]));
        // Whichever row a NaN makes the winner, it reaches a pivot in the end.
        unrolled!(r in i + 1..N => {
            let loses = lanes.at_least(largest, lanes.abs(column[r]));
            winner = lanes.select(loses, winner, lanes.index(r));
            pivot = lanes.select(loses, pivot, column[r]);
            largest = lanes.select(loses, largest, lanes.abs(column[r]));
            for v in moved.clone() {
                upper[v] = lanes.select(loses, upper[v], self.rows[r][v]);
            }
        });
        let reciprocal = lanes.reciprocal(pivot);
        self.reciprocals[i] = L::scalars(&reciprocal)[0];
        if i + 1 == N {
            return largest;
        }
        self.winners[i] = L::scalars(&winner)[0].bits() as usize;
        for v in moved.clone() {
            self.rows[i][v] = upper[v];
        }
        self.add_to_upper_sums(i, &upper);
        let above = lanes.splat(self.at(i, i + 1));
        unrolled!(r in i + 1..N => {
            let has_won = lanes.bits_equal(winner, lanes.index(r));
            let multiplier = lanes.mul(lanes.select(has_won, column[i], column[r]), reciprocal);
            for v in moved.clone() {
                self.rows[r][v] = lanes.select(has_won, displaced[v], self.rows[r][v]);
            }
            // The next pivot need not wait for a shuffle of the whole updated row.
            self.column[r] = lanes.sub_product(lanes.splat(self.at(r, i + 1)), multiplier, above);
            let mut lower = self.rows[r][own];
            for v in next..Self::VECTORS {
                self.rows[r][v] = lanes.sub_product(self.rows[r][v], multiplier, upper[v]);
            }
            if KEEPS_L {
                lower = lanes.select(self.lanes_from(i), multiplier, lower);
                self.rows[r][own] = match next == own {
                    true => lanes.select(self.lanes_from(i + 1), self.rows[r][own], lower),
                    false => lower,
                };
            }
        });
        largest
    }

    /// Adds row `i` of U, without its pivot or its entry of b.
    #[inline(always)]
    fn add_to_upper_sums(&mut self, i: usize, upper: &[L::Vector; MAX_VECTORS]) {
        let (lanes, next) = (self.lanes, (i + 1) / L::COUNT);
        for v in next..N.div_ceil(L::COUNT) {
            let mut part = lanes.abs(upper[v]);
            if v == next {
                part = lanes.select(self.lanes_from(i + 1), part, lanes.index(0));
            }
            if v == N / L::COUNT {
                part = lanes.select(self.lanes_from(N), lanes.index(0), part);
            }
            self.upper_sums[v] = lanes.add(self.upper_sums[v], part);
        }
    }

    /// The lane of column `j`, and those after it.
    #[inline(always)]
    fn lanes_from(&self, j: usize) -> L::Mask {
        let numbers = L::from_fn(|lane| Float::from_index(lane + 1));
        self.lanes.bits_above(numbers, self.lanes.index(j % L::COUNT))
    }
}
