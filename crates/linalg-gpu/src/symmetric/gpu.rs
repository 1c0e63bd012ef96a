//! The kernels that check and scale symmetric matrices, whose orders fit an `i32`.

use super::host::TOLERANCE;
use crate::Result;
use crate::matrix::{Matrices, Strided};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx};

static MODULE: Ptx = Ptx::new("symmetric", include_str!("../../ptx/symmetric.ptx"));

const TILE: usize = 16;

fn grid(x: usize, y: usize) -> Launch {
    Launch { grid: [x as u32, y as u32, 1], block: [(TILE * TILE) as u32, 1, 1], shared_bytes: 0 }
}

/// Which of the square matrices on this call's device may be at fault. The kernel holds mirrored
/// entries to their diagonal alone, so the host has the last word.
pub(super) fn find_faulty(call: &Call, matrices: &[Matrices]) -> Result<Vec<usize>> {
    let mut flags = call.mapped_output::<u32>(matrices.len())?;
    for (item, matrix) in matrices.iter().enumerate() {
        if let Some(entries) = matrix.within(call).filter(|entries| !entries.geometry.is_empty()) {
            inspect(call, entries, flags.slice_mut().range_mut(item..item + 1))?;
        }
    }
    let flags = flags.read()?;
    Ok((0..matrices.len()).filter(|&item| flags[item] != 0).collect())
}

fn inspect(
    call: &Call,
    Strided { data, geometry }: Strided,
    flag: &mut DeviceSlice<u32>,
) -> Result<()> {
    let (order, tiles) = (geometry.rows as i32, geometry.rows.div_ceil(TILE));
    let arguments =
        (data, order, geometry.row_stride as u64, geometry.column_stride as u64, TOLERANCE, flag);
    // SAFETY: the arguments match the kernel's, and the square geometry stays within the data.
    unsafe { call.launch(&MODULE, "symmetric_inspect", grid(tiles, tiles), arguments) }
}

/// Waits for the largest magnitude in the lower triangle of a packed matrix.
pub(crate) fn largest_magnitude(
    call: &Call,
    matrix: &DeviceSlice<f64>,
    order: usize,
) -> Result<f64> {
    let mut magnitudes = call.mapped_output::<f64>(order)?;
    let arguments = (matrix, order as i32, magnitudes.slice_mut());
    // SAFETY: the arguments match the kernel's, and both slices are of this order.
    unsafe { call.launch(&MODULE, "symmetric_magnitudes", grid(order, 1), arguments) }?;
    Ok(magnitudes.read()?.iter().copied().fold(0.0, f64::max))
}

/// Multiplies the lower triangle of a packed matrix by `scale`.
pub(crate) fn scale_lower(
    call: &Call,
    matrix: &mut DeviceSlice<f64>,
    order: usize,
    scale: f64,
) -> Result<()> {
    // SAFETY: the arguments match the kernel's, and the matrix is of this order.
    unsafe {
        call.launch(&MODULE, "symmetric_scale", grid(order, 1), (matrix, order as i32, scale))
    }
}
