//! The suite `gram`: its shapes and targets.

mod cpu;
mod gpu;
mod vendor;

pub use cpu::faer_product;
pub use vendor::{multiply, scale_rows};

use crate::harness::{Bench, real_gpu};
use crate::problem::Problem;
use anyhow::Result;
use gramlin_device_runtime::internal::ExecutorInternals;
use std::path::Path;

const SUITE: &str = "gram";

/// Rows, columns, and the target against faer.
const CPU_CASES: [(usize, usize, f64); 4] =
    [(2_000_000, 16, 4.0), (500_000, 64, 4.0), (100_000, 256, 3.0), (20_000, 1024, 2.0)];

/// Rows, columns, and the target against cuBLAS on sm_90. Each design is about 1 GB.
const GPU_CASES: [(usize, usize, f64); 14] = [
    (8_000_000, 16, 3.4),
    (4_000_000, 32, 3.4),
    (2_000_000, 64, 3.4),
    (1_000_000, 128, 2.8),
    (500_000, 256, 2.1),
    (200_000, 512, 1.8),
    (100_000, 1024, 1.8),
    (50_000, 2048, 1.0),
    (32_000, 4096, 1.0),
    (16_000_000, 5, 1.4),
    (6_000_000, 20, 1.4),
    (1_200_000, 100, 1.4),
    (1_000_000, 130, 1.4),
    (400_000, 300, 1.4),
];

const SOLVE_SHAPE: (usize, usize) = (2_000_000, 64);

/// On sm_90, with the weights on the device, pinned, and in ordinary memory.
const SOLVE_TARGETS: [f64; 3] = [8.0, 5.0, 1.8];

pub fn run(bench: &mut Bench, python: Option<&Path>) -> Result<()> {
    let gpu = real_gpu("the GPU cases of gram")?;
    if python.is_none() {
        eprintln!("skipped NumPy and tabmat: no --python was given");
    }
    for (n, p, target) in CPU_CASES {
        cpu::gram(bench, &Problem::new((n, p)), target, python)?;
    }
    let Some(exec) = gpu else { return Ok(()) };
    let card = exec.start_gpu()?.card().clone();
    eprintln!("GPU cases run on {card}");
    let on_sm_90 = |target| (card.compute_capability() == (9, 0)).then_some(target);
    for (n, p, target) in GPU_CASES {
        gpu::gram(bench, &exec, &Problem::new((n, p)), on_sm_90(target))?;
    }
    gpu::solve(bench, &exec, &Problem::new(SOLVE_SHAPE), SOLVE_TARGETS.map(on_sm_90))
}
