//! A run of a design's rows on the device.

use gramlin_core::Result;
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice};
use std::ops::Range;

/// The most rows in a panel. It bounds the scratch for weights, and lets kernels count in 32 bits.
pub(crate) const PANEL_ROWS: usize = 1 << 23;

/// What kernels see of a panel: row-major rows, [`stride_for`] apart. A pad column is zero.
#[derive(Clone, Copy, Debug)]
pub struct PanelView<'a> {
    data: &'a DeviceSlice<f64>,
    rows: usize,
    columns: usize,
}

#[allow(missing_docs)]
impl<'a> PanelView<'a> {
    /// # Panics
    /// Unless the panel has entries, is aligned and fits in `room`. Kernels are sound because of
    /// this, and no input can break it.
    #[track_caller]
    pub fn at_start_of(room: &'a DeviceSlice<f64>, rows: usize, columns: usize) -> Self {
        let stride = stride_for(columns);
        assert!((1..=PANEL_ROWS).contains(&rows) && (1..1 << 28).contains(&columns));
        assert!(room.address().is_multiple_of(if stride == 1 { 8 } else { 16 }));
        Self { data: room.range(0..rows * stride), rows, columns }
    }

    /// Exactly `rows · stride` entries.
    pub fn data(self) -> &'a DeviceSlice<f64> {
        self.data
    }

    pub fn rows(self) -> usize {
        self.rows
    }

    pub fn columns(self) -> usize {
        self.columns
    }

    pub fn stride(self) -> usize {
        stride_for(self.columns)
    }

    /// The data, the rows, the columns and the stride.
    pub fn parts(self) -> (&'a DeviceSlice<f64>, usize, usize, usize) {
        (self.data, self.rows, self.columns, self.stride())
    }

    pub fn subrows(self, rows: Range<usize>) -> Self {
        let rest = self.data.range(rows.start * self.stride()..self.data.len());
        Self::at_start_of(rest, rows.len(), self.columns)
    }
}

pub(crate) fn row_bytes(columns: usize) -> usize {
    stride_for(columns) * size_of::<f64>()
}

/// Even, so that rows load 16 bytes at a time; a single column is not worth doubling for that.
pub fn stride_for(columns: usize) -> usize {
    if columns == 1 { 1 } else { columns.next_multiple_of(2) }
}

#[derive(Debug)]
pub(crate) struct Panel {
    buffer: DeviceBuffer<f64>,
    rows: Range<usize>,
    columns: usize,
}

impl Panel {
    /// Uninitialised room for these rows of a design.
    pub(crate) fn allocate(call: &Call, rows: Range<usize>, columns: usize) -> Result<Self> {
        let buffer = call.alloc(rows.len() * stride_for(columns))?.unpooled();
        Ok(Self { buffer, rows, columns })
    }

    /// Which rows of the design these are.
    pub(crate) fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    pub(crate) fn view(&self) -> PanelView<'_> {
        PanelView::at_start_of(self.buffer.slice(), self.rows.len(), self.columns)
    }

    pub(crate) fn data_mut(&mut self) -> &mut DeviceSlice<f64> {
        self.buffer.slice_mut()
    }
}
