//! An LU task, as the shared plumbing takes it.

use super::settings::{Settings, Task};
use super::{cpu, gpu};
use crate::batch::Twins;
use crate::job::Job;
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
        unsafe { cpu::run(threads, &self.settings, self.task, job) }
    }

    unsafe fn gpu(
        &self,
        call: &Call,
        job: &Job<T>,
        codes: &mut DeviceSlice<u32>,
        any_failed: &mut DeviceSlice<u32>,
    ) -> Result<()> {
        // SAFETY: as above.
        unsafe { gpu::run(call, &self.settings, self.task, job, codes, any_failed) }
    }
}
