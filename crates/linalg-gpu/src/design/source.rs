//! How rows on the host become a panel on the device.

use super::panel::{PanelView, row_bytes, stride_for};
use super::repack::repack;
use crate::{Executor, Result};
use faer::{MatMut, MatRef};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Lines, Sender, pinning_gpu};
use gramlin_policy::internal::Demand;
use std::ops::Range;

/// Rows are packed at least this many at a time, so that columns are read in whole cache lines.
const BAND_ROWS: usize = 16;
/// What one thread packs at a time.
const SHARE_BYTES: usize = 128 << 10;
/// Shorter rows with gaps between them are quicker packed by the CPU than copied one by one.
const LEAST_SPACED_ROW: usize = 64;

#[derive(Clone, Copy, PartialEq)]
enum Route {
    /// The CPU's threads pack the rows into pinned memory.
    Staged,
    PinnedRows,
    PinnedColumns,
}

/// A whole matrix on the host, with at least one column.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    x: MatRef<'a, f64>,
    route: Route,
}

/// `demand`, with `rows` of the rows of `x` crossing the bus at each use.
pub(crate) fn sending(demand: Demand, executor: &Executor, x: MatRef<f64>, rows: usize) -> Demand {
    let bytes = rows.saturating_mul(row_bytes(x.ncols()));
    let is_pinned = pinning_gpu(executor, x.as_ptr()).is_some();
    if Source::new(x, is_pinned).is_direct() { demand.pinned(bytes) } else { demand.upload(bytes) }
}

impl<'a> Source<'a> {
    pub(super) fn new(x: MatRef<'a, f64>, is_pinned: bool) -> Self {
        let (rows, columns) = (x.nrows() as isize, x.ncols() as isize);
        let (down, across) = (x.row_stride(), x.col_stride());
        let has_long_rows = down > columns && x.ncols() >= LEAST_SPACED_ROW;
        let route = match is_pinned {
            true if (across == 1 || columns == 1) && (down == columns || has_long_rows) => {
                Route::PinnedRows
            }
            true if down == 1 && across >= rows => Route::PinnedColumns,
            _ => Route::Staged,
        };
        Self { x, route }
    }

    /// Whether it goes up from where it lies.
    pub(super) fn is_direct(self) -> bool {
        self.route != Route::Staged
    }

    /// The strides that `rows` rows arrive with, unless they are a panel's.
    fn landing_strides(self, rows: usize) -> Option<(usize, usize)> {
        let columns = self.x.ncols();
        match self.route {
            Route::PinnedRows if columns != stride_for(columns) => Some((columns, 1)),
            Route::PinnedColumns => Some((1, rows)),
            _ => None,
        }
    }

    fn lines(self, rows: Range<usize>) -> Option<Lines<'a>> {
        let part = self.x.subrows(rows.start, rows.len());
        let (len, stride, count) = match self.route {
            Route::Staged => return None,
            Route::PinnedRows => (part.ncols(), self.x.row_stride(), part.nrows()),
            Route::PinnedColumns => (part.nrows(), self.x.col_stride(), part.ncols()),
        };
        // SAFETY: the route was chosen because these lines are the view's entries and do not
        // overlap, and the view lends them for 'a.
        Some(unsafe { Lines::new(part.as_ptr(), len, stride as usize, count) })
    }

    /// Lays the rows from `first` out in `piece` as a panel does.
    fn pack(self, first: usize, piece: &mut [f64]) {
        let (columns, stride) = (self.x.ncols(), stride_for(self.x.ncols()));
        let rows = piece.len() / stride;
        let (mut to, mut pad) =
            MatMut::from_row_major_slice_mut(piece, rows, stride).split_at_col_mut(columns);
        to.copy_from(self.x.subrows(first, rows));
        pad.fill(0.0);
    }

    /// Queues the upload of `rows` into a resident panel.
    pub(super) fn upload(
        self,
        call: &Call,
        rows: Range<usize>,
        data: &mut DeviceSlice<f64>,
    ) -> Result<()> {
        let (columns, stride) = (self.x.ncols(), stride_for(self.x.ncols()));
        match (self.lines(rows.clone()), self.landing_strides(rows.len())) {
            (None, _) => call.upload_with(data, stride * BAND_ROWS.min(rows.len()), |at, piece| {
                self.pack(rows.start + at / stride, piece);
            }),
            (Some(lines), None) => call.upload_lines(data, lines),
            (Some(lines), Some(strides)) => {
                let mut landed = call.scratch(rows.len() * columns)?;
                call.upload_lines(landed.slice_mut(), lines)?;
                repack(call, landed.slice(), strides, columns, data)
            }
        }
    }

    /// Queues `rows` for the slot's bytes from `offset`, which has room for a panel of them.
    pub(super) fn send(
        self,
        call: &Call,
        rows: Range<usize>,
        offset: usize,
        sender: &mut Sender<'_, 'a>,
    ) -> Result<()> {
        if let Some(lines) = self.lines(rows.clone()) {
            return sender.direct_lines(offset, lines);
        }
        let row = row_bytes(self.x.ncols());
        let share = (SHARE_BYTES / row).max(BAND_ROWS);
        sender.stage(offset..offset + rows.len() * row, |mirror| {
            call.threads().for_each(mirror.chunks_mut(share * row).enumerate(), |(index, part)| {
                self.pack(rows.start + index * share, bytemuck::cast_slice_mut(part));
            });
        })
    }

    /// Whether [`Self::arrange`] needs a spare panel.
    pub(super) fn needs_repacking(self) -> bool {
        self.landing_strides(1).is_some()
    }

    /// The panel of `rows` rows that were sent to `landed`, repacked into `spare` if need be.
    pub(super) fn arrange<'p>(
        self,
        call: &Call,
        rows: usize,
        landed: &'p DeviceSlice<f64>,
        spare: &'p mut DeviceSlice<f64>,
    ) -> Result<PanelView<'p>> {
        let columns = self.x.ncols();
        let Some(strides) = self.landing_strides(rows) else {
            return Ok(PanelView::at_start_of(landed, rows, columns));
        };
        repack(call, landed, strides, columns, spare.range_mut(0..rows * stride_for(columns)))?;
        Ok(PanelView::at_start_of(spare, rows, columns))
    }
}
