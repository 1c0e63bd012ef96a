//! Sharing out rows or tiles. Each output has one owner, so no sum depends on how they are shared.

use crate::{Result, shaped};
use gramlin_device_runtime::internal::Threads;
use pulp::{Arch, Simd, WithSimd};
use std::ops::Range;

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
    let tasks = shaped::tasks(threads.count(), items, work).map(|items| {
        let len = pass.start_of(items.end) - pass.start_of(items.start);
        Task { pass, items, output: shaped::take(&mut output, len) }
    });
    threads.try_for_each(tasks, |task| Arch::new().dispatch(task))
}
