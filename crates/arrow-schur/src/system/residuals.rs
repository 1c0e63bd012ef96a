//! A system that is formed from residual blocks.

use super::{ArrowSystem, Side, Source};
use crate::memory::clear_for;
use crate::normal::{self, Plan};
use crate::packed::Packed;
use crate::residuals::Structure;
use crate::{Executor, Place, ResidualProblem, Result};
use gramlin_core::internal::{check_len, invalid_argument, invalid_entry};
use gramlin_device_runtime::internal::ExecutorInternals;
use std::sync::Arc;

const ADVICE: &str = "another structure needs a new system";

pub(super) struct Residuals {
    pub structure: Arc<Structure>,
    pub plan: Plan,
    /// The problem's values, while B is formed on the device alone.
    pub unformed: Option<Unformed>,
}

/// What the host needs to form a system that it has left to the device.
pub(super) struct Unformed {
    values: Vec<f64>,
    /// Whether the caller has since replaced the gradients.
    pub has_other_gradients: bool,
}

impl ArrowSystem {
    /// Finds the pattern of `problem`, places the system, and forms JᵀJ and Jᵀr there. It is in the
    /// framed lane, with [plain](crate::ArrowProblem::plain) atoms.
    ///
    /// # Errors
    /// That of the last [`ResidualProblem::evaluate`] if it failed, and
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if blocks were added since.
    /// [`Error::TooLarge`](crate::Error::TooLarge) past 2³² − 2 entries of D, B or C, and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory). On [`Executor::gpu`], also the device's
    /// errors.
    pub fn from_residuals(executor: &Executor, problem: &ResidualProblem) -> Result<Self> {
        Self::builder(executor).build_from_residuals(problem)
    }

    /// Forms the system again, in place, from new values for the same structure. On a GPU the values
    /// go up, and D, C and the gradients come down.
    ///
    /// # Errors
    /// For another structure, [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) with the numbers
    /// of rows, atoms or blocks, or [`Error::InvalidEntry`](crate::Error::InvalidEntry) naming the
    /// first that differs. [`Error::InvalidArgument`](crate::Error::InvalidArgument) for a system that
    /// was not made from residuals, and those of [`from_residuals`](Self::from_residuals). Bad input
    /// leaves the system as it was. After a failure of the device every solve repeats that error,
    /// until an update succeeds.
    pub fn replace_residuals(&mut self, problem: &ResidualProblem) -> Result<()> {
        let Source::Residuals(source) = &self.source else {
            return Err(invalid_argument("problem", "the system was not made from residuals"));
        };
        if !Arc::ptr_eq(&source.structure, &problem.structure) {
            check_same(&source.structure, &problem.structure)?;
        }
        let values = problem.values()?;
        if let Side::Lost(_) = self.side {
            self.place_again()?;
        }
        self.form(values)
    }

    pub(super) fn form(&mut self, values: &[f64]) -> Result<()> {
        let Self { options, source: Source::Residuals(source), packed, side, .. } = self else {
            return Ok(());
        };
        let Side::Device(resident) = side else {
            source.unformed = None;
            return normal::cpu::form(options.executor.threads(), &source.plan, values, packed);
        };
        let empty = || Unformed { values: Vec::new(), has_other_gradients: false };
        let unformed = source.unformed.get_or_insert_with(empty);
        if let Err(error) = clear_for(&mut unformed.values, values.len()) {
            source.unformed = None;
            return Err(error);
        }
        unformed.values.extend_from_slice(values);
        unformed.has_other_gradients = false;
        let gpu = resident.gpu().clone();
        let formed = gpu.enter("normal equations", |call| {
            normal::gpu::form(call, (&source.structure, &source.plan), values, resident, packed)
        });
        formed.or_else(|error| self.give_up(error))
    }

    /// The system as the CPU would have formed it, if it has not.
    pub(super) fn formed_on_host(&self) -> Result<Option<Packed>> {
        let Source::Residuals(source) = &self.source else { return Ok(None) };
        let Some(unformed) = &source.unformed else { return Ok(None) };
        let Packed { pattern, plans, values, gradients } = &self.packed;
        let mut packed =
            Packed::of_zeros(pattern.clone(), values.terms.len(), values.frames.len())?;
        packed.plans = plans.clone();
        normal::cpu::form(self.executor().threads(), &source.plan, &unformed.values, &mut packed)?;
        if unformed.has_other_gradients {
            packed.gradients = gradients.try_clone()?;
        }
        Ok(Some(packed))
    }

    /// Makes the host's copy whole.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        if let (Some(packed), Source::Residuals(source)) =
            (self.formed_on_host()?, &mut self.source)
        {
            (self.packed, source.unformed) = (packed, None);
        }
        Ok(())
    }
}

fn check_same(was: &Structure, now: &Structure) -> Result<()> {
    check_len("the number of rows", was.rows.len(), now.rows.len())?;
    check_len("the number of atoms", was.atoms.len(), now.atoms.len())?;
    check_len("the number of residual blocks", was.blocks.len(), now.blocks.len())?;
    let differs =
        |what, place, how: &str| Err(invalid_entry(what, place, format!("{how}; {ADVICE}")));
    const VARIABLE: &str = "its size has changed, or whether it is held";
    if let Some(row) = (0..was.rows.len()).find(|&row| was.rows[row] != now.rows[row]) {
        return differs("problem", Place::Row(row), VARIABLE);
    }
    if let Some(atom) = (0..was.atoms.len()).find(|&atom| was.atoms[atom] != now.atoms[atom]) {
        return differs("atom", Place::Index(atom), VARIABLE);
    }
    let is_other =
        |&at: &usize| was.blocks[at] != now.blocks[at] || was.atoms_of(at) != now.atoms_of(at);
    (0..was.blocks.len()).find(is_other).map_or(Ok(()), |block| {
        differs("residual block", Place::Block(block), "its length, row or atoms have changed")
    })
}
