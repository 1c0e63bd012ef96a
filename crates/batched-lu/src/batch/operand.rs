//! One operand of a call, with its type erased so that all of them can be handled alike.

use super::arrangement::{Arrangement, AsBatch, AsBatchMut};
use super::shape::{Names, Shape};
use bytemuck::{cast_slice, cast_slice_mut};
use gramlin_core::internal::{check_items, checked_size, invalid_argument, zeroed_vec};
use gramlin_core::{Element, Layout, Result};
use gramlin_device_runtime::internal::{self, DeviceSlice, Gpu, Storage};
use std::borrow::Cow;

/// It borrows its vector for `'a`, uniquely if it is written.
pub(crate) struct Operand<'a> {
    pub(super) home: Home<'a>,
    /// The size of an element in bytes.
    pub(super) width: usize,
    pub(super) is_read: bool,
    pub(super) is_written: bool,
    /// Empty until [`Self::fit`].
    pub(super) shape: Shape,
    len: usize,
    arrangement: Arrangement,
    /// The rows and columns of each item, if the vector's type tells them.
    items: Option<[usize; 2]>,
    /// For a view with gaps, whose length must be checked before it is copied.
    pack: Option<Pack<'a>>,
    /// What `home` points into when that is not the caller's memory.
    copy: Vec<u64>,
    /// The device memory that `copy` stands in for.
    original: Option<(&'a Gpu, &'a DeviceSlice<u8>)>,
}

type Pack<'a> = Box<dyn FnOnce(&mut [u8]) -> Result<()> + 'a>;

pub(super) enum Home<'a> {
    Host { address: *mut u8, pinned_by: Option<Gpu> },
    Device { gpu: &'a Gpu, slice: &'a DeviceSlice<u8> },
}

impl<'a> Operand<'a> {
    /// An input.
    pub(crate) fn read<T: Element>(batch: &'a (impl AsBatch<T> + ?Sized)) -> Self {
        let (vector, arrangement) = batch.batch_parts();
        Self { items: batch.batch_items(), ..Self::of_vector(vector, arrangement) }
    }

    /// An output, all of which the twins write for each system that they do not skip.
    pub(crate) fn written<T: Element>(batch: &'a mut (impl AsBatchMut<T> + ?Sized)) -> Self {
        Self { is_read: false, ..Self::updated(batch) }
    }

    /// An input that is overwritten, in whole or in part.
    pub(crate) fn updated<T: Element>(batch: &'a mut (impl AsBatchMut<T> + ?Sized)) -> Self {
        let (vector, arrangement) = batch.batch_parts();
        let pinned_by = match &vector {
            internal::Operand::Pinned { gpu, .. } => Some((*gpu).clone()),
            _ => None,
        };
        let (len, items) = (vector.len(), batch.batch_items());
        let home = match batch.batch_storage() {
            Storage::Host(values) => Home::Host { address: values.as_mut_ptr().cast(), pinned_by },
            Storage::Device { gpu, slice } => Home::Device { gpu, slice: slice.cast_mut() },
        };
        Self { is_written: true, items, ..Self::new::<T>(home, len, arrangement) }
    }

    pub(super) fn of_vector<T: Element>(
        vector: internal::Operand<'a, T>,
        arrangement: Arrangement,
    ) -> Self {
        let on_host = |values: &[T], pinned_by| Home::Host {
            address: values.as_ptr().cast_mut().cast(),
            pinned_by,
        };
        let (len, mut pack) = (vector.len(), None::<Pack>);
        let home = match vector {
            internal::Operand::Host(Cow::Borrowed(values)) => on_host(values, None),
            internal::Operand::Pinned { gpu, host, .. } => on_host(host, Some(gpu.clone())),
            internal::Operand::Device { gpu, slice } => Home::Device { gpu, slice: slice.cast() },
            scattered => {
                pack = Some(Box::new(move |bytes| {
                    scattered.to_host().map(|values| bytes.copy_from_slice(cast_slice(&values)))
                }));
                on_host(&[], None)
            }
        };
        Self { pack, ..Self::new::<T>(home, len, arrangement) }
    }

    fn new<T>(home: Home<'a>, len: usize, arrangement: Arrangement) -> Self {
        Self {
            home,
            width: size_of::<T>(),
            is_read: true,
            is_written: false,
            shape: Shape::default(),
            len,
            arrangement,
            items: None,
            pack: None,
            copy: Vec::new(),
            original: None,
        }
    }

    /// How many systems of `elements` it is meant to hold.
    pub(super) fn systems(&self, elements: usize) -> usize {
        self.arrangement.systems(self.len, elements)
    }

    /// Checks that any items are each one system's, of this `shape` and `layout`.
    pub(super) fn check_items(
        &self,
        what: &'static str,
        shape: [usize; 2],
        layout: Layout,
    ) -> Result<()> {
        if self.items.is_some() && !matches!(self.arrangement, Arrangement::Packed) {
            return Err(invalid_argument(
                what,
                "a list of matrices is packed, so pass it with no wrapper",
            ));
        }
        check_items(what, self.items, shape, layout)
    }

    /// Checks that it holds `systems` of `elements` each, and takes that shape.
    pub(super) fn fit(&mut self, names: &Names, systems: usize, elements: usize) -> Result<()> {
        self.shape = self.arrangement.check(names, self.len, systems, elements)?;
        if let Home::Host { pinned_by: Some(gpu), .. } = &self.home {
            gpu.check_usable()?;
        }
        self.pack.take().map_or(Ok(()), |pack| self.replace_with_copy(pack))
    }

    fn replace_with_copy(&mut self, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let bytes = checked_size("an operand's size in bytes", self.len, self.width)?;
        self.copy = zeroed_vec(bytes.div_ceil(size_of::<u64>()))?;
        fill(&mut cast_slice_mut(&mut self.copy)[..bytes])?;
        self.home = Home::Host { address: self.copy.as_mut_ptr().cast(), pinned_by: None };
        Ok(())
    }

    pub(super) fn gpu(&self) -> Option<&'a Gpu> {
        match self.home {
            Home::Host { .. } => None,
            Home::Device { gpu, .. } => Some(gpu),
        }
    }

    pub(super) fn bytes_per_system(&self) -> usize {
        self.shape.elements * self.width
    }

    /// The address of a system's first element, on the side where the operand is.
    pub(super) fn address_of(&self, system: usize) -> *mut u8 {
        let first = match self.home {
            Home::Host { address, .. } => address,
            Home::Device { slice, .. } => slice.as_ptr().cast_mut(),
        };
        first.wrapping_add(system * self.shape.system_stride * self.width)
    }

    /// If it is on a device, puts a copy on the host in its place until [`Self::write_back`].
    pub(super) fn move_to_host(&mut self) -> Result<()> {
        if let Home::Device { gpu, slice } = self.home {
            self.replace_with_copy(|bytes| {
                gpu.enter("download", |call| call.download(slice, bytes))
            })?;
            self.original = Some((gpu, slice));
        }
        Ok(())
    }

    pub(super) fn write_back(&self) -> Result<()> {
        let Some((gpu, slice)) = self.original.filter(|_| self.is_written) else { return Ok(()) };
        // SAFETY: an operand that is written was lent uniquely.
        let to = unsafe { DeviceSlice::from_raw_parts(slice.address(), slice.len()) };
        gpu.enter("upload", |call| call.upload::<u8>(to, &cast_slice(&self.copy)[..slice.len()]))
    }
}
