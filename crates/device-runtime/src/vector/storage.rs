//! A vector that is being written, wherever it lies.

use super::AsVector;
use crate::Result;
use crate::gpu::{Call, DeviceSlice, Gpu};
use gramlin_core::Element;
use gramlin_core::internal::zeroed_vec;
use std::ops::Range;

/// Anything that can be passed as a vector to be written: a slice, an array, a `Vec`, a
/// [`PinnedVector`](crate::PinnedVector), a [`DeviceVector`](crate::DeviceVector), or any of
/// nalgebra's types that [`AsVector`] lists. The trait is sealed.
pub trait AsVectorMut<T: Element = f64>: AsVector<T> {
    #[doc(hidden)]
    fn writable(&mut self) -> Storage<'_, T>;
}

/// Where a result goes.
#[allow(missing_docs)]
pub enum Storage<'a, T> {
    Host(&'a mut [T]),
    Device { gpu: &'a Gpu, slice: &'a mut DeviceSlice<T> },
}

impl<T: Element> Storage<'_, T> {
    /// Lets the CPU overwrite all of it, by way of a copy if it is on a device.
    pub fn write_on_host(&mut self, write: impl FnOnce(&mut [T]) -> Result<()>) -> Result<()> {
        match self {
            Self::Host(values) => write(values),
            Self::Device { gpu, slice } => {
                let mut values = zeroed_vec(slice.len())?;
                write(&mut values)?;
                gpu.enter("upload", |call| call.upload(slice, &values))
            }
        }
    }

    /// Lets this call's kernels overwrite `range`, by way of scratch if it lies elsewhere.
    pub fn write_on_device(
        &mut self,
        call: &Call,
        range: Range<usize>,
        write: impl FnOnce(&mut DeviceSlice<T>) -> Result<()>,
    ) -> Result<()> {
        let mut part = match self {
            Self::Device { gpu, slice } if *gpu == call.gpu() => {
                return write(slice.range_mut(range));
            }
            Self::Device { gpu, slice } => {
                Storage::Device { gpu, slice: slice.range_mut(range.clone()) }
            }
            Self::Host(values) => Storage::Host(&mut values[range.clone()]),
        };
        let mut scratch = call.scratch(range.len())?;
        write(scratch.slice_mut())?;
        part.write_on_host(|values| call.download(scratch.slice(), values))
    }
}

impl<T: Element> AsVectorMut<T> for [T] {
    fn writable(&mut self) -> Storage<'_, T> {
        Storage::Host(self)
    }
}

impl<T: Element, const N: usize> AsVectorMut<T> for [T; N] {
    fn writable(&mut self) -> Storage<'_, T> {
        Storage::Host(self)
    }
}

impl<T: Element> AsVectorMut<T> for Vec<T> {
    fn writable(&mut self) -> Storage<'_, T> {
        Storage::Host(self)
    }
}

impl<T: Element, V: AsVectorMut<T> + ?Sized> AsVectorMut<T> for &mut V {
    fn writable(&mut self) -> Storage<'_, T> {
        (**self).writable()
    }
}
