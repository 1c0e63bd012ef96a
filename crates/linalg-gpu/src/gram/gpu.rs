//! The Gram on the device: our fused kernels on cards with FP64 tensor cores, cuBLAS on older ones.

mod blas;
pub(super) mod cross;
mod fused;
mod plan;
#[cfg(test)]
mod tests;

use crate::design::panel::{PanelView, stride_for};
use gramlin_core::Result;
use gramlin_device_runtime::internal::{Call, Card, DeviceSlice, Launch};
use plan::Generation;

macro_rules! ptx {
    ($name:literal) => {
        Ptx::new($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/ptx/", $name, ".ptx")))
    };
}
use ptx;

/// Sets `gram` to (X − 1·shiftᵀ)ᵀ diag(weights) (X − 1·shiftᵀ), or with `accumulate` adds that to
/// it. It only queues the work.
///
/// `gram` is packed, and gets both triangles, exactly symmetric. `shift` has one entry for each of
/// the panel's `stride` columns; it and `weights` are aligned to 16 bytes. The one word of
/// `non_finite` is set to 1 if an entry of `gram` ends up NaN or infinite, and otherwise left alone.
pub fn add_panel(
    call: &Call,
    panel: PanelView,
    shift: Option<&DeviceSlice<f64>>,
    weights: &DeviceSlice<f64>,
    gram: &mut DeviceSlice<f64>,
    accumulate: bool,
    non_finite: &mut DeviceSlice<u32>,
) -> Result<()> {
    Source { panel, shift }.check(weights);
    assert!(gram.len() == panel.columns() * panel.columns() && non_finite.len() == 1);

    let mut operands = Operands { panel, shift, weights, gram, accumulate, non_finite };
    match generation(call.card()) {
        Some(generation) => fused::add_panel(call, generation, &mut operands),
        None => blas::add_panel(call, &mut operands),
    }
}

/// Where a panel's Gram goes, as in [`add_panel`].
pub(crate) struct GramSum<'a> {
    pub(crate) gram: &'a mut DeviceSlice<f64>,
    pub(crate) accumulate: bool,
    pub(crate) non_finite: &'a mut DeviceSlice<u32>,
}

/// The square that a warp's `Triangle` fills, in kernels/gram/triangle.cuh.
#[derive(Clone, Copy)]
pub(crate) struct NarrowTile {
    pub(crate) edge: usize,
    pub(crate) is_sm90: bool,
}

/// `None` for a card without FP64 tensor cores.
pub(crate) fn narrow_tile(card: &Card, columns: usize) -> Option<NarrowTile> {
    let is_sm90 = generation(card)? == Generation::Sm90;
    Some(NarrowTile { edge: columns.next_multiple_of(if is_sm90 { 16 } else { 8 }), is_sm90 })
}

impl NarrowTile {
    /// Adds up the blocks' partial `tiles`, in order.
    pub(crate) fn gather(
        self,
        call: &Call,
        tiles: &DeviceSlice<f64>,
        columns: usize,
        sum: GramSum,
    ) -> Result<()> {
        assert!(
            columns <= self.edge
                && sum.gram.len() == columns * columns
                && sum.non_finite.len() == 1
        );
        let output = Output {
            gram: sum.gram.address_mut(),
            non_finite: sum.non_finite.address_mut(),
            columns: columns as u32,
            accumulate: sum.accumulate.into(),
        };
        fused::gather(call, tiles, 1, [self.edge; 2], bytemuck::Zeroable::zeroed(), output)
    }
}

/// True when the route reads each weight once, so that it can read pinned host memory in place.
pub(crate) fn reads_weights_once(card: &Card, columns: usize) -> bool {
    generation(card).is_some() && plan::is_one_tile(columns)
}

/// The most scratch that [`add_panel`] takes for a panel of this shape.
pub(crate) fn scratch_bytes(card: &Card, rows: usize, columns: usize) -> usize {
    let (stride, multiprocessors) = (stride_for(columns), card.multiprocessors() as usize);
    let len = match generation(card) {
        Some(generation) => plan::passes(generation, rows, columns, multiprocessors)
            .iter()
            .map(|pass| pass.partials())
            .fold(0, usize::max),
        None => 2 * plan::blas_run_rows(stride).min(rows) * stride,
    };
    len * size_of::<f64>()
}

fn generation(card: &Card) -> Option<Generation> {
    Generation::of(card.compute_capability(), card.shared_memory_per_block())
}

/// Some rows of a design, and the shift to subtract from each.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(super) panel: PanelView<'a>,
    pub(super) shift: Option<&'a DeviceSlice<f64>>,
}

impl Source<'_> {
    /// The launches are sound because of these; no input can break them.
    fn check(self, weights: &DeviceSlice<f64>) {
        let Self { panel, shift } = self;

        assert!(weights.len() == panel.rows() && weights.address().is_multiple_of(16));
        assert!(shift.is_none_or(|s| s.len() == panel.stride() && s.address().is_multiple_of(16)));
    }
}

/// The arguments of [`add_panel`], with their lengths checked.
struct Operands<'a> {
    panel: PanelView<'a>,
    shift: Option<&'a DeviceSlice<f64>>,
    weights: &'a DeviceSlice<f64>,
    gram: &'a mut DeviceSlice<f64>,
    accumulate: bool,
    non_finite: &'a mut DeviceSlice<u32>,
}

/// `Output` in kernels/gram/output.cuh.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Output {
    gram: u64,
    non_finite: u64,
    columns: u32,
    accumulate: u32,
}

impl Operands<'_> {
    fn output(&mut self) -> Output {
        Output {
            gram: self.gram.address_mut(),
            non_finite: self.non_finite.address_mut(),
            columns: self.panel.columns() as u32,
            accumulate: self.accumulate.into(),
        }
    }
}

/// A panel's limits keep every count here far below 2³¹.
fn shape(grid: [usize; 3], block: [usize; 3], shared_bytes: usize) -> Launch {
    Launch { grid: grid.map(|n| n as u32), block: block.map(|n| n as u32), shared_bytes }
}
