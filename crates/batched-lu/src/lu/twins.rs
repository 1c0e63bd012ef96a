//! An LU task, as the shared plumbing takes it.

use super::settings::{Settings, Task};
use super::{cpu, gpu, refinement};
use crate::batch::Twins;
use crate::job::{Array, Job, RightHandSides};
use gramlin_core::{Result, Scalar};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Threads};
use gramlin_policy::DispatchOp;

pub(super) struct LuTwins<T> {
    settings: Settings<T>,
    task: Task,
}

impl<T: Scalar> LuTwins<T> {
    pub(super) fn new(settings: Settings<T>, task: Task) -> Result<Self> {
        settings.check().map(|()| Self { settings, task })
    }

    /// The job's right-hand sides, if their solutions are to be refined.
    fn refined(&self, job: &Job<T>) -> Option<Array<T>> {
        let refines = self.settings.refines && self.task != Task::Substitute && job.rhs_count > 0;
        if let (true, RightHandSides::Given(b)) = (refines, job.rhs) { Some(b) } else { None }
    }
}

impl<T: Scalar> Twins<T> for LuTwins<T> {
    fn op(&self, n: usize, batch: usize, rhs: usize) -> DispatchOp {
        match self.task {
            Task::Factorize | Task::SolveOnce => DispatchOp::BatchedLuFactor { n, batch, rhs },
            Task::Substitute => DispatchOp::BatchedLuSubstitute { n, batch, rhs },
        }
    }

    unsafe fn cpu(&self, threads: &Threads, job: &Job<T>) -> Result<Vec<(usize, u32)>> {
        // SAFETY: the caller vouches for the job, and the settings were checked.
        unsafe {
            match self.refined(job) {
                Some(b) => refinement::cpu::run(threads, &self.settings, self.task, job, b),
                None => cpu::run(threads, &self.settings, self.task, job),
            }
        }
    }

    unsafe fn gpu(
        &self,
        call: &Call,
        job: &Job<T>,
        codes: &mut DeviceSlice<u32>,
        any_failed: &mut DeviceSlice<u32>,
    ) -> Result<()> {
        let Self { settings, task } = self;
        // SAFETY: as above.
        unsafe {
            match self.refined(job) {
                Some(b) => refinement::gpu::run(call, settings, (*task, job, b), codes, any_failed),
                None => gpu::run(call, settings, *task, job, codes, any_failed),
            }
        }
    }
}
