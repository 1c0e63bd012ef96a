//! Recursive elimination: halves of the columns, down to narrow panels.

use super::rows::{for_each_vector, load};
use super::update::update;
use crate::job::Array;
use crate::lu::cpu::square::Square;
use crate::lu::settings::Settings;
use crate::simd::{Float, Lanes, prefetch};
use std::ops::Range;

const PANEL: usize = 4;

/// Factors the matrix with its rows moved, and puts the original row of each position in `rows`.
/// Meanwhile it fetches the matrix of the system `next`.
///
/// # Safety
/// The matrix must have `height` rows filled: its order or more, and at least two panels.
#[inline(always)]
pub(super) unsafe fn factor<L: Lanes>(
    lanes: L,
    settings: &Settings<L::Scalar>,
    matrix: Square<L::Scalar>,
    height: usize,
    exchanges: &mut [u16],
    rows: &mut [u16],
    next: Option<(Array<L::Scalar>, usize)>,
) {
    // SAFETY: the caller vouches for the matrix.
    unsafe {
        Elimination { lanes, settings, matrix, height, exchanges, next }.columns(0..matrix.order)
    };
    rows.iter_mut().zip(0..).for_each(|(row, index)| *row = index);
    for (i, &partner) in exchanges[..matrix.order].iter().enumerate() {
        rows.swap(i, partner.into());
    }
}

struct Elimination<'a, L: Lanes> {
    lanes: L,
    settings: &'a Settings<L::Scalar>,
    matrix: Square<L::Scalar>,
    height: usize,
    /// The position that each step exchanged its own with.
    exchanges: &'a mut [u16],
    /// The system to fetch meanwhile.
    next: Option<(Array<L::Scalar>, usize)>,
}

/// Splits a range of more than a panel near its middle, after whole panels.
fn halves(range: Range<usize>) -> (Range<usize>, Range<usize>) {
    let middle = range.start + (range.len() / 2).next_multiple_of(PANEL);
    (range.start..middle, middle..range.end)
}

