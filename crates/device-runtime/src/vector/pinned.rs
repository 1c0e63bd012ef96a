//! A host vector that the GPU reads at the full speed of the bus.

use super::operand::{AsVector, Operand, Sealed};
use super::{AsVectorMut, Storage};
use crate::gpu::{Gpu, PinnedBlock, bytes_of};
use crate::{Executor, ExecutorInternals, Result};
use gramlin_core::Element;
use gramlin_core::internal::zeroed_vec;
use std::fmt;
use std::ops::{Deref, DerefMut};

/// A vector in page-locked memory, used as a slice. Where there is no GPU it is plain memory.
///
/// Pinning is slow, so make one and refill it. On [`Executor::auto`] it is pinned once other work
/// has started CUDA, so make it after the design that will use it. Do not read a pinned one in a
/// forked child: the driver may keep its pages out of the child.
///
/// # Example
/// ```
/// use gramlin_device_runtime::{Executor, PinnedVector};
///
/// let mut weights = PinnedVector::zeros(&Executor::auto()?, 3)?;
/// weights.fill(0.5);
/// assert_eq!(weights[..], [0.5; 3]);
/// # Ok::<(), gramlin_device_runtime::Error>(())
/// ```
pub struct PinnedVector<T: Element = f64>(Place<T>);

enum Place<T> {
    Plain(Vec<T>),
    Pinned { block: PinnedBlock, len: usize, gpu: Gpu },
}

impl<T: Element> PinnedVector<T> {
    /// `len` zeros.
    ///
    /// # Errors
    /// When memory runs out or the device fails. [`Executor::auto`] then uses plain memory.
    pub fn zeros(executor: &Executor, len: usize) -> Result<Self> {
        let bytes = bytes_of::<T>(len)?;
        let pin = |gpu: &Gpu| {
            let block = gpu.enter("pin", |call| call.allocate_pinned(bytes))?;
            Ok(Place::Pinned { block, len, gpu: gpu.clone() })
        };
        let plain = || zeroed_vec(len).map(Place::Plain);
        let pinned = executor.home_of_vectors()?.filter(|_| len > 0).map(pin);
        pinned.map_or_else(plain, |pinned| executor.or_on_cpu(pinned, plain)).map(Self)
    }

    /// A copy of `values`.
    ///
    /// # Errors
    /// As [`Self::zeros`].
    pub fn from_slice(executor: &Executor, values: &[T]) -> Result<Self> {
        let mut vector = Self::zeros(executor, values.len())?;
        vector.copy_from_slice(values);
        Ok(vector)
    }
}

/// The executor's GPU, if `address` lies in one of its pinned vectors.
pub fn pinning_gpu<T>(executor: &Executor, address: *const T) -> Option<Gpu> {
    executor.started().filter(|gpu| gpu.has_pinned(address)).cloned()
}

impl<T: Element> Deref for PinnedVector<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Place::Plain(values) => values,
            // SAFETY: the block is initialised, and no call leaves work queued on it.
            Place::Pinned { block, len, .. } => unsafe {
                std::slice::from_raw_parts(block.host(), *len)
            },
        }
    }
}

impl<T: Element> DerefMut for PinnedVector<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Place::Plain(values) => values,
            // SAFETY: as in `deref`, and the borrow is unique.
            Place::Pinned { block, len, .. } => unsafe {
                std::slice::from_raw_parts_mut(block.host(), *len)
            },
        }
    }
}

impl<T: Element> Sealed for PinnedVector<T> {}

impl<T: Element> AsVector<T> for PinnedVector<T> {
    fn operand(&self) -> Operand<'_, T> {
        match &self.0 {
            Place::Plain(values) => values.operand(),
            Place::Pinned { block, len, gpu } => {
                // SAFETY: the block has that length, and is only read while it is borrowed.
                Operand::Pinned { gpu, host: self, mapped: unsafe { block.on_device(*len) } }
            }
        }
    }
}

impl<T: Element> AsVectorMut<T> for PinnedVector<T> {
    fn writable(&mut self) -> Storage<'_, T> {
        Storage::Host(self)
    }
}

impl<T: Element> fmt::Debug for PinnedVector<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
