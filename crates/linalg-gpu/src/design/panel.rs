//! A run of a design's rows on the device.

use faer::MatRef;
use gramlin_core::Result;
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice};
use std::ops::Range;

/// The most rows in a panel. It bounds the scratch for weights, and lets kernels count in 32 bits.
pub(super) const PANEL_ROWS: usize = 1 << 23;

/// What kernels see of a panel: at least one row and one column, row-major, aligned to 256 bytes.
#[allow(missing_docs)]
#[derive(Clone, Copy, Debug)]
pub struct PanelView<'a> {
    /// Exactly `rows · stride` entries. A pad column is zero.
    pub data: DeviceSlice<'a, f64>,
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
}

impl<'a> PanelView<'a> {
    pub(super) fn at_start_of(room: DeviceSlice<'a, f64>, rows: usize, columns: usize) -> Self {
        let stride = stride_for(columns);
        Self { data: room.range(0..rows * stride), rows, columns, stride }
    }
}

pub(super) fn row_bytes(columns: usize) -> usize {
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
    pub(super) fn allocate(call: &Call, rows: Range<usize>, columns: usize) -> Result<Self> {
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

    /// Hands `drain` the panel in pieces, each with the design's row that it starts at.
    pub(super) fn download(
        &self,
        call: &Call,
        mut drain: impl FnMut(usize, MatRef<f64>),
    ) -> Result<()> {
        let PanelView { data, columns, stride, .. } = self.view();
        call.download_with(data, stride, |first, piece| {
            let piece = MatRef::from_row_major_slice(piece, piece.len() / stride, stride);
            drain(self.rows.start + first / stride, piece.subcols(0, columns));
        })
    }
}
