//! xᵢᵀH⁻¹xᵢ for each row of a design, as the squared length of L⁻¹xᵢ.

mod cpu;
mod gpu;

use crate::cholesky::Basis;
use crate::design::{OnDevice, OnHost};
use crate::matrix::zeros;
use crate::{AsVectorMut, CholeskyFactor, Design, Result};
use gramlin_core::internal::{check_len, zeroed_vec};
use gramlin_device_runtime::internal::{Call, ExecutorInternals, Storage};
use std::cell::RefCell;

const LEVERAGES: &str = "the leverages";

impl Design<'_> {
    /// xᵢᵀH⁻¹xᵢ for each row xᵢ, less any shift, where `factor` is that of H.
    ///
    /// With H = XᵀWX + S, the hat matrix's diagonal is wᵢ times this. The work runs where the design
    /// lies, a bounded run of rows at a time, and a factor that lies elsewhere is copied over. With
    /// factors or sparse columns it runs on the host.
    ///
    /// It is ‖L⁻¹xᵢ‖², which is never negative. On a GPU, up to 32 columns take one kernel that reads X once, and
    /// more take cuBLAS and up to 32 MiB of scratch.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless the factor's order is p;
    /// [`Error::NonFinite`](crate::Error::NonFinite), which names the entry of X, or else an
    /// overflow; and when memory runs out or the device fails.
    ///
    /// ```
    /// use gramlin_linalg_gpu::{Design, Executor, Penalty, faer::mat};
    ///
    /// let x = mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]];
    /// let design = Design::new(&Executor::auto()?, &x)?;
    /// let factor = design.resident_gram(&[1.0; 3])?.factor(&Penalty::None)?;
    /// let trace: f64 = design.leverages(&factor)?.iter().sum();
    /// assert!((trace - 2.0).abs() < 1e-14);
    /// # Ok::<(), gramlin_linalg_gpu::Error>(())
    /// ```
    pub fn leverages(&self, factor: &CholeskyFactor) -> Result<Vec<f64>> {
        self.check_factor(factor)?;
        let mut leverages = zeroed_vec(self.nrows())?;
        self.leverages_to(factor, Storage::Host(&mut leverages)).map(|()| leverages)
    }

    /// [`Design::leverages`], written to `out`. When that and the factor lie with a resident
    /// design, nothing crosses the bus.
    ///
    /// # Errors
    /// As [`Design::leverages`], and `out` must have n entries. They are unspecified after a failure.
    pub fn leverages_into(
        &self,
        factor: &CholeskyFactor,
        out: &mut (impl AsVectorMut + ?Sized),
    ) -> Result<()> {
        self.check_factor(factor)?;
        check_len("the length of the output", self.nrows(), out.operand().len())?;
        self.leverages_to(factor, out.writable())
    }

    fn check_factor(&self, factor: &CholeskyFactor) -> Result<()> {
        check_len("the order of the factor", self.ncols(), factor.order())
    }

    fn leverages_in_basis(&self, basis: &Basis, out: &mut [f64]) -> Result<()> {
        const RUN_ROWS: usize = 1024;
        let (threads, p) = (self.executor().threads(), self.ncols());
        self.for_each_host_run(0..self.nrows(), RUN_ROWS, |rows, run| {
            let mut mapped = zeros(rows.len(), p)?;
            basis.rows_in(threads, run.stored(), self.host_shift(), mapped.as_mut())?;
            cpu::leverages(
                threads,
                OnHost { x: mapped.as_ref(), shift: None },
                basis.inner.as_ref(),
                &mut out[rows],
            )
        })?;
        if out.iter().all(|leverage| leverage.is_finite()) {
            return Ok(());
        }
        if let Some(blocks) = self.blocks() {
            return Err(blocks.blame(LEVERAGES));
        }
        self.run("leverages", |x| Err(x.blame(LEVERAGES)), |call, x| Err(x.blame(call, LEVERAGES)))
    }

    fn leverages_to(&self, factor: &CholeskyFactor, mut out: Storage<f64>) -> Result<()> {
        if let Some(basis) = factor.basis() {
            return out.write_on_host(|out| self.leverages_in_basis(basis, out));
        }
        if let Some(blocks) = self.blocks() {
            return out.write_on_host(|out| {
                factor.lend_on_host(|lower| blocks.leverages(lower, out))?;
                let is_finite = out.iter().all(|leverage| leverage.is_finite());
                if is_finite { Ok(()) } else { Err(blocks.blame(LEVERAGES)) }
            });
        }
        // Either twin may write it, and the CPU's runs after the GPU's has failed.
        let out = RefCell::new(out);
        let on_host = |design: OnHost| {
            out.borrow_mut().write_on_host(|out| {
                let threads = self.executor().threads();
                factor.lend_on_host(|lower| cpu::leverages(threads, design, lower, out))?;
                let is_finite = out.iter().all(|leverage| leverage.is_finite());
                if is_finite { Ok(()) } else { Err(design.blame(LEVERAGES)) }
            })
        };
        let on_device = |call: &Call, design: OnDevice| {
            let (lower, mut flag) = (factor.stage(call)?, call.mapped_output(1)?);
            design.for_each_panel(call, |rows, view| {
                out.borrow_mut().write_on_device(call, rows, |out| {
                    gpu::leverages(call, view, design.shift, lower.slice(), out, flag.slice_mut())
                })
            })?;
            if flag.read()? == [0] { Ok(()) } else { Err(design.blame(call, LEVERAGES)) }
        };
        self.run("leverages", on_host, on_device)
    }
}
