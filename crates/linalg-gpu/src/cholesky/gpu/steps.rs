//! The kernels that prepare and inspect packed column-major matrices around a factorization.

use super::operands::{DevicePenalty, Outcome};
use crate::Penalty;
use crate::cholesky::pivot_tolerance;
use gramlin_core::Result;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx};

static MODULE: Ptx = Ptx::new("cholesky", include_str!("../../../ptx/cholesky.ptx"));

fn blocks(count: usize) -> Launch {
    Launch { grid: [count as u32, 1, 1], block: [256, 1, 1], shared_bytes: 0 }
}

/// Writes the lower triangle of the penalised matrix to `sum`, and its diagonal to `diagonal`.
/// With no `matrix`, `sum` holds it, and the penalty must not be a matrix.
pub(super) fn add_penalty(
    call: &Call,
    matrix: Option<&DeviceSlice<f64>>,
    penalty: &Penalty,
    sum: &mut DeviceSlice<f64>,
    diagonal: &mut DeviceSlice<f64>,
    outcome: &mut DeviceSlice<Outcome>,
) -> Result<()> {
    let penalty = DevicePenalty::send(call, penalty, sum)?;
    let (order, matrix) = (diagonal.len(), matrix.unwrap_or(sum).address());
    let arguments = (matrix, penalty, order as i32, sum, diagonal, outcome);
    // SAFETY: the arguments match the kernel's, and all of them are of this order.
    unsafe { call.launch(&MODULE, "cholesky_add_penalty", blocks(order), arguments) }
}

/// Applies the pivot rule to what potrf left, and takes the log determinant.
pub(super) fn check_pivots(
    call: &Call,
    factor: &DeviceSlice<f64>,
    diagonal: &DeviceSlice<f64>,
    potrf_info: &DeviceSlice<i32>,
    outcome: &mut DeviceSlice<Outcome>,
) -> Result<()> {
    let order = diagonal.len();
    let arguments = (factor, diagonal, order as i32, pivot_tolerance(order), potrf_info, outcome);
    // SAFETY: the arguments match the kernel's, and the factor is of the diagonal's order.
    unsafe { call.launch(&MODULE, "cholesky_check_pivots", blocks(1), arguments) }
}

/// Writes L to `lower` with zeros above it. A compact factor is one that our own kernels made.
pub(super) fn unpack(
    call: &Call,
    factor: &DeviceSlice<f64>,
    order: usize,
    is_compact: bool,
    lower: &mut DeviceSlice<f64>,
) -> Result<()> {
    let arguments = (factor, order as i32, i32::from(is_compact), lower);
    // SAFETY: the arguments match the kernel's, and both matrices are of this order.
    unsafe { call.launch(&MODULE, "cholesky_unpack", blocks(order), arguments) }
}

/// Fills `columns` with the identity's, from `first_column` on.
pub(super) fn fill_identity(
    call: &Call,
    columns: &mut DeviceSlice<f64>,
    order: usize,
    first_column: usize,
) -> Result<()> {
    let shape = blocks(columns.len() / order);
    let arguments = (columns, order as i32, first_column as i32);
    // SAFETY: the arguments match the kernel's, and there is a block for each whole column.
    unsafe { call.launch(&MODULE, "cholesky_fill_identity", shape, arguments) }
}

/// Waits for the share of a square matrix's trace that lies in `columns`, from `first_column` on.
pub(super) fn sum_diagonal(
    call: &Call,
    columns: &DeviceSlice<f64>,
    order: usize,
    first_column: usize,
) -> Result<f64> {
    let mut total = call.mapped_output::<f64>(1)?;
    let count = columns.len() / order;
    let arguments = (columns, order as i32, first_column as i32, count as i32, total.slice_mut());
    // SAFETY: the arguments match the kernel's. The columns belong to a square matrix, so each
    // holds its diagonal entry.
    unsafe { call.launch(&MODULE, "cholesky_sum_diagonal", blocks(1), arguments) }?;
    Ok(total.read()?[0])
}
