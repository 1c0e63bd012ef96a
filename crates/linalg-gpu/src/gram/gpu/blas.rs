//! The route for cards before sm_80: cuBLAS scales and multiplies a bounded run of rows at a time.
//!
//! To cuBLAS a row-major run of X is the column-major Xᵀ, with the stride as its leading dimension.

use super::{Operands, plan, shape};
use crate::design::panel::PanelView;
use gramlin_core::Result;
use gramlin_device_runtime::internal::cublas::{OP_N, OP_T, SIDE_RIGHT};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Ptx};

static HELPERS: Ptx = Ptx::new("gram_blas", include_str!("../../../ptx/gram_blas.ptx"));

pub(super) fn add_panel(call: &Call, operands: &Operands) -> Result<()> {
    let Operands { panel, shift, weights, gram, accumulate, .. } = *operands;
    let run_rows = plan::blas_run_rows(panel.stride).min(panel.rows);
    let room = run_rows * panel.stride;
    let scratch = call.scratch(if shift.is_some() { 2 * room } else { room })?;
    for first in (0..panel.rows).step_by(run_rows) {
        let rows = run_rows.min(panel.rows - first);
        let entries = rows * panel.stride;
        let data = panel.data.range(first * panel.stride..first * panel.stride + entries);
        let mut run = PanelView { data, rows, ..panel };
        if let Some(shift) = shift {
            run.data = scratch.slice().range(room..room + entries);
            shift_rows(call, data, shift, run.data)?;
        }
        let scaled = scratch.slice().range(0..entries);
        scale_rows(call, run, weights.range(first..first + rows), scaled)?;
        multiply(call, scaled, run, gram, accumulate || first > 0)?;
    }
    mirror(call, operands)
}

fn shift_rows(
    call: &Call,
    x: DeviceSlice<f64>,
    shift: DeviceSlice<f64>,
    shifted: DeviceSlice<f64>,
) -> Result<()> {
    let shape = shape([x.len().div_ceil(256), 1, 1], [256, 1, 1], 0);
    let arguments = (x, shift, x.len() as u32, shift.len() as u32, shifted);
    // SAFETY: `shifted` is as long as `x`, and the kernel stays within both and `shift`.
    unsafe { call.launch(&HELPERS, "gram_shift_rows", shape, arguments) }
}

/// A run's columns, rows and stride as cuBLAS takes them. A run has fewer than 2³¹ entries.
fn dimensions(run: PanelView) -> [i32; 3] {
    [run.columns, run.rows, run.stride].map(|count| count as i32)
}

fn scale_rows(
    call: &Call,
    run: PanelView,
    weights: DeviceSlice<f64>,
    scaled: DeviceSlice<f64>,
) -> Result<()> {
    let [m, n, ld] = dimensions(run);
    let (x, weights, scaled) = (run.data.as_ptr(), weights.as_ptr(), scaled.as_ptr());
    // SAFETY: `scaled` has the run's layout, and there is a weight for each row.
    call.blas("cublasDdgmm", |api, handle| unsafe {
        (api.ddgmm)(handle, SIDE_RIGHT, m, n, x, ld, weights, 1, scaled, ld)
    })
}

fn multiply(
    call: &Call,
    scaled: DeviceSlice<f64>,
    run: PanelView,
    gram: DeviceSlice<f64>,
    accumulate: bool,
) -> Result<()> {
    let [p, k, ld] = dimensions(run);
    let (a, b, c, beta) = (scaled.as_ptr(), run.data.as_ptr(), gram.as_ptr(), accumulate.into());
    // SAFETY: `scaled` has the run's layout, and the Gram is packed, of the run's columns.
    call.blas("cublasDgemm_v2", |api, handle| unsafe {
        (api.dgemm)(handle, OP_N, OP_T, p, p, k, &1.0, a, ld, b, ld, &beta, c, p)
    })
}

/// Makes the Gram exactly symmetric, and checks that it is finite.
fn mirror(call: &Call, operands: &Operands) -> Result<()> {
    let columns = operands.panel.columns;
    let shape = shape([columns.div_ceil(8), columns.div_ceil(32), 1], [8, 32, 1], 0);
    // SAFETY: the kernel stays within the Gram and the flag.
    unsafe { call.launch(&HELPERS, "gram_mirror", shape, (operands.output(),)) }
}
