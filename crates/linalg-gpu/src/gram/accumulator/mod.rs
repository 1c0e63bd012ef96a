//! A Gram of rows that arrive in chunks.

mod backlog;
mod sums;

use super::ResidentGram;
use crate::cholesky::check_order;
use crate::design::{OnHost, Reporter};
use crate::matrix::{check_finite_vector, upload_matrix};
use crate::{AsVector, Executor, IntoMatRef, Progress, Result};
use backlog::Backlog;
use faer::MatRef;
use gramlin_core::internal::{check_len, invalid_argument};
use gramlin_device_runtime::internal::{Call, ExecutorInternals, Operand};
use gramlin_policy::DispatchOp;
use std::fmt;
use sums::{Rows, Sums};

/// Xᵀ diag(w) X, and if asked Xᵀ diag(w) y, of rows that arrive in chunks and need never be in
/// memory together.
///
/// It holds p² sums and a backlog of about 8 MiB, however many rows pass. Small chunks wait in the
/// backlog, so that each costs a check and a copy. A call that fails leaves the sums as they were.
/// The same chunks and merges in the same order, on the same side, give the same bits.
///
/// The backlog holds p rows if that is more, and a chunk of more than half of it is summed from where it lies.
/// The sums stay on the host, so they outlast a failure of the device. [`Executor::auto`](crate::Executor::auto)
/// places each pass by itself, and may move to the GPU during a long run.
///
/// # Example
/// Least squares, with each half of the rows on a thread of its own:
/// ```
/// use gramlin_linalg_gpu::{Executor, GramAccumulator, Penalty, Result, faer::mat};
///
/// let exec = Executor::auto()?;
/// let sum_of = |times: std::ops::Range<u32>| -> Result<GramAccumulator> {
///     let mut sums = GramAccumulator::new(&exec, 2)?;
///     for t in times.map(f64::from) {
///         sums.add_with_response(&mat![[1.0, t]], &[1.0], &[3.0 + 2.0 * t])?;
///     }
///     Ok(sums)
/// };
/// let (mut all, late) = std::thread::scope(|scope| -> Result<_> {
///     let late = scope.spawn(|| sum_of(50..100));
///     Ok((sum_of(0..50)?, late.join().unwrap()?))
/// })?;
/// all.merge(&late)?;
///
/// let (gram, xt_w_y) = all.finish()?;
/// let beta = gram.factor(&Penalty::None)?.solve(&xt_w_y.unwrap())?;
/// assert!((beta[0] - 3.0).abs() < 1e-9 && (beta[1] - 2.0).abs() < 1e-9);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub struct GramAccumulator {
    executor: Executor,
    shift: Option<Vec<f64>>,
    progress: Reporter,
    /// They stay on the host, so that they outlast any failure of the device.
    sums: Sums,
    backlog: Backlog,
    rows: usize,
    /// `None` before the first chunk.
    has_response: Option<bool>,
}

