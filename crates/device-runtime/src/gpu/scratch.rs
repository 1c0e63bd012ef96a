//! Device memory for the length of a call.

use super::block::bytes_of;
use super::workspace::{ScratchSlot, Workspace};
use super::{Call, DeviceSlice};
use crate::Result;
use bytemuck::Pod;
use std::cell::RefCell;

/// Uninitialised device memory, aligned to 256 bytes, on loan from the thread's workspace.
///
/// It may be dropped while queued work still uses it: the next user queues behind that work.
pub struct Scratch<'call, T> {
    workspace: &'call RefCell<Workspace>,
    slot: usize,
    slice: &'call mut DeviceSlice<T>,
}

impl<T> Scratch<'_, T> {
    pub fn slice(&self) -> &DeviceSlice<T> {
        self.slice
    }

    pub fn slice_mut(&mut self) -> &mut DeviceSlice<T> {
        self.slice
    }
}

impl<T> Drop for Scratch<'_, T> {
    fn drop(&mut self) {
        self.workspace.borrow_mut().scratch[self.slot].in_use = false;
    }
}

impl Call<'_> {
    /// Queues the upload of `values` into scratch.
    pub fn scratch_from<T: Pod + Send + Sync>(&self, values: &[T]) -> Result<Scratch<'_, T>> {
        let mut scratch = self.scratch(values.len())?;
        self.upload(scratch.slice_mut(), values).map(|()| scratch)
    }

    /// Takes the first free slot and grows it to `len` elements. A repeated sequence of requests
    /// therefore meets the same slots, and allocates only the first time.
    ///
    /// While memory is reserved, it takes only a slot within a factor of two of its size. A small
    /// loan would otherwise tie up a large block that the next request has no room to duplicate.
    pub fn scratch<T>(&self, len: usize) -> Result<Scratch<'_, T>> {
        let bytes = bytes_of::<T>(len)?;
        let (slot, kept) = {
            let slots = &mut self.workspace.borrow_mut().scratch;
            let free = |suits: &dyn Fn(Option<usize>) -> bool| {
                let size = |slot: &ScratchSlot| slot.block.as_ref().map(|block| block.bytes);
                slots.iter().position(|slot| !slot.in_use && suits(size(slot)))
            };
            let found = match self.gpu().reserved() {
                0 => free(&|_| true),
                _ => free(&|size| size.map(usize::ilog2) == bytes.checked_ilog2())
                    .or_else(|| free(&|size| size.is_none())),
            };
            let slot = found.unwrap_or_else(|| {
                slots.push(ScratchSlot::default());
                slots.len() - 1
            });
            (slot, slots[slot].block.take().filter(|block| block.bytes >= bytes))
        };
        let block = match kept {
            None if bytes > 0 => Some(self.allocate_block(bytes)?),
            kept => kept,
        };
        let address = block.as_ref().map_or(0, |block| block.address);
        // SAFETY: the block is that large, and its slot stays in use until the loan is dropped.
        let slice = unsafe { DeviceSlice::from_raw_parts(address, len) };
        self.workspace.borrow_mut().scratch[slot] = ScratchSlot { block, in_use: true };
        Ok(Scratch { workspace: &self.workspace, slot, slice })
    }
}
