//! The launches of a sweep over one panel.

use super::plan::{Narrow, Pass};
use crate::Result;
use crate::design::panel::PanelView;
use crate::gram::{GramSum, add_panel_gram, narrow_tile};
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice, Launch, Ptx, Staged};
use std::ops::Range;

pub(super) static MODULE: Ptx = Ptx::new("sweep", include_str!("../../ptx/sweep.ptx"));

/// A map's kernels.
pub struct SweepModules {
    /// With the `SWEEP_KERNELS` of kernels/gram/sweep.cuh.
    pub pass: Ptx,
    /// With the kernel of kernels/gram/sweep_narrow.cuh, for edges of 8, 16 and so on to 64.
    pub narrow_sm80: [Ptx; 8],
    /// The same for edges of 16, 32, 48 and 64.
    pub narrow_sm90: [Ptx; 4],
}

/// A [`RowMap`](super::RowMap) as kernels.
#[derive(Clone, Copy)]
pub struct DeviceMap<'a> {
    modules: &'static SweepModules,
    argument: [u64; 6],
    pub(super) vectors: [Option<&'a [f64]>; 3],
}

impl<'a> DeviceMap<'a> {
    /// `vectors` have an entry for each row, and are the same in all the sweeps that share a room.
    ///
    /// # Safety
    /// `modules` must be built for a map whose bytes are `argument`, and which reads only `vectors`.
    pub unsafe fn new(
        modules: &'static SweepModules,
        argument: [u64; 6],
        vectors: [Option<&'a [f64]>; 3],
    ) -> Self {
        Self { modules, argument, vectors }
    }
}

/// `SweepPass` in kernels/gram/sweep_pass.cuh.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct PassArgument {
    x: u64,
    shift: u64,
    coefficients: u64,
    step: u64,
    vectors: [u64; 3],
    scores: u64,
    weights: u64,
    partials: u64,
    rows: u32,
    columns: u32,
    width: u32,
    team: u32,
}

/// What is the same for every panel.
pub(super) struct OnPanel<'a> {
    pub(super) call: &'a Call<'a>,
    pub(super) shift: Option<&'a DeviceSlice<f64>>,
    pub(super) map: DeviceMap<'a>,
    /// Those of the map's vectors that are on the device.
    pub(super) resident: &'a [Option<DeviceBuffer<f64>>; 3],
    pub(super) coefficients: &'a DeviceSlice<f64>,
    pub(super) step: &'a DeviceSlice<f64>,
    pub(super) may_fuse: bool,
}

