//! Estimates of 1 / (‖A‖₁ ‖A⁻¹‖₁) from kept factors, in `f64` for either type.
//!
//! ‖A‖₁ comes from the product LU, so a factorization pays nothing for it. Neither norm depends on
//! the order of the rows, so the pivots are not read.

mod cpu;

use super::gpu::ACCURACY;
use crate::Failure;
use crate::batch::{Operand, Stored, Twins, launch_over};
use crate::float::from_f64;
use crate::job::Job;
use gramlin_core::internal::zeroed_vec;
use gramlin_core::{Layout, Result, Scalar};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Threads};
use gramlin_policy::DispatchOp;

pub(super) fn of_each<T: Scalar>(stored: &Stored<T>, layout: Layout) -> Result<Vec<T>> {
    let mut estimates = zeroed_vec::<T>(stored.systems)?;
    let request = stored.request().results(1, Operand::written(&mut estimates));
    let twins = Estimate { is_transposed: layout == Layout::RowMajor };
    // SAFETY: the factors and the estimates are packed, and only the estimates are written.
    let _no_failures = unsafe { stored.run(request, &twins) }?;
    for (system, failure) in stored.status.failures() {
        let is_singular = matches!(failure, Failure::Singular { .. });
        estimates[system] = from_f64(if is_singular { 0.0 } else { f64::NAN });
    }
    Ok(estimates)
}

/// Its operands must be packed.
struct Estimate {
    /// Whether the factors are those of Aᵀ.
    is_transposed: bool,
}

impl<T: Scalar> Twins<T> for Estimate {
    fn op(&self, n: usize, batch: usize, rhs: usize) -> DispatchOp {
        DispatchOp::BatchedLuFactor { n, batch, rhs }
    }

    unsafe fn cpu(&self, threads: &Threads, job: &Job<T>) -> Result<Vec<(usize, u32)>> {
        let Job { order, systems, .. } = *job;
        // SAFETY: the operands are packed and apart, and the estimates were lent to be written.
        let (factors, estimates) = unsafe {
            (
                std::slice::from_raw_parts(job.matrices.address, systems * order * order),
                std::slice::from_raw_parts_mut(job.solutions.address, systems),
            )
        };
        cpu::estimate(threads, order, self.is_transposed, factors, estimates).map(|()| Vec::new())
    }

    unsafe fn gpu(
        &self,
        call: &Call,
        job: &Job<T>,
        _: &mut DeviceSlice<u32>,
        _: &mut DeviceSlice<u32>,
    ) -> Result<()> {
        let (Job { order, systems, .. }, transposed) = (*job, u32::from(self.is_transposed));
        let (estimates, factors) = (job.solutions.address.addr(), job.matrices.address.addr());
        let mut vectors = call.scratch::<f64>(systems * order)?;
        // SAFETY: the arguments are the kernels', the operands are packed, and each system has a vector.
        unsafe {
            let arguments = (vectors.slice_mut(), factors, order as u32, systems, transposed);
            launch_over::<T>(
                call,
                &ACCURACY,
                ["line_sums_f32", "line_sums_f64"],
                systems * order,
                arguments,
            )?;
            let arguments =
                (estimates, vectors.slice_mut(), factors, order as u32, systems, transposed);
            launch_over::<T>(
                call,
                &ACCURACY,
                ["condition_f32", "condition_f64"],
                systems,
                arguments,
            )
        }
    }
}
