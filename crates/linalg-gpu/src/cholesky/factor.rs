//! The factor object.

use super::cpu::HostFactor;
use super::gpu::DeviceFactor;
use super::{
    Implicit, RIGHT_HAND_SIDES, check_order, check_result, check_rhs_shape, checked_rhs,
    finite_solution, implicit,
};
use crate::matrix::{AsMatrix, AsMatrixMut, Contents, Matrices, MatricesMut, Part, zeros};
use crate::symmetric::mirror_lower;
use faer::{Mat, MatRef};
use gramlin_core::internal::{check_len, non_finite};
use gramlin_core::{Error, Result};
use gramlin_device_runtime::internal::{Call, ExecutorInternals, Staged};
use gramlin_device_runtime::{AsVector, Executor};
use std::fmt;
use std::sync::Arc;

/// The Cholesky factor of a positive definite matrix H, kept where it was made. It comes from
/// [`cholesky()`](crate::cholesky()) or [`ResidentGram::factor`](crate::ResidentGram::factor).
///
/// A factor on a GPU has no copy on the host, so a failure of the device is returned as an error on
/// every executor.
pub struct CholeskyFactor {
    pub(super) storage: Storage,
    pub(super) exec: Executor,
    pub(super) order: usize,
    pub(super) log_det: f64,
}

pub(super) enum Storage {
    Host(HostFactor),
    Device(DeviceFactor),
    Implicit(Arc<dyn Implicit>),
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

    /// Whether it is in GPU memory.
    pub fn is_on_gpu(&self) -> bool {
        matches!(self.storage, Storage::Device(_))
    }

    /// The lower triangular L with LLᵀ = H, on the host, with zeros above its diagonal.
    ///
    /// # Errors
    /// [`Error::TooLarge`] above order 46,340, which a fit's factor can pass, and when memory runs out or
    /// the device fails.
    pub fn lower(&self) -> Result<Mat<f64>> {
        check_order("the order of the factor", self.order)?;
        let mut lower = zeros(self.order, self.order)?;
        self.lower_into(&mut lower).map(|()| lower)
    }

    /// [`Self::lower`], written to `out`. When that lies with the factor, nothing crosses the bus.
    ///
    /// # Errors
    /// As [`Self::lower`], and [`Error::ShapeMismatch`] unless `out` has the shape of H.
    pub fn lower_into(&self, mut out: impl AsMatrixMut) -> Result<()> {
        let mut out = out.matrices_mut();
        check_output(&out, (self.order, self.order))?;
        match &self.storage {
            Storage::Host(factor) => out.write_on_host(Contents::Replaced, |out| {
                let mut out = out.into_item(0);
                out.fill(0.0);
                out.copy_from_triangular_lower(factor.lower());
                Ok(())
            }),
            Storage::Device(factor) => {
                factor.gpu().enter("lower", |call| factor.lower_into(call, &mut out))
            }
            Storage::Implicit(_) => {
                let lower = implicit::lower_from_inverse(&self.exec, self.inverse()?)?;
                out.write_on_host(Contents::Replaced, |out| {
                    out.into_item(0).copy_from(&lower);
                    Ok(())
                })
            }
        }
    }

    /// H⁻¹·`rhs`.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`] for an operand of the wrong shape; [`Error::NonFinite`], which names
    /// its entry, or else an overflow; and when memory runs out or the device fails.
    pub fn solve(&self, rhs: &(impl AsVector + ?Sized)) -> Result<Vec<f64>> {
        let rhs = rhs.operand();
        let rhs = &*checked_rhs(self.order, &rhs)?;
        finite_solution(match &self.storage {
            Storage::Host(factor) => factor.solve(self.exec.threads(), rhs)?,
            Storage::Device(factor) => {
                factor.gpu().enter("solve", |call| factor.solve(call, rhs))?
            }
            Storage::Implicit(factor) => factor.solve(rhs)?,
        })
    }

    /// H⁻¹·`rhs`, on the host, for a right-hand side in each column.
    ///
    /// # Errors
    /// As [`Self::solve`].
    pub fn solve_many(&self, rhs: impl AsMatrix) -> Result<Mat<f64>> {
        check_rhs_shape(self.order, rhs.matrices())?;
        let mut solution = zeros(self.order, rhs.matrices().shape().1)?;
        self.solve_many_into(rhs, &mut solution).map(|()| solution)
    }