impl OnPanel<'_> {
    /// Queues the sweep of one panel, which writes `weights` and adds to `totals` and any `gram`.
    /// `scores` is empty, or as in kernels/gram/sweep_pass.cuh.
    pub(super) fn sweep(
        &self,
        (rows, panel): (Range<usize>, PanelView),
        [scores, weights]: [&mut DeviceSlice<f64>; 2],
        totals: &mut DeviceSlice<f64>,
        gram: Option<GramSum>,
    ) -> Result<()> {
        let Self { call, map, .. } = *self;
        let (card, columns) = (call.card(), panel.columns());
        let multiprocessors = card.multiprocessors() as usize;
        let vector = |index| self.stage(index, rows.clone());
        let vectors = [vector(0)?, vector(1)?, vector(2)?];
        let mut argument = PassArgument {
            x: panel.data().address(),
            shift: self.shift.map_or(0, DeviceSlice::address),
            coefficients: self.coefficients.address(),
            step: self.step.address(),
            vectors: vectors.each_ref().map(|vector| vector.slice().address()),
            scores: scores.address_mut(),
            weights: weights.address_mut(),
            partials: 0,
            rows: panel.rows() as u32,
            columns: columns as u32,
            width: 0,
            team: 0,
        };
        let tile =
            narrow_tile(card, columns).filter(|_| self.may_fuse && columns <= Narrow::MOST_COLUMNS);
        match (gram, tile) {
            (Some(gram), Some(tile)) => {
                let Narrow { blocks, shared_bytes } = Narrow::new(
                    panel.rows(),
                    tile.edge,
                    multiprocessors,
                    card.shared_memory_per_block(),
                );
                let module = match tile.is_sm90 {
                    true => &map.modules.narrow_sm90[tile.edge / 16 - 1],
                    false => &map.modules.narrow_sm80[tile.edge / 8 - 1],
                };
                let mut partials =
                    call.scratch::<f64>(blocks * (totals.len() + tile.edge * tile.edge))?;
                let (tiles, partials) =
                    partials.slice_mut().split_at_mut(blocks * tile.edge * tile.edge);
                argument.partials = partials.address_mut();
                let shape = Launch { shared_bytes, ..grid(blocks, Narrow::THREADS) };
                // SAFETY: the arguments match the kernel's, as the map's maker vouched. Each vector
                // has an entry for each row or column of the panel, or is null; the columns fit the
                // edge; and there are totals and a tile for each block.
                unsafe {
                    call.launch(
                        module,
                        "sweep_narrow",
                        shape,
                        (argument, map.argument, &mut *tiles),
                    )
                }?;
                gather(call, partials, totals, rows.start > 0)?;
                tile.gather(call, tiles, columns, gram)
            }
            (gram, _) => {
                let plan = Pass::new(panel.rows(), columns, multiprocessors);
                let mut partials = call.scratch::<f64>(plan.blocks * totals.len())?;
                argument.partials = partials.slice_mut().address_mut();
                (argument.width, argument.team) = (plan.width as u32, plan.team as u32);
                let shape =
                    Launch { shared_bytes: plan.shared_bytes(), ..grid(plan.blocks, plan.threads) };
                // SAFETY: as above, and the plan lays the threads over the columns.
                unsafe {
                    call.launch(&map.modules.pass, plan.kernel, shape, (argument, map.argument))
                }?;
                gather(call, partials.slice(), totals, rows.start > 0)?;
                drop(partials);
                gram.map_or(Ok(()), |GramSum { gram, accumulate, non_finite }| {
                    add_panel_gram(call, panel, self.shift, weights, gram, accumulate, non_finite)
                })
            }
        }
    }

    /// These rows of one of the map's vectors, or null if it has none.
    fn stage(&self, index: usize, rows: Range<usize>) -> Result<Staged<'_, f64>> {
        match (&self.resident[index], self.map.vectors[index]) {
            (Some(buffer), _) => Ok(Staged::InPlace(buffer.slice().range(rows))),
            (None, Some(values)) => self.call.scratch_from(&values[rows]).map(Staged::Copied),
            (None, None) => Ok(Staged::InPlace(DeviceSlice::empty())),
        }
    }
}

/// Combines the blocks' `partials` into `totals`, or with `accumulate`, onto them.
fn gather(
    call: &Call,
    partials: &DeviceSlice<f64>,
    totals: &mut DeviceSlice<f64>,
    accumulate: bool,
) -> Result<()> {
    const ENTRIES_PER_BLOCK: usize = 8;
    let len = totals.len();
    let arguments =
        (partials, (partials.len() / len) as i32, len as i32, i32::from(accumulate), totals);
    // SAFETY: the arguments match the kernel's, and the sizes are those of the slices.
    unsafe {
        call.launch(
            &MODULE,
            "sweep_gather",
            grid(len.div_ceil(ENTRIES_PER_BLOCK), THREADS),
            arguments,
        )
    }
}

/// In a block of kernels/gram/sweep.cu.
pub(super) const THREADS: usize = 128;

pub(super) fn grid(blocks: usize, threads: usize) -> Launch {
    Launch { grid: [blocks as u32, 1, 1], block: [threads as u32, 1, 1], shared_bytes: 0 }
}
