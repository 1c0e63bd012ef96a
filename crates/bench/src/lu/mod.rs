//! The suite `lu`: its orders and targets.

mod cpu;
mod fixed;
mod gpu;
mod systems;
mod vendor;

pub use systems::all_solved;

use crate::harness::{Bench, is_sm_90, real_gpu};
use anyhow::Result;
use gramlin_batched_lu::Executor;
use gramlin_device_runtime::internal::ExecutorInternals;
use std::path::Path;
use systems::Systems;

const SUITE: &str = "lu";

const ORDERS: [usize; 16] = [3, 4, 6, 7, 8, 9, 12, 16, 17, 19, 24, 32, 33, 48, 64, 121];

/// Matrix entries in a batch: 64 MB on the CPU and 512 MB on the GPU, both beyond the caches.
const CPU_ENTRIES: usize = 1 << 23;
const GPU_ENTRIES: usize = 1 << 26;
/// 8 MB, which is still too many systems for the processor to learn their pivots.
const CACHED_ENTRIES: usize = 1 << 20;
const MAX_SYSTEMS: usize = 4_000_000;

/// Against the fastest of faer, nalgebra and NumPy.
fn cpu_target(order: usize) -> f64 {
    match order {
        ..=4 => 3.0,
        5..=16 => 2.0,
        17..=32 => 1.5,
        _ => 0.9,
    }
}

fn sm_90_targets(order: usize) -> gpu::Targets {
    gpu::Targets {
        solve_once: Some(match order {
            ..=9 => 9.0,
            10..=48 => 4.0,
            49..=64 => 2.0,
            _ => 1.0,
        }),
        bandwidth: matches!(order, 3 | 4 | 6 | 8).then_some(0.8),
        factorize: match order {
            ..=8 => Some(0.9),
            9..=64 => Some(1.8),
            _ => None,
        },
    }
}

pub fn run(bench: &mut Bench, python: Option<&Path>) -> Result<()> {
    let gpu = real_gpu("the GPU cases of lu")?;
    ORDERS.into_iter().try_for_each(|order| on_cpu(bench, order, python))?;
    let Some(exec) = gpu else { return Ok(()) };
    eprintln!("GPU cases run on {}", exec.start_gpu()?.card());
    ORDERS.into_iter().try_for_each(|order| on_gpu(bench, &exec, order, 1))
}

/// The suite `fixed-lu`. A material routine has just made its matrix, so the systems fit in the cache.
pub fn run_fixed(bench: &mut Bench) -> Result<()> {
    fixed::run(bench, |order| count(order, CACHED_ENTRIES))
}

pub fn on_cpu(bench: &mut Bench, order: usize, python: Option<&Path>) -> Result<()> {
    let systems = Systems::new(order, count(order, CPU_ENTRIES));
    cpu::solve(bench, &systems, cpu_target(order), python)
}

/// The case of this order, with its systems divided by `divisor`.
pub fn on_gpu(bench: &mut Bench, exec: &Executor, order: usize, divisor: usize) -> Result<()> {
    let systems = Systems::new(order, count(order, GPU_ENTRIES).div_ceil(divisor));
    let targets = if is_sm_90(exec)? { sm_90_targets(order) } else { gpu::Targets::default() };
    gpu::solve_and_factorize(bench, exec, &systems, targets)
}

fn count(order: usize, entries: usize) -> usize {
    MAX_SYSTEMS.min(entries / (order * order))
}
