//! The part of a design that is on the device.

use super::builder::Reporter;
use super::panel::{PANEL_ROWS, Panel, PanelView, row_bytes, stride_for};
use super::source::Source;
use super::split::{Room, Split};
use crate::Result;
use crate::simd::pieces;
use faer::MatRef;
use gramlin_core::Memory;
use gramlin_core::internal::out_of_memory;
use gramlin_device_runtime::internal::{Call, Gpu, Reservation};
use std::ops::Range;

pub(super) struct Panels {
    pub(super) gpu: Gpu,
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) split: Split,
    /// The resident rows, [`PANEL_ROWS`] to each.
    pub(super) list: Vec<Panel>,
    _reservation: Reservation,
}

/// How a design that is not empty would share this card with what is there already.
pub(super) fn split_for(call: &Call, shape @ (rows, columns): (usize, usize)) -> Result<Split> {
    let (capacity, reserved) = (call.gpu().memory_limit(), call.gpu().reserved());
    let split = || -> Result<_> {
        let room = Room { capacity, free: call.free_memory()?, reserved };
        Ok(Split::new(shape, room, |rows| crate::gram::scratch_bytes(call.card(), rows, columns)))
    };
    if let Some(whole) = split()?.filter(|split| split.step == PANEL_ROWS) {
        return Ok(whole);
    }
    call.release_caches();
    let is_limited = capacity < call.card().total_memory();
    let memory = if is_limited { Memory::Limit(capacity) } else { Memory::Device };
    split()?.ok_or_else(|| out_of_memory(memory, rows * row_bytes(columns)))
}

impl Panels {
    /// Uninitialised room for the resident rows.
    pub(super) fn allocate(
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
        Ok(Self { _reservation: gpu.reserve(split.reserve), gpu, rows, columns, split, list })
    }

    /// Puts the resident rows of `x` on the device.
    pub(super) fn upload(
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

    pub(super) fn streams(&self) -> bool {
        self.split.resident_rows < self.rows
    }

    /// Resident rows that lie in one of the list's panels.
    pub(super) fn view(&self, rows: Range<usize>) -> PanelView<'_> {
        let first = rows.start % PANEL_ROWS;
        self.list[rows.start / PANEL_ROWS].view().subrows(first..first + rows.len())
    }
}