impl GramAccumulator {
    /// For rows of `columns` entries.
    ///
    /// # Errors
    /// [`Error::TooLarge`](crate::Error::TooLarge) above 46,340 columns, and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    pub fn new(executor: &Executor, columns: usize) -> Result<Self> {
        check_order("the number of columns", columns)?;
        Ok(Self {
            executor: executor.clone(),
            shift: None,
            progress: Reporter::default(),
            sums: Sums::zeros(columns)?,
            backlog: Backlog::new(columns),
            rows: 0,
            has_response: None,
        })
    }

    /// For rows from which `shift` is subtracted first, as [`Design::shifted`](crate::Design::shifted)
    /// does. The means of a first chunk keep the digits that a large offset would cancel. Give a column
    /// of ones a shift of 0; its coefficient is then the fitted value at the shift.
    ///
    /// # Errors
    /// As [`Self::new`], and [`Error::NonFinite`](crate::Error::NonFinite) for a bad shift.
    pub fn with_shift(executor: &Executor, shift: &(impl AsVector + ?Sized)) -> Result<Self> {
        let shift = shift.operand();
        let unshifted = Self::new(executor, shift.len())?;
        let shift = shift.to_host()?.into_owned();
        check_finite_vector("the shift", &shift)?;
        Ok(Self { shift: Some(shift), ..unshifted })
    }

    /// Reports on each chunk, or backlog of small ones, as it streams to the GPU. See
    /// [`DesignBuilder::progress`](crate::DesignBuilder::progress).
    #[must_use]
    pub fn progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Reporter::new(callback), ..self }
    }

    /// How many rows it has taken, merges included.
    pub fn nrows(&self) -> usize {
        self.rows
    }

    /// p, the number of columns.
    pub fn ncols(&self) -> usize {
        self.sums.gram.ncols()
    }

    /// Adds the rows of `x`, which may have any strides, each with its weight.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch);
    /// [`Error::NonFinite`](crate::Error::NonFinite), which names an entry by its place in this
    /// chunk, or else an overflow; [`Error::InvalidArgument`](crate::Error::InvalidArgument) if
    /// earlier chunks had a response; and the device's errors.
    pub fn add<'x>(
        &mut self,
        x: impl IntoMatRef<'x>,
        weights: &(impl AsVector + ?Sized),
    ) -> Result<()> {
        self.add_chunk(x.into_mat_ref(), &weights.operand(), None)
    }

    /// Like [`Self::add`], and adds to Xᵀ diag(w) y in the same pass.
    ///
    /// # Errors
    /// As [`Self::add`]. Either every chunk has a response or none has.
    pub fn add_with_response<'x>(
        &mut self,
        x: impl IntoMatRef<'x>,
        weights: &(impl AsVector + ?Sized),
        response: &(impl AsVector + ?Sized),
    ) -> Result<()> {
        self.add_chunk(x.into_mat_ref(), &weights.operand(), Some(&response.operand()))
    }

    /// Adds all that `other` has taken. It may belong to any executor.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) for another number of columns;
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for another shift, or if only one
    /// has responses; [`Error::NonFinite`](crate::Error::NonFinite) for an overflow; and the errors
    /// of `other`'s device.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        check_len("the number of columns", self.ncols(), other.ncols())?;
        let shift = |of: &Self, j: usize| of.shift.as_ref().map_or(0.0, |shift| shift[j]);
        if let Some(j) = (0..self.ncols()).find(|&j| shift(self, j) != shift(other, j)) {
            let (theirs, ours) = (shift(other, j), shift(self, j));
            return Err(invalid_argument("shift", format!("{theirs} in column {j}, not {ours}")));
        }
        let Some(has_response) = other.has_response else { return Ok(()) };
        self.check_response(has_response)?;
        self.sums.add(&other.totals()?)?;
        self.count(other.rows, has_response);
        Ok(())
    }

    /// The Gram of the rows so far, and Xᵀ diag(w) y if they came with a response. More may follow.
    ///
    /// The Gram lies on the side where the executor would factor it.
    ///
    /// # Errors
    /// When memory runs out or the device fails.
    pub fn finish(&self) -> Result<(ResidentGram, Option<Vec<f64>>)> {
        let (Sums { gram, response }, p, executor) = (self.totals()?, self.ncols(), &self.executor);
        let upload = |call: &Call| {
            let mut buffer = call.alloc(p * p)?;
            upload_matrix(call, buffer.slice_mut(), gram.as_ref()).map(|()| buffer)
        };
        let factoring = DispatchOp::Potrf { p, batch: 1 };
        let resident = match if p > 0 { executor.place(factoring, upload)?.0 } else { None } {
            Some(buffer) => ResidentGram::on_device(executor, buffer, p),
            None => ResidentGram::on_host(executor, gram),
        };
        Ok((resident, (self.has_response == Some(true)).then_some(response)))
    }

    fn add_chunk(
        &mut self,
        x: MatRef<f64>,
        weights: &Operand<f64>,
        response: Option<&Operand<f64>>,
    ) -> Result<()> {
        let n = x.nrows();
        check_len("the number of columns", self.ncols(), x.ncols())?;
        check_len("the number of weights", n, weights.len())?;
        check_len("the length of the response", n, response.map_or(n, Operand::len))?;
        self.check_response(response.is_some())?;
        if n > 0 && self.ncols() > 0 {
            let response = response.map(Operand::to_host).transpose()?;
            let design = OnHost { x, shift: self.shift.as_deref() };
            let response = response.as_deref();
            match self.backlog.admit(design, weights, response)? {
                Some(weights) => {
                    if !self.backlog.has_room_for(n) {
                        self.sums.add(&self.sums_of_backlog()?)?;
                        self.backlog.clear();
                    }
                    self.backlog.push(x, &weights, response)?;
                }
                None => {
                    let rows = Rows { design, weights, response };
                    self.sums.add(&rows.sums(&self.executor, &self.progress)?)?;
                }
            }
        }
        self.count(n, response.is_some());
        Ok(())
    }

    fn check_response(&self, is_given: bool) -> Result<()> {
        match (self.has_response, is_given) {
            (Some(true), false) => {
                Err(invalid_argument("response", "none, but earlier rows had one"))
            }
            (Some(false), true) => Err(invalid_argument("response", "earlier rows had none")),
            _ => Ok(()),
        }
    }

    fn count(&mut self, rows: usize, has_response: bool) {
        (self.rows, self.has_response) = (self.rows.saturating_add(rows), Some(has_response));
    }

    fn sums_of_backlog(&self) -> Result<Sums> {
        let (x, weights, response) = self.backlog.contents();
        let design = OnHost { x, shift: self.shift.as_deref() };
        Rows { design, weights: &weights.operand(), response }.sums(&self.executor, &self.progress)
    }

    fn totals(&self) -> Result<Sums> {
        let mut totals = self.sums_of_backlog()?;
        totals.add(&self.sums).map(|()| totals)
    }
}

impl fmt::Debug for GramAccumulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GramAccumulator")
            .field("nrows", &self.nrows())
            .field("ncols", &self.ncols())
            .finish_non_exhaustive()
    }
}
