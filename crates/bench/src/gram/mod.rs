//! The suite `gram`: its shapes and targets.

mod cpu;
mod faer_peers;
mod gpu;
mod vendor;

pub use faer_peers::faer_product;
pub use vendor::{Product, Vendor, multiply, scale_rows};

use crate::harness::{Bench, is_sm_90, real_gpu};
use crate::peak::simd_name;
use crate::problem::Problem;
use anyhow::{Context, Result};
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::ExecutorInternals;
use std::path::Path;

const SUITE: &str = "gram";

/// Rows, columns, and the targets against the fastest peer, the peak and a read of X.
fn cpu_cases() -> [(usize, usize, cpu::Targets); 4] {
    let targets = |fastest_peer, peak, bandwidth| cpu::Targets { fastest_peer, peak, bandwidth };
    // Wider vectors raise the peak, and do nothing for the read.
    let share_at_64 = if simd_name() == "AVX-512" { 0.55 } else { 0.7 };
    [
        (2_000_000, 16, targets(4.0, None, Some(0.7))),
        (500_000, 64, targets(3.0, Some(share_at_64), None)),
        (100_000, 256, targets(1.7, Some(0.8), None)),
        (20_000, 1024, targets(1.15, Some(0.8), None)),
    ]
}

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
    on_cpu(bench, python)?;
    let Some(exec) = gpu else { return Ok(()) };
    eprintln!("GPU cases run on {}", exec.start_gpu()?.card());
    GPU_CASES.into_iter().try_for_each(|(_, columns, _)| on_gpu(bench, &exec, columns, 1))?;
    let is_judged = is_sm_90(&exec)?;
    let targets = SOLVE_TARGETS.map(|target| is_judged.then_some(target));
    gpu::solve(bench, &exec, &Problem::new(SOLVE_SHAPE), targets)
}

pub fn on_cpu(bench: &mut Bench, python: Option<&Path>) -> Result<()> {
    let case = |(n, p, targets)| cpu::gram(bench, &Problem::new((n, p)), targets, python);
    cpu_cases().into_iter().try_for_each(case)
}

/// The case with these columns, and its rows divided by `divisor`.
pub fn on_gpu(bench: &mut Bench, exec: &Executor, columns: usize, divisor: usize) -> Result<()> {
    let case = GPU_CASES.into_iter().find(|&(_, p, _)| p == columns);
    let (n, p, target) = case.context("the suite has no case with these columns")?;
    gpu::gram(bench, exec, &Problem::new((n / divisor, p)), is_sm_90(exec)?.then_some(target))
}
