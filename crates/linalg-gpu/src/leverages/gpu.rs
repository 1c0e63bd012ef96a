//! Leverages of one panel on the device: in one kernel for a narrow design, and otherwise through
//! cuBLAS's triangular solve, a run of rows at a time.

use crate::Result;
use crate::design::panel::PanelView;
use gramlin_device_runtime::internal::cublas::{DIAG_NON_UNIT, FILL_LOWER, OP_N, SIDE_LEFT};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx};

static MODULE: Ptx = Ptx::new("leverages", include_str!("../../ptx/leverages.ptx"));

const THREADS: usize = 128;
const WARPS: usize = THREADS / 32;

/// A run takes at most this much scratch, and at most this share of the memory limit.
const RUN_BYTES: usize = 32 << 20;
const SHARE_OF_LIMIT: usize = 32;

/// Queues the work. `lower` is packed by columns, `out` has an entry for each row, and `flag` is
/// one word that is set if a leverage is not finite.
pub(super) fn leverages(
    call: &Call,
    panel: PanelView,
    shift: Option<&DeviceSlice<f64>>,
    lower: &DeviceSlice<f64>,
    out: &mut DeviceSlice<f64>,
    flag: &mut DeviceSlice<u32>,
) -> Result<()> {
    let shift = shift.unwrap_or(DeviceSlice::empty());
    let kernel = match panel.columns() {
        ..=8 => "leverages_narrow_8",
        9..=16 => "leverages_narrow_16",
        17..=32 => "leverages_narrow_32",
        _ => return wide(call, panel, shift, lower, out, flag),
    };
    let [rows, columns, stride] =
        [panel.rows(), panel.columns(), panel.stride()].map(|size| size as i32);
    let arguments = (panel.data(), rows, columns, stride, shift, lower, out, flag);
    // SAFETY: the arguments match the kernel's. The shift is null or as long as a row, the factor
    // is of that order, and `out` has an entry for each row.
    unsafe { call.launch(&MODULE, kernel, blocks(panel.rows().div_ceil(THREADS)), arguments) }
}

fn wide(
    call: &Call,
    panel: PanelView,
    shift: &DeviceSlice<f64>,
    lower: &DeviceSlice<f64>,
    out: &mut DeviceSlice<f64>,
    flag: &mut DeviceSlice<u32>,
) -> Result<()> {
    let bytes = RUN_BYTES.min(call.gpu().memory_limit() / SHARE_OF_LIMIT);
    let run = (bytes / size_of::<f64>() / panel.stride()).clamp(1, panel.rows());
    let mut scratch = call.scratch::<f64>(run * panel.stride())?;
    let (block, columns, stride) =
        (scratch.slice_mut(), panel.columns() as i32, panel.stride() as i32);
    for start in (0..panel.rows()).step_by(run) {
        let end = panel.rows().min(start + run);
        let (rows, shape) = ((end - start) as i32, blocks((end - start).div_ceil(WARPS)));
        let x = panel.data().range(start * panel.stride()..end * panel.stride());
        let arguments = (x, rows, columns, stride, shift, &mut *block);
        // SAFETY: the arguments match the kernel's, the block holds the run, and the shift is null
        // or as long as a row.
        unsafe { call.launch(&MODULE, "leverages_shift", shape, arguments) }?;
        let (l, z) = (lower.as_ptr(), block.as_mut_ptr());
        // SAFETY: to cuBLAS each of the run's rows is a column, as long as the packed factor's.
        call.blas("cublasDtrsm_v2", |api, handle| unsafe {
            (api.dtrsm)(
                handle,
                SIDE_LEFT,
                FILL_LOWER,
                OP_N,
                DIAG_NON_UNIT,
                columns,
                rows,
                &1.0,
                l,
                columns,
                z,
                stride,
            )
        })?;
        let arguments = (&*block, rows, columns, stride, out.range_mut(start..end), &mut *flag);
        // SAFETY: the arguments match the kernel's, and the block and the output hold the run.
        unsafe { call.launch(&MODULE, "leverages_sum_squares", shape, arguments) }?;
    }
    Ok(())
}

fn blocks(count: usize) -> Launch {
    Launch { grid: [count as u32, 1, 1], block: [THREADS as u32, 1, 1], shared_bytes: 0 }
}
