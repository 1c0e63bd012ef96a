//! The CPU twin: one system in each SIMD lane, and ranges of systems on threads.

mod arithmetic;
mod log_determinant;
mod solver;

use super::task::{Settings, Task, given_rhs};
use crate::float::is_f64;
use crate::job::{Array, Job, code};
use crate::simd::{Float, Level, in_tasks};
use gramlin_core::{Result, Scalar};
use gramlin_device_runtime::internal::Threads;
use log_determinant::LogDeterminants;
use solver::Solver;

const MAX_IDLE_LANES_ORDER: usize = 128;
const MIN_BUSY_LANES: usize = 4;

/// A job that is valid for its task, as [`run`] was promised.
struct Work<T> {
    settings: Settings,
    task: Task,
    job: Job<T>,
    rhs: Array<T>,
}

// SAFETY: `rhs` is the job's own, and a job is `Sync`.
unsafe impl<T: Send + Sync> Sync for Work<T> {}

/// Does `task`, and returns the systems that failed with their codes, in ascending order.
///
/// # Safety
/// The job's addresses must be the host's, and writable where the task writes.
pub(crate) unsafe fn run<T: Scalar>(
    threads: &Threads,
    settings: &Settings,
    task: Task,
    job: &Job<T>,
) -> Result<Vec<(usize, u32)>> {
    if is_f64::<T>() {
        run_f64(threads, &Work::new(settings, task, job.cast())?)
    } else {
        run_f32(threads, &Work::new(settings, task, job.cast())?)
    }
}

// These two are not generic, so that they are compiled here and not in each crate that calls them.
#[inline(never)]
fn run_f64(threads: &Threads, work: &Work<f64>) -> Result<Vec<(usize, u32)>> {
    work.run(threads)
}

#[inline(never)]
fn run_f32(threads: &Threads, work: &Work<f32>) -> Result<Vec<(usize, u32)>> {
    work.run(threads)
}

impl<T: Float> Work<T> {
    fn new(settings: &Settings, task: Task, job: Job<T>) -> Result<Self> {
        Ok(Self { settings: *settings, task, job, rhs: given_rhs(&job)? })
    }

    fn run(&self, threads: &Threads) -> Result<Vec<(usize, u32)>> {
        let (work, level) = (self, Level::best());
        in_tasks(threads, self.job.systems, self.work_each(), |systems, failures| match work.task {
            Task::LogDeterminant => {
                level.dispatch_one_lane(LogDeterminants { work, systems, failures })
            }
            // Every lane takes room for a matrix, whether it has a system or not.
            _ if work.job.order > MAX_IDLE_LANES_ORDER && systems.len() < MIN_BUSY_LANES => {
                level.dispatch_one_lane(Solver { work, systems, failures })
            }
            _ => level.dispatch(Solver { work, systems, failures }),
        })
    }

    /// In multiply-adds, with a root or a logarithm worth about this many.
    fn work_each(&self) -> usize {
        const SLOW_STEP: usize = 16;
        let n = self.job.order;
        if self.task == Task::LogDeterminant {
            return SLOW_STEP * (n + 1);
        }
        let passes = self.job.rhs_count + 1 + if self.task.factors() { n / 6 } else { 0 };
        (n * n).saturating_mul(passes).saturating_add(SLOW_STEP * n)
    }
}

/// The code of the first entry of a factor's diagonal that is not positive and finite.
#[inline(always)]
fn check_diagonal<T: Float>(diagonal: impl Iterator<Item = T>) -> u32 {
    for (column, entry) in (0..).zip(diagonal) {
        if !entry.is_finite() {
            return code::NON_FINITE_MATRIX | column << code::KIND_BITS;
        } else if entry <= T::ZERO {
            return code::NOT_POSITIVE_DEFINITE | column << code::KIND_BITS;
        }
    }
    code::SOLVED
}
