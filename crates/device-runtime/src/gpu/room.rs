//! How much device memory is left, and how much of that is spoken for.

use super::{Call, Gpu};
use crate::Result;
use std::sync::atomic::Ordering::Relaxed;

/// The most that is left on the card for what CUDA takes later: modules, cuBLAS and cuSOLVER.
const VENDOR_BYTES: usize = 1 << 30;

/// Free memory that its holder counts on for scratch. Nothing is allocated, and nothing stops an
/// allocation from taking it: it tells those who would fill the card how much to leave.
#[derive(Debug)]
pub struct Reservation {
    gpu: Gpu,
    bytes: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.gpu.0.reserved.fetch_sub(self.bytes, Relaxed);
    }
}

impl Gpu {
    pub fn reserve(&self, bytes: usize) -> Reservation {
        self.0.reserved.fetch_add(bytes, Relaxed);
        Reservation { gpu: self.clone(), bytes }
    }

    /// The bytes of all live buffers.
    pub(crate) fn buffer_bytes(&self) -> usize {
        self.0.buffer_bytes.load(Relaxed)
    }

    /// The bytes of all live reservations.
    pub fn reserved(&self) -> usize {
        self.0.reserved.load(Relaxed)
    }
}

impl Call<'_> {
    /// The bytes that can be allocated now, within the card and the executor's limit.
    pub fn free_memory(&self) -> Result<usize> {
        let context = self.context();
        let for_vendor = VENDOR_BYTES.min(self.card().total_memory() / 16);
        let on_card = context.driver().free_memory()?.saturating_sub(for_vendor);
        let held = context.counters.snapshot().device_bytes as usize;
        Ok(on_card.min(self.gpu().0.memory_limit.saturating_sub(held)))
    }

    /// Frees the device memory that is kept only for reuse.
    pub fn release_caches(&self) {
        self.gpu().trim();
        let scratch = &mut self.workspace.borrow_mut().scratch;
        scratch.iter_mut().filter(|slot| !slot.in_use).for_each(|slot| slot.block = None);
    }
}
