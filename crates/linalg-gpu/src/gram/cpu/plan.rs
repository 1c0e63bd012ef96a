//! How a weighted product is cut into tasks: chunks of X's rows, times bands of the result's rows.

use super::micro_kernel::GROUP;
use crate::simd::{READ_COST, task_count};
use std::ops::Range;

/// Fewer rows do not pay for clearing a set of partial sums and adding it in.
const MIN_CHUNK_ROWS: usize = 2048;

/// All chunks' partial sums take at most this many entries, or `WIDE_CHUNKS` sets of them.
const PARTIAL_SUMS: usize = 1 << 20;
const WIDE_CHUNKS: usize = 4;

/// Every band packs all the columns to its left again, so thin ones are wasteful. These are the
/// columns for each band when that keeps a thread from idling, and when it only evens the load.
const COLUMNS_TO_OCCUPY: usize = 24;
const COLUMNS_TO_BALANCE: usize = 256;
const TASKS_PER_THREAD: usize = 4;

/// The size of a product.
#[derive(Clone, Copy)]
pub(super) struct Work {
    rows: usize,
    /// The columns that are read, and those of them that bands divide.
    columns: usize,
    banded: usize,
    sums: usize,
}

impl Work {
    pub(super) fn gram(n: usize, p: usize) -> Self {
        Self { rows: n, columns: p, banded: p, sums: triangle(p) }
    }

    pub(super) fn cross(n: usize, p: usize, q: usize) -> Self {
        Self { rows: n, columns: p + q, banded: p, sums: p * q }
    }

    /// The rows in a chunk. This fixes the order of the sums, so it depends on the shape alone.
    pub(super) fn chunk_rows(self) -> usize {
        let chunks = task_count(self.rows, self.of_row())
            .min(self.rows / MIN_CHUNK_ROWS)
            .min((PARTIAL_SUMS / self.sums).max(WIDE_CHUNKS))
            .max(1);
        // A power of two divides evenly among the usual thread counts.
        self.rows.div_ceil(1 << chunks.ilog2())
    }

    /// The bands for each chunk. An entry is summed in the same order whichever band it is in.
    pub(super) fn band_count(self, threads: impl FnOnce() -> usize) -> usize {
        let rows = self.chunk_rows();
        let worthwhile = task_count(rows, self.of_row());
        // Even asking for the thread count can start the pool.
        let threads = if worthwhile > 1 { threads() } else { 1 };
        if threads == 1 {
            return 1;
        }
        let (chunks, p) = (self.rows.div_ceil(rows), self.banded);
        let to_occupy = threads.div_ceil(chunks).min(p / COLUMNS_TO_OCCUPY);
        let to_balance = (TASKS_PER_THREAD * threads).div_ceil(chunks).min(p / COLUMNS_TO_BALANCE);
        to_occupy.max(to_balance).clamp(1, worthwhile)
    }

    fn of_row(self) -> usize {
        self.sums + READ_COST * (self.columns + 1)
    }
}

/// The rows of a triangle in `count` bands of about equal area. All but the first are whole groups.
pub(super) fn bands(rows: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    let edge = move |band: usize| {
        let below = rows as f64 * (1.0 - (band as f64 / count as f64).sqrt());
        let groups_below = (below / GROUP as f64).round() as usize;
        if band == 0 { 0 } else { rows.saturating_sub(groups_below * GROUP) }
    };
    (0..count).map(move |band| edge(band)..edge(band + 1)).filter(|band| !band.is_empty())
}

/// The entries on and below the diagonal, which is also where row `order` starts when they are
/// stored row by row.
#[inline(always)]
pub(crate) fn triangle(order: usize) -> usize {
    order * (order + 1) / 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_sums_do_not_grow_with_the_rows() {
        for p in [1, 16, 180, 700, 1024, 30_000] {
            for n in [1, 5000, 1 << 20, 1 << 31] {
                let entries = usize::div_ceil(n, Work::gram(n, p).chunk_rows()) * triangle(p);
                assert!(entries <= PARTIAL_SUMS.max(2 * p * (p + 1)), "{n} × {p}");
            }
        }
    }

    #[test]
    fn narrow_and_wide_shapes_occupy_many_threads() {
        for (n, p) in [(4_000_000, 1), (500_000, 64), (20_000, 256), (20_000, 1024), (500, 4000)] {
            let tasks = usize::div_ceil(n, Work::gram(n, p).chunk_rows())
                * Work::gram(n, p).band_count(|| 32);
            assert!(tasks >= 32, "{n} × {p} has {tasks} tasks");
        }
    }

    #[test]
    fn a_small_job_is_one_task_and_leaves_the_pool_alone() {
        assert_eq!(Work::gram(300, 40).chunk_rows(), 300);
        assert_eq!(Work::gram(300, 40).band_count(|| unreachable!()), 1);
    }

    #[test]
    fn bands_cover_each_row_once() {
        for rows in 1..70 {
            for count in 1..20 {
                assert!(bands(rows, count).flatten().eq(0..rows), "{rows} rows in {count}");
            }
        }
    }
}
