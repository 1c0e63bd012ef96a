//! Counters of what an executor has asked of its GPU.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }

    pub(crate) fn subtract(&self, amount: usize) {
        self.0.fetch_sub(amount as u64, Relaxed);
    }

    /// Adds `amount` unless the total would pass `limit`.
    pub(crate) fn add_within(&self, amount: usize, limit: usize) -> bool {
        let within = |sum: &u64| *sum <= limit as u64;
        let add = |total: u64| total.checked_add(amount as u64).filter(within);
        self.0.fetch_update(Relaxed, Relaxed, add).is_ok()
    }
}

macro_rules! counters {
    (totals { $($(#[$total_doc:meta])* $total:ident,)* }
     levels { $($(#[$level_doc:meta])* $level:ident,)* }) => {
        /// What an executor has done since it was made, over all its clones and threads.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Stats {
            $($(#[$total_doc])* pub $total: u64,)*
            $($(#[$level_doc])* pub $level: u64,)*
        }

        impl Stats {
            /// What happened after `earlier` was taken. Bytes held stay as they are in `self`.
            #[must_use]
            pub fn since(&self, earlier: &Self) -> Self {
                Self { $($total: self.$total.saturating_sub(earlier.$total),)* ..*self }
            }
        }

        #[derive(Debug, Default)]
        pub(crate) struct Counters {
            $(pub(crate) $total: Counter,)*
            $(pub(crate) $level: Counter,)*
        }

        impl Counters {
            pub(crate) fn snapshot(&self) -> Stats {
                Stats {
                    $($total: self.$total.0.load(Relaxed),)*
                    $($level: self.$level.0.load(Relaxed),)*
                }
            }
        }
    };
}

counters! {
    totals {
        /// Bytes copied to the device, or read by it in place from pinned memory.
        bytes_to_device,
        /// Bytes copied to the host, or written by the device in place to pinned memory.
        bytes_to_host,
        /// Launches of gramlin's own kernels.
        launches,
        /// Calls into cuBLAS and cuSOLVER.
        library_calls,
        /// Times that the host waited for the device.
        waits,
        /// Allocations of device memory.
        device_allocations,
        /// Allocations of pinned memory.
        pinned_allocations,
        /// Operations that failed on the device and were answered by the CPU.
        fallbacks,
    }
    levels {
        /// Device memory held now, scratch included. CUDA's own overhead is not.
        device_bytes,
        /// Pinned memory held now.
        pinned_bytes,
    }
}
