//! Small operands and results in pinned memory, which kernels reach with no copy call.

use super::block::bytes_of;
use super::{Call, DeviceSlice};
use crate::Result;
use crate::driver::Transfer;
use bytemuck::Pod;

/// A small result that the device is writing to the host.
pub struct Readback<'call, T> {
    call: &'call Call<'call>,
    host: *const T,
    device: &'call mut DeviceSlice<T>,
}

impl<T: Pod> Readback<'_, T> {
    /// Where a kernel writes it.
    pub fn slice_mut(&mut self) -> &mut DeviceSlice<T> {
        self.device
    }

    /// The result, after a wait if any work is queued.
    pub fn read(&self) -> Result<&[T]> {
        self.call.wait()?;
        // SAFETY: the block is initialised, belongs to this call, and the device is done with it.
        Ok(unsafe { std::slice::from_raw_parts(self.host, self.device.len()) })
    }
}

impl Call<'_> {
    /// An operand that `fill` writes over zeros, and that kernels then read across the bus.
    pub fn mapped_input<T: Pod>(
        &self,
        len: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<&DeviceSlice<T>> {
        let (host, device) = self.next_mapped(len)?;
        // SAFETY: the block is initialised, and nothing else has its address yet.
        fill(unsafe { std::slice::from_raw_parts_mut(host, len) });
        self.context().counters.bytes_to_device.add(device.bytes());
        Ok(device)
    }

    /// Zeros for kernels to overwrite across the bus.
    pub fn mapped_output<T: Pod>(&self, len: usize) -> Result<Readback<'_, T>> {
        let (host, device) = self.next_mapped(len)?;
        self.context().counters.bytes_to_host.add(device.bytes());
        Ok(Readback { call: self, host, device })
    }

    /// Queues a copy to the host and does not wait, so that several results can share one wait.
    pub fn fetch<T: Pod>(&self, from: &DeviceSlice<T>) -> Result<Readback<'_, T>> {
        let (host, device) = self.next_mapped::<T>(from.len())?;
        let ends = Transfer::ToHost { to: host.cast(), from: from.address() };
        // SAFETY: the block has that length, and stays until the call has waited.
        unsafe { self.transfer(ends, from.bytes()) }?;
        Ok(Readback { call: self, host, device })
    }

    /// A zeroed block that stays reserved until the call ends.
    #[allow(clippy::mut_from_ref, reason = "each call hands out another block")]
    fn next_mapped<T: Pod>(&self, len: usize) -> Result<(*mut T, &mut DeviceSlice<T>)> {
        if len == 0 {
            return Ok((std::ptr::dangling_mut(), DeviceSlice::empty()));
        }
        let index = self.mapped_used.replace(self.mapped_used.get() + 1);
        let blocks = &mut self.workspace.borrow_mut().mapped;
        blocks.resize_with(blocks.len().max(index + 1), || None);
        let block = self.grow_pinned(&mut blocks[index], bytes_of::<T>(len)?)?;
        // SAFETY: the block is that large, and the call that last used it has waited.
        unsafe { block.host::<T>().write_bytes(0, len) };
        // SAFETY: no other part of this call gets this block.
        Ok((block.host(), unsafe { block.on_device(len) }))
    }
}
