//! The matrix-free route on the device.
//!
//! The scalars and the decision to stop stay there, and each kernel first asks whether it is still
//! wanted. So iterations can be queued ahead, and the result does not depend on how many are.

mod index;
mod jacobi;
mod launch;
mod operator;
mod plan;
#[cfg(test)]
mod tests;

pub(crate) use index::Index;

use super::{Progress, Settings, Steps};
use crate::packed::Packed;
use crate::problem::copy_of;
use crate::resident::Resident;
use crate::{Preconditioner, Result, Ridges};
use bytemuck::Zeroable;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Scratch};
use jacobi::Goal;
use launch::{CG, Status, System, Vectors, teams};
use operator::Operator;
use plan::WARP;

/// The vectors of β's length that share one allocation.
#[derive(Clone, Copy)]
enum Slot {
    Beta,
    Rhs,
    Residual,
    Direction,
    Product,
    Preconditioned,
    /// Only if there is a warm start.
    Start,
}

pub(crate) struct DeviceSteps<'a> {
    operator: Operator<'a>,
    goal: Goal,
    tolerance: f64,
    slots: Scratch<'a, f64>,
    preconditioner: Scratch<'a, f64>,
    /// Up to three sums for each block of a launch.
    block_sums: Scratch<'a, f64>,
    /// Whether nothing has been queued since β was cleared, which saves a product.
    is_at_zero: bool,
}

impl<'a> DeviceSteps<'a> {
    pub fn new(
        call: &'a Call<'a>,
        packed: &'a Packed,
        resident: &'a Resident,
        settings: Settings<'_>,
    ) -> Result<Self> {
        let (operator, beta_dim) =
            (Operator::new(call, &packed.pattern, resident)?, packed.pattern.beta_dim);
        let goal = match settings.preconditioner {
            Preconditioner::ScalarJacobi => Goal::ScalarJacobi,
            Preconditioner::BlockJacobi => Goal::BlockJacobi,
        };
        let steps = Self {
            goal,
            tolerance: settings.tolerance,
            slots: call.scratch((Slot::Start as usize + 1) * beta_dim.next_multiple_of(WARP))?,
            preconditioner: call.scratch(operator.columns(goal) * beta_dim)?,
            block_sums: call.scratch(3 * operator.over_patches().1.grid[0] as usize)?,
            is_at_zero: false,
            operator,
        };
        if let Some(start) = settings.start {
            call.upload(steps.vector(Slot::Start), start)?;
        }
        Ok(steps)
    }

    /// Each starts on a line of the cache.
    fn vector(&self, slot: Slot) -> DeviceSlice<'_, f64> {
        let len = self.operator.pattern.beta_dim;
        let start = slot as usize * len.next_multiple_of(WARP);
        self.slots.slice().range(start..start + len)
    }

    /// Queues one of the kernels that take all the vectors.
    fn recur(&self, kernel: &str, system: System, shape: Launch) -> Result<()> {
        let vectors = Vectors {
            beta: self.vector(Slot::Beta).address(),
            rhs: self.vector(Slot::Rhs).address(),
            residual: self.vector(Slot::Residual).address(),
            direction: self.vector(Slot::Direction).address(),
            product: self.vector(Slot::Product).address(),
            preconditioned: self.vector(Slot::Preconditioned).address(),
            preconditioner: self.preconditioner.slice().address(),
            block_sums: self.block_sums.slice().address(),
            tolerance: self.tolerance,
            team_size: self.operator.over_patches().0,
            is_scalar: (self.goal != Goal::BlockJacobi).into(),
        };
        // SAFETY: the arguments match these kernels'. The vectors are as long as β, and the
        // preconditioner and the blocks' sums were sized for this goal and this walk of the patches.
        unsafe { self.operator.call.launch(&CG, kernel, shape, (system, vectors)) }
    }

    /// Queues the product of S with `slot`.
    fn multiply_slot(&self, slot: Slot) -> Result<()> {
        let (x, out) = (self.vector(slot), self.vector(Slot::Product));
        self.operator.multiply(self.operator.system, x, out, DeviceSlice::empty())
    }

    fn download(&self, from: DeviceSlice<'_, f64>) -> Result<Vec<f64>> {
        let mut vector = zeroed_vec(from.len())?;
        self.operator.call.download(from, &mut vector).map(|()| vector)
    }
}

impl Steps for DeviceSteps<'_> {
    const ITERATIONS_A_LOOK: usize = 8;

    fn factor(&mut self, ridges: Ridges) -> Result<()> {
        self.operator.factor(ridges)
    }

    fn prepare(&mut self, is_warm: bool) -> Result<()> {
        self.is_at_zero = !is_warm;
        let (operator, beta) = (&self.operator, self.vector(Slot::Beta));
        operator.form_patches(self.goal, self.preconditioner.slice())?;
        operator.right_hand_side(self.vector(Slot::Rhs))?;
        operator.call.fill_zero(Status::iterations_of(operator.status.slice()))?;
        match is_warm {
            true => operator.call.copy(beta, self.vector(Slot::Start)),
            false => operator.call.fill_zero(beta),
        }
    }

    fn restart(&mut self) -> Result<()> {
        match self.is_at_zero {
            true => self.operator.call.fill_zero(self.vector(Slot::Product))?,
            false => self.multiply_slot(Slot::Beta)?,
        }
        self.recur("arrow_restart", self.operator.system, self.operator.over_patches().1)
    }

    fn iterate(&mut self, count: usize) -> Result<()> {
        self.is_at_zero = false;
        let (operator, system) = (&self.operator, self.operator.system.while_running());
        let (direction, product) = (self.vector(Slot::Direction), self.vector(Slot::Product));
        (0..count).try_for_each(|_| {
            operator.multiply(system, direction, product, self.block_sums.slice())?;
            self.recur("arrow_advance", system, operator.over_patches().1)?;
            self.recur("arrow_turn", system, teams(direction.len(), 1))
        })
    }

    fn look(&mut self) -> Result<Progress> {
        let mut status = [Status::zeroed()];
        self.operator.call.download(self.operator.status.slice(), &mut status)?;
        Ok(status[0].progress())
    }

    fn set_beta(&mut self, beta: &[f64]) -> Result<()> {
        self.is_at_zero = false;
        self.operator.call.upload(self.vector(Slot::Beta), beta)
    }

    fn finish(&mut self) -> Result<(Vec<f64>, Vec<f64>)> {
        let beta = self.vector(Slot::Beta);
        // Queued first, so that it shares the wait for t.
        let fetched = self.operator.call.fetch(beta)?;
        let mut t = self.download(self.operator.back_substitute(beta)?)?;
        t.iter_mut().for_each(|entry| *entry = 0.0 - *entry);
        Ok((t, copy_of(fetched.read()?)?))
    }

    fn multiply(&mut self, x: &[f64], repeats: usize) -> Result<Vec<f64>> {
        self.operator.call.upload(self.vector(Slot::Direction), x)?;
        (0..repeats.max(1)).try_for_each(|_| self.multiply_slot(Slot::Direction))?;
        self.download(self.vector(Slot::Product))
    }

    fn diagonal(&mut self) -> Result<Vec<f64>> {
        let diagonal = self.vector(Slot::Product);
        self.operator.form_patches(Goal::Diagonal, diagonal)?;
        self.download(diagonal)
    }
}
