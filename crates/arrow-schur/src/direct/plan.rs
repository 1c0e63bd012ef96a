//! How the rows are cut into runs, so that Y is never formed whole.

use crate::Result;
use crate::memory::reserve;
use crate::packed::Row;
use gramlin_linalg_gpu::internal::stride_for;
use std::ops::Range;

/// A run's part of Y has up to this many entries,
const RUN_ENTRIES: usize = 1 << 22;
/// or this many lines if that is more, so that adding its Gram costs little beside forming it.
const RUN_LINES: usize = 1024;

/// Consecutive rows of one order, which is not 0. So a batch needs no padding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Run {
    pub rows: Range<usize>,
    pub order: usize,
}

impl Run {
    /// The height of its part of Y.
    pub fn lines(&self) -> usize {
        self.rows.len() * self.order
    }
}

#[derive(Debug)]
pub(super) struct Plan {
    /// The width of Y: k, and one more for the gradients.
    pub columns: usize,
    pub stride: usize,
    pub runs: Vec<Run>,
}

impl Plan {
    pub fn new(rows: &[Row], beta_dim: usize) -> Result<Self> {
        let (columns, stride) = (beta_dim + 1, stride_for(beta_dim + 1));
        let (mut runs, mut start) = (Vec::new(), 0);
        for alike in rows.chunk_by(|a, b| a.order == b.order) {
            let (order, end) = (alike[0].order as usize, start + alike.len());
            let lines = (RUN_ENTRIES / stride.max(order)).max(RUN_LINES);
            if let Some(most) = lines.checked_div(order) {
                let run = |first: usize| Run { rows: first..end.min(first + most), order };
                reserve(&mut runs, alike.len().div_ceil(most))?;
                runs.extend((start..end).step_by(most).map(run));
            }
            start = end;
        }
        Ok(Self { columns, stride, runs })
    }

    /// The most lines of Y in a run, and the most entries of its row blocks.
    pub fn room(&self) -> (usize, usize) {
        let most = |size: fn(&Run) -> usize| self.runs.iter().map(size).max().unwrap_or(0);
        (most(Run::lines), most(|run| run.lines() * run.order))
    }
}

const _: () = assert!(crate::packed::MAX_ROW_ORDER <= RUN_LINES, "a run holds at least one row");

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(groups: &[(u32, usize)]) -> Vec<Row> {
        let row = |order| Row { order, ..bytemuck::Zeroable::zeroed() };
        groups.iter().flat_map(|&(order, count)| vec![row(order); count]).collect()
    }

    #[test]
    fn a_run_has_one_order_and_skips_empty_rows() {
        let plan = Plan::new(&rows(&[(0, 2), (1, 3), (5, 1)]), 6).unwrap();
        assert_eq!(plan.runs, [Run { rows: 2..5, order: 1 }, Run { rows: 5..6, order: 5 }]);
        assert_eq!((plan.columns, plan.stride, plan.room()), (7, 8, (5, 25)));
    }

    #[test]
    fn the_runs_cover_the_rows_in_bounded_room() {
        let rows = rows(&[(3, 100_000), (1024, 9)]);
        for beta_dim in [0, 1, 100, crate::direct::MAX_BETA_DIM] {
            let plan = Plan::new(&rows, beta_dim).unwrap();
            assert!(plan.runs.iter().flat_map(|run| run.rows.clone()).eq(0..rows.len()));
            let (lines, block_entries) = plan.room();
            assert!(lines * plan.stride <= RUN_ENTRIES.max(RUN_LINES * plan.stride));
            assert!(block_entries <= RUN_ENTRIES);
        }
    }
}
