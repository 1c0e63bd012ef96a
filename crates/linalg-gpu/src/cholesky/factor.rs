//! The factor object.

use super::cpu::HostFactor;
use super::gpu::DeviceFactor;
use super::symmetry::mirror_lower;
use super::{check_many_rhs, check_result, checked_rhs, finite_solution, finite_solutions};
use crate::matrix::{IntoMatRef, check_finite};
use faer::Mat;
use gramlin_core::Result;
use gramlin_core::internal::{check_len, non_finite};
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_device_runtime::{AsVector, Executor};
use std::fmt;

/// The Cholesky factor of a positive definite matrix H, kept where it was made.
///
/// Every method checks its operand's shape and that it is finite, and gives
/// [`Error::NonFinite`](crate::Error::NonFinite) if its result overflows. A factor on a GPU has no
/// copy on the host, so a failure of the device is returned as an error on every executor.
pub struct CholeskyFactor {
    pub(super) storage: Storage,
    pub(super) exec: Executor,
    pub(super) order: usize,
    pub(super) log_det: f64,
}

pub(super) enum Storage {
    Host(HostFactor),
    Device(DeviceFactor),
}

impl CholeskyFactor {
    /// The number of rows of H, and of columns.
    pub fn order(&self) -> usize {
        self.order
    }

    /// The natural logarithm of H's determinant. It was taken during the factorization.
    pub fn log_det(&self) -> f64 {
        self.log_det
    }

    /// H⁻¹·`rhs`.
    pub fn solve(&self, rhs: &(impl AsVector + ?Sized)) -> Result<Vec<f64>> {
        let rhs = rhs.operand();
        let rhs = &*checked_rhs(self.order, &rhs)?;
        finite_solution(match &self.storage {
            Storage::Host(factor) => factor.solve(self.exec.threads(), rhs),
            Storage::Device(factor) => {
                factor.gpu().enter("solve", |call| factor.solve(call, rhs))?
            }
        })
    }

    /// H⁻¹·`rhs`, for a right-hand side in each column, in any layout.
    pub fn solve_many<'a>(&self, rhs: impl IntoMatRef<'a>) -> Result<Mat<f64>> {
        let rhs = rhs.into_mat_ref();
        check_many_rhs(self.order, rhs)?;
        finite_solutions(match &self.storage {
            Storage::Host(factor) => factor.solve_many(self.exec.threads(), rhs)?,
            Storage::Device(factor) => {
                factor.gpu().enter("solve_many", |call| factor.solve_many(call, rhs))?
            }
        })
    }

    /// H⁻¹, exactly symmetric.
    pub fn inverse(&self) -> Result<Mat<f64>> {
        let mut inverse = match &self.storage {
            Storage::Host(factor) => factor.lower_inverse(self.exec.threads())?,
            Storage::Device(factor) => {
                factor.gpu().enter("inverse", |call| factor.inverse(call))?
            }
        };
        mirror_lower(inverse.as_mut());
        check_result("the inverse", inverse.as_ref())?;
        Ok(inverse)
    }

    /// trace(H⁻¹·`matrix`), for any square matrix of H's order. Only the trace leaves the GPU.
    ///
    /// With the penalty S as `matrix`, the order less this trace is the fit's effective degrees of
    /// freedom.
    pub fn trace_of_solve<'a>(&self, matrix: impl IntoMatRef<'a>) -> Result<f64> {
        let matrix = matrix.into_mat_ref();
        check_len("the number of rows of the matrix", self.order, matrix.nrows())?;
        check_len("the number of columns of the matrix", self.order, matrix.ncols())?;
        check_finite("the matrix", matrix)?;
        let trace = match &self.storage {
            Storage::Host(factor) => factor.trace_of_solve(self.exec.threads(), matrix)?,
            Storage::Device(factor) => {
                factor.gpu().enter("trace_of_solve", |call| factor.trace_of_solve(call, matrix))?
            }
        };
        if trace.is_finite() { Ok(trace) } else { Err(non_finite("the trace", None)) }
    }
}

impl fmt::Debug for CholeskyFactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CholeskyFactor")
            .field("order", &self.order)
            .field("log_det", &self.log_det)
            .field("on_gpu", &matches!(self.storage, Storage::Device(_)))
            .finish_non_exhaustive()
    }
}
