//! Copies between matrices of any strides, on either side, and packed device memory.

use super::{Geometry, Matrices, MatricesMut, Strided, StridedMut, checked_len};
use faer::{MatMut, MatRef};
use gramlin_core::internal::zeroed_vec;
use gramlin_core::{Layout, Result};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Storage};
use std::ops::Range;

/// A part of one item, which lies at `packed` in a piece that is packed by columns.
struct Block {
    item: usize,
    row: usize,
    column: usize,
    rows: usize,
    columns: usize,
    packed: Range<usize>,
}

/// Splits `len` packed entries from `first` on into whole columns, and parts of one at the ends.
fn blocks(geometry: Geometry, first: usize, len: usize) -> impl Iterator<Item = Block> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (at, left) = (first + done, Some(len - done).filter(|&left| left > 0)?);
        let (row, line) = (at % geometry.rows, at / geometry.rows);
        let (item, column) = (line / geometry.columns, line % geometry.columns);
        let rows = left.min(geometry.rows - row);
        let is_whole = rows == geometry.rows;
        let columns = if is_whole { (left / rows).min(geometry.columns - column) } else { 1 };
        let packed = done..done + rows * columns;
        done = packed.end;
        Some(Block { item, row, column, rows, columns, packed })
    })
}

/// Matrices on the host, downloaded if they were not.
pub(crate) enum HostCopy<'a> {
    InPlace(Matrices<'a>),
    Packed { values: Vec<f64>, geometry: Geometry },
}

impl HostCopy<'_> {
    pub(crate) fn matrices(&self) -> Matrices<'_> {
        match self {
            Self::InPlace(matrices) => *matrices,
            Self::Packed { values, geometry } => Matrices::in_slice(values, *geometry),
        }
    }

    /// The first item, which for a single matrix is all.
    pub(crate) fn view(&self) -> MatRef<'_, f64> {
        self.matrices().item(0)
    }
}

impl<'a> Matrices<'a> {
    /// The same entries where the CPU can read them.
    pub(crate) fn to_host(self) -> Result<HostCopy<'a>> {
        let Some((gpu, _)) = self.device() else {
            return Ok(HostCopy::InPlace(self));
        };
        let (mut values, geometry) = self.room_on_host()?;
        let mut copy = MatricesMut::in_vector(Storage::Host(&mut values), |_| Ok(geometry))?;
        gpu.enter("download", |call| copy.copy_from(call, self))?;
        Ok(HostCopy::Packed { values, geometry })
    }

    /// Zeros of the same shape, packed in the order nearest to this one.
    pub(super) fn room_on_host(self) -> Result<(Vec<f64>, Geometry)> {
        let shape = self.geometry().shape();
        let values = zeroed_vec(checked_len(shape)?)?;
        Ok((values, Geometry::packed(shape, self.geometry().nearest_layout())))
    }

    /// Their place on this call's device, if that is where they are.
    pub(crate) fn within(self, call: &Call) -> Option<Strided<'a>> {
        self.device().filter(|(gpu, _)| *gpu == call.gpu()).map(|(_, entries)| entries)
    }

    /// Queues a copy, from anywhere, that fills `to` packed by columns.
    pub(crate) fn pack_on_device(self, call: &Call, to: &mut DeviceSlice<f64>) -> Result<()> {
        let geometry = self.geometry();
        if let Some(entries) = self.within(call) {
            return entries
                .copy_to(call, StridedMut::packed(to, geometry.shape(), Layout::ColMajor));
        }
        let host = self.to_host()?;
        let from = host.matrices();
        call.upload_with(to, 1, |first, piece| {
            for Block { item, row, column, rows, columns, packed } in
                blocks(geometry, first, piece.len())
            {
                MatMut::from_column_major_slice_mut(&mut piece[packed], rows, columns)
                    .copy_from(from.item(item).submatrix(row, column, rows, columns));
            }
        })
    }
}

impl MatricesMut<'_> {
    /// Overwrites matrices that are on the host with `from`, which is packed by columns, and waits.
    pub(super) fn unpack_from_device(
        &mut self,
        call: &Call,
        from: &DeviceSlice<f64>,
    ) -> Result<()> {
        call.download_with(from, 1, |first, piece| self.unpack(first, piece))
    }

    /// Writes the entries that `piece` holds, from `first` on, of these matrices packed by columns.
    pub(super) fn unpack(&mut self, first: usize, piece: &[f64]) {
        for Block { item, row, column, rows, columns, packed } in
            blocks(self.as_ref().geometry(), first, piece.len())
        {
            let to = self.reborrow().into_item(item).submatrix_mut(row, column, rows, columns);
            { to }.copy_from(MatRef::from_column_major_slice(&piece[packed], rows, columns));
        }
    }

    /// Overwrites these matrices with `from`, of the same shape. Each may lie anywhere.
    pub(crate) fn assign(&mut self, from: Matrices) -> Result<()> {
        match self.as_ref().device().or(from.device()).map(|(gpu, _)| gpu.clone()) {
            _ if from.geometry().is_empty() => {}
            Some(gpu) => gpu.enter("copy", |call| self.copy_from(call, from))?,
            None => {
                let items = self.reborrow().items().enumerate();
                items.for_each(|(item, mut to)| to.copy_from(from.item(item)));
            }
        }
        Ok(())
    }

    /// As [`Self::assign`], within a call. A copy to this call's device is only queued.
    pub(crate) fn copy_from(&mut self, call: &Call, from: Matrices) -> Result<()> {
        if from.geometry().is_empty() {
            return Ok(());
        }
        let is_on_host = self.as_ref().device().is_none();
        let host_side = if is_on_host { self.as_ref() } else { from };
        let (mut to, from) = match host_side.geometry().nearest_layout() {
            Layout::ColMajor => (self.reborrow(), from),
            Layout::RowMajor => (self.reborrow().transpose(), from.transpose()),
        };
        match (to.within(call), from.within(call)) {
            (Some(to), Some(from)) => from.copy_to(call, to),
            (Some(mut to), None) => match to.as_packed() {
                Some(packed) => from.pack_on_device(call, packed),
                None => from.stage_packed(call, Layout::ColMajor)?.entries().copy_to(call, to),
            },
            (None, Some(entries)) if is_on_host => match entries.as_packed() {
                Some(packed) => to.unpack_from_device(call, packed),
                None => {
                    let packed = from.stage_packed(call, Layout::ColMajor)?;
                    to.unpack_from_device(call, packed.entries().data)
                }
            },
            // Another executor's memory is reached by way of the host.
            (None, Some(entries)) => {
                call.wait()?;
                to.assign(Matrices::on_gpu(call.gpu(), entries).to_host()?.matrices())
            }
            (None, None) => to.assign(from),
        }
    }
}
