//! Pinned memory that goes up from where it lies, gaps and all.

use super::{Call, DeviceSlice, Gpu, lock};
use crate::Result;
use crate::driver::{RawHandle, Transfer};
use std::marker::PhantomData;

/// The largest pitch of a two-dimensional copy.
const MAX_PITCH: usize = i32::MAX as usize;

/// Equally spaced runs of host memory, such as the rows or columns of a matrix. They arrive packed.
#[derive(Clone, Copy, Debug)]
pub struct Lines<'data> {
    first: *const u8,
    line_bytes: usize,
    pitch: usize,
    count: usize,
    data: PhantomData<&'data [u8]>,
}

impl Lines<'_> {
    /// `count` lines of `len` elements, each `stride` elements after the last.
    ///
    /// # Safety
    /// They must be initialised and unchanged for the lifetime, and `stride` at least `len`.
    pub unsafe fn new<T>(first: *const T, len: usize, stride: usize, count: usize) -> Self {
        let (line_bytes, pitch) = (len * size_of::<T>(), stride.saturating_mul(size_of::<T>()));
        Self { first: first.cast(), line_bytes, pitch, count, data: PhantomData }
    }

    pub fn bytes(self) -> usize {
        self.line_bytes * self.count
    }
}

impl Gpu {
    /// Whether `address` lies in memory that this GPU's executor has pinned.
    pub fn has_pinned<T>(&self, address: *const T) -> bool {
        let blocks = lock(&self.0.context.pinned);
        blocks.range(..=address.addr()).next_back().is_some_and(|(_, &end)| address.addr() < end)
    }
}

impl Call<'_> {
    /// Copies `from` to the device with no staging, and waits.
    pub fn upload_lines<T>(&self, to: &mut DeviceSlice<T>, from: Lines) -> Result<()> {
        // SAFETY: the lines are borrowed until the wait, which a failure does not skip.
        let queued = unsafe { self.queue_lines(self.context().stream, to.cast_mut(), from) };
        self.wait().and(queued)
    }

    /// # Safety
    /// Both ends must stay as they are until `stream` has made the copy.
    pub(super) unsafe fn queue_lines(
        &self,
        stream: RawHandle,
        to: &mut DeviceSlice<u8>,
        from: Lines,
    ) -> Result<()> {
        assert_eq!(to.len(), from.bytes());
        let Lines { first, line_bytes, pitch, count, .. } = from;
        let copy = |ends, bytes| {
            // SAFETY: every copy below stays within `to` and the lines.
            unsafe { self.transfer_on(stream, ends, bytes) }
        };
        let (to, bytes) = (to.address_mut(), to.len());
        if count == 1 || pitch == line_bytes {
            copy(Transfer::ToDevice { to, from: first }, bytes)
        } else if pitch <= MAX_PITCH {
            copy(Transfer::LinesToDevice { to, from: first, line_bytes, pitch }, bytes)
        } else {
            (0..count).try_for_each(|line| {
                let (to, from) =
                    (to + (line * line_bytes) as u64, first.wrapping_add(line * pitch));
                copy(Transfer::ToDevice { to, from }, line_bytes)
            })
        }
    }
}
