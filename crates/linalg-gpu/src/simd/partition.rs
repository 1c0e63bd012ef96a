//! Cutting a job into tasks by its size alone, so that sums do not depend on the thread count.
//!
//! Work is counted in multiply-adds at the core's peak rate.

use std::ops::Range;

/// The work that takes as long as reading one entry from memory.
pub const READ_COST: usize = 12;

/// Some tens of microseconds: less than this does not pay for waking a thread.
const MIN_TASK_WORK: usize = 1 << 20;

/// Enough to balance dozens of threads, and few enough that partial sums stay small.
const MAX_TASKS: usize = 64;

/// How many tasks `items` of `work_each` are worth: at least one.
pub fn task_count(items: usize, work_each: usize) -> usize {
    (items.saturating_mul(work_each) / MIN_TASK_WORK).clamp(1, MAX_TASKS)
}

/// `range` in consecutive pieces of `len`, the last one shorter.
pub fn pieces(
    range: Range<usize>,
    len: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + DoubleEndedIterator + Clone {
    let end = range.end;
    range.step_by(len).map(move |start| start..start + len.min(end - start))
}
