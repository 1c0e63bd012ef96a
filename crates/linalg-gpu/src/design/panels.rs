//! The part of a design that is on the device.

use super::panel::{PANEL_ROWS, Panel, PanelView, row_bytes, stride_for};
use super::progress::Reporter;
use super::repack::repack;
use super::source::Source;
use super::split::Split;
use crate::Result;
use crate::simd::pieces;
use faer::MatRef;
use gramlin_core::Memory;
use gramlin_core::internal::out_of_memory;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Gpu, Reservation, Staged};
use std::ops::Range;

pub(crate) struct Panels<'a> {
    pub(crate) gpu: Gpu,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    pub(crate) split: Split,
    /// The resident rows, [`PANEL_ROWS`] to each, unless they are `lent`.
    pub(crate) list: Vec<Panel>,
    lent: Option<Lent<'a>>,
    _reservation: Reservation,
}

/// The user's own matrix on the device.
#[derive(Clone, Copy)]
pub(crate) struct Lent<'a> {
    pub(crate) entries: &'a DeviceSlice<f64>,
    /// From row to row, and from column to column.
    pub(crate) strides: (usize, usize),
}

impl Lent<'_> {
    fn is_like_a_panel(self, columns: usize) -> bool {
        let is_aligned = self.entries.address().is_multiple_of(16);
        is_aligned && self.strides.0 == stride_for(columns) && (columns == 1 || self.strides.1 == 1)
    }
}

/// Resident rows in a panel's layout, for as long as work on them is being queued.
pub(super) struct Held<'a> {
    data: Staged<'a, f64>,
    shape: (usize, usize),
}

impl Held<'_> {
    pub(super) fn view(&self) -> PanelView<'_> {
        PanelView::at_start_of(self.data.slice(), self.shape.0, self.shape.1)
    }
}

impl<'a> Panels<'a> {
    pub(crate) fn lent(gpu: &Gpu, (rows, columns): (usize, usize), lent: Lent<'a>) -> Self {
        let split = match lent.is_like_a_panel(columns) {
            true => Split::whole(rows, columns, 0),
            false => Split { resident_rows: rows, ..Split::passing(columns, gpu.memory_limit()) },
        };
        let (list, lent) = (Vec::new(), Some(lent));
        Self { _reservation: gpu.reserve(0), gpu: gpu.clone(), rows, columns, split, list, lent }
    }

    /// Uninitialised room for the resident rows.
    pub(crate) fn allocate(
        call: &Call,
        (rows, columns): (usize, usize),
        split: Split,
    ) -> Result<Self> {
        let bytes = split.resident_rows * row_bytes(columns);
        if bytes > call.card().total_memory() {
            return Err(out_of_memory(Memory::Device, bytes));
        }
        let list = pieces(0..split.resident_rows, PANEL_ROWS)
            .map(|rows| Panel::allocate(call, rows, columns))
            .collect::<Result<_>>()?;
        let gpu = call.gpu().clone();
        Ok(Self {
            _reservation: gpu.reserve(split.reserve),
            gpu,
            rows,
            columns,
            split,
            list,
            lent: None,
        })
    }

    /// Puts the resident rows of `x` on the device.
    pub(crate) fn upload(
        call: &Call,
        x: MatRef<f64>,
        split: Split,
        progress: &Reporter,
    ) -> Result<Self> {
        let (mut panels, stride) = (Self::allocate(call, x.shape(), split)?, stride_for(x.ncols()));
        let source = Source::new(x, call.gpu().has_pinned(x.as_ptr()));
        for rows in pieces(0..split.resident_rows, split.upload_step) {
            let (data, first) =
                (panels.list[rows.start / PANEL_ROWS].data_mut(), rows.start % PANEL_ROWS);
            source.upload(
                call,
                rows.clone(),
                data.range_mut(first * stride..(first + rows.len()) * stride),
            )?;
            if progress.is_heard() {
                call.wait()?;
                progress.report(rows.end, split.resident_rows);
            }
        }
        Ok(panels)
    }

    pub(crate) fn streams(&self) -> bool {
        self.split.resident_rows < self.rows
    }

    /// Resident `rows` in the pieces that [`Self::hold`] takes.
    pub(super) fn cut(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let step = if self.lent.is_some() { self.split.step } else { PANEL_ROWS };
        pieces(rows.start / step * step..rows.end, step)
            .map(move |piece| piece.start.max(rows.start)..piece.end)
    }

    /// Resident rows that lie in one panel.
    pub(super) fn hold<'c>(&'c self, call: &'c Call, rows: Range<usize>) -> Result<Held<'c>> {
        let (columns, first) = (self.columns, rows.start % PANEL_ROWS);
        let data = match self.lent {
            None => {
                let panel = self.list[rows.start / PANEL_ROWS].view();
                Staged::InPlace(panel.subrows(first..first + rows.len()).data())
            }
            Some(lent @ Lent { entries, strides }) => {
                let rest = entries.range(rows.start * strides.0..entries.len());
                if lent.is_like_a_panel(columns) {
                    Staged::InPlace(rest)
                } else {
                    let mut room = call.scratch(rows.len() * stride_for(columns))?;
                    repack(call, rest, strides, columns, room.slice_mut())?;
                    Staged::Copied(room)
                }
            }
        };
        Ok(Held { data, shape: (rows.len(), columns) })
    }

    /// Hands `drain` the resident rows in pieces, each with the design's row that it starts at.
    pub(super) fn download(
        &self,
        call: &Call,
        mut drain: impl FnMut(usize, MatRef<f64>),
    ) -> Result<()> {
        let stride = stride_for(self.columns);
        self.cut(0..self.split.resident_rows).try_for_each(|rows| {
            call.download_with(
                self.hold(call, rows.clone())?.view().data(),
                stride,
                |first, piece| {
                    let piece = MatRef::from_row_major_slice(piece, piece.len() / stride, stride);
                    drain(rows.start + first / stride, piece.subcols(0, self.columns));
                },
            )
        })
    }
}
