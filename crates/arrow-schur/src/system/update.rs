//! New gradients and new values.

use super::residuals::Residuals;
use super::{ArrowSystem, Side, Source};
use crate::checks::check_vector;
use crate::packed::{Gradients, Packed};
use crate::problem::BETA_GRADIENT;
use crate::resident::Resident;
use crate::{ArrowProblem, AsVector, Error, Result};
use gramlin_core::internal::{check_len, invalid_argument};
use gramlin_device_runtime::internal::{Call, ExecutorInternals};

const ROW_GRADIENT: [&str; 2] = ["the gradient of the rows", "the length of the rows' gradient"];

impl ArrowSystem {
    /// Replaces the gradients, and uploads nothing else. `rows` holds each gᵢ, one after another.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) or
    /// [`Error::NonFinite`](crate::Error::NonFinite), after which the system is as it was. On
    /// [`Executor::gpu`](crate::Executor::gpu), also the device's errors. After a failed upload every
    /// solve repeats that error, until an update succeeds.
    pub fn set_gradients(
        &mut self,
        rows: &(impl AsVector + ?Sized),
        beta: &(impl AsVector + ?Sized),
    ) -> Result<()> {
        self.packed.gradients = self.gradients_of(rows, beta)?;
        if let Source::Residuals(Residuals { unformed: Some(unformed), .. }) = &mut self.source {
            unformed.has_other_gradients = true;
        }
        self.send(|resident, call, packed| resident.set_gradients(call, packed))
    }

    pub(super) fn gradients_of(
        &self,
        rows: &(impl AsVector + ?Sized),
        beta: &(impl AsVector + ?Sized),
    ) -> Result<Gradients> {
        let (rows, beta) = (rows.operand(), beta.operand());
        check_len(ROW_GRADIENT[1], self.private_dim(), rows.len())?;
        check_len(BETA_GRADIENT[1], self.beta_dim(), beta.len())?;
        let (rows, beta) = (rows.to_host()?, beta.to_host()?);
        check_vector(ROW_GRADIENT, self.private_dim(), &rows)?;
        check_vector(BETA_GRADIENT, self.beta_dim(), &beta)?;
        Gradients::new(&self.packed.pattern, &rows, &beta)
    }

    /// Takes the values and gradients of `problem`, as at the next Newton step.
    ///
    /// It must have the system's structure: the same lane and atoms, the same length and active atoms
    /// in each row, and blocks at the same places, in any order. Only the kinds of operand that
    /// changed are uploaded, with the gradients, and no device memory is allocated.
    ///
    /// Parts of B or of a dense border that are all zero are not stored. When those change, the
    /// system is placed afresh.
    ///
    /// So it is when a sparse row's bases move within an atom of more than 16 basis functions.
    ///
    /// # Errors
    /// For another structure, [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) with the numbers
    /// of atoms or rows, [`Error::InvalidEntry`](crate::Error::InvalidEntry) naming the first atom,
    /// row or block that differs, or else [`Error::InvalidArgument`](crate::Error::InvalidArgument).
    /// Also those of [`ArrowSystem::new`]. Bad input leaves the system as it was. After a failed
    /// upload every solve repeats that error, until an update succeeds.
    pub fn replace_values(&mut self, problem: &ArrowProblem) -> Result<()> {
        let Source::Operands(structure) = &self.source else {
            return Err(invalid_argument("problem", "the system was made from residuals"));
        };
        structure.check_same(problem)?;
        let packed = Packed::new(problem, self.executor().threads())?;
        let earlier = std::mem::replace(&mut self.packed, packed);
        self.report = problem.report();
        if earlier.pattern != self.packed.pattern {
            drop(earlier);
            return self.place_again();
        }
        self.packed.plans = earlier.plans.clone();
        self.send(|resident, call, packed| {
            let (old, new) = (earlier.values.arrays(), packed.values.arrays());
            let bytes = bytemuck::cast_slice::<f64, u8>;
            let changed = std::array::from_fn(|kind| bytes(old[kind]) != bytes(new[kind]));
            resident.replace_values(call, packed, changed)?;
            resident.set_gradients(call, packed)
        })
    }

    pub(crate) fn upload_again(&mut self) -> Result<()> {
        self.catch_up()?;
        self.send(|resident, call, packed| {
            resident.replace_values(call, packed, [true; _])?;
            resident.set_gradients(call, packed)
        })
    }

    /// Brings the device's copy up to date with the host's, or gives it up.
    fn send(
        &mut self,
        update: impl FnOnce(&mut Resident, &Call, &Packed) -> Result<()>,
    ) -> Result<()> {
        let resident = match &mut self.side {
            Side::Host => return Ok(()),
            Side::Device(resident) => resident,
            Side::Lost(_) => return self.place_again(),
        };
        let gpu = resident.gpu().clone();
        let sent = gpu.enter("update", |call| update(resident, call, &self.packed));
        sent.or_else(|error| self.give_up(error))
    }

    /// Moves to the host after a failed update, if the executor falls back.
    pub(super) fn give_up(&mut self, error: Error) -> Result<()> {
        self.release();
        let outcome = self.executor().clone().or_on_cpu(Err(error), || self.catch_up());
        outcome.inspect_err(|error| self.side = Side::Lost(error.clone()))
    }

    pub(super) fn place_again(&mut self) -> Result<()> {
        self.release();
        let placed = self.catch_up().and_then(|()| self.options.place(&self.packed, true));
        (self.side, self.placement) =
            placed.inspect_err(|error| self.side = Side::Lost(error.clone()))?;
        Ok(())
    }

    fn release(&mut self) {
        self.bytes_of_earlier_copies = self.bytes_uploaded();
        self.side = Side::Host;
    }
}
