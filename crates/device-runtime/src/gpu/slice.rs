//! A range of memory that the device can address.

use std::marker::PhantomData;
use std::ops::Range;

/// Like `[T]`, it is only ever borrowed: `&DeviceSlice` reads, and `&mut DeviceSlice` writes.
///
/// The reference itself holds the device's address and the length. What it refers to has no size,
/// so the host never touches that address.
#[repr(C)]
pub struct DeviceSlice<T> {
    element: PhantomData<T>,
    units: [()],
}

impl<T> DeviceSlice<T> {
    /// # Safety
    /// The device must be able to reach `len` elements at `address` for `'a`. If the result is
    /// written through, nothing else may use them meanwhile.
    pub const unsafe fn from_raw_parts<'a>(address: u64, len: usize) -> &'a mut Self {
        let first =
            std::ptr::without_provenance_mut::<()>(if len == 0 { 1 } else { address as usize });
        // SAFETY: a reference to something of no size only needs an address that is not 0.
        unsafe { &mut *(std::ptr::slice_from_raw_parts_mut(first, len) as *mut Self) }
    }

    /// No elements. Kernels get a null pointer.
    pub const fn empty<'a>() -> &'a mut Self {
        // SAFETY: there is nothing to reach.
        unsafe { Self::from_raw_parts(0, 0) }
    }

    pub fn len(&self) -> usize {
        self.units.len()
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// The address for a kernel to read, which is 0 if there are no elements.
    pub fn address(&self) -> u64 {
        if self.is_empty() { 0 } else { self.units.as_ptr().addr() as u64 }
    }

    /// The address for a kernel to write.
    pub fn address_mut(&mut self) -> u64 {
        self.address()
    }

    /// The address as the vendor libraries take it. The host must not dereference it.
    pub fn as_ptr(&self) -> *const T {
        std::ptr::without_provenance(self.address() as usize)
    }

    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.as_ptr().cast_mut()
    }

    /// # Panics
    /// If the range is out of bounds, which is a bug in gramlin and never bad input.
    #[track_caller]
    pub fn range(&self, range: Range<usize>) -> &Self {
        // SAFETY: the part is only read, within the borrow of the whole.
        unsafe { self.part(range) }
    }

    /// As [`Self::range`].
    #[track_caller]
    pub fn range_mut(&mut self, range: Range<usize>) -> &mut Self {
        // SAFETY: the whole is borrowed uniquely.
        unsafe { self.part(range) }
    }

    /// The first `len` elements, and the rest.
    #[track_caller]
    pub fn split_at_mut(&mut self, len: usize) -> (&mut Self, &mut Self) {
        // SAFETY: the whole is borrowed uniquely, and the parts lie apart.
        unsafe { (self.part(0..len), self.part(len..self.len())) }
    }

    /// Parts of these lengths, one after another from the start.
    #[track_caller]
    pub fn split_mut<const N: usize>(&mut self, lens: [usize; N]) -> [&mut Self; N] {
        let mut end = 0;
        lens.map(|len| {
            end += len;
            // SAFETY: as in `split_at_mut`.
            unsafe { self.part(end - len..end) }
        })
    }

    /// The same bytes as whole elements of another type.
    #[track_caller]
    pub fn cast<U>(&self) -> &DeviceSlice<U> {
        // SAFETY: they are only read, within this borrow.
        unsafe { self.retyped() }
    }

    /// As [`Self::cast`].
    #[track_caller]
    pub fn cast_mut<U>(&mut self) -> &mut DeviceSlice<U> {
        // SAFETY: they are borrowed uniquely.
        unsafe { self.retyped() }
    }

    /// # Safety
    /// As [`Self::from_raw_parts`].
    #[track_caller]
    unsafe fn part<'a>(&self, range: Range<usize>) -> &'a mut Self {
        assert!(range.start <= range.end && range.end <= self.len(), "{range:?} of {}", self.len());
        let address = self.address() + (range.start * size_of::<T>()) as u64;
        // SAFETY: the part lies within the whole, and the caller vouches for the rest.
        unsafe { Self::from_raw_parts(address, range.len()) }
    }

    /// # Safety
    /// As [`Self::from_raw_parts`].
    #[track_caller]
    unsafe fn retyped<'a, U>(&self) -> &'a mut DeviceSlice<U> {
        assert!(self.address().is_multiple_of(align_of::<U>() as u64));
        // SAFETY: they are the same bytes, and the caller vouches for the rest.
        unsafe { DeviceSlice::from_raw_parts(self.address(), self.bytes() / size_of::<U>()) }
    }
}

impl<T> std::fmt::Debug for DeviceSlice<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "[{} elements at {:#x}]", self.len(), self.address())
    }
}

/// A shared borrow cannot be written through.
///
/// ```compile_fail,E0308
/// # use gramlin_device_runtime::internal::{Call, DeviceBuffer};
/// fn clear(call: &Call, buffer: &DeviceBuffer<f64>) {
///     _ = call.fill_zero(buffer.slice());
/// }
/// ```
///
/// Nor can a result be written while the host is reading it.
///
/// ```compile_fail,E0502
/// # use gramlin_device_runtime::internal::Call;
/// fn race(call: &Call) -> f64 {
///     let mut result = call.mapped_output::<f64>(1).unwrap();
///     let seen = result.read().unwrap();
///     _ = call.fill_zero(result.slice_mut());
///     seen[0]
/// }
/// ```
#[cfg(doctest)]
struct BorrowsAreChecked;
