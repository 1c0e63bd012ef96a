//! A vector in the executor's own memory.

use super::operand::{AsVector, Operand, Sealed};
use super::{AsVectorMut, Storage, copy_of};
use crate::gpu::{DeviceBuffer, DeviceSlice, Gpu, bytes_of};
use crate::{Executor, ExecutorInternals, Result};
use gramlin_core::Element;
use gramlin_core::internal::{check_len, invalid_argument, zeroed_vec};
use std::borrow::Cow;
use std::fmt;

/// A vector that stays where the executor works: in GPU memory, or on the CPU in plain memory.
///
/// On [`Executor::auto`] it goes to the GPU once other work has started CUDA, so make it after the
/// design that will use it. It is right wherever it lies, and copied when that is the other side.
///
/// # Example
/// ```
/// use gramlin_device_runtime::{DeviceVector, Executor};
///
/// let mut weights = DeviceVector::zeros(&Executor::auto()?, 3)?;
/// weights.copy_from(&[1.0, 2.0, 3.0])?;
/// assert_eq!(weights.to_vec()?, [1.0, 2.0, 3.0]);
/// # Ok::<(), gramlin_device_runtime::Error>(())
/// ```
pub struct DeviceVector<T: Element = f64>(Place<T>);

enum Place<T> {
    Host(Vec<T>),
    Device(DeviceBuffer<T>),
    Borrowed { gpu: Gpu, address: u64, len: usize },
}

impl<T: Element> DeviceVector<T> {
    /// `len` zeros.
    ///
    /// # Errors
    /// When memory runs out or the device fails. [`Executor::auto`] then uses plain memory.
    pub fn zeros(executor: &Executor, len: usize) -> Result<Self> {
        Self::make(executor, len, None)
    }

    /// A copy of `values`.
    ///
    /// # Errors
    /// As [`Self::zeros`].
    pub fn from_slice(executor: &Executor, values: &[T]) -> Result<Self> {
        Self::make(executor, values.len(), Some(values))
    }

    fn make(executor: &Executor, len: usize, values: Option<&[T]>) -> Result<Self> {
        let on_gpu = |gpu: &Gpu| {
            gpu.enter("new vector", |call| {
                let mut buffer = call.alloc(len)?;
                match values {
                    Some(values) => call.upload(buffer.slice_mut(), values)?,
                    None => call.fill_zero(buffer.slice_mut())?,
                }
                Ok(Place::Device(buffer))
            })
        };
        let on_host = || values.map_or_else(|| zeroed_vec(len), copy_of).map(Place::Host);
        let made = executor.home_of_vectors()?.map(on_gpu);
        made.map_or_else(on_host, |made| executor.or_on_cpu(made, on_host)).map(Self)
    }

    /// Wraps device memory that you own, without a copy. Dropping the vector does not free it.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) unless `address` is a non-zero
    /// multiple of 16, and [`Error::GpuUnavailable`](crate::Error::GpuUnavailable) with no GPU.
    ///
    /// # Safety
    /// `address` must hold `len` elements in the primary context of the executor's card for as long
    /// as the vector lives. During a call that uses it, nothing else may touch that memory, except
    /// work already queued on [`Executor::raw_stream`].
    pub unsafe fn from_device_address(
        executor: &Executor,
        address: u64,
        len: usize,
    ) -> Result<Self> {
        bytes_of::<T>(len)?;
        if address == 0 || !address.is_multiple_of(16) {
            let reason = format!("{address:#x}; it must be a non-zero multiple of 16");
            return Err(invalid_argument("device address", reason));
        }
        Ok(Self(Place::Borrowed { gpu: executor.start_gpu()?, address, len }))
    }

    /// The `CUdeviceptr` for your own kernels, or `None` when the vector is in plain memory.
    ///
    /// # Safety
    /// Use it only while the vector lives and no gramlin call uses it. Before the next such call,
    /// finish your work or queue it on [`Executor::raw_stream`].
    pub unsafe fn device_address(&self) -> Option<u64> {
        match self.operand() {
            Operand::Device { slice, .. } => Some(slice.address()),
            _ => None,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.operand().len()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it is in GPU memory.
    pub fn is_on_gpu(&self) -> bool {
        !matches!(self.0, Place::Host(_))
    }

    /// A copy on the host.
    ///
    /// # Errors
    /// When memory runs out or the device fails.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        match self.operand().to_host()? {
            Cow::Borrowed(values) => copy_of(values),
            Cow::Owned(values) => Ok(values),
        }
    }

    /// Overwrites the vector with `values`.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) when the lengths differ, and the
    /// device's errors.
    pub fn copy_from(&mut self, values: &[T]) -> Result<()> {
        check_len("the number of values", self.len(), values.len())?;
        match self.storage() {
            Storage::Host(host) => host.copy_from_slice(values),
            Storage::Device { gpu, slice } => {
                gpu.enter("upload", |call| call.upload(slice, values))?
            }
        }
        Ok(())
    }
}

/// A vector in `buffer`, which must be written in full before anything reads it.
pub fn device_vector_in<T: Element>(buffer: DeviceBuffer<T>) -> DeviceVector<T> {
    DeviceVector(Place::Device(buffer))
}

/// A vector in plain memory, wherever its executor works.
pub fn device_vector_on_host<T: Element>(values: Vec<T>) -> DeviceVector<T> {
    DeviceVector(Place::Host(values))
}

/// What the sibling crates ask of a vector.
#[allow(missing_docs)]
pub trait VectorInternals<T> {
    fn storage(&mut self) -> Storage<'_, T>;
}

impl<T: Element> VectorInternals<T> for DeviceVector<T> {
    fn storage(&mut self) -> Storage<'_, T> {
        match &mut self.0 {
            Place::Host(values) => Storage::Host(values),
            Place::Device(buffer) => {
                let (gpu, slice) = buffer.parts_mut();
                Storage::Device { gpu, slice }
            }
            Place::Borrowed { gpu, address, len } => {
                // SAFETY: its maker vouched for the memory, and the vector is borrowed uniquely.
                let slice = unsafe { DeviceSlice::from_raw_parts(*address, *len) };
                Storage::Device { gpu, slice }
            }
        }
    }
}

impl<T: Element> Sealed for DeviceVector<T> {}

impl<T: Element> AsVector<T> for DeviceVector<T> {
    fn operand(&self) -> Operand<'_, T> {
        match &self.0 {
            Place::Host(values) => values.operand(),
            Place::Device(buffer) => Operand::Device { gpu: buffer.gpu(), slice: buffer.slice() },
            Place::Borrowed { gpu, address, len } => {
                // SAFETY: its maker vouched for the memory, which is only read.
                let slice = unsafe { DeviceSlice::from_raw_parts(*address, *len) };
                Operand::Device { gpu, slice }
            }
        }
    }
}

impl<T: Element> AsVectorMut<T> for DeviceVector<T> {
    fn writable(&mut self) -> Storage<'_, T> {
        self.storage()
    }
}

impl<T: Element> fmt::Debug for DeviceVector<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceVector")
            .field("len", &self.len())
            .field("on_gpu", &self.is_on_gpu())
            .finish()
    }
}
