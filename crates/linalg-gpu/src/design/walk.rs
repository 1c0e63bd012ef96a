//! Walking designs on the device, a panel of rows at a time.

use super::panel::{PANEL_ROWS, PanelView};
use super::split::LEAST_STEP;
use super::stream::stream;
use super::{OnDevice, X};
use crate::matrix::{check_finite, first_non_finite};
use crate::simd::pieces;
use crate::{Error, Result};
use faer::MatRef;
use gramlin_core::Place;
use gramlin_core::internal::non_finite;
use gramlin_device_runtime::internal::Call;
use std::ops::Range;

impl OnDevice<'_> {
    /// Hands `visit` every panel in row order. Each starts at a multiple of 32 rows.
    ///
    /// A view holds its rows only for the work that `visit` queues before it returns.
    pub fn for_each_panel(
        self,
        call: &Call,
        visit: impl FnMut(Range<usize>, PanelView) -> Result<()>,
    ) -> Result<()> {
        self.for_each_panel_in(0..self.panels.rows, call, visit)
    }

    /// Runs of panels, each short enough that a result for every row fits in scratch. An operation
    /// that must wait for such results waits once a run, which seldom stalls the stream.
    pub fn runs(self) -> impl Iterator<Item = Range<usize>> {
        let panels = if self.panels.streams() { self.panels.columns.max(2) } else { 1 };
        let height = panels * self.panels.split.step;
        pieces(0..self.panels.rows, height.min(PANEL_ROWS))
    }

    /// [`Self::for_each_panel`] within one of [`Self::runs`].
    pub fn for_each_panel_in(
        self,
        run: Range<usize>,
        call: &Call,
        mut visit: impl FnMut(Range<usize>, PanelView) -> Result<()>,
    ) -> Result<()> {
        walk(call, [self], run, self.panels.split.step, |rows, [view]| visit(rows, view))
    }

    /// [`Self::for_each_panel`] over the same rows of this design and of one with as many.
    pub(crate) fn for_each_panel_with(
        self,
        other: OnDevice,
        call: &Call,
        mut visit: impl FnMut(Range<usize>, PanelView, PanelView) -> Result<()>,
    ) -> Result<()> {
        let mut step = self.panels.split.step.min(other.panels.split.step);
        if self.panels.streams() && other.panels.streams() {
            // Together they have the buffers of one.
            step = LEAST_STEP.max(step / 2);
        }
        walk(call, [self, other], 0..self.panels.rows, step, |rows, [a, b]| visit(rows, a, b))
    }

    /// The same error as [`super::OnHost::blame`]. It reads the design back, which only a failure
    /// is worth.
    pub fn blame(self, call: &Call, result: &'static str) -> Error {
        self.check_finite(call, X).err().unwrap_or_else(|| non_finite(result, None))
    }

    /// Names the first NaN or infinity as an entry of `what`.
    pub(crate) fn check_finite(self, call: &Call, what: &'static str) -> Result<()> {
        if let Some(x) = self.streamed {
            return check_finite(what, x);
        }
        let mut found = None;
        self.panels.download(call, |first, piece: MatRef<f64>| {
            let place = |(row, column)| Place::Entry(first + row, column);
            found = found.or_else(|| first_non_finite(piece).map(place));
        })?;
        found.map_or(Ok(()), |place| Err(non_finite(what, Some(place))))
    }
}

fn walk<const N: usize>(
    call: &Call,
    designs: [OnDevice; N],
    rows: Range<usize>,
    step: usize,
    mut visit: impl FnMut(Range<usize>, [PanelView; N]) -> Result<()>,
) -> Result<()> {
    let resident = designs.iter().map(|design| design.panels.split.resident_rows);
    let first_streamed = resident.fold(rows.end, usize::min).max(rows.start);
    for rows in pieces(rows.start..first_streamed, step) {
        let held = designs.iter().map(|design| design.panels.hold(call, rows.clone()));
        let held: Vec<_> = held.collect::<Result<_>>()?;
        visit(rows, std::array::from_fn(|design| held[design].view()))?;
    }
    if first_streamed == rows.end {
        return Ok(());
    }
    stream(call, designs, first_streamed..rows.end, step, visit)
}
