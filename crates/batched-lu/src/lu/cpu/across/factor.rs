//! Elimination with a different pivot row in each lane, and no branch on the data.

use super::Factors;
use crate::lu::cpu::noise::is_noise;
use crate::lu::settings::Settings;
use crate::simd::{Float, Lanes, MAX_LANES};
use std::hint::{black_box, select_unpredictable};

/// Columns are eliminated this many at a time, so the rest is loaded and stored that much less.
const PANEL: usize = 4;

/// Every method needs the matrix filled, and indices below the order.
impl<L: Lanes> Factors<L> {
    /// Factors the matrix, whose order is at most `N`, and fills `rows` and `reciprocals`. Calls
    /// `ahead` with each column. Returns the sum of U's magnitudes above the diagonal.
    #[inline(always)]
    pub(super) unsafe fn eliminate<const N: usize>(
        self,
        settings: &Settings<L::Scalar>,
        ahead: impl Fn(usize) + Copy,
    ) -> L::Vector {
        let (order, mut upper_sum) = (self.matrix.order, self.lanes.index(0));
        // SAFETY: every index is below the order.
        unsafe {
            for i in 0..order {
                *self.rows.add(i) = self.lanes.index(i);
            }
            let mut first = 0;
            while first < order {
                let end = order.min(first + PANEL);
                // Spelled out, so that each step's loop over the panel has a constant length.
                self.step::<N>(settings, first, end, ahead, &mut upper_sum);
                self.step::<N>(settings, first + 1, end, ahead, &mut upper_sum);
                self.step::<N>(settings, first + 2, end, ahead, &mut upper_sum);
                self.step::<N>(settings, first + 3, end, ahead, &mut upper_sum);
                let mut j = end;
                while j + 2 <= order {
                    self.apply_panel::<2>(first, j, &mut upper_sum);
                    j += 2;
                }
                if j < order {
                    self.apply_panel::<1>(first, j, &mut upper_sum);
                }
                first = end;
            }
        }
        upper_sum
    }

    /// Stores 0 for each pivot that is only rounding noise.
    #[inline(always)]
    pub(super) unsafe fn zero_noise_pivots(self) {
        let (lanes, matrix) = (self.lanes, self.matrix);
        for k in 1..matrix.order {
            // SAFETY: every index is below the order.
            unsafe {
                let pivot = *matrix.at(k, k);
                let terms = (0..k).map(|j| (*matrix.at(k, j), *matrix.at(j, k)));
                let noise = is_noise(lanes, matrix.order, pivot, terms);
                *matrix.at(k, k) = lanes.select(noise, lanes.index(0), pivot);
            }
        }
    }

    /// Eliminates column `i` from the columns before `end`, if it is one of them.
    #[inline(always)]
    unsafe fn step<const N: usize>(
        self,
        settings: &Settings<L::Scalar>,
        i: usize,
        end: usize,
        ahead: impl Fn(usize),
        upper_sum: &mut L::Vector,
    ) {
        let (lanes, matrix) = (self.lanes, self.matrix);
        if i >= end {
            return;
        }
        ahead(i);
        // SAFETY: every index is below the order, the winners included.
        unsafe {
            let (winners, pivot) = self.find_pivot(settings, i);
            let reciprocal = lanes.reciprocal(pivot);
            *self.reciprocals.add(i) = reciprocal;
            if N <= PANEL && L::COUNT > 1 {
                self.exchange_by_rows(i, winners);
            } else if i + 1 < matrix.order {
                self.exchange_by_lanes(i, winners);
            }
            for j in i + 1..i + PANEL {
                if j < end {
                    *upper_sum = lanes.add(*upper_sum, lanes.abs(*matrix.at(i, j)));
                }
            }
            for r in i + 1..matrix.order {
                let l = lanes.mul(*matrix.at(r, i), reciprocal);
                *matrix.at(r, i) = l;
                for j in i + 1..i + PANEL {
                    if j < end {
                        *matrix.at(r, j) = lanes.sub_product(*matrix.at(r, j), l, *matrix.at(i, j));
                    }
                }
            }
        }
    }

    /// Each lane's pivot for column `i`: its position and its value.
    #[inline(always)]
    unsafe fn find_pivot(self, settings: &Settings<L::Scalar>, i: usize) -> (L::Vector, L::Vector) {
        let (lanes, order) = (self.lanes, self.matrix.order);
        // SAFETY: it is only asked for rows below the order.
        let entry = |r| unsafe { *self.matrix.at(r, i) };
        let in_place = entry(i);
        let (mut winners, mut pivot, mut largest) = (lanes.index(i), in_place, lanes.abs(in_place));
        if L::COUNT == 1 {
            // A choice between scalar floats would be compiled to a branch; one between integers is not.
            let size = |entry| L::scalars(&entry)[0].abs().bits();
            let mut best = (i, size(in_place));
            for r in i + 1..order {
                let size = size(entry(r));
                best = select_unpredictable(size > best.1, (r, size), best);
            }
            (winners, pivot) = (lanes.index(best.0), entry(best.0));
            largest = lanes.abs(pivot);
        } else {
            for r in i + 1..order {
                let wins = lanes.bits_above(lanes.abs(entry(r)), largest);
                winners = lanes.select(wins, lanes.index(r), winners);
                pivot = lanes.select(wins, entry(r), pivot);
                largest = lanes.select(wins, lanes.abs(entry(r)), largest);
            }
        }
        // At a threshold of 1 the row in place keeps the pivot only where it has already won.
        if settings.relative_pivot_threshold < Float::ONE {
            let needed = lanes.mul(lanes.splat(settings.relative_pivot_threshold), largest);
            let (size, floor) = (lanes.abs(in_place), lanes.splat(settings.singular_floor));
            let keeps = lanes.and(lanes.at_least(size, needed), lanes.at_least(size, floor));
            winners = lanes.select(keeps, lanes.index(i), winners);
            pivot = lanes.select(keeps, in_place, pivot);
        }
        (winners, pivot)
    }

