//! Spreading a batch over threads, and collecting its failures.

use crate::memory::reserve;
use gramlin_core::Result;
use gramlin_device_runtime::internal::Threads;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// In multiply-adds, some tens of microseconds: less than this does not pay for waking a thread.
const MIN_TASK_WORK: usize = 1 << 19;

/// Enough to balance dozens of threads.
const MAX_TASKS: usize = 256;

/// Systems that failed, with their codes. Nothing is allocated until one does.
#[derive(Default)]
pub(crate) struct Failures(Vec<(usize, u32)>);

impl Failures {
    pub(crate) fn push(&mut self, system: usize, code: u32) -> Result<()> {
        self.extend(&[(system, code)])
    }

    fn extend(&mut self, more: &[(usize, u32)]) -> Result<()> {
        reserve(&mut self.0, more.len())?;
        self.0.extend_from_slice(more);
        Ok(())
    }
}

/// Hands `0..systems` to `work` in ranges, and returns the failures in ascending order.
///
/// A system costs about `work_each` multiply-adds. A small batch stays on the calling thread.
pub(crate) fn in_tasks(
    threads: &Threads,
    systems: usize,
    work_each: usize,
    work: impl Fn(Range<usize>, &mut Failures) -> Result<()> + Sync,
) -> Result<Vec<(usize, u32)>> {
    let tasks = (systems.saturating_mul(work_each) / MIN_TASK_WORK).min(MAX_TASKS).min(systems);
    if tasks < 2 || threads.count() == 1 {
        let mut failures = Failures::default();
        work(0..systems, &mut failures)?;
        return Ok(failures.0);
    }
    // Whole groups, unless one system is a task's worth.
    let whole = if work_each < MIN_TASK_WORK { super::MAX_LANES } else { 1 };
    let len = systems.div_ceil(tasks).next_multiple_of(whole);
    let outcome = Mutex::new(Ok(Failures::default()));
    threads.for_each((0..systems).step_by(len), |start| {
        let mut failures = Failures::default();
        let done = work(start..start + len.min(systems - start), &mut failures);
        let mut outcome = outcome.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(all) = &mut *outcome
            && let Err(error) = done.and_then(|()| all.extend(&failures.0))
        {
            *outcome = Err(error);
        }
    });
    let Failures(mut failures) = outcome.into_inner().unwrap_or_else(PoisonError::into_inner)?;
    failures.sort_unstable();
    Ok(failures)
}
