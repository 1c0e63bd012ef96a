//! A vector argument, wherever it lies.

use crate::Result;
use crate::driver::Transfer;
use crate::gpu::{Call, DeviceSlice, Gpu, Scratch};
use gramlin_core::Element;
use gramlin_core::internal::zeroed_vec;
use std::borrow::Cow;
use std::ops::Range;

/// Anything that can be passed as a vector. The trait is sealed.
///
/// - A slice, an array or a `Vec`. One of `bool` passes for one of `u8`.
/// - A [`PinnedVector`](crate::PinnedVector) or a [`DeviceVector`](crate::DeviceVector).
/// - With the `ndarray` feature, a one-dimensional array of any stride.
/// - With the `nalgebra` feature, a column vector or a view of one with no gaps; and, as a batch, a
///   slice, an array or a `Vec` of fixed-size matrices. An empty literal then needs its type, as in `[0.0; 0]`.
pub trait AsVector<T: Element = f64>: Sealed {
    #[doc(hidden)]
    fn operand(&self) -> Operand<'_, T>;

    /// The rows and columns of each item, if it is a list of column-major matrices.
    #[doc(hidden)]
    fn item_shape(&self) -> Option<[usize; 2]> {
        None
    }
}

pub trait Sealed {}

/// Where a vector's elements lie.
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Operand<'a, T: Element> {
    Host(Cow<'a, [T]>),
    /// Packed only on demand, once its length has been checked: a stride of 0 allows any length.
    #[cfg(feature = "ndarray")]
    // An `ArrayView1`, whose default element parameter would make 'a invariant.
    Strided(ndarray::ArrayBase<ndarray::ViewRepr<&'a T>, ndarray::Ix1, T>),
    Pinned {
        gpu: &'a Gpu,
        host: &'a [T],
        mapped: &'a DeviceSlice<T>,
    },
    Device {
        gpu: &'a Gpu,
        slice: &'a DeviceSlice<T>,
    },
}

/// An operand where kernels can read it.
#[allow(missing_docs)]
pub enum Staged<'a, T> {
    InPlace(&'a DeviceSlice<T>),
    Copied(Scratch<'a, T>),
}

#[allow(missing_docs)]
impl<T> Staged<'_, T> {
    pub fn slice(&self) -> &DeviceSlice<T> {
        match self {
            Self::InPlace(slice) => slice,
            Self::Copied(scratch) => scratch.slice(),
        }
    }
}

#[allow(missing_docs)]
impl<T: Element> Operand<'_, T> {
    pub fn len(&self) -> usize {
        match self {
            Self::Host(values) => values.len(),
            #[cfg(feature = "ndarray")]
            Self::Strided(view) => view.len(),
            Self::Pinned { host, .. } => host.len(),
            Self::Device { slice, .. } => slice.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values on the host, downloaded if need be.
    pub fn to_host(&self) -> Result<Cow<'_, [T]>> {
        self.host_range(0..self.len())
    }

    fn host_range(&self, range: Range<usize>) -> Result<Cow<'_, [T]>> {
        match self {
            Self::Host(values) => Ok(Cow::Borrowed(&values[range])),
            #[cfg(feature = "ndarray")]
            Self::Strided(view) => {
                let mut values = zeroed_vec(range.len())?;
                view.slice_axis(ndarray::Axis(0), range.into()).assign_to(&mut values);
                Ok(Cow::Owned(values))
            }
            Self::Pinned { gpu, host, .. } => {
                // The driver may keep pinned pages out of a forked child.
                gpu.check_usable().map(|()| Cow::Borrowed(&host[range]))
            }
            Self::Device { gpu, slice } => {
                let mut values = zeroed_vec(range.len())?;
                gpu.enter("download", |call| call.download(slice.range(range), &mut values))?;
                Ok(Cow::Owned(values))
            }
        }
    }

    /// Brings `range` within reach of this call's kernels. Pinned memory is read where it lies if
    /// they read each element only once, and another executor's memory comes by way of the host.
    pub fn stage<'s>(
        &'s self,
        call: &'s Call,
        range: Range<usize>,
        read_once: bool,
    ) -> Result<Staged<'s, T>> {
        match self {
            Self::Device { gpu, slice } if *gpu == call.gpu() => {
                Ok(Staged::InPlace(slice.range(range)))
            }
            Self::Pinned { gpu, mapped, .. } if *gpu == call.gpu() && read_once => {
                let mapped = mapped.range(range);
                call.count_read_in_place(mapped.bytes());
                Ok(Staged::InPlace(mapped))
            }
            Self::Pinned { gpu, host, .. } if *gpu == call.gpu() => {
                let (mut scratch, from) = (call.scratch(range.len())?, host[range].as_ptr().cast());
                let to: &mut DeviceSlice<T> = scratch.slice_mut();
                // SAFETY: the lengths match, and freeing pinned memory waits for the stream.
                unsafe {
                    call.transfer(Transfer::ToDevice { to: to.address_mut(), from }, to.bytes())
                }?;
                Ok(Staged::Copied(scratch))
            }
            _ => call.scratch_from(&self.host_range(range)?).map(Staged::Copied),
        }
    }
}

impl<T> Sealed for [T] {}

impl<T: Element> AsVector<T> for [T] {
    fn operand(&self) -> Operand<'_, T> {
        Operand::Host(Cow::Borrowed(self))
    }
}

impl<T, const N: usize> Sealed for [T; N] {}

impl<T: Element, const N: usize> AsVector<T> for [T; N] {
    fn operand(&self) -> Operand<'_, T> {
        self.as_slice().operand()
    }
}

impl<T> Sealed for Vec<T> {}

impl<T: Element> AsVector<T> for Vec<T> {
    fn operand(&self) -> Operand<'_, T> {
        self.as_slice().operand()
    }
}

impl AsVector<u8> for [bool] {
    fn operand(&self) -> Operand<'_, u8> {
        Operand::Host(Cow::Borrowed(bytemuck::cast_slice(self)))
    }
}

impl<const N: usize> AsVector<u8> for [bool; N] {
    fn operand(&self) -> Operand<'_, u8> {
        self.as_slice().operand()
    }
}

impl AsVector<u8> for Vec<bool> {
    fn operand(&self) -> Operand<'_, u8> {
        self.as_slice().operand()
    }
}

impl<V: Sealed + ?Sized> Sealed for &V {}

impl<T: Element, V: AsVector<T> + ?Sized> AsVector<T> for &V {
    fn operand(&self) -> Operand<'_, T> {
        (**self).operand()
    }

    fn item_shape(&self) -> Option<[usize; 2]> {
        (**self).item_shape()
    }
}

impl<V: Sealed + ?Sized> Sealed for &mut V {}

impl<T: Element, V: AsVector<T> + ?Sized> AsVector<T> for &mut V {
    fn operand(&self) -> Operand<'_, T> {
        (**self).operand()
    }

    fn item_shape(&self) -> Option<[usize; 2]> {
        (**self).item_shape()
    }
}

#[cfg(feature = "ndarray")]
impl<S: ndarray::Data> Sealed for ndarray::ArrayBase<S, ndarray::Ix1> {}

#[cfg(feature = "ndarray")]
impl<T: Element, S: ndarray::Data<Elem = T>> AsVector<T> for ndarray::ArrayBase<S, ndarray::Ix1> {
    fn operand(&self) -> Operand<'_, T> {
        self.as_slice().map_or_else(|| Operand::Strided(self.view()), AsVector::operand)
    }
}