    /// Exchanges row `i` with the winners by visiting every row below, for when those are few.
    #[inline(always)]
    unsafe fn exchange_by_rows(self, i: usize, winners: L::Vector) {
        let (lanes, order) = (self.lanes, self.matrix.order);
        for r in i + 1..order {
            let won = lanes.bits_equal(winners, lanes.index(r));
            for j in 0..order + 1 {
                // SAFETY: both rows are below the order.
                unsafe {
                    let column = if j < order { self.matrix.at(0, j) } else { self.rows };
                    let (upper, lower) = (*column.add(i), *column.add(r));
                    *column.add(i) = lanes.select(won, lower, upper);
                    *column.add(r) = lanes.select(won, upper, lower);
                }
            }
        }
    }

    /// Exchanges row `i` with the winners by visiting each lane's winner.
    #[inline(always)]
    unsafe fn exchange_by_lanes(self, i: usize, winners: L::Vector) {
        let lanes = self.lanes;
        let mut partners = [(i, lanes.bits_equal(winners, winners)); MAX_LANES];
        for (partner, &winner) in partners.iter_mut().zip(L::scalars(&winners)) {
            *partner = (winner.bits() as usize, lanes.bits_equal(winners, lanes.splat(winner)));
        }
        // If it saw one row loaded, blended and stored, the compiler would use a masked store, which
        // crawls on AMD.
        let first_partner = if L::COUNT == 1 { partners[0].0 } else { black_box(partners[0].0) };
        // SAFETY: the winners are below the order.
        unsafe {
            for j in 0..self.matrix.order {
                exchange(lanes, self.matrix.at(0, j), i, first_partner, &partners);
            }
            exchange(lanes, self.rows, i, first_partner, &partners);
        }
    }

    /// Eliminates the whole panel that begins at `first` from `WIDTH` columns, from `j` on.
    #[inline(always)]
    unsafe fn apply_panel<const WIDTH: usize>(
        self,
        first: usize,
        j: usize,
        upper_sum: &mut L::Vector,
    ) {
        let (lanes, matrix) = (self.lanes, self.matrix);
        let mut upper = [[lanes.index(0); PANEL]; WIDTH];
        // SAFETY: the panel and the columns are within the matrix.
        unsafe {
            for (column, u) in upper.iter_mut().enumerate() {
                for k in 0..PANEL {
                    let mut sum = *matrix.at(first + k, j + column);
                    for (i, &known) in u[..k].iter().enumerate() {
                        sum = lanes.sub_product(sum, *matrix.at(first + k, first + i), known);
                    }
                    u[k] = sum;
                    *upper_sum = lanes.add(*upper_sum, lanes.abs(sum));
                    *matrix.at(first + k, j + column) = sum;
                }
            }
            for r in first + PANEL..matrix.order {
                let l: [_; PANEL] = std::array::from_fn(|k| *matrix.at(r, first + k));
                for (column, u) in upper.iter().enumerate() {
                    let mut sum = *matrix.at(r, j + column);
                    for k in 0..PANEL {
                        sum = lanes.sub_product(sum, l[k], u[k]);
                    }
                    *matrix.at(r, j + column) = sum;
                }
            }
        }
    }
}

/// In one column, exchanges row `i` with each lane's partner: a row, and the lanes that chose it.
///
/// # Safety
/// Those rows must be in the column, and `first_partner` the first of them.
#[inline(always)]
unsafe fn exchange<L: Lanes>(
    lanes: L,
    column: *mut L::Vector,
    i: usize,
    first_partner: usize,
    partners: &[(usize, L::Mask); MAX_LANES],
) {
    // SAFETY: the caller vouches for the rows.
    unsafe {
        let upper = *column.add(i);
        // All are loaded first, so lanes with the same partner store the same vector.
        let mut lower = [*column.add(first_partner); MAX_LANES];
        for lane in 1..L::COUNT {
            lower[lane] = *column.add(partners[lane].0);
        }
        let mut raised = lower[0];
        for lane in 0..L::COUNT {
            let (row, chosen) = partners[lane];
            *column.add(row) =
                if L::COUNT == 1 { upper } else { lanes.select(chosen, upper, lower[lane]) };
            if lane > 0 {
                raised = lanes.select(chosen, lower[lane], raised);
            }
        }
        *column.add(i) = raised;
    }
}
