//! Walking designs on the device, a panel of rows at a time.

use super::panel::{PANEL_ROWS, PanelView};
use super::{OnDevice, X};
use crate::matrix::first_non_finite;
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
    pub(crate) fn for_each_panel(
        self,
        _call: &Call,
        mut visit: impl FnMut(Range<usize>, PanelView) -> Result<()>,
    ) -> Result<()> {
        self.panels.list.iter().try_for_each(|panel| visit(panel.rows(), panel.view()))
    }

    /// [`Self::for_each_panel`] over the same rows of this design and of one with as many.
    pub(crate) fn for_each_panel_with(
        self,
        other: OnDevice,
        call: &Call,
        mut visit: impl FnMut(Range<usize>, PanelView, PanelView) -> Result<()>,
    ) -> Result<()> {
        self.for_each_panel(call, |rows, view| {
            let beside = other.panels.list[rows.start / PANEL_ROWS].view();
            visit(rows, view, beside)
        })
    }

    /// The same error as [`super::OnHost::blame`]. It reads the design back, which only a failure
    /// is worth.
    pub(crate) fn blame(self, call: &Call, result: &'static str) -> Error {
        self.check_finite(call, X).err().unwrap_or_else(|| non_finite(result, None))
    }

    /// Names the first NaN or infinity as an entry of `what`.
    pub(crate) fn check_finite(self, call: &Call, what: &'static str) -> Result<()> {
        for panel in &self.panels.list {
            let mut found = None;
            panel.download(call, |first, piece: MatRef<f64>| {
                let place = |(row, column)| Place::Entry(first + row, column);
                found = found.or_else(|| first_non_finite(piece).map(place));
            })?;
            if found.is_some() {
                return Err(non_finite(what, found));
            }
        }
        Ok(())
    }
}
