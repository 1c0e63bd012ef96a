//! A borrowed range of memory that the device can address.

use std::marker::PhantomData;
use std::ops::Range;

/// Like a slice of cells: kernels and copies may write through any copy of it, in stream order.
#[derive(Debug)]
#[repr(C)] // A launch reads the address from the start.
pub struct DeviceSlice<'a, T> {
    address: u64,
    len: usize,
    owner: PhantomData<&'a [T]>,
}

impl<T> Clone for DeviceSlice<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for DeviceSlice<'_, T> {}

impl<'a, T> DeviceSlice<'a, T> {
    pub(crate) const fn new(address: u64, len: usize) -> Self {
        Self { address, len, owner: PhantomData }
    }

    /// No elements, at the null address.
    pub const fn empty() -> Self {
        Self::new(0, 0)
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    pub fn bytes(self) -> usize {
        self.len * size_of::<T>()
    }

    pub fn address(self) -> u64 {
        self.address
    }

    /// The address as the vendor libraries take it. The host must not dereference it.
    pub fn as_ptr(self) -> *mut T {
        std::ptr::without_provenance_mut(self.address as usize)
    }

    /// # Panics
    /// If the range is out of bounds, which is a bug in gramlin and never bad input.
    #[track_caller]
    pub fn range(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len, "{range:?} of {}", self.len);
        Self::new(self.address + (range.start * size_of::<T>()) as u64, range.len())
    }

    /// The same bytes as whole elements of another type.
    pub fn cast<U>(self) -> DeviceSlice<'a, U> {
        DeviceSlice::new(self.address, self.bytes() / size_of::<U>())
    }
}
