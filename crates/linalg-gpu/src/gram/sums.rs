//! Summing a weighted product over runs of rows, with the weights brought to the device for each.

use super::gpu::{self, Source};
use gramlin_core::Result;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Operand};
use std::ops::Range;

/// A product on the device, packed by columns, that is summed over runs of rows.
pub(super) struct Sums<'a> {
    pub(super) weights: &'a Operand<'a, f64>,
    pub(super) product: &'a mut DeviceSlice<f64>,
    pub(super) non_finite: &'a mut DeviceSlice<u32>,
}

impl Sums<'_> {
    /// Queues the terms of `rows`, which `x` and `y` hold. The run from row 0 comes first.
    pub(super) fn add_rows(
        &mut self,
        call: &Call,
        rows: Range<usize>,
        x: Source,
        y: Source,
    ) -> Result<()> {
        let Self { weights, product, non_finite } = self;
        let read_once =
            gpu::cross::reads_weights_once(call.card(), x.panel.columns(), y.panel.columns());
        let (accumulate, staged) = (rows.start > 0, weights.stage(call, rows, read_once)?);
        let weights = staged.slice();
        gpu::cross::add_panel(
            call,
            gpu::cross::Operands { x, y, weights, product, accumulate, non_finite },
        )
    }

    /// [`Self::add_rows`] for the Gram of `x`.
    pub(super) fn add_gram_rows(
        &mut self,
        call: &Call,
        rows: Range<usize>,
        x: Source,
    ) -> Result<()> {
        let Self { weights, product, non_finite } = self;
        let read_once = gpu::reads_weights_once(call.card(), x.panel.columns());
        let (accumulate, staged) = (rows.start > 0, weights.stage(call, rows, read_once)?);
        gpu::add_panel(call, x.panel, x.shift, staged.slice(), product, accumulate, non_finite)
    }
}
