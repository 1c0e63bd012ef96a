//! The GPU twin: one launch for a whole batch, unless right-hand sides far outnumber systems.

mod batch;
mod modules;
mod plan;
mod spread;
#[cfg(test)]
mod tests;

pub(super) use modules::ACCURACY;

use super::settings::{Settings, Task};
use crate::job::Job;
use batch::Batch;
use gramlin_core::{Result, Scalar};
use gramlin_device_runtime::internal::{Call, DeviceSlice};
use plan::{Limits, Plan, Request, Route};

/// Queues the task. It writes every system's code, and 1 to `any_failed` if some code is not 0.
///
/// # Safety
/// The job's addresses must be the device's, and `codes` must have an element for each system.
pub(crate) unsafe fn run<T: Scalar>(
    call: &Call,
    settings: &Settings<T>,
    task: Task,
    job: &Job<T>,
    codes: &mut DeviceSlice<u32>,
    any_failed: &mut DeviceSlice<u32>,
) -> Result<()> {
    // SAFETY: the caller's promises are passed on.
    unsafe { run_within(&Limits::of(call.card()), call, settings, task, job, codes, any_failed) }
}

/// # Safety
/// As for [`run`].
unsafe fn run_within<T: Scalar>(
    limits: &Limits,
    call: &Call,
    settings: &Settings<T>,
    task: Task,
    job: &Job<T>,
    codes: &mut DeviceSlice<u32>,
    any_failed: &mut DeviceSlice<u32>,
) -> Result<()> {
    // SAFETY: the caller vouches for the job, and `spread` makes only parts of it.
    let launch = |task,
                  job: &Job<T>,
                  codes: &mut DeviceSlice<u32>,
                  any_failed: &mut DeviceSlice<u32>| unsafe {
        launch(limits, call, settings, task, job, codes, any_failed)
    };
    if spread::pays(job) {
        spread::run(call, task, job, codes, any_failed, launch)
    } else {
        launch(task, job, codes, any_failed)
    }
}

/// # Safety
/// As for [`run`].
unsafe fn launch<T: Scalar>(
    limits: &Limits,
    call: &Call,
    settings: &Settings<T>,
    task: Task,
    job: &Job<T>,
    codes: &mut DeviceSlice<u32>,
    any_failed: &mut DeviceSlice<u32>,
) -> Result<()> {
    let plan = Plan::new(limits, &Request::new(settings, task, job))?;
    let batch = Batch::new(settings, task, job, codes, any_failed);
    let (ptx, shape) = (modules::of::<T>(plan.route), plan.shape);
    // SAFETY: the arguments are those of the route's kernel, the plan gives it the shared memory
    // and scratch that it needs, and the caller vouches for the job.
    unsafe {
        match plan.route {
            Route::Thread { .. } => call.launch(ptx, "lu_thread", shape, (batch,)),
            Route::Group { tile_size, .. } => {
                call.launch(ptx, "lu_group", shape, (batch, tile_size))
            }
            Route::Shared => call.launch(ptx, "lu_shared", shape, (batch,)),
            Route::Global { threads, scratch } => {
                let mut scratch = (scratch > 0).then(|| call.scratch::<T>(scratch)).transpose()?;
                let scratch =
                    scratch.as_mut().map_or(DeviceSlice::empty(), |held| held.slice_mut());
                let kernel = if threads as usize <= plan::WARP { "lu_warp" } else { "lu_block" };
                call.launch(ptx, kernel, shape, (batch, threads, scratch))
            }
            Route::Large { threads, scratch } => {
                let mut scratch = call.scratch::<T>(scratch)?;
                call.launch(ptx, "lu_large", shape, (batch, threads, scratch.slice_mut()))
            }
        }
    }
}
