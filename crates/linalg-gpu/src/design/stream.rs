//! Rows that cross the bus for one operation: while the device works on one panel, the next is on
//! its way.

use super::OnDevice;
use super::panel::{PanelView, row_bytes, stride_for};
use super::panels::Held;
use super::source::Source;
use super::split::LEAST_STEP;
use crate::Result;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Pipeline, Sender, Stages};
use std::ops::Range;

/// One design's share of each slot.
#[derive(Clone, Copy)]
struct Lane<'a> {
    design: OnDevice<'a>,
    /// `None` if every row is resident.
    source: Option<Source<'a>>,
    /// In bytes, into a slot.
    offset: usize,
    /// The entries of its spare panel.
    spare_len: usize,
}

impl<'a> Lane<'a> {
    fn source_of(&self, rows: &Range<usize>) -> Option<Source<'a>> {
        self.source.filter(|_| rows.start >= self.design.panels.split.resident_rows)
    }
}

struct Stream<'a, F, const N: usize> {
    call: &'a Call<'a>,
    lanes: [Lane<'a>; N],
    rows: Range<usize>,
    step: usize,
    spare: &'a mut DeviceSlice<f64>,
    visit: F,
}

/// Visits `rows` of all `designs`, `step` at a time, bringing up those that are not resident.
pub(super) fn stream<const N: usize>(
    call: &Call,
    designs: [OnDevice; N],
    rows: Range<usize>,
    step: usize,
    visit: impl FnMut(Range<usize>, [PanelView; N]) -> Result<()>,
) -> Result<()> {
    // A multiple of 32 rows keeps each share aligned to 256 bytes.
    let height = step.min(rows.len()).next_multiple_of(LEAST_STEP);
    let mut slot_bytes = 0;
    let lanes = designs.map(|design| {
        let source = design.streamed.map(|x| Source::new(x, call.gpu().has_pinned(x.as_ptr())));
        let mut lane = Lane { design, source, offset: slot_bytes, spare_len: 0 };
        if let Some(source) = source {
            let columns = design.panels.columns;
            slot_bytes += height * row_bytes(columns);
            lane.spare_len =
                if source.needs_repacking() { height * stride_for(columns) } else { 0 };
        }
        lane
    });
    let mut spare = call.scratch(lanes.iter().map(|lane| lane.spare_len).sum())?;
    let pieces = rows.len().div_ceil(step);
    let shape = Pipeline { pieces, slot_bytes, slots: Pipeline::FULL_DEPTH };
    call.pipeline(shape, &mut Stream { call, lanes, rows, step, spare: spare.slice_mut(), visit })
}

impl<F, const N: usize> Stream<'_, F, N> {
    fn rows_of(&self, piece: usize) -> Range<usize> {
        let first = self.rows.start + piece * self.step;
        first..self.rows.end.min(first + self.step)
    }
}

impl<'a, F, const N: usize> Stages<'a> for Stream<'a, F, N>
where
    F: FnMut(Range<usize>, [PanelView; N]) -> Result<()>,
{
    fn send(&mut self, piece: usize, sender: &mut Sender<'_, 'a>) -> Result<()> {
        let rows = self.rows_of(piece);
        self.lanes.iter().try_for_each(|lane| match lane.source_of(&rows) {
            Some(source) => source.send(self.call, rows.clone(), lane.offset, sender),
            None => Ok(()),
        })
    }

    fn work(&mut self, piece: usize, slot: &mut DeviceSlice<u8>) -> Result<()> {
        let (rows, mut views) = (self.rows_of(piece), Vec::with_capacity(N));
        let spares = self.spare.split_mut(self.lanes.map(|lane| lane.spare_len));
        let hold = |lane: &Lane<'a>| {
            let is_resident = lane.source_of(&rows).is_none();
            is_resident.then(|| lane.design.panels.hold(self.call, rows.clone())).transpose()
        };
        let held: Vec<_> = self.lanes.iter().map(hold).collect::<Result<_>>()?;
        for ((lane, spare), held) in self.lanes.iter().zip(spares).zip(&held) {
            views.extend(held.as_ref().map(Held::view));
            if let Some(source) = lane.source_of(&rows) {
                let landed = slot.range(lane.offset..slot.len()).cast();
                views.push(source.arrange(self.call, rows.len(), landed, spare)?);
            }
        }
        (self.visit)(rows, std::array::from_fn(|lane| views[lane]))
    }

    fn receive(&mut self, piece: usize, _: &[u8], _: &DeviceSlice<u8>) -> Result<()> {
        let rows = self.rows_of(piece);
        for Lane { design, .. } in self.lanes.iter().filter(|lane| lane.source_of(&rows).is_some())
        {
            let resident = design.panels.split.resident_rows;
            design.progress.report(rows.end - resident, design.panels.rows - resident);
        }
        Ok(())
    }
}
