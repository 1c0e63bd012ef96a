//! Xᵀ diag(w) Y on the device, by the same two routes as the Gram.

mod plan;

use super::plan::{Generation, TILE_EDGE, gather_shape};
use super::{Source, blas, generation, ptx, shape};
use crate::matrix::{Part, Strided};
use gramlin_core::{Layout, Result};
use gramlin_device_runtime::internal::{Call, Card, DeviceSlice, Ptx};
use plan::{Kernel, Pass};

static TILES: [Ptx; 2] = [ptx!("cross_tiles_sm80"), ptx!("cross_tiles_sm90")];
static PLAIN: Ptx = ptx!("cross");

/// The operands of [`add_panel`], each as [`super::add_panel`] wants it.
pub(crate) struct Operands<'a> {
    pub(crate) x: Source<'a>,
    pub(crate) y: Source<'a>,
    pub(crate) weights: &'a DeviceSlice<f64>,
    /// Packed by columns.
    pub(crate) product: &'a mut DeviceSlice<f64>,
    pub(crate) accumulate: bool,
    pub(crate) non_finite: &'a mut DeviceSlice<u32>,
}

/// Sets the product to Xᵀ diag(weights) Y, each less its shift, or adds that to it. It only queues
/// the work.
pub(crate) fn add_panel(call: &Call, mut operands: Operands) -> Result<()> {
    let Operands { x, y, weights, ref mut product, accumulate, ref mut non_finite } = operands;
    let (p, q) = (x.panel.columns(), y.panel.columns());
    x.check(weights);
    y.check(weights);
    assert!(product.len() == p * q && non_finite.len() == 1);

    let Some(generation) = generation(call.card()) else {
        blas::add_product(call, x, weights, Some(y), product, accumulate)?;
        let product = Strided::packed(product, [1, p, q], Layout::ColMajor);
        return product.flag_non_finite(call, Part::All, non_finite);
    };
    let passes = plan::passes(weights.len(), p, q, call.card().multiprocessors() as usize);
    let mut scratch = call.scratch(passes.iter().map(Pass::partials).max().unwrap_or(0))?;
    for pass in &passes {
        let partials = scratch.slice_mut().range_mut(0..pass.partials());
        multiply(call, generation, &operands, pass, partials)?;
        gather(call, &mut operands, pass, partials)?;
    }
    Ok(())
}

/// True when the route reads each weight once, so that it can read pinned host memory in place.
pub(crate) fn reads_weights_once(card: &Card, p: usize, q: usize) -> bool {
    generation(card).is_some() && plan::reads_weights_once(p, q)
}

/// Queues the copy of a joint Hessian's packed blocks into `joint`, both triangles.
pub(crate) fn join(
    call: &Call,
    [aa, ab, bb]: [&DeviceSlice<f64>; 3],
    (pa, pb): (usize, usize),
    joint: &mut DeviceSlice<f64>,
) -> Result<()> {
    let order = pa + pb;
    assert!([aa, ab, bb, &*joint].map(|m| m.len()) == [pa * pa, pa * pb, pb * pb, order * order]);
    let shape = shape([order.div_ceil(16), order.div_ceil(16), 1], [16, 16, 1], 0);
    // SAFETY: the kernel stays within these lengths.
    unsafe { call.launch(&PLAIN, "cross_join", shape, (aa, ab, bb, pa as u32, pb as u32, joint)) }
}

/// `Source` in kernels/gram/cross.cuh.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct SourceArgument {
    x: u64,
    shift: u64,
    stride: u32,
    first_column: u32,
}

impl SourceArgument {
    fn new(Source { panel, shift }: Source, first_column: usize) -> Self {
        let (x, shift) = (panel.data().address(), shift.map_or(0, DeviceSlice::address));
        Self { x, shift, stride: panel.stride() as u32, first_column: first_column as u32 }
    }
}

/// `Tiles` in kernels/gram/cross.cuh.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Tiles {
    first: u32,
    in_column: u32,
}

impl Tiles {
    fn of(pass: &Pass) -> Self {
        Self {
            first: pass.tiles.start as u32,
            in_column: pass.left.len().div_ceil(TILE_EDGE) as u32,
        }
    }
}

/// `CrossPass` in kernels/gram/cross.cuh.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct PassArgument {
    left: SourceArgument,
    right: SourceArgument,
    weights: u64,
    partials: u64,
    rows: u32,
    height: u32,
    tiles: Tiles,
}

fn multiply(
    call: &Call,
    generation: Generation,
    &Operands { x, y, weights, .. }: &Operands,
    pass: &Pass,
    partials: &mut DeviceSlice<f64>,
) -> Result<()> {
    let (module, shared_bytes) = match pass.kernel.staged {
        true => (&TILES[generation as usize], generation.ring_bytes()),
        false => (&PLAIN, 0),
    };
    let shape = shape([pass.tiles.len(), pass.splits, 1], [Kernel::THREADS, 1, 1], shared_bytes);
    let (left, right) = if pass.swapped { (y, x) } else { (x, y) };
    let argument = PassArgument {
        left: SourceArgument::new(left, pass.left.start),
        right: SourceArgument::new(right, pass.right.start),
        weights: weights.address(),
        partials: partials.address_mut(),
        rows: weights.len() as u32,
        height: plan::span(&pass.left) as u32,
        tiles: Tiles::of(pass),
    };
    // SAFETY: the kernel clamps its reads to the operands' checked lengths, reads pairs only from
    // matrices of several columns, and writes one partial tile for each block.
    unsafe { call.launch(module, pass.kernel.name, shape, (argument,)) }
}

/// `Region` in kernels/gram/cross.cu.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Region {
    corner: u64,
    non_finite: u64,
    shape: [u32; 2],
    strides: [u32; 2],
}

fn gather(
    call: &Call,
    operands: &mut Operands,
    pass: &Pass,
    partials: &DeviceSlice<f64>,
) -> Result<()> {
    let Operands { x, product, accumulate, non_finite, .. } = operands;
    let strides = if pass.swapped { [x.panel.columns(), 1] } else { [1, x.panel.columns()] };
    let corner = pass.left.start * strides[0] + pass.right.start * strides[1];
    let region = Region {
        corner: product.split_at_mut(corner).1.address_mut(),
        non_finite: non_finite.address_mut(),
        shape: [pass.left.len() as u32, pass.right.len() as u32],
        strides: strides.map(|stride| stride as u32),
    };
    let Kernel { height, width, .. } = *pass.kernel;
    let (grid, block) = gather_shape(pass.tiles.len(), pass.splits, height * width);
    let [splits, height, width] = [pass.splits, height, width].map(|count| count as u32);
    let arguments =
        (partials, splits, height, width, Tiles::of(pass), region, u32::from(*accumulate));
    // SAFETY: the kernel reads the partial tiles of this pass, and writes only within its region.
    unsafe { call.launch(&PLAIN, "cross_gather", shape(grid, block, 0), arguments) }
}
