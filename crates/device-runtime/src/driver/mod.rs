//! The CUDA driver as the rest of the runtime sees it. Only this module knows whether it is built.

#[cfg(all(feature = "cuda", target_os = "linux"))]
mod cuda;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod status;

#[cfg(all(feature = "cuda", target_os = "linux"))]
pub use cuda::Source;

use crate::{Card, Result};
use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

/// The oldest CUDA that reads our PTX, numbered as `cuDriverGetVersion` does.
pub(crate) const OLDEST_CUDA: u32 = 12_010;

/// An opaque handle of the driver or a library.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawHandle(pub(crate) *mut c_void);

// SAFETY: CUDA's handles are not tied to a thread, and we never dereference them.
unsafe impl Send for RawHandle {}
// SAFETY: as above.
unsafe impl Sync for RawHandle {}

/// The shape of a kernel launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Dynamic shared memory for each block.
    pub shared_bytes: usize,
}

/// The two ends of an asynchronous copy.
#[cfg_attr(not(all(feature = "cuda", target_os = "linux")), allow(dead_code))]
pub(crate) enum Transfer {
    ToDevice {
        to: u64,
        from: *const u8,
    },
    /// Lines that lie `pitch` bytes apart on the host, and end to end on the device.
    LinesToDevice {
        to: u64,
        from: *const u8,
        line_bytes: usize,
        pitch: usize,
    },
    ToHost {
        to: *mut u8,
        from: u64,
    },
    OnDevice {
        to: u64,
        from: u64,
    },
}

/// One card's retained primary context.
///
/// Every method but `with_current` must be called inside it. The `unsafe` ones need live handles
/// and addresses of this context, and memory that stays valid until the work has run.
pub(crate) trait Driver: Send + Sync {
    /// Runs `work` with this context current, then restores the thread's own.
    fn with_current(&self, work: &mut dyn FnMut()) -> Result<()>;

    fn open_library(&self, file: &str) -> Result<(), String>;
    fn library_symbol(&self, file: &str, name: &str) -> Option<NonNull<c_void>>;

    fn create_stream(&self) -> Result<RawHandle>;
    unsafe fn destroy_stream(&self, stream: RawHandle) -> Result<()>;
    unsafe fn synchronize(&self, stream: RawHandle) -> Result<()>;

    fn create_event(&self) -> Result<RawHandle>;
    unsafe fn destroy_event(&self, event: RawHandle) -> Result<()>;
    /// Makes `event` stand for the work now queued on `stream`.
    unsafe fn record(&self, event: RawHandle, stream: RawHandle) -> Result<()>;
    /// Holds back later work on `stream` until what `event` stands for now is done.
    unsafe fn queue_after(&self, event: RawHandle, stream: RawHandle) -> Result<()>;
    unsafe fn wait_for(&self, event: RawHandle) -> Result<()>;

    fn free_memory(&self) -> Result<usize>;
    fn allocate(&self, bytes: usize) -> Result<u64>;
    unsafe fn free(&self, address: u64) -> Result<()>;
    /// Page-locked memory: its address on the host and on the device.
    fn allocate_pinned(&self, bytes: usize) -> Result<(RawHandle, u64)>;
    unsafe fn free_pinned(&self, host: RawHandle) -> Result<()>;
    unsafe fn copy(&self, ends: Transfer, bytes: usize, stream: RawHandle) -> Result<()>;
    unsafe fn fill_zero(&self, address: u64, bytes: usize, stream: RawHandle) -> Result<()>;

    fn load_module(&self, ptx: &CStr) -> Result<RawHandle>;
    unsafe fn unload_module(&self, module: RawHandle) -> Result<()>;
    unsafe fn find_kernel(&self, module: RawHandle, name: &CStr) -> Result<RawHandle>;
    unsafe fn allow_shared_memory(&self, kernel: RawHandle, bytes: i32) -> Result<()>;
    unsafe fn launch(
        &self,
        kernel: RawHandle,
        shape: Launch,
        arguments: &mut [*mut c_void],
        stream: RawHandle,
    ) -> Result<()>;
}

/// A build without CUDA has no source of symbols.
#[cfg(not(all(feature = "cuda", target_os = "linux")))]
#[derive(Clone, Debug, Default)]
pub struct Source(());

#[cfg(not(all(feature = "cuda", target_os = "linux")))]
impl Source {
    pub(crate) const IS_BUILT: bool = false;

    fn absent<T>() -> Result<T> {
        let reason = "built without CUDA (the `cuda` feature, on Linux)";
        Err(gramlin_core::internal::gpu_unavailable(reason))
    }

    pub(crate) fn cuda_version(&self) -> Result<u32> {
        Self::absent()
    }

    pub(crate) fn card_count(&self) -> Result<u32> {
        Self::absent()
    }

    pub(crate) fn card(&self, _ordinal: usize) -> Result<Card> {
        Self::absent()
    }

    pub(crate) fn retain(&self, _card: &Card) -> Result<Box<dyn Driver>> {
        Self::absent()
    }
}

impl Source {
    /// The driver's CUDA version as text, if it is new enough to load our kernels.
    pub(crate) fn check_driver(&self) -> Result<String> {
        crate::fork::claim_cuda()?;
        let text = |version: u32| format!("CUDA {}.{}", version / 1000, version % 1000 / 10);
        match self.cuda_version()? {
            version @ OLDEST_CUDA.. => Ok(text(version)),
            version => Err(gramlin_core::internal::gpu_unavailable(format!(
                "the driver supports {}, but the kernels need {} or later",
                text(version),
                text(OLDEST_CUDA)
            ))),
        }
    }

    /// The card with this ordinal, if our kernels run on it.
    pub(crate) fn usable_card(&self, ordinal: usize) -> Result<Card> {
        self.check_driver()?;
        self.card(ordinal)?.check_supported()
    }
}
