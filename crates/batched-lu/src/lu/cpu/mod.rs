//! The CPU twin. Small systems go one to a lane, and larger ones fill the lanes by themselves.

mod across;
mod noise;
mod outcome;
mod square;
#[cfg(test)]
mod tests;
mod within;

pub(super) use noise::safe_share;

use super::settings::{Settings, Task};
use crate::float::is_f64;
use crate::job::{Job, code};
use crate::simd::{Float, Level, in_tasks};
use gramlin_core::{Result, Scalar};
use gramlin_device_runtime::internal::Threads;

/// Up to this order a system alone is quicker without vectors.
const MAX_ONE_LANE_ORDER: usize = 12;

/// All that a kernel is told.
#[derive(Clone, Copy)]
struct Work<T> {
    settings: Settings<T>,
    task: Task,
    job: Job<T>,
}

impl<T: Scalar> Work<T> {
    /// The work, once `T` is known to be `U`.
    #[inline]
    fn new<U: Scalar>(settings: &Settings<U>, task: Task, job: &Job<U>) -> Self {
        Self { settings: settings.cast(), task, job: job.cast() }
    }
}

/// Does the task, and returns the systems that failed with their codes, in ascending order.
///
/// # Safety
/// The job must hold host addresses of every operand that the task has, as [`Job`] describes, and
/// its order must be within the limit.
pub(crate) unsafe fn run<T: Scalar>(
    threads: &Threads,
    settings: &Settings<T>,
    task: Task,
    job: &Job<T>,
) -> Result<Vec<(usize, u32)>> {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        if is_f64::<T>() {
            BATCH_F64(Level::best(), threads, &Work::new(settings, task, job))
        } else {
            BATCH_F32(Level::best(), threads, &Work::new(settings, task, job))
        }
    }
}

/// Does the task for the job's first system, in place and on this thread, and returns its code.
///
/// # Safety
/// As for [`run`]. The matrix must be packed, and the task not [`Task::SolveOnce`].
#[inline]
pub(crate) unsafe fn run_alone<T: Scalar>(
    settings: &Settings<T>,
    task: Task,
    job: &Job<T>,
) -> Result<u32> {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        if is_f64::<T>() {
            ALONE_F64(Level::best(), &Work::new(settings, task, job))
        } else {
            ALONE_F32(Level::best(), &Work::new(settings, task, job))
        }
    }
}

type Batch<T> = unsafe fn(Level, &Threads, &Work<T>) -> Result<Vec<(usize, u32)>>;

// Through statics, the kernels are compiled here once and not in each crate that calls them.
static BATCH_F32: Batch<f32> = batch;
static BATCH_F64: Batch<f64> = batch;
static ALONE_F32: unsafe fn(Level, &Work<f32>) -> Result<u32> = alone;
static ALONE_F64: unsafe fn(Level, &Work<f64>) -> Result<u32> = alone;

/// # Safety
/// As for [`run`].
unsafe fn batch<T: Float>(
    level: Level,
    threads: &Threads,
    work: &Work<T>,
) -> Result<Vec<(usize, u32)>> {
    let Job { order, systems, rhs_count, .. } = work.job;
    // Moving an entry costs about as much as eight multiply-adds.
    let passes = if work.task == Task::Substitute { 8 } else { 8 + order / 3 };
    let work_each = (order * order).saturating_mul(rhs_count.saturating_add(passes));
    in_tasks(threads, systems, work_each, |systems, failures| {
        let report = &mut |system, code| failures.push(system, code);
        // SAFETY: the job is valid, and no other task has these systems.
        unsafe {
            if order <= across::MAX_ORDER {
                across::run::<T, false>(level, work, systems, report)
            } else {
                within::run(level, work, systems, report)
            }
        }
    })
}

/// # Safety
/// As for [`run_alone`].
unsafe fn alone<T: Float>(level: Level, work: &Work<T>) -> Result<u32> {
    if work.job.order > MAX_ONE_LANE_ORDER {
        // SAFETY: the job is valid, and its matrix packed.
        return unsafe { within::run_in_place(level, work) };
    }
    let mut outcome = code::SOLVED;
    let report = &mut |_, code| {
        outcome = code;
        Ok(())
    };
    // SAFETY: the job is valid.
    unsafe { across::run::<T, true>(level, work, 0..1, report) }?;
    Ok(outcome)
}
