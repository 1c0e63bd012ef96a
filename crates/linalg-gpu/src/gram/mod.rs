//! The weighted Gram and the normal equations.

mod accumulator;
mod cpu;
mod cross;
mod gpu;
mod joint;
mod resident;
mod sums;

pub use accumulator::GramAccumulator;
pub(crate) use cpu::{Weigher, triangle, weighed_gram, xt_diag_y as host_cross};
pub use cross::xt_diag_y;
pub(crate) use cross::{FIRST, SECOND};
pub(crate) use gpu::{GramSum, narrow_tile, scratch_bytes};
pub use resident::ResidentGram;
pub(crate) use {cpu::gram as host_gram, gpu::add_panel as add_panel_gram};

use crate::design::{OnDevice, OnHost};
use crate::matrix::{check_finite_vector, download_matrix, zeros};
use crate::{AsVector, Design, Error, Penalty, Result, cholesky};
use faer::Mat;
use gramlin_core::internal::check_len;
use gramlin_device_runtime::internal::{Call, DeviceSlice, ExecutorInternals, Operand, Readback};
use sums::Sums;

pub(crate) const WEIGHTS: &str = "the weights";
pub(crate) const GRAM: &str = "the Gram matrix";

impl Design<'_> {
    /// Xᵀ diag(w) X, exactly symmetric. Weights may be zero or negative.
    ///
    /// The bits do not depend on where the weights lie, on X's layout or on the number of threads.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`] unless there is one weight for each row; [`Error::NonFinite`], which
    /// names the entry of the weights or of X, or else an overflow; [`Error::TooLarge`] above 46,340
    /// columns; and the device's errors.
    pub fn gram(&self, weights: &(impl AsVector + ?Sized)) -> Result<Mat<f64>> {
        let (weights, p) = (self.weights(weights)?, self.ncols());
        if let Some(blocks) = self.blocks() {
            return blocks.gram(&weights);
        }
        let on_device = |call: &Call, design: OnDevice| {
            let (mut resident, mut gram) = (call.scratch(p * p)?, zeros(p, p)?);
            let queued = QueuedGram::new(call, design, &weights, resident.slice_mut())?;
            download_matrix(call, resident.slice(), gram.as_mut())?;
            queued.check().map(|()| gram)
        };
        self.run("gram", |design| self.gram_on_host(design, &weights), on_device)
    }

    /// Xᵀ diag(w) X, left where it was made, to factor under any number of penalties.
    ///
    /// # Errors
    /// As [`Design::gram`].
    pub fn resident_gram(&self, weights: &(impl AsVector + ?Sized)) -> Result<ResidentGram> {
        let (weights, p, executor) = (self.weights(weights)?, self.ncols(), self.executor());
        if let Some(blocks) = self.blocks() {
            return ResidentGram::beside(self, blocks.gram(&weights)?);
        }
        let on_host = |design: OnHost| {
            Ok(ResidentGram::on_host(executor, self.gram_on_host(design, &weights)?))
        };
        let on_device = |call: &Call, design: OnDevice| {
            let mut gram = call.alloc(p * p)?;
            QueuedGram::new(call, design, &weights, gram.slice_mut())?.check()?;
            Ok(ResidentGram::on_device(executor, gram, p))
        };
        self.run("resident_gram", on_host, on_device)
    }

    /// The β that solves (Xᵀ diag(w) X + ridge·I) β = rhs.
    ///
    /// On the GPU only w, `rhs` and β cross the bus, and the host waits once.
    ///
    /// # Errors
    /// Those of [`Design::gram`], for `rhs` too; [`Error::InvalidArgument`] for a negative ridge;
    /// and [`Error::NotPositiveDefinite`], with the pivot.
    pub fn solve_normal_equations(
        &self,
        weights: &(impl AsVector + ?Sized),
        rhs: &(impl AsVector + ?Sized),
        ridge: f64,
    ) -> Result<Vec<f64>> {
        let (weights, p, executor) = (self.weights(weights)?, self.ncols(), self.executor());
        let (rhs, penalty) = (rhs.operand(), Penalty::Ridge(ridge));
        let rhs = &*cholesky::checked_rhs(p, &rhs)?;
        penalty.check(p)?;
        if let Some(blocks) = self.blocks() {
            let gram = ResidentGram::beside(self, blocks.gram(&weights)?)?;
            return executor.or_on_cpu(
                gram.factor(&penalty).and_then(|factor| factor.solve(rhs)),
                || {
                    cholesky::cpu::factor(executor, blocks.gram(&weights)?.as_ref(), &penalty)?
                        .solve(rhs)
                },
            );
        }

        let solve_on_host =
            |gram: Mat<f64>| cholesky::cpu::factor(executor, gram.as_ref(), &penalty)?.solve(rhs);
        let on_device = |call: &Call, design: OnDevice| {
            let mut gram = call.scratch(p * p)?;
            let queued = QueuedGram::new(call, design, &weights, gram.slice_mut())?;
            let solved = cholesky::gpu::solve_once(call, gram.slice(), p, &penalty, rhs);
            queued.check()?;
            match solved {
                // With no cuSOLVER, the GPU's Gram is still good.
                Err(Error::GpuUnavailable { .. }) => executor.or_on_cpu(solved, || {
                    solve_on_host(resident::download(call, gram.slice(), p)?)
                }),
                solved => solved,
            }
        };
        let on_host = |design: OnHost| solve_on_host(self.gram_on_host(design, &weights)?);
        self.run("solve_normal_equations", on_host, on_device)
    }

    fn weights<'w>(&self, weights: &'w (impl AsVector + ?Sized)) -> Result<Operand<'w, f64>> {
        let weights = weights.operand();
        check_len("the number of weights", self.nrows(), weights.len()).map(|()| weights)
    }

    fn gram_on_host(&self, design: OnHost, weights: &Operand<f64>) -> Result<Mat<f64>> {
        let (weights, mut gram) = (weights.to_host()?, zeros(self.ncols(), self.ncols())?);
        cpu::gram(self.executor().threads(), design.x, design.shift, &weights, gram.as_mut())?;
        if gram.is_all_finite() {
            return Ok(gram);
        }
        check_finite_vector(WEIGHTS, &weights)?;
        Err(design.blame(GRAM))
    }
}

/// A Gram that the device is still forming, so that more work can share its one wait.
struct QueuedGram<'a> {
    call: &'a Call<'a>,
    design: OnDevice<'a>,
    weights: &'a Operand<'a, f64>,
    non_finite: Readback<'a, u32>,
}

impl<'a> QueuedGram<'a> {
    fn new(
        call: &'a Call,
        design: OnDevice<'a>,
        weights: &'a Operand<f64>,
        gram: &mut DeviceSlice<f64>,
    ) -> Result<Self> {
        let mut non_finite = call.mapped_output(1)?;
        let mut sums = Sums { weights, product: gram, non_finite: non_finite.slice_mut() };
        design.for_each_panel(call, |rows, panel| {
            sums.add_gram_rows(call, rows, gpu::Source { panel, shift: design.shift })
        })?;
        Ok(Self { call, design, weights, non_finite })
    }

    /// Waits, and finds the cause if the Gram is not finite.
    fn check(self) -> Result<()> {
        if self.non_finite.read()? == [0] {
            return Ok(());
        }
        check_finite_vector(WEIGHTS, &self.weights.to_host()?)?;
        Err(self.design.blame(self.call, GRAM))
    }
}
