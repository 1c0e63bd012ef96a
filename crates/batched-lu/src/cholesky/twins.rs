//! A Cholesky task, as the shared plumbing takes it.

use super::task::{Settings, Task};
use super::{cpu, gpu};
use crate::batch::Twins;
use crate::job::Job;
use gramlin_core::{Result, Scalar};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Threads};
use gramlin_policy::DispatchOp;

pub(super) struct CholeskyTwins {
    pub(super) settings: Settings,
    pub(super) task: Task,
}

impl<T: Scalar> Twins<T> for CholeskyTwins {
    fn op(&self, n: usize, batch: usize, rhs: usize) -> DispatchOp {
        if self.task.factors() {
            DispatchOp::SmallDenseBatchedPotrf { p: n, batch }
        } else {
            // Two triangular solves cost the same, whichever factorization made the triangles.
            DispatchOp::BatchedLuSubstitute { n, batch, rhs }
        }
    }

    unsafe fn cpu(&self, threads: &Threads, job: &Job<T>) -> Result<Vec<(usize, u32)>> {
        // SAFETY: the caller vouches for the job.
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
