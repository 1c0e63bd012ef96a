//! The direct route on the device, from the resident operands. Neither Y nor S crosses the bus.

use super::{Plan, Run, SETTINGS, Sums};
use crate::attempt::Attempt;
use crate::memory::copy_of;
use crate::packed::{Packed, Tile};
use crate::pcg::gpu::DeviceSteps;
use crate::resident::Resident;
use crate::{Executor, Result, Ridges};
use gramlin_batched_lu::internal::whiten_on_device;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx, Scratch};
use gramlin_linalg_gpu::internal::{
    PanelView, add_panel_gram, factor_on_device, solve_within, stage_factor,
};
use gramlin_linalg_gpu::{CholeskyFactor, Penalty};

static MODULE: Ptx = Ptx::new("arrow_direct", include_str!("../../ptx/arrow_direct.ptx"));

/// As in kernels/arrow/arrow_direct.cu.
const THREADS: usize = 128;
const LINES_A_BLOCK: usize = THREADS / 32;
/// The most blocks that share one tile's part of C.
const MAX_SHARES: usize = 64;

pub(crate) fn solve(
    executor: &Executor,
    packed: &Packed,
    resident: &Resident,
    ridges: Ridges,
) -> Result<Attempt> {
    let plan = super::plan(packed)?;
    resident.gpu().enter("direct solve", |call| {
        let steps = DeviceSteps::new(call, packed, resident, SETTINGS)?;
        let sums = || DeviceSums::new(executor, call, packed, resident, &plan);
        super::solve(packed, &plan, ridges, steps, sums)
    })
}

struct DeviceSums<'a> {
    executor: &'a Executor,
    call: &'a Call<'a>,
    packed: &'a Packed,
    resident: &'a Resident,
    plan: &'a Plan,
    sums: Scratch<'a, f64>,
    log_dets: Scratch<'a, f64>,
}

impl<'a> DeviceSums<'a> {
    fn new(
        executor: &'a Executor,
        call: &'a Call<'a>,
        packed: &'a Packed,
        resident: &'a Resident,
        plan: &'a Plan,
    ) -> Result<Self> {
        let (mut sums, tiles) = (call.scratch(plan.columns.pow(2))?, &packed.pattern.tiles);
        let mut log_dets = call.scratch(packed.pattern.rows.len())?;
        call.fill_zero(sums.slice_mut())?;
        call.fill_zero(log_dets.slice_mut())?;
        if let Some(longest) = tiles.iter().map(Tile::len).max() {
            let shares = longest.pow(2).div_ceil(THREADS).min(MAX_SHARES);
            let arguments = (
                resident.tiles.slice(),
                resident.block_starts.slice(),
                resident.blocks.slice(),
                resident.couplings.slice(),
                resident.frames.slice(),
                sums.slice_mut(),
                plan.columns as u32,
            );
            // SAFETY: the pattern's indices are checked, and every tile lies within the sums.
            unsafe {
                call.launch(&MODULE, "direct_border", shape(tiles.len(), shares), arguments)
            }?;
        }
        Ok(Self { executor, call, packed, resident, plan, sums, log_dets })
    }
}

impl Sums for DeviceSums<'_> {
    fn eliminate(&mut self, run: &Run, row_ridge: f64) -> Result<()> {
        let Self { call, resident, plan: &Plan { columns, stride, .. }, .. } = *self;
        let (rows, order) = (run.lines(), run.order);
        let (mut y, mut blocks) = (call.scratch(rows * stride)?, call.scratch(rows * order)?);
        let (mut weights, mut overflowed) = (call.scratch(rows)?, call.scratch(1)?);
        let (y, blocks, weights) = (y.slice_mut(), blocks.slice_mut(), weights.slice_mut());
        call.fill_zero(y)?;
        let channels = self.packed.pattern.lane.channels();
        let sizes = [run.rows.start, order, rows, channels, columns - 1, stride];
        let arguments = (
            resident.tiles.slice(),
            resident.rows.slice(),
            resident.term_starts.slice(),
            resident.terms.slice(),
            resident.row_blocks.slice(),
            resident.jacobians.slice(),
            resident.term_values.slice(),
            resident.row_gradient.slice(),
            sizes.map(|size| size as u32),
            row_ridge,
            &mut *y,
            &mut *blocks,
            &mut *weights,
        );
        let grid = shape(rows.div_ceil(LINES_A_BLOCK), 1);
        // SAFETY: the pattern's indices are checked, and the outputs have room for the run's lines.
        unsafe { call.launch(&MODULE, "direct_lay_out", grid, arguments) }?;
        let log_dets = self.log_dets.slice_mut().range_mut(run.rows.clone());
        whiten_on_device(call, (order, stride), [blocks, y, log_dets])?;
        // The flag is not read, since the factorization meets any overflow.
        let panel = PanelView::at_start_of(y, rows, columns);
        add_panel_gram(
            call,
            panel,
            None,
            weights,
            self.sums.slice_mut(),
            true,
            overflowed.slice_mut(),
        )
    }

    fn read(&mut self) -> Result<(Vec<f64>, Vec<f64>)> {
        let k = self.packed.pattern.beta_dim;
        let column = self.call.fetch(self.sums.slice().range(k * (k + 1)..k * (k + 2)))?;
        let mut log_dets = zeroed_vec(self.log_dets.slice().len())?;
        self.call.download(self.log_dets.slice(), &mut log_dets)?;
        Ok((log_dets, copy_of(column.read()?)?))
    }

    fn factor(&mut self, beta_ridge: f64) -> Result<(CholeskyFactor, Vec<f64>)> {
        let (call, k) = (self.call, self.packed.pattern.beta_dim);
        let (mut schur, mut roots) = (call.scratch(k * k)?, call.mapped_output(k)?);
        pack(call, self.sums.slice(), k + 1, k, schur.slice_mut())?;
        let penalty = Penalty::Ridge(beta_ridge);
        let factor = factor_on_device(self.executor, call, schur.slice(), k, &penalty)?;
        pack(call, stage_factor(&factor, call)?.slice(), k + 1, 1, roots.slice_mut())?;
        Ok((factor, copy_of(roots.read()?)?))
    }

    fn solve(&mut self, factor: &CholeskyFactor, rhs: &[f64]) -> Result<Vec<f64>> {
        solve_within(factor, self.call, rhs)
    }
}

/// Fills `to` with pieces of `len` entries, which lie `stride` apart in `from`.
fn pack(
    call: &Call,
    from: &DeviceSlice<f64>,
    stride: usize,
    len: usize,
    to: &mut DeviceSlice<f64>,
) -> Result<()> {
    let from = from.range(0..(to.len() / len - 1) * stride + len);
    let count = to.len();
    let arguments = (from, stride as u32, len as u32, to, count as u32);
    // SAFETY: the kernel writes `to` alone, and reads within the range that was just taken.
    unsafe { call.launch(&MODULE, "direct_pack", shape(count.div_ceil(THREADS), 1), arguments) }
}

/// The limit on k and the size of a run keep these counts far below 2³¹.
fn shape(x: usize, y: usize) -> Launch {
    Launch { grid: [x as u32, y as u32, 1], block: [THREADS as u32, 1, 1], shared_bytes: 0 }
}