/// Every method needs its ranges and indices within the order.
impl<L: Lanes> Elimination<'_, L> {
    /// Factors these columns, from which all earlier ones have been eliminated.
    unsafe fn columns(&mut self, columns: Range<usize>) {
        let (lanes, matrix) = (self.lanes, self.matrix);
        // SAFETY: the halves are within the range.
        unsafe {
            if columns.len() <= PANEL {
                return lanes.vectorize(
                    #[inline(always)]
                    || self.panel(columns),
                );
            }
            let (left, right) = halves(columns);
            self.columns(left.clone());
            self.exchange(left.clone(), right.clone());
            self.solve_lower(left.clone(), right.clone());
            update(lanes, matrix, right.start..self.height, right.clone(), left.clone());
            self.columns(right.clone());
            self.exchange(right, left);
        }
    }

    #[inline(always)]
    unsafe fn panel(&mut self, columns: Range<usize>) {
        // SAFETY: each step is given the columns that are left of the panel.
        unsafe {
            for i in columns.clone() {
                if let Some((matrices, system)) = self.next {
                    prefetch(matrices, system, i * self.matrix.order, self.matrix.order);
                }
                let winner = self.find_pivot(i);
                self.exchanges[i] = winner as u16;
                let reciprocal = L::Scalar::ONE / *self.matrix.at(winner, i);
                for j in columns.clone() {
                    self.matrix.at(i, j).swap(self.matrix.at(winner, j));
                }
                match columns.end - i - 1 {
                    0 => self.step::<0>(i, reciprocal),
                    1 => self.step::<1>(i, reciprocal),
                    2 => self.step::<2>(i, reciprocal),
                    _ => self.step::<3>(i, reciprocal),
                }
            }
        }
    }

    /// The position of column `i`'s pivot.
    #[inline(always)]
    unsafe fn find_pivot(&self, i: usize) -> usize {
        let (lanes, matrix, zero) = (self.lanes, self.matrix, self.lanes.index(0));
        let (mut sizes, mut starts) = (zero, zero);
        for_each_vector(
            lanes,
            i..matrix.order,
            self.height,
            #[inline(always)]
            |at, live| {
                // SAFETY: the vector is within the column.
                let size =
                    live.select(lanes, lanes.abs(unsafe { load::<L>(matrix.at(at, i)) }), zero);
                let wins = lanes.bits_above(size, sizes);
                sizes = lanes.select(wins, size, sizes);
                starts = lanes.select(wins, lanes.index(at), starts);
            },
        );
        let largest = L::scalars(&sizes).iter().fold(0, |largest, size| size.bits().max(largest));
        let mut winner = usize::MAX;
        for lane in 0..L::COUNT {
            let row = L::scalars(&starts)[lane].bits() as usize + lane;
            let has_it = L::scalars(&sizes)[lane].bits() == largest;
            winner = winner.min(std::hint::select_unpredictable(has_it, row, usize::MAX));
        }
        // In a column of zeros no lane has won anything.
        let winner = winner.max(i);
        let (threshold, floor) =
            (self.settings.relative_pivot_threshold, self.settings.singular_floor);
        if threshold < Float::ONE {
            // SAFETY: both rows are below the order.
            let (size, largest) =
                unsafe { ((*matrix.at(i, i)).abs(), (*matrix.at(winner, i)).abs()) };
            if size >= threshold * largest && size >= floor {
                return i;
            }
        }
        winner
    }

    /// Scales column `i` below the diagonal, and eliminates it from the next `WIDTH` columns.
    #[inline(always)]
    unsafe fn step<const WIDTH: usize>(&self, i: usize, reciprocal: L::Scalar) {
        let (lanes, matrix) = (self.lanes, self.matrix);
        // SAFETY: every vector is within its column.
        unsafe {
            let upper: [_; WIDTH] = std::array::from_fn(|k| *matrix.at(i, i + 1 + k));
            for_each_vector(
                lanes,
                i + 1..self.height,
                self.height,
                #[inline(always)]
                |at, live| {
                    let l = lanes.mul(load::<L>(matrix.at(at, i)), lanes.splat(reciprocal));
                    live.store(lanes, matrix.at(at, i), l);
                    for (k, &u) in upper.iter().enumerate() {
                        let old = load::<L>(matrix.at(at, i + 1 + k));
                        let new = lanes.sub_product(old, l, lanes.splat(u));
                        live.store(lanes, matrix.at(at, i + 1 + k), new);
                    }
                },
            );
        }
    }

    /// Repeats the exchanges of `steps` in `columns`.
    unsafe fn exchange(&self, steps: Range<usize>, columns: Range<usize>) {
        let (matrix, partners) = (self.matrix, &self.exchanges[steps.clone()]);
        for first in columns.clone().step_by(PANEL) {
            let width = columns.end - first;
            for (i, &partner) in steps.clone().zip(partners) {
                // SAFETY: a partner is below the order.
                let swap = |k| unsafe {
                    matrix.at(i, first + k).swap(matrix.at(partner.into(), first + k))
                };
                if width >= PANEL { (0..PANEL).for_each(swap) } else { (0..width).for_each(swap) }
            }
        }
    }

    /// Turns these rows of `columns` into rows of U. The rows are whole panels.
    unsafe fn solve_lower(&self, rows: Range<usize>, columns: Range<usize>) {
        let (lanes, matrix) = (self.lanes, self.matrix);
        // SAFETY: the halves are within the range.
        unsafe {
            if rows.len() <= PANEL {
                return lanes.vectorize(
                    #[inline(always)]
                    || self.solve_panel(rows.start, columns),
                );
            }
            let (upper, lower) = halves(rows);
            self.solve_lower(upper.clone(), columns.clone());
            update(lanes, matrix, lower.clone(), columns.clone(), upper);
            self.solve_lower(lower, columns);
        }
    }

    #[inline(always)]
    unsafe fn solve_panel(&self, first: usize, columns: Range<usize>) {
        // SAFETY: the panel's rows are within every column.
        unsafe {
            let entries = |j| self.matrix.at(first, j).cast::<[L::Scalar; PANEL]>();
            let l: [_; PANEL] = std::array::from_fn(|k| *entries(first + k));
            for j in columns {
                let mut u = *entries(j);
                for k in 0..PANEL {
                    for r in k + 1..PANEL {
                        u[r] = u[r].sub_product(l[k][r], u[k]);
                    }
                }
                *entries(j) = u;
            }
        }
    }
}
