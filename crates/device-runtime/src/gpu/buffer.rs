//! Typed device memory that outlives a call, and the pool that lets loops reuse it.

use super::block::{DeviceBlock, bytes_of};
use super::{Call, DeviceSlice, Gpu, lock};
use crate::Result;
use bytemuck::Pod;
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

const POOLED_BLOCKS: usize = 32;
const POOLED_BYTES: usize = 512 << 20;

/// Blocks that were dropped lately, the oldest first. One stream orders all use of them.
#[derive(Default)]
pub(super) struct Pool(VecDeque<DeviceBlock>);

impl Pool {
    fn take(&mut self, bytes: usize) -> Option<DeviceBlock> {
        let position = self.0.iter().rposition(|block| block.bytes == bytes)?;
        self.0.remove(position)
    }

    /// Keeps `block`, and returns what no longer fits, for the caller to free outside the lock.
    fn keep(&mut self, block: DeviceBlock) -> Vec<DeviceBlock> {
        if block.bytes > POOLED_BYTES {
            return vec![block];
        }
        self.0.push_back(block);
        let mut evicted = Vec::new();
        while self.0.len() > POOLED_BLOCKS
            || self.0.iter().map(|block| block.bytes).sum::<usize>() > POOLED_BYTES
        {
            evicted.extend(self.0.pop_front());
        }
        evicted
    }
}

/// Owned device memory, aligned to 256 bytes.
pub struct DeviceBuffer<T> {
    block: Option<DeviceBlock>,
    len: usize,
    pooled: bool,
    gpu: Gpu,
    element: PhantomData<T>,
}

impl<T> DeviceBuffer<T> {
    pub fn slice(&self) -> &DeviceSlice<T> {
        // SAFETY: the block has that length, and is only read while the buffer is borrowed.
        unsafe { DeviceSlice::from_raw_parts(self.address(), self.len) }
    }

    pub fn slice_mut(&mut self) -> &mut DeviceSlice<T> {
        self.parts_mut().1
    }

    /// [`Self::gpu`] and [`Self::slice_mut`] at once.
    pub fn parts_mut(&mut self) -> (&Gpu, &mut DeviceSlice<T>) {
        // SAFETY: the block has that length, and the buffer is borrowed uniquely.
        (&self.gpu, unsafe { DeviceSlice::from_raw_parts(self.address(), self.len) })
    }

    fn address(&self) -> u64 {
        self.block.as_ref().map_or(0, |block| block.address)
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Goes back to the driver when it is dropped: for data that no loop will ask for again.
    #[must_use]
    pub fn unpooled(mut self) -> Self {
        self.pooled = false;
        self
    }
}

impl<T> Drop for DeviceBuffer<T> {
    fn drop(&mut self) {
        self.gpu.0.buffer_bytes.fetch_sub(self.slice().bytes(), Relaxed);
        if self.pooled
            && !self.gpu.0.context.is_inherited()
            && let Some(block) = self.block.take()
        {
            let evicted = lock(&self.gpu.0.pool).keep(block);
            drop(evicted);
        }
    }
}

impl<T> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceBuffer").field("len", &self.len).finish_non_exhaustive()
    }
}

impl Call<'_> {
    /// Queues the upload of `values` into new memory.
    pub fn alloc_from<T: Pod + Send + Sync>(&self, values: &[T]) -> Result<DeviceBuffer<T>> {
        let mut buffer = self.alloc(values.len())?;
        self.upload(buffer.slice_mut(), values).map(|()| buffer)
    }

    /// Uninitialised memory for `len` elements.
    pub fn alloc<T>(&self, len: usize) -> Result<DeviceBuffer<T>> {
        let bytes = bytes_of::<T>(len)?;
        let reused = lock(&self.gpu().0.pool).take(bytes);
        let block = match reused {
            None if bytes > 0 => Some(self.allocate_block(bytes)?),
            reused => reused,
        };
        self.gpu().0.buffer_bytes.fetch_add(bytes, Relaxed);
        Ok(DeviceBuffer { block, len, pooled: true, gpu: self.gpu().clone(), element: PhantomData })
    }
}
