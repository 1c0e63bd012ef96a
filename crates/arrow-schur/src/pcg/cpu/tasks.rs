//! Sharing out rows or tiles. Each output has one owner, so no sum depends on how they are shared.

use crate::Result;
use gramlin_device_runtime::internal::Threads;
use pulp::{Arch, Simd, WithSimd};
use std::ops::Range;

/// Fewer multiply-adds than this do not pay for waking a thread.
const MIN_TASK_WORK: usize = 1 << 18;
const TASKS_A_THREAD: usize = 16;

/// Work on consecutive rows or tiles, each of which owns a stretch of one output.
pub(super) trait Pass: Sync {
    /// Where an item's stretch starts. It is also asked of the item after the last.
    fn start_of(&self, item: usize) -> usize;

    /// `output` holds just the stretches of `items`. It must be `#[inline(always)]`.
    fn run<S: Simd>(&self, simd: S, items: Range<usize>, output: &mut [f64]) -> Result<()>;
}

struct Task<'a, P> {
    pass: &'a P,
    items: Range<usize>,
    output: &'a mut [f64],
}

impl<P: Pass> WithSimd for Task<'_, P> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        self.pass.run(simd, self.items, self.output)
    }
}

/// Runs `pass` on `items`, which take about `work` multiply-adds. `output` starts with the first.
pub(super) fn run(
    threads: &Threads,
    pass: &impl Pass,
    items: Range<usize>,
    work: usize,
    mut output: &mut [f64],
) -> Result<()> {
    let count = match threads.count() {
        1 => 1,
        threads => (work / MIN_TASK_WORK).clamp(1, threads * TASKS_A_THREAD),
    };
    let (len, end) = (items.len().div_ceil(count).max(1), items.end);
    let tasks = items.step_by(len).map(|first| {
        let (items, own) = (first..end.min(first + len), std::mem::take(&mut output));
        let (own, rest) = own.split_at_mut(pass.start_of(items.end) - pass.start_of(first));
        output = rest;
        Task { pass, items, output: own }
    });
    threads.try_for_each(tasks, |task| Arch::new().dispatch(task))
}
