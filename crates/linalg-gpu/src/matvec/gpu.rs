//! Xβ and Xᵀv for one panel on the device. Both only enqueue work.
//!
//! `shift` is subtracted from each row of X first. `non_finite` is one word, which is set to 1 if a
//! result is a NaN or an infinity.

use super::plan::{MulPlan, THREADS, TransposeMulPlan};
use crate::design::panel::PanelView;
use gramlin_core::Result;
use gramlin_core::internal::check_len;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx};

static MODULE: Ptx = Ptx::new("matvec", include_str!("../../ptx/matvec.ptx"));

/// `out` = Xβ. Every block reads `beta`, so it belongs in device memory.
pub(crate) fn mul(
    call: &Call,
    panel: PanelView<'_>,
    shift: Option<&DeviceSlice<f64>>,
    beta: &DeviceSlice<f64>,
    out: &mut DeviceSlice<f64>,
    non_finite: &mut DeviceSlice<u32>,
) -> Result<()> {
    let (data, rows, columns, _) = panel.parts();
    check_len("the length of the coefficients", columns, beta.len())?;
    check_len("the length of the product", rows, out.len())?;
    let shift = shift.unwrap_or(DeviceSlice::empty());
    let plan = MulPlan::new(rows, columns);
    let kernel = if columns == 1 { "matvec_mul_single" } else { "matvec_mul_pairs" };
    let arguments =
        (data, rows as i32, columns as i32, shift, beta, plan.lanes as i32, out, non_finite);
    // SAFETY: the arguments match the kernel's. A panel's rows are whole aligned packs, the shift
    // is null or as long as a row, and the other lengths were checked.
    unsafe { call.launch(&MODULE, kernel, grid(plan.blocks, 1), arguments) }
}

/// `out` = Xᵀv, or `out` += Xᵀv. `v` is read once for every 512 columns, in whole lines, so it may
/// be pinned host memory.
pub(crate) fn add_transpose_mul(
    call: &Call,
    panel: PanelView<'_>,
    shift: Option<&DeviceSlice<f64>>,
    v: &DeviceSlice<f64>,
    out: &mut DeviceSlice<f64>,
    accumulate: bool,
    non_finite: &mut DeviceSlice<u32>,
) -> Result<()> {
    check_len("the length of the vector", panel.rows(), v.len())?;
    check_len("the length of the product", panel.columns(), out.len())?;
    let multiprocessors = call.card().multiprocessors() as usize;
    let plan = TransposeMulPlan::new(panel.rows(), panel.columns(), multiprocessors);
    let mut partial = call.scratch(plan.slabs * panel.columns())?;
    multiply_slabs(
        call,
        panel,
        shift.unwrap_or(DeviceSlice::empty()),
        v,
        &plan,
        partial.slice_mut(),
    )?;
    sum_slabs(call, partial.slice(), out, accumulate, non_finite)
}

fn multiply_slabs(
    call: &Call,
    panel: PanelView<'_>,
    shift: &DeviceSlice<f64>,
    v: &DeviceSlice<f64>,
    plan: &TransposeMulPlan,
    partial: &mut DeviceSlice<f64>,
) -> Result<()> {
    let (data, rows, columns, _) = panel.parts();
    let kernel =
        if columns == 1 { "matvec_transpose_mul_single" } else { "matvec_transpose_mul_pairs" };
    let [rows, columns, width, slab_rows, stage_rows] =
        [rows, columns, plan.tile_width, plan.slab_rows, plan.stage_rows].map(|size| size as i32);
    let arguments = (data, rows, columns, shift, v, width, slab_rows, stage_rows, partial);
    // SAFETY: the arguments match the kernel's. A panel's rows are whole aligned packs, the shift
    // is null or as long as a row, `v` has an entry for each row, and `partial` a row for each slab.
    unsafe { call.launch(&MODULE, kernel, grid(plan.slabs, plan.tiles), arguments) }
}

fn sum_slabs(
    call: &Call,
    partial: &DeviceSlice<f64>,
    out: &mut DeviceSlice<f64>,
    accumulate: bool,
    non_finite: &mut DeviceSlice<u32>,
) -> Result<()> {
    const COLUMNS_PER_BLOCK: usize = 8;
    let (slabs, columns) = (partial.len() / out.len(), out.len());
    let shape = grid(columns.div_ceil(COLUMNS_PER_BLOCK), 1);
    let arguments = (partial, slabs as i32, columns as i32, i32::from(accumulate), out, non_finite);
    // SAFETY: the arguments match the kernel's, and the sizes come from the slices themselves.
    unsafe { call.launch(&MODULE, "matvec_sum_slabs", shape, arguments) }
}

fn grid(x: usize, y: usize) -> Launch {
    Launch { grid: [x as u32, y as u32, 1], block: [THREADS as u32, 1, 1], shared_bytes: 0 }
}
