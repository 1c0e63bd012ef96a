//! The executor's threads, as faer takes them.

use faer::Par;
use gramlin_device_runtime::internal::Threads;

/// Runs `work` with all the threads if it `is_large`, and else on the calling one.
pub(crate) fn with_parallelism<R: Send>(
    threads: &Threads,
    is_large: bool,
    work: impl FnOnce(Par) -> R + Send,
) -> R {
    if !is_large {
        return work(Par::Seq);
    }
    threads.install(|count| work(if count > 1 { Par::rayon(count) } else { Par::Seq }))
}
