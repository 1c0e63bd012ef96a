//! Leverages on the CPU. Each thread solves for a run of rows at a time, in a block of its own.

use crate::Result;
use crate::design::OnHost;
use crate::matrix::zeros;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, MatRef, Par};
use gramlin_device_runtime::internal::Threads;

/// A block this large stays in the cache,
const RUN_ENTRIES: usize = 1 << 15;
/// but a wide design still takes enough rows to pay for each pass over the factor.
const MIN_RUN_ROWS: usize = 128;
const MAX_RUN_ROWS: usize = 1024;
/// Less work than this is not worth another thread.
const MIN_TASK_FLOPS: usize = 1 << 19;
const TASKS_PER_THREAD: usize = 4;

/// Overwrites `out`. The runs follow from the shape alone, so the bits do not depend on the threads.
pub(super) fn leverages(
    threads: &Threads,
    OnHost { x, shift }: OnHost,
    lower: MatRef<f64>,
    out: &mut [f64],
) -> Result<()> {
    let (rows, columns) = x.shape();
    if rows == 0 || columns == 0 {
        out.fill(0.0);
        return Ok(());
    }
    let run = (RUN_ENTRIES / columns).clamp(MIN_RUN_ROWS, MAX_RUN_ROWS).next_multiple_of(32);
    let fewest = MIN_TASK_FLOPS.div_ceil(columns * (columns + 8));
    let shares = if rows > fewest { threads.count() * TASKS_PER_THREAD } else { 1 };
    let task_rows = rows.div_ceil(shares).max(fewest).next_multiple_of(run);

    threads.try_for_each(out.chunks_mut(task_rows).enumerate(), |(task, out)| {
        // The spare rows keep the columns from meeting in the same sets of the cache.
        let mut block = zeros(run.min(out.len()) + 8, columns)?;
        for (index, out) in out.chunks_mut(run).enumerate() {
            let x = x.subrows(task * task_rows + index * run, out.len());
            solve_run(x, shift, lower, &mut block, out);
        }
        Ok(())
    })
}

fn solve_run(
    x: MatRef<f64>,
    shift: Option<&[f64]>,
    lower: MatRef<f64>,
    block: &mut Mat<f64>,
    out: &mut [f64],
) {
    let rows = x.nrows();
    block.get_mut(..rows, ..).copy_from(x);
    for (j, offset) in shift.into_iter().flatten().enumerate() {
        block.col_as_slice_mut(j)[..rows].iter_mut().for_each(|entry| *entry -= offset);
    }
    solve_lower_triangular_in_place(lower, block.get_mut(..rows, ..).transpose_mut(), Par::Seq);
    out.fill(0.0);
    for j in 0..x.ncols() {
        out.iter_mut().zip(block.col_as_slice(j)).for_each(|(sum, entry)| *sum += entry * entry);
    }
}
