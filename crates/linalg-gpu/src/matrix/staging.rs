//! Bringing operands and outputs within reach of cuBLAS, or of the CPU.

use super::{Geometry, Matrices, MatricesMut, Strided, StridedMut, checked_len};
use gramlin_core::internal::{too_large, zeroed_vec};
use gramlin_core::{Error, Layout, Result};
use gramlin_device_runtime::internal::cublas::{OP_N, OP_T};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Staged, Storage};

/// Matrices, not empty, that cuBLAS can take: `operation()` of what lies at `as_ptr()`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlasMatrix<'a> {
    pub(crate) entries: Strided<'a>,
    /// Whether they lie by rows, so that cuBLAS sees their transposes.
    pub(crate) is_transposed: bool,
    pub(crate) ld: i32,
}

impl<'a> BlasMatrix<'a> {
    fn new(entries: Strided<'a>) -> Option<Self> {
        let lying = |is_transposed, stored: Geometry| {
            Some(Self { entries, is_transposed, ld: stored.leading_dimension()? })
        };
        lying(false, entries.geometry).or_else(|| lying(true, entries.geometry.transpose()))
    }

    pub(crate) fn transpose(self) -> Self {
        Self { entries: self.entries.transpose(), is_transposed: !self.is_transposed, ..self }
    }

    pub(crate) fn as_ptr(self) -> *const f64 {
        self.entries.data.as_ptr()
    }

    /// The count, rows and columns of what lies there, which must each fit in 32 bits.
    pub(crate) fn stored_shape(self) -> [i32; 3] {
        let stored = if self.is_transposed { self.transpose() } else { self };
        stored.entries.geometry.shape().map(|len| len as i32)
    }

    /// 0 for a single item, so that a batched call shares it.
    pub(crate) fn item_stride(self) -> i64 {
        let Geometry { count, item_stride, .. } = self.entries.geometry;
        if count == 1 { 0 } else { item_stride as i64 }
    }

    pub(crate) fn operation(self) -> u32 {
        if self.is_transposed { OP_T } else { OP_N }
    }
}

/// A [`BlasMatrix`] to be written.
pub(crate) struct BlasOutput<'a>(StridedMut<'a>);

impl<'a> BlasOutput<'a> {
    fn new(entries: StridedMut<'a>) -> Option<Self> {
        BlasMatrix::new(entries.as_ref()).is_some().then_some(Self(entries))
    }

    pub(crate) fn as_ref(&self) -> BlasMatrix<'_> {
        BlasMatrix::new(self.0.as_ref()).expect("`new` has checked the strides")
    }

    pub(crate) fn entries(&mut self) -> StridedMut<'_> {
        self.0.reborrow()
    }
}

fn leading_dimension_too_large() -> Error {
    too_large("a matrix's leading dimension", i32::MAX as usize)
}

/// Matrices on a call's device, with the scratch that holds them if they were copied.
pub(crate) struct StagedMatrices<'a> {
    memory: Staged<'a, f64>,
    geometry: Geometry,
}

impl StagedMatrices<'_> {
    pub(crate) fn entries(&self) -> Strided<'_> {
        Strided { data: self.memory.slice(), geometry: self.geometry }
    }

    pub(crate) fn blas(&self) -> Result<BlasMatrix<'_>> {
        BlasMatrix::new(self.entries()).ok_or_else(leading_dimension_too_large)
    }
}

impl<'a> Matrices<'a> {
    /// For cuBLAS to read: in place when the strides allow, else packed in the nearest order, so
    /// that nothing is transposed on the way.
    pub(crate) fn stage(self, call: &'a Call) -> Result<StagedMatrices<'a>> {
        match self.within(call).filter(|&entries| BlasMatrix::new(entries).is_some()) {
            Some(Strided { data, geometry }) => {
                Ok(StagedMatrices { memory: Staged::InPlace(data), geometry })
            }
            None => self.stage_packed(call, self.geometry().nearest_layout()),
        }
    }

    /// A packed copy in scratch.
    pub(crate) fn stage_packed(self, call: &'a Call, layout: Layout) -> Result<StagedMatrices<'a>> {
        let shape = self.geometry().shape();
        let mut room = call.scratch(checked_len(shape)?)?;
        let from = if layout == Layout::RowMajor { self.transpose() } else { self };
        from.pack_on_device(call, room.slice_mut())?;
        Ok(StagedMatrices {
            memory: Staged::Copied(room),
            geometry: Geometry::packed(shape, layout),
        })
    }
}

/// What a writer does with the entries that an output had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    /// It writes every entry and reads none.
    Replaced,
    /// It reads them.
    Updated,
}

impl MatricesMut<'_> {
    /// Lets the CPU write them, by way of a copy if they are on a device.
    pub(crate) fn write_on_host(
        &mut self,
        contents: Contents,
        write: impl FnOnce(MatricesMut) -> Result<()>,
    ) -> Result<()> {
        if self.as_ref().device().is_none() {
            return write(self.reborrow());
        }
        let (mut values, geometry) = self.as_ref().room_on_host()?;
        let mut copy = MatricesMut::in_vector(Storage::Host(&mut values), |_| Ok(geometry))?;
        if contents == Contents::Updated {
            copy.assign(self.as_ref())?;
        }
        write(copy.reborrow())?;
        self.assign(copy.as_ref())
    }

    /// Lets cuBLAS or a kernel write matrices that are not empty: in place when they are on this
    /// device and the strides allow, else by way of scratch. What `write` gets may lie by rows.
    ///
    /// Matrices that are updated on the host change in full or not at all.
    pub(crate) fn write_on_device<R>(
        &mut self,
        call: &Call,
        contents: Contents,
        write: impl FnOnce(BlasOutput) -> Result<R>,
    ) -> Result<R> {
        if let Some(in_place) = self.within(call).and_then(BlasOutput::new) {
            return write(in_place);
        }
        let (old, layout) = (self.as_ref(), self.as_ref().geometry().nearest_layout());
        let (is_on_host, shape) = (old.device().is_none(), old.geometry().shape());
        let mut room = call.scratch(checked_len(shape)?)?;
        let packed = room.slice_mut();
        let mut by_columns = match layout {
            Layout::ColMajor => self.reborrow(),
            Layout::RowMajor => self.reborrow().transpose(),
        };
        if contents == Contents::Updated {
            by_columns.as_ref().pack_on_device(call, packed)?;
        }
        let blas = BlasOutput::new(StridedMut::packed(packed, shape, layout));
        let outcome = write(blas.ok_or_else(leading_dimension_too_large)?)?;
        if contents == Contents::Updated && is_on_host {
            by_columns.unpack_all_or_nothing(call, packed)?;
        } else {
            self.copy_from(
                call,
                Matrices::on_gpu(call.gpu(), Strided::packed(packed, shape, layout)),
            )?;
        }
        Ok(outcome)
    }

    fn unpack_all_or_nothing(&mut self, call: &Call, packed: &DeviceSlice<f64>) -> Result<()> {
        // All but the last piece are held back, since the device may yet fail.
        let mut held = Ok(Vec::new());
        call.download_with(packed, 1, |first, piece| {
            let is_last = first + piece.len() == packed.len();
            if first == 0 && !is_last {
                held = zeroed_vec(packed.len());
            }
            match &mut held {
                Ok(held) if is_last => {
                    self.unpack(0, &held[..first]);
                    self.unpack(first, piece);
                }
                Ok(held) => held[first..][..piece.len()].copy_from_slice(piece),
                Err(_) => {}
            }
        })?;
        held.map(drop)
    }
}
