//! Launch shapes: pure arithmetic.

use super::job::{KernelJob, Operand};
use bytemuck::{Pod, Zeroable};
use gramlin_core::Result;
use gramlin_core::internal::checked_i32;
use gramlin_device_runtime::internal::Launch;

/// The threads of a block in the register kernels.
const THREADS: usize = 64;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Divisor {
    value: u32,
    scaled_reciprocal: u32,
}

impl Divisor {
    fn new(value: usize) -> Self {
        Self { value: value as u32, scaled_reciprocal: (1_u32 << 20).div_ceil(value as u32) }
    }
}

/// Mirrors kernels/batched/cholesky/walk.cuh.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Walk {
    run: Divisor,
    line: Divisor,
    runs: u32,
    entries: u32,
    across_items: u32,
    along_rows: u32,
    items: u32,
}

impl Walk {
    const SYSTEMS: u32 = 0;
    const COLUMNS: u32 = 1;
    const ROWS: u32 = 2;

    fn over_systems(operand: Operand, systems: usize, rows: usize, columns: usize) -> Self {
        let across_items = systems > 1 && is_interleaved(operand);
        let along_rows = runs_along_rows(operand);
        let run = if across_items { systems } else { THREADS.min(rows * columns) };
        Self {
            run: Divisor::new(run),
            line: Divisor::new(if along_rows { columns } else { rows }),
            runs: (THREADS / run) as u32,
            entries: (rows * columns) as u32,
            across_items: across_items.into(),
            along_rows: along_rows.into(),
            items: Self::SYSTEMS,
        }
    }

    fn over_vectors(operand: Operand, systems: usize, rows: usize, columns: usize) -> Self {
        if systems > 1 {
            Self::over_systems(operand, systems, rows, columns)
        } else if runs_along_rows(operand) {
            Self { items: Self::ROWS, ..Self::over_systems(operand, 1, 1, columns) }
        } else {
            Self { items: Self::COLUMNS, ..Self::over_systems(operand, 1, rows, 1) }
        }
    }
}

fn runs_along_rows(operand: Operand) -> bool {
    operand.column_stride < operand.row_stride
}

fn is_interleaved(operand: Operand) -> bool {
    operand.system_stride < operand.row_stride.min(operand.column_stride)
}

/// The systems of one block, and how many right-hand sides of each it holds at a time.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Tile {
    columns: Divisor,
    systems: u32,
    matrices: Walk,
    rhs: Walk,
    solutions: Walk,
}

/// For the register kernel of orders up to `class`, in which `team` threads factor a system.
pub(super) fn in_registers<T>(
    job: &KernelJob,
    class: usize,
    team: usize,
) -> Result<(Launch, Tile)> {
    let (order, capacity) = (job.order as usize, THREADS / team);
    let wanted_columns = job.columns.clamp(1, THREADS);
    // Many right-hand sides fill a block by themselves, but interleaved ones are read across systems.
    let fewest = if is_interleaved(job.solutions) { 16 } else { 1 };
    let systems = (THREADS / wanted_columns).max(fewest).min(capacity).min(job.systems);
    let columns = wanted_columns.min(THREADS / systems);
    let tile = Tile {
        columns: Divisor::new(columns),
        systems: systems as u32,
        matrices: Walk::over_systems(job.matrices, systems, order, order),
        rhs: Walk::over_vectors(job.rhs, systems, order, columns),
        solutions: Walk::over_vectors(job.solutions, systems, order, columns),
    };
    let vectors = if job.columns == 0 { 0 } else { systems * columns };
    let shared_bytes = (capacity * pitch(class) + vectors * (class | 1)) * size_of::<T>();
    let launch =
        Launch { grid: grid(job.systems, systems)?, block: [THREADS as u32, 1, 1], shared_bytes };
    Ok((launch, tile))
}

/// For the kernel of any order, with the elements of device memory that it needs for triangles
/// that do not fit in `shared_limit` bytes.
pub(super) fn in_memory<T>(
    job: &KernelJob,
    shared_limit: usize,
    multiprocessors: usize,
) -> Result<(Launch, usize)> {
    const MAX_THREADS: usize = 256;
    const MAX_BLOCK_DEPTH: usize = 64;
    const STATIC_SHARED_BYTES: usize = 4 * MAX_THREADS;
    /// Teams are added to a block only while several blocks still fit on a multiprocessor.
    const MODEST_SHARED_BYTES: usize = 16 << 10;
    let order = job.order as usize;
    let down = (order / 2).next_power_of_two().min(32);
    let across = (order / 12).max(job.columns).clamp(1, MAX_THREADS / down).next_power_of_two();
    let team_bytes = pitch(order) * size_of::<T>();
    let teams = (MAX_THREADS / (down * across))
        .min(MODEST_SHARED_BYTES / team_bytes)
        .min(job.systems)
        .clamp(1, MAX_BLOCK_DEPTH);
    let block = [down as u32, across as u32, teams as u32];
    if teams * team_bytes + STATIC_SHARED_BYTES <= shared_limit {
        let shared_bytes = teams * team_bytes;
        return Ok((Launch { grid: grid(job.systems, teams)?, block, shared_bytes }, 0));
    }
    let blocks = job.systems.div_ceil(teams).min(2 * multiprocessors);
    let launch = Launch { grid: [blocks as u32, 1, 1], block, shared_bytes: 0 };
    Ok((launch, blocks * teams * pitch(order)))
}

pub(super) fn thread_per_system(job: &KernelJob) -> Result<Launch> {
    Ok(Launch { grid: grid(job.systems, THREADS)?, block: [THREADS as u32, 1, 1], shared_bytes: 0 })
}

/// A packed triangle and its diagonal's reciprocals, made odd to spread systems over the banks.
fn pitch(order: usize) -> usize {
    (order * (order + 3) / 2) | 1
}

fn grid(systems: usize, per_block: usize) -> Result<[u32; 3]> {
    Ok([checked_i32("the number of thread blocks", systems.div_ceil(per_block))? as u32, 1, 1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaled_reciprocals_divide_exactly() {
        for divisor in (1..=THREADS).map(Divisor::new) {
            for number in 0..4096 {
                assert_eq!((number * divisor.scaled_reciprocal) >> 20, number / divisor.value);
            }
        }
    }
}
