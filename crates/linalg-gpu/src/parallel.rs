//! The executor's threads, and scratch, as faer takes them.

use faer::Par;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use gramlin_core::internal::out_of_memory;
use gramlin_core::{Memory, Result};
use gramlin_device_runtime::internal::Threads;

/// Runs `work` with all the threads if it `is_large`, and else on the calling one.
pub fn with_parallelism<R: Send>(
    threads: &Threads,
    is_large: bool,
    work: impl FnOnce(Par) -> R + Send,
) -> R {
    if !is_large {
        return work(Par::Seq);
    }
    threads.install(|count| work(if count > 1 { Par::rayon(count) } else { Par::Seq }))
}

/// Whether a factorization or its solves gain more from other threads than handing over costs.
pub fn is_worth_threads(flops: f64) -> bool {
    flops >= 3e7
}

/// Lends `work` the scratch that it `needs`.
pub fn with_stack<R>(needs: StackReq, work: impl FnOnce(&mut MemStack) -> R) -> Result<R> {
    let mut buffer =
        MemBuffer::try_new(needs).map_err(|_| out_of_memory(Memory::Host, needs.size_bytes()))?;
    Ok(work(MemStack::new(&mut buffer)))
}
