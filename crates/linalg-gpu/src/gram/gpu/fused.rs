//! Launches the kernels that weigh X on the fly and compute one triangle.

use super::plan::{self, Generation, Pass, Tile};
use super::{Operands, Output, ptx, shape};
use gramlin_core::Result;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Ptx};

// Each build is a module of its own, so that the driver compiles only what a program uses.
static NARROW: [[Ptx; 2]; 2] = [
    [ptx!("gram_narrow_sm80"), ptx!("gram_narrow_shifted_sm80")],
    [ptx!("gram_narrow_sm90"), ptx!("gram_narrow_shifted_sm90")],
];
static TILES: [[Ptx; 2]; 2] = [
    [ptx!("gram_tiles_sm80"), ptx!("gram_tiles_shifted_sm80")],
    [ptx!("gram_tiles_sm90"), ptx!("gram_tiles_shifted_sm90")],
];
static GATHER: Ptx = ptx!("gram_gather");

pub(super) fn add_panel(
    call: &Call,
    generation: Generation,
    operands: &mut Operands,
) -> Result<()> {
    let multiprocessors = call.card().multiprocessors() as usize;
    let passes =
        plan::passes(generation, operands.panel.rows(), operands.panel.columns(), multiprocessors);
    let mut scratch = call.scratch(passes.iter().map(Pass::partials).max().unwrap_or(0))?;
    for pass in &passes {
        let partials = scratch.slice_mut().range_mut(0..pass.partials());
        multiply(call, generation, operands, pass, partials)?;
        let tile = [pass.kernel.height, pass.kernel.width];
        gather(call, partials, pass.tiles, tile, pass.first_tile, operands.output())?;
    }
    Ok(())
}

/// `Pass` in kernels/gram/pass.cuh.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct PassArgument {
    x: u64,
    shift: u64,
    weights: u64,
    partials: u64,
    rows: u32,
    stride: u32,
    first_tile: Tile,
}

fn multiply(
    call: &Call,
    generation: Generation,
    operands: &Operands,
    pass: &Pass,
    partials: &mut DeviceSlice<f64>,
) -> Result<()> {
    let Operands { panel, shift, weights, .. } = *operands;
    let (builds, shared_bytes) =
        if pass.kernel.staged { (&TILES, generation.ring_bytes()) } else { (&NARROW, 0) };
    let module = &builds[generation as usize][usize::from(shift.is_some())];
    let shape = shape([pass.tiles, pass.splits, 1], [pass.kernel.threads, 1, 1], shared_bytes);
    let argument = PassArgument {
        x: panel.data().address(),
        shift: shift.map_or(0, DeviceSlice::address),
        weights: weights.address(),
        partials: partials.address_mut(),
        rows: panel.rows() as u32,
        stride: panel.stride() as u32,
        first_tile: pass.first_tile,
    };
    // SAFETY: the kernel clamps its reads to the operands' checked lengths, reads a shift only in
    // a shifted build, and writes one partial tile for each block.
    unsafe { call.launch(module, pass.kernel.name, shape, (argument,)) }
}

/// `partials` holds some splits of so many `tiles`.
pub(super) fn gather(
    call: &Call,
    partials: &DeviceSlice<f64>,
    tiles: usize,
    [height, width]: [usize; 2],
    first_tile: Tile,
    output: Output,
) -> Result<()> {
    let splits = partials.len() / (tiles * height * width);
    let (grid, block) = plan::gather_shape(tiles, splits, height * width);
    let arguments = (partials, splits as u32, height as u32, width as u32, first_tile, output);
    // SAFETY: the kernel reads the partial tiles of this pass, and writes only within the Gram.
    unsafe { call.launch(&GATHER, "gram_gather", shape(grid, block, 0), arguments) }
}
