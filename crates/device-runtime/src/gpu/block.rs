//! Owned, untyped allocations. They are made with the context current, and are never empty.

use super::context::Context;
use super::lock;
use super::slice::DeviceSlice;
use crate::Result;
use crate::driver::RawHandle;
use gramlin_core::Memory;
use gramlin_core::internal::{checked_size, out_of_memory};
use std::sync::Arc;

pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    checked_size("an allocation's size in bytes", len, size_of::<T>())
}

pub(crate) struct DeviceBlock {
    context: Arc<Context>,
    pub(crate) address: u64,
    pub(crate) bytes: usize,
}

impl DeviceBlock {
    pub(crate) fn new(context: &Arc<Context>, bytes: usize, limit: usize) -> Result<Self> {
        let counters = &context.counters;
        if !counters.device_bytes.add_within(bytes, limit) {
            return Err(out_of_memory(Memory::Limit(limit), bytes));
        }
        let allocated = context.driver().allocate(bytes);
        let address = allocated.inspect_err(|_| counters.device_bytes.subtract(bytes))?;
        counters.device_allocations.add(1);
        Ok(Self { context: context.clone(), address, bytes })
    }
}

impl Drop for DeviceBlock {
    fn drop(&mut self) {
        // SAFETY: the address is this block's own.
        self.context.release(|driver| unsafe { driver.free(self.address) });
        self.context.counters.device_bytes.subtract(self.bytes);
    }
}

/// Page-locked host memory that the device can also address.
pub(crate) struct PinnedBlock {
    context: Arc<Context>,
    host: RawHandle,
    address: u64,
    pub(crate) bytes: usize,
}

impl PinnedBlock {
    /// Zeroed, so that Rust may form slices over it.
    pub(crate) fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let (host, address) = context.driver().allocate_pinned(bytes)?;
        // SAFETY: that many bytes were just allocated there.
        unsafe { host.0.cast::<u8>().write_bytes(0, bytes) };
        context.counters.pinned_allocations.add(1);
        context.counters.pinned_bytes.add(bytes);
        lock(&context.pinned).insert(host.0.addr(), host.0.addr() + bytes);
        Ok(Self { context: context.clone(), host, address, bytes })
    }

    pub(crate) fn host<T>(&self) -> *mut T {
        self.host.0.cast()
    }

    /// The first `len` elements as the device sees them.
    ///
    /// # Safety
    /// As [`DeviceSlice::from_raw_parts`].
    pub(crate) unsafe fn on_device<'a, T>(&self, len: usize) -> &'a mut DeviceSlice<T> {
        // SAFETY: the caller's promise is the same.
        unsafe { DeviceSlice::from_raw_parts(self.address, len) }
    }
}

impl Drop for PinnedBlock {
    fn drop(&mut self) {
        if !self.context.is_inherited() {
            lock(&self.context.pinned).remove(&self.host.0.addr());
        }
        // SAFETY: the address is this block's own.
        self.context.release(|driver| unsafe { driver.free_pinned(self.host) });
        self.context.counters.pinned_bytes.subtract(self.bytes);
    }
}
