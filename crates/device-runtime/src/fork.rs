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
        static WATCH: std::sync::Once = std::sync::Once::new();
        // SAFETY: the handler only touches an atomic, which is allowed between fork and exec.
        WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
}

/// How many forks lie between this process and the first one that watched for them.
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
