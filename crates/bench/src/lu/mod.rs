//! The suite `lu`: its orders and targets.

mod cpu;
mod gpu;
mod systems;
mod vendor;

pub use systems::all_solved;

use crate::harness::{Bench, real_gpu};
use anyhow::Result;
use gramlin_device_runtime::internal::ExecutorInternals;
use systems::Systems;

const SUITE: &str = "lu";

const ORDERS: [usize; 16] = [3, 4, 6, 7, 8, 9, 12, 16, 17, 19, 24, 32, 33, 48, 64, 121];

/// Matrix entries in a batch: 64 MB on the CPU and 512 MB on the GPU, both beyond the caches.
const CPU_ENTRIES: usize = 1 << 23;
const GPU_ENTRIES: usize = 1 << 26;
const MAX_SYSTEMS: usize = 4_000_000;

/// Against the faster of faer and nalgebra.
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

pub fn run(bench: &mut Bench) -> Result<()> {
    let gpu = real_gpu("the GPU cases of lu")?;
    let systems = |order, entries| Systems::new(order, MAX_SYSTEMS.min(entries / (order * order)));
    for order in ORDERS {
        cpu::solve(bench, &systems(order, CPU_ENTRIES), cpu_target(order))?;
    }
    let Some(exec) = gpu else { return Ok(()) };
    let card = exec.start_gpu()?.card().clone();
    eprintln!("GPU cases run on {card}");
    let is_sm_90 = card.compute_capability() == (9, 0);
    for order in ORDERS {
        let targets = if is_sm_90 { sm_90_targets(order) } else { gpu::Targets::default() };
        gpu::solve_and_factorize(bench, &exec, &systems(order, GPU_ENTRIES), targets)?;
    }
    Ok(())
}