    /// [`Self::solve_many`], written to `out`, whose entries are unspecified after a failure. What
    /// lies with the factor does not cross the bus.
    ///
    /// # Errors
    /// As [`Self::solve`], and `out` must have the shape of `rhs`.
    pub fn solve_many_into(&self, rhs: impl AsMatrix, mut out: impl AsMatrixMut) -> Result<()> {
        let (rhs, mut out) = (rhs.matrices(), out.matrices_mut());
        check_rhs_shape(self.order, rhs)?;
        check_output(&out, rhs.shape())?;
        if rhs.geometry().is_empty() {
            return Ok(());
        }
        let outcome = match &self.storage {
            Storage::Host(factor) => factor.solve_many(self.exec.threads(), rhs, &mut out),
            Storage::Device(factor) => {
                factor.gpu().enter("solve_many", |call| factor.solve_many(call, rhs, &mut out))
            }
            Storage::Implicit(factor) => out.write_on_host(Contents::Replaced, |mut solution| {
                solution.assign(rhs)?;
                implicit::solve_in_place(&**factor, solution.into_item(0))
            }),
        };
        // A NaN or an infinity always reaches the solution, so only a failure is worth a search.
        if matches!(outcome, Err(Error::NonFinite { .. })) {
            rhs.check_finite(RIGHT_HAND_SIDES, Part::All)?;
        }
        outcome
    }

    /// H⁻¹, exactly symmetric.
    ///
    /// # Errors
    /// [`Error::NonFinite`] if it overflows, and the errors of [`Self::lower`].
    pub fn inverse(&self) -> Result<Mat<f64>> {
        let mut inverse = match &self.storage {
            Storage::Host(factor) => factor.lower_inverse(self.exec.threads())?,
            Storage::Device(factor) => {
                factor.gpu().enter("inverse", |call| factor.inverse(call))?
            }
            Storage::Implicit(factor) => {
                check_order("the order of the inverse", self.order)?;
                let mut inverse = zeros(self.order, self.order)?;
                inverse.diagonal_mut().fill(1.0);
                implicit::solve_in_place(&**factor, inverse.as_mut()).map(|()| inverse)?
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
    ///
    /// # Errors
    /// As [`Self::solve`].
    pub fn trace_of_solve(&self, matrix: impl AsMatrix) -> Result<f64> {
        let matrix = matrix.matrices();
        check_len("the number of rows of the matrix", self.order, matrix.shape().0)?;
        check_len("the number of columns of the matrix", self.order, matrix.shape().1)?;
        matrix.check_finite("the matrix", Part::All)?;
        let trace = match &self.storage {
            Storage::Host(factor) => factor.trace_of_solve(self.exec.threads(), matrix)?,
            Storage::Device(factor) => {
                factor.gpu().enter("trace_of_solve", |call| factor.trace_of_solve(call, matrix))?
            }
            Storage::Implicit(_) => {
                self.solve_many(matrix.to_host()?.view())?.diagonal().column_vector().sum()
            }
        };
        if trace.is_finite() { Ok(trace) } else { Err(non_finite("the trace", None)) }
    }

    /// [`Self::solve`] for a checked `rhs`, from within a call on the GPU that holds the factor.
    pub(crate) fn solve_within(&self, call: &Call, rhs: &[f64]) -> Result<Vec<f64>> {
        match &self.storage {
            Storage::Device(factor) if factor.gpu() == call.gpu() => {
                finite_solution(factor.solve(call, rhs)?)
            }
            _ => self.solve(rhs),
        }
    }

    /// The coordinates that it solves in, unless they are H's own.
    pub(crate) fn basis(&self) -> Option<&super::Basis> {
        match &self.storage {
            Storage::Host(factor) => factor.1.as_deref(),
            _ => None,
        }
    }

    /// Lends L to the CPU. Its entries above the diagonal mean nothing.
    pub(crate) fn lend_on_host<R>(&self, work: impl FnOnce(MatRef<f64>) -> Result<R>) -> Result<R> {
        match &self.storage {
            Storage::Host(factor) => work(factor.lower()),
            _ => work(self.lower()?.as_ref()),
        }
    }

    /// L on the call's device, packed by columns. Its entries above the diagonal mean nothing.
    pub(crate) fn stage<'a>(&'a self, call: &'a Call) -> Result<Staged<'a, f64>> {
        match &self.storage {
            Storage::Device(factor) if factor.gpu() == call.gpu() => factor.square(call),
            _ => self.lend_on_host(|lower| {
                let mut room = call.scratch(self.order * self.order)?;
                Matrices::from(lower).pack_on_device(call, room.slice_mut())?;
                Ok(Staged::Copied(room))
            }),
        }
    }
}

fn check_output(out: &MatricesMut, (rows, columns): (usize, usize)) -> Result<()> {
    check_len("the number of rows of the output", rows, out.as_ref().shape().0)?;
    check_len("the number of columns of the output", columns, out.as_ref().shape().1)
}

impl fmt::Debug for CholeskyFactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CholeskyFactor")
            .field("order", &self.order)
            .field("log_det", &self.log_det)
            .field("on_gpu", &self.is_on_gpu())
            .finish_non_exhaustive()
    }
}
