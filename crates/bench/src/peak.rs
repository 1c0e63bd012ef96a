//! Code that only multiplies and adds, as the measure of the CPU's peak.

use crate::harness::{Side, timed};
use anyhow::{Result, ensure};
use gramlin_device_runtime::internal::Threads;
use pulp::{Arch, Simd, WithSimd};
use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The multiply-adds of a task. Every count of lanes and chains divides it.
const TASK: u64 = 3 << 22;
/// Enough that waking the threads takes no share of the time.
const TASKS_A_THREAD: usize = 64;

/// The widest vector instructions that this CPU has, which are those that gramlin uses.
pub fn simd_name() -> &'static str {
    struct Name;
    impl WithSimd for Name {
        type Output = &'static str;

        fn with_simd<S: Simd>(self, _: S) -> &'static str {
            match S::F64_LANES {
                8 => "AVX-512",
                4 => "AVX2",
                2 => "NEON",
                _ => "no SIMD",
            }
        }
    }
    Arch::new().dispatch(Name)
}

/// The time that `count` multiply-adds take when all the threads do nothing else.
pub fn multiply_adds(threads: &Threads, count: f64) -> Result<Side<'_>> {
    let tasks = TASKS_A_THREAD * threads.count();
    let planned = tasks as u64 * TASK;
    let mut run = timed(move || {
        let done = AtomicU64::new(0);
        threads.for_each(0..tasks, |_| _ = done.fetch_add(Arch::new().dispatch(Task), Relaxed));
        anyhow::Ok(done.into_inner())
    });
    let scaled = move || run().map(|(done, time)| (done, time.mul_f64(count / planned as f64)));
    let route = format!("{:.2} GFLOP in {}", 2e-9 * count, simd_name());
    Side::new("peak").route(route, scaled, |done| {
        ensure!(done == planned, "it made {done} multiply-adds, not {planned}");
        Ok(())
    })
}

/// Adds 1 · 1 to sums in registers, and gives their total.
struct Task;

impl WithSimd for Task {
    type Output = u64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> u64 {
        // More independent chains than the units times their latency, and few enough not to spill.
        if S::REGISTER_COUNT >= 32 { in_chains::<S, 24>(simd) } else { in_chains::<S, 12>(simd) }
    }
}

#[inline(always)]
fn in_chains<S: Simd, const CHAINS: usize>(simd: S) -> u64 {
    let [left, right] = black_box([simd.splat_f64s(1.0); 2]);
    let mut sums = black_box([simd.splat_f64s(0.0); CHAINS]);
    for _ in 0..TASK as usize / (CHAINS * S::F64_LANES) {
        for sum in &mut sums {
            *sum = simd.mul_add_e_f64s(left, right, *sum);
        }
    }
    let mut total = 0.0;
    for sum in sums {
        total += simd.reduce_sum_f64s(sum);
    }
    total as u64
}
