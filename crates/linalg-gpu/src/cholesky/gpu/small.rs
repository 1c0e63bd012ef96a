//! Orders up to 128, on our own kernels: no library is loaded.

use super::operands::{DevicePenalty, Outcome, System, map_vector};
use crate::cholesky::pivot_tolerance;
use gramlin_core::Result;
use gramlin_core::internal::checked_i32;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Ptx};

static MODULE: Ptx = Ptx::new("cholesky_small", include_str!("../../../ptx/cholesky_small.ptx"));

pub(super) const MAX_ORDER: usize = 128;
const THREADS: u32 = 256;

/// A factor is the strict lower triangle, then the reciprocals of the diagonal.
pub(super) fn factor_len(order: usize) -> usize {
    triangle_len(order) + order
}

fn triangle_len(order: usize) -> usize {
    order * (order - 1) / 2
}

/// Writes the factor, and returns the log determinant.
pub(super) fn factor(
    call: &Call,
    system: System<'_>,
    factor: &mut DeviceSlice<f64>,
) -> Result<f64> {
    factor_and_solve(call, system, factor, None)
}

/// One launch and no copy: the factor never leaves the chip.
pub(super) fn solve_once(call: &Call, system: System<'_>, rhs: &[f64]) -> Result<Vec<f64>> {
    solve_once_from(call, system, map_vector(call, rhs)?)
}

pub(super) fn solve_once_from(
    call: &Call,
    system: System<'_>,
    rhs: &DeviceSlice<f64>,
) -> Result<Vec<f64>> {
    let mut solution = call.mapped_output(system.order)?;
    factor_and_solve(call, system, DeviceSlice::empty(), Some((rhs, solution.slice_mut())))?;
    Ok(solution.read()?.to_vec())
}

/// Runs the factor kernel and waits for it.
fn factor_and_solve(
    call: &Call,
    system: System<'_>,
    factor: &mut DeviceSlice<f64>,
    solve: Option<Solve>,
) -> Result<f64> {
    let mut outcome = call.mapped_output(1)?;
    enqueue_factor(call, system, factor, solve, outcome.slice_mut())?;
    outcome.read()?[0].check()
}

/// A right-hand side, and where its solution goes.
type Solve<'a> = (&'a DeviceSlice<f64>, &'a mut DeviceSlice<f64>);

/// Queues the factor kernel. An empty `factor` is not written.
pub(super) fn enqueue_factor(
    call: &Call,
    System { matrix, order, penalty }: System<'_>,
    factor: &mut DeviceSlice<f64>,
    solve: Option<Solve>,
    outcome: &mut DeviceSlice<Outcome>,
) -> Result<()> {
    let kernel = match order {
        ..=32 => "cholesky_factor_32",
        33..=64 => "cholesky_factor_64",
        _ => "cholesky_factor_128",
    };
    let (rhs, solution) = solve.unwrap_or((DeviceSlice::empty(), DeviceSlice::empty()));
    let mut room = call.scratch(DevicePenalty::room(penalty))?;
    let penalty = DevicePenalty::send(call, penalty, room.slice_mut())?;
    let tolerance = pivot_tolerance(order);
    let arguments = (matrix, penalty, order as i32, tolerance, factor, rhs, solution, outcome);
    // SAFETY: the arguments match the kernel's. The matrix and the penalty are of this order, and
    // the factor and the two vectors are null or as long as it calls for.
    unsafe { call.launch(&MODULE, kernel, launch(1, triangle_len(order) + 2), arguments) }
}

/// Solves for one right-hand side, with one launch and no copy.
pub(super) fn solve(call: &Call, factor: &DeviceSlice<f64>, rhs: &[f64]) -> Result<Vec<f64>> {
    let mut solution = call.mapped_output(rhs.len())?;
    enqueue_solves(call, factor, rhs.len(), Some(map_vector(call, rhs)?), solution.slice_mut())?;
    Ok(solution.read()?.to_vec())
}

/// Solves for packed right-hand sides. `solution` is as long as `rhs`, and with none, holds them.
pub(super) fn enqueue_solves(
    call: &Call,
    factor: &DeviceSlice<f64>,
    order: usize,
    rhs: Option<&DeviceSlice<f64>>,
    solution: &mut DeviceSlice<f64>,
) -> Result<()> {
    // Each block loads the factor once, so there are no more than can run together.
    const BLOCKS_PER_MULTIPROCESSOR: u32 = 3;
    const WARPS: u32 = THREADS / 32;
    let columns = checked_i32("the number of right-hand sides", solution.len() / order)?;
    let most_blocks = call.card().multiprocessors() * BLOCKS_PER_MULTIPROCESSOR;
    let shape = launch((columns as u32).div_ceil(WARPS).min(most_blocks), triangle_len(order));
    let arguments = (factor, order as i32, rhs.unwrap_or(solution).address(), solution, columns);
    // SAFETY: the arguments match the kernel's. The factor is of this order, and both other slices
    // hold `columns` whole columns.
    unsafe { call.launch(&MODULE, "cholesky_solve", shape, arguments) }
}

fn launch(blocks: u32, shared_entries: usize) -> Launch {
    let shared_bytes = shared_entries * size_of::<f64>();
    Launch { grid: [blocks, 1, 1], block: [THREADS, 1, 1], shared_bytes }
}
