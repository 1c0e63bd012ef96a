//! The route for cards before sm_80: cuBLAS scales and multiplies a bounded run of rows at a time.
//!
//! To cuBLAS a row-major run of X is the column-major Xᵀ, with the stride as its leading dimension.

use super::{Operands, Source, plan, shape};
use crate::design::panel::PanelView;
use crate::simd::pieces;
use gramlin_core::Result;
use gramlin_device_runtime::internal::cublas::{OP_N, OP_T, SIDE_RIGHT};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Ptx, Scratch};
use std::ops::Range;

static HELPERS: Ptx = Ptx::new("gram_blas", include_str!("../../../ptx/gram_blas.ptx"));

pub(super) fn add_panel(call: &Call, operands: &mut Operands) -> Result<()> {
    let Operands { panel, shift, weights, ref mut gram, accumulate, .. } = *operands;
    add_product(call, Source { panel, shift }, weights, None, gram, accumulate)?;
    mirror(call, operands)
}

/// Sets `product`, packed by columns, to Xᵀ diag(weights) Y, or adds that to it. Y is X if left out.
pub(super) fn add_product(
    call: &Call,
    x: Source,
    weights: &DeviceSlice<f64>,
    y: Option<Source>,
    product: &mut DeviceSlice<f64>,
    accumulate: bool,
) -> Result<()> {
    let (rows, right) = (x.panel.rows(), y.unwrap_or(x));
    let run_rows = plan::blas_run_rows(x.panel.stride().max(right.panel.stride())).min(rows);
    let room = |source: Source| call.scratch(run_rows * source.panel.stride());
    let room_to_shift = |source: Source| source.shift.map(|_| room(source)).transpose();
    let (mut shifted_x, mut shifted_y) =
        (room_to_shift(x)?, y.map(room_to_shift).transpose()?.flatten());
    // Only the narrower matrix is scaled.
    let scales_x = x.panel.stride() <= right.panel.stride();
    let mut scaled = room(if scales_x { x } else { right })?;
    for run in pieces(0..rows, run_rows) {
        let mut left = shifted_run(call, x, run.clone(), shifted_x.as_mut())?;
        let mut right = match y {
            Some(y) => shifted_run(call, y, run.clone(), shifted_y.as_mut())?,
            None => left,
        };
        let narrower = if scales_x { &mut left } else { &mut right };
        let scaled = scaled.slice_mut().range_mut(0..narrower.data().len());
        scale_rows(call, *narrower, weights.range(run.clone()), scaled)?;
        *narrower = PanelView::at_start_of(scaled, run.len(), narrower.columns());
        multiply(call, left, right, product, accumulate || run.start > 0)?;
    }
    Ok(())
}

/// These rows of `source`: where they lie, or less its shift in `room`.
fn shifted_run<'a>(
    call: &Call,
    Source { panel, shift }: Source<'a>,
    rows: Range<usize>,
    room: Option<&'a mut Scratch<f64>>,
) -> Result<PanelView<'a>> {
    let run = panel.subrows(rows);
    let Some((shift, room)) = shift.zip(room) else { return Ok(run) };
    shift_rows(call, run.data(), shift, room.slice_mut().range_mut(0..run.data().len()))?;
    Ok(PanelView::at_start_of(room.slice(), run.rows(), run.columns()))
}

fn shift_rows(
    call: &Call,
    x: &DeviceSlice<f64>,
    shift: &DeviceSlice<f64>,
    shifted: &mut DeviceSlice<f64>,
) -> Result<()> {
    let shape = shape([x.len().div_ceil(256), 1, 1], [256, 1, 1], 0);
    let arguments = (x, shift, x.len() as u32, shift.len() as u32, shifted);
    // SAFETY: `shifted` is as long as `x`, and the kernel stays within both and `shift`.
    unsafe { call.launch(&HELPERS, "gram_shift_rows", shape, arguments) }
}

/// A run's columns, rows and stride as cuBLAS takes them. A run has fewer than 2³¹ entries.
fn dimensions(run: PanelView) -> [i32; 3] {
    [run.columns(), run.rows(), run.stride()].map(|count| count as i32)
}

fn scale_rows(
    call: &Call,
    run: PanelView,
    weights: &DeviceSlice<f64>,
    scaled: &mut DeviceSlice<f64>,
) -> Result<()> {
    let [m, n, ld] = dimensions(run);
    let (x, weights, scaled) = (run.data().as_ptr(), weights.as_ptr(), scaled.as_mut_ptr());
    // SAFETY: `scaled` has the run's layout, and there is a weight for each row.
    call.blas("cublasDdgmm", |api, handle| unsafe {
        (api.ddgmm)(handle, SIDE_RIGHT, m, n, x, ld, weights, 1, scaled, ld)
    })
}

fn multiply(
    call: &Call,
    left: PanelView,
    right: PanelView,
    product: &mut DeviceSlice<f64>,
    accumulate: bool,
) -> Result<()> {
    let ([p, k, lda], [q, _, ldb]) = (dimensions(left), dimensions(right));
    let (a, b, c) = (left.data().as_ptr(), right.data().as_ptr(), product.as_mut_ptr());
    let beta = accumulate.into();
    // SAFETY: the runs have the same rows, and the product is packed, of their columns.
    call.blas("cublasDgemm_v2", |api, handle| unsafe {
        (api.dgemm)(handle, OP_N, OP_T, p, q, k, &1.0, a, lda, b, ldb, &beta, c, p)
    })
}

/// Makes the Gram exactly symmetric, and checks that it is finite.
fn mirror(call: &Call, operands: &mut Operands) -> Result<()> {
    let columns = operands.panel.columns();
    let shape = shape([columns.div_ceil(8), columns.div_ceil(32), 1], [8, 32, 1], 0);
    // SAFETY: the kernel stays within the Gram and the flag.
    unsafe { call.launch(&HELPERS, "gram_mirror", shape, (operands.output(),)) }
}
