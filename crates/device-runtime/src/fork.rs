//! Notices `fork`. A child inherits neither the thread pool's workers nor a usable CUDA context.

use crate::Result;
use gramlin_core::internal::gpu_unavailable;
use std::sync::atomic::{AtomicU32, Ordering};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// From now on, forks are counted.
pub(crate) fn watch() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            GENERATION.fetch_add(1, Ordering::Relaxed);
        }
        use std::sync::atomic::AtomicBool;
        // Not a `Once`, which a child could inherit half run. Two handlers do no harm.
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        if !IS_WATCHING.load(Ordering::Acquire) {
            // SAFETY: the handler only touches an atomic, which is allowed between fork and exec.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            IS_WATCHING.store(true, Ordering::Release);
        }
    }
}

/// 0 in the first process that watched for forks, and larger in each child than in its parent.
pub(crate) fn generation() -> u32 {
    watch();
    GENERATION.load(Ordering::Relaxed)
}

/// Refuses CUDA state that was made in another [`generation`].
pub(crate) fn check_same_process(made_in: u32) -> Result<()> {
    if made_in != generation() {
        return Err(gpu_unavailable("CUDA was started before this process was forked"));
    }
    Ok(())
}

/// Makes CUDA this process's, unless it is an ancestor's. It comes before every lock on the way to
/// starting CUDA, since a child that inherits one of them locked would wait for ever.
pub(crate) fn claim_cuda() -> Result<()> {
    const NOBODY: u32 = u32::MAX;
    static OWNER: AtomicU32 = AtomicU32::new(NOBODY);
    let claim = OWNER.compare_exchange(NOBODY, generation(), Ordering::SeqCst, Ordering::SeqCst);
    claim.map(drop).or_else(check_same_process)
}
