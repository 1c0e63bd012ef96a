//! Forming S on the device, from the resident operands.

use super::{Analysis, Layout, once};
use crate::Result;
use crate::launch::{DIRECT, WARP, team_size, teams};
use crate::memory::reserve;
use crate::packed::{Lane, Pattern};
use crate::pcg::gpu::Operator;
use bytemuck::{Pod, Zeroable};
use gramlin_device_runtime::internal::DeviceSlice;

/// The entries of a block that a warp holds at once, as in `kernels/arrow/arrow_direct.cu`.
const CHUNK: usize = 4 * WARP;
/// The most warps that share a block.
const MAX_SHARES: usize = 1024;

/// A block of S.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Target {
    start: u64,
    stride: u32,
    row_tile: u32,
    column_tile: u32,
    padding: u32,
}

fn targets(layout: &Layout) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    reserve(&mut targets, layout.block_count())?;
    for (position, panel) in layout.panels.iter().enumerate() {
        targets.extend(layout.blocks_at(position).iter().map(|block| Target {
            start: panel.start as u64 + u64::from(block.row),
            stride: panel.stride as u32,
            row_tile: block.tile,
            column_tile: panel.tile as u32,
            padding: 0,
        }));
    }
    Ok(targets)
}

/// After the rows are factored, queues the values of the layout, and the reciprocals of the rows'
/// pivots. A dense S gets both triangles.
pub(crate) fn form(
    operator: &Operator,
    Analysis { layout, sparse }: &Analysis,
    values: &mut DeviceSlice<f64>,
    inverse_pivots: &mut DeviceSlice<f64>,
) -> Result<()> {
    let Operator { call, pattern, resident, system, .. } = *operator;
    let Pattern { lane, rows, use_starts, .. } = pattern;
    let longest = resident.index.max_tile_len;
    let (like, width) = match *lane {
        Lane::Sparse { channels } => (&resident.jacobians, channels),
        Lane::Framed => (&resident.term_values, longest),
    };
    let (mut whitened, team) = (call.scratch::<f64>(like.slice().len())?, team_size(width));
    let arguments = (system, team, whitened.slice_mut(), inverse_pivots);
    // SAFETY: the arguments match the kernel's, and both outputs are as long as what they mirror.
    unsafe { call.launch(&DIRECT, "direct_whiten", teams(rows.len(), team), arguments) }?;

    let (targets, use_starts) = once(&resident.targets, || {
        Ok((call.alloc_from(&targets(layout)?)?, call.alloc_from(use_starts)?))
    })?;
    call.fill_zero(values)?;
    let mut shape = teams(layout.block_count(), WARP as u32);
    shape.grid[1] = longest.pow(2).div_ceil(CHUNK).min(MAX_SHARES) as u32;
    let arguments = (
        system,
        targets.slice(),
        layout.block_count() as u64,
        use_starts.slice(),
        whitened.slice(),
        operator.beta_ridge,
        operator.beta_shifts(),
        u32::from(sparse.is_none()),
        values,
    );
    // SAFETY: the arguments match the kernel's, and every target lies within the layout's values.
    unsafe { call.launch(&DIRECT, "direct_blocks", shape, arguments) }
}
