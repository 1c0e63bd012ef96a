//! Copies. Ordinary memory crosses the bus several times slower than pinned, and pinning is slow
//! too, so data goes through one small pinned block that the CPU's threads fill and drain.

use super::{Call, DeviceSlice};
use crate::Result;
use crate::driver::{RawHandle, Transfer};
use bytemuck::Pod;
use gramlin_core::internal::check_len;

/// The most pinned memory that a thread stages through. When it is full, the call waits.
const STAGING_BYTES: usize = 32 << 20;
/// One piece crosses the bus while the next is filled.
const PIECE_BYTES: usize = 4 << 20;
/// What one thread fills or drains at a time.
const SHARE_BYTES: usize = 128 << 10;
const ALIGNMENT: usize = 256;

/// The most whole `unit`s of `T` in `bytes`, and at least one, counted in elements.
fn whole_units<T>(bytes: usize, unit: usize) -> usize {
    (bytes / size_of::<T>() / unit).max(1) * unit
}

impl Call<'_> {
    /// Queues a copy of `from`, which is free to change as soon as this returns.
    pub fn upload<T: Pod + Send + Sync>(&self, to: &mut DeviceSlice<T>, from: &[T]) -> Result<()> {
        check_len("the length of a copy's source", to.len(), from.len())?;
        self.upload_with(to, 1, |first, piece| piece.copy_from_slice(&from[first..][..piece.len()]))
    }

    /// Queues a copy of what `fill(first_element, piece)` writes. It must write the whole piece,
    /// which starts at a multiple of `unit` and, but for the last, has whole units.
    pub fn upload_with<T: Pod + Send>(
        &self,
        to: &mut DeviceSlice<T>,
        unit: usize,
        fill: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        let mut done = 0;
        while done < to.len() {
            let (host, len) = self.stage::<T>(to.len() - done, unit, PIECE_BYTES)?;
            // SAFETY: the range is initialised, and no queued copy touches it.
            let piece = unsafe { std::slice::from_raw_parts_mut(host, len) };
            let share = whole_units::<T>(SHARE_BYTES, unit);
            let shares = piece.chunks_mut(share).enumerate();
            self.threads().for_each(shares, |(index, part)| fill(done + index * share, part));
            let to = to.range_mut(done..done + len);
            let ends = Transfer::ToDevice { to: to.address_mut(), from: host.cast_const().cast() };
            // SAFETY: both ends have that length, and the range stays reserved until a wait.
            unsafe { self.transfer(ends, to.bytes()) }?;
            done += len;
        }
        Ok(())
    }

    /// Leaves the staging to the driver, as a program that does not pin its memory would.
    ///
    /// # Safety
    /// `from` must not be pinned, by anyone: the driver would still be reading it after this returns.
    pub unsafe fn upload_pageable<T: Pod>(
        &self,
        to: &mut DeviceSlice<T>,
        from: &[T],
    ) -> Result<()> {
        check_len("the length of a copy's source", to.len(), from.len())?;
        let ends = Transfer::ToDevice { to: to.address_mut(), from: from.as_ptr().cast() };
        // SAFETY: the lengths match, and the driver has read pageable memory when it returns.
        unsafe { self.transfer(ends, to.bytes()) }
    }

    /// Copies to the host, and waits.
    pub fn download<T: Pod + Send + Sync>(
        &self,
        from: &DeviceSlice<T>,
        to: &mut [T],
    ) -> Result<()> {
        check_len("the length of a copy's destination", from.len(), to.len())?;
        let (threads, share) = (self.threads(), whole_units::<T>(SHARE_BYTES, 1));
        self.download_with(from, 1, |first, piece| {
            let shares = to[first..][..piece.len()].chunks_mut(share).zip(piece.chunks(share));
            threads.for_each(shares, |(to, from)| to.copy_from_slice(from));
        })
    }

    /// Hands `from` to `drain(first_element, piece)` in order, in multiples of `unit`, with a wait
    /// for each piece. `drain` must not use this call.
    pub fn download_with<T: Pod>(
        &self,
        from: &DeviceSlice<T>,
        unit: usize,
        mut drain: impl FnMut(usize, &[T]),
    ) -> Result<()> {
        let mut done = 0;
        while done < from.len() {
            let (host, len) = self.stage::<T>(from.len() - done, unit, STAGING_BYTES)?;
            let from = from.range(done..done + len);
            let ends = Transfer::ToHost { to: host.cast(), from: from.address() };
            // SAFETY: both ends have that length, and the range stays reserved until the wait.
            unsafe { self.transfer(ends, from.bytes()) }?;
            self.wait()?;
            let _staging_stays = self.workspace.borrow();
            // SAFETY: the copy is complete, and the borrow keeps the range from being reused.
            drain(done, unsafe { std::slice::from_raw_parts(host, len) });
            done += len;
        }
        Ok(())
    }

    /// Queues a copy within the device.
    pub fn copy<T>(&self, to: &mut DeviceSlice<T>, from: &DeviceSlice<T>) -> Result<()> {
        check_len("the length of a copy's source", to.len(), from.len())?;
        let ends = Transfer::OnDevice { to: to.address_mut(), from: from.address() };
        // SAFETY: the lengths match, and freeing either end waits for the stream.
        unsafe { self.transfer(ends, to.bytes()) }
    }

    /// Queues a fill with zero bytes.
    pub fn fill_zero<T>(&self, to: &mut DeviceSlice<T>) -> Result<()> {
        if to.is_empty() {
            return Ok(());
        }
        let context = self.queue();
        // SAFETY: the slice is live, and freeing it waits for the stream.
        unsafe { context.driver().fill_zero(to.address_mut(), to.bytes(), context.stream) }
    }

    /// # Safety
    /// Both ends must hold `bytes`, and stay as they are until the next wait.
    pub(crate) unsafe fn transfer(&self, ends: Transfer, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the ends.
        unsafe { self.transfer_on(self.context().stream, ends, bytes) }
    }

    /// # Safety
    /// Both ends must hold `bytes`, and stay as they are until `stream` has made the copy.
    pub(super) unsafe fn transfer_on(
        &self,
        stream: RawHandle,
        ends: Transfer,
        bytes: usize,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let context = self.queue();
        match ends {
            Transfer::ToDevice { .. } | Transfer::LinesToDevice { .. } => {
                context.counters.bytes_to_device.add(bytes)
            }
            Transfer::ToHost { .. } => context.counters.bytes_to_host.add(bytes),
            Transfer::OnDevice { .. } => {}
        }
        // SAFETY: the caller vouches for the ends.
        unsafe { context.driver().copy(ends, bytes, stream) }
    }

    /// Counts pinned memory that a kernel reads where it lies.
    pub(crate) fn count_read_in_place(&self, bytes: usize) {
        self.context().counters.bytes_to_device.add(bytes);
    }

    /// Reserves staging for the next piece, of at most `piece_bytes`, of `remaining` elements.
    fn stage<T>(
        &self,
        remaining: usize,
        unit: usize,
        piece_bytes: usize,
    ) -> Result<(*mut T, usize)> {
        let len = remaining.min(whole_units::<T>(piece_bytes, unit));
        let bytes = len * size_of::<T>();
        if self.staging_used.get() + bytes > STAGING_BYTES.max(bytes) {
            self.wait()?;
        }
        let start = self.staging_used.get();
        // Room for the rest as well, so that one transfer grows the block once.
        let rest = (remaining * size_of::<T>()).next_multiple_of(ALIGNMENT);
        let padding = rest / piece_bytes * 2 * ALIGNMENT;
        let wanted = (start + rest + padding).min(STAGING_BYTES).max(start + bytes);
        let staging = &mut self.workspace.borrow_mut().staging;
        let fits = staging.as_ref().is_some_and(|block| block.bytes >= start + bytes);
        let block = self.grow_pinned(staging, if fits { 0 } else { wanted })?;
        self.staging_used.set((start + bytes).next_multiple_of(ALIGNMENT));
        Ok((block.host::<u8>().wrapping_add(start).cast(), len))
    }
}
