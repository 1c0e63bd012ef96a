//! The matrix-free route on the device.
//!
//! The scalars and the decision to stop stay there, and each kernel first asks whether it is still
//! wanted. So iterations can be queued ahead, and the result does not depend on how many are.

mod arguments;
mod jacobi;
mod operator;
#[cfg(test)]
mod tests;

pub(crate) use operator::Operator;

use super::{Progress, Settings, Steps};
use crate::launch::{CG, WARP, teams};
use crate::memory::copy_of;
use crate::packed::Packed;
use crate::resident::Resident;
use crate::{Preconditioner, Result, Ridges};
use arguments::{System, Vectors};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Launch, Scratch};
use jacobi::Goal;

/// The vectors of β's length that share one allocation.
struct Slots<'a> {
    memory: Scratch<'a, f64>,
    len: usize,
}

struct Parts<'a> {
    beta: &'a mut DeviceSlice<f64>,
    rhs: &'a mut DeviceSlice<f64>,
    residual: &'a mut DeviceSlice<f64>,
    direction: &'a mut DeviceSlice<f64>,
    product: &'a mut DeviceSlice<f64>,
    preconditioned: &'a mut DeviceSlice<f64>,
    /// Only if there is a warm start.
    start: &'a mut DeviceSlice<f64>,
}

impl Slots<'_> {
    const COUNT: usize = 7;

    /// Each starts on a line of the cache.
    fn parts(&mut self) -> Parts<'_> {
        let padded =
            self.memory.slice_mut().split_mut([self.len.next_multiple_of(WARP); Self::COUNT]);
        let [beta, rhs, residual, direction, product, preconditioned, start] =
            padded.map(|slot| slot.range_mut(0..self.len));
        Parts { beta, rhs, residual, direction, product, preconditioned, start }
    }
}

pub(crate) struct DeviceSteps<'a> {
    operator: Operator<'a>,
    goal: Goal,
    tolerance: f64,
    slots: Slots<'a>,
    preconditioner: Scratch<'a, f64>,
    /// Up to four sums for each block of a launch.
    block_sums: Scratch<'a, f64>,
    /// What the last cold start multiplies b by.
    rhs_scale: f64,
}

impl<'a> DeviceSteps<'a> {
    pub fn new(
        call: &'a Call<'a>,
        packed: &'a Packed,
        resident: &'a Resident,
        settings: Settings<'_>,
    ) -> Result<Self> {
        let (operator, beta_dim) = (
            Operator::new(call, &packed.pattern, resident, settings.shifts)?,
            packed.pattern.beta_dim,
        );
        let goal = match settings.preconditioner {
            Preconditioner::ScalarJacobi => Goal::ScalarJacobi,
            Preconditioner::BlockJacobi => Goal::BlockJacobi,
        };
        let mut steps = Self {
            goal,
            tolerance: settings.tolerance,
            slots: Slots {
                memory: call.scratch(Slots::COUNT * beta_dim.next_multiple_of(WARP))?,
                len: beta_dim,
            },
            preconditioner: call.scratch(operator.columns(goal) * beta_dim)?,
            block_sums: call.scratch(4 * operator.over_patches().1.grid[0] as usize)?,
            rhs_scale: 1.0,
            operator,
        };
        if let Some(start) = settings.start {
            call.upload(steps.slots.parts().start, start)?;
        }
        Ok(steps)
    }

    /// Queues one of the kernels that take all the vectors.
    fn recur(&mut self, kernel: &str, system: System, shape: Launch) -> Result<()> {
        let parts = self.slots.parts();
        let vectors = Vectors {
            beta: parts.beta.address_mut(),
            rhs: parts.rhs.address_mut(),
            residual: parts.residual.address_mut(),
            direction: parts.direction.address_mut(),
            product: parts.product.address_mut(),
            preconditioned: parts.preconditioned.address_mut(),
            preconditioner: self.preconditioner.slice().address(),
            block_sums: self.block_sums.slice_mut().address_mut(),
            tolerance: self.tolerance,
            rhs_scale: self.rhs_scale,
            team_size: self.operator.over_patches().0,
            is_scalar: (self.goal != Goal::BlockJacobi).into(),
        };
        // SAFETY: the arguments match these kernels'. The vectors are as long as β, and the
        // preconditioner and the blocks' sums were sized for this goal and this walk of the patches.
        unsafe { self.operator.call.launch(&CG, kernel, shape, (system, vectors)) }
    }

    /// Queues the product of S with β, or else with the direction.
    fn multiply_slot(&mut self, is_beta: bool) -> Result<()> {
        let Parts { beta, direction, product, .. } = self.slots.parts();
        let x = if is_beta { beta } else { direction };
        self.operator.multiply(self.operator.system, x, product, DeviceSlice::empty())
    }
}

pub(crate) fn download(call: &Call, from: &DeviceSlice<f64>) -> Result<Vec<f64>> {
    let mut vector = zeroed_vec(from.len())?;
    call.download(from, &mut vector).map(|()| vector)
}

impl Steps for DeviceSteps<'_> {
    const ITERATIONS_A_LOOK: usize = 8;

    fn factor(&mut self, ridges: Ridges) -> Result<()> {
        self.operator.factor(ridges)
    }

    fn prepare(&mut self) -> Result<()> {
        self.operator.form_patches(self.goal, self.preconditioner.slice_mut())?;
        self.operator.right_hand_side(self.operator.resident.gradients(), self.slots.parts().rhs)
    }

    fn start_cold(&mut self, rhs_scale: f64) -> Result<()> {
        self.rhs_scale = rhs_scale;
        self.recur("arrow_start", self.operator.system, self.operator.over_patches().1)
    }

    fn start_warm(&mut self) -> Result<()> {
        let Parts { beta, start, .. } = self.slots.parts();
        self.operator.call.copy(beta, start)?;
        self.restart()
    }

    fn restart(&mut self) -> Result<()> {
        self.multiply_slot(true)?;
        self.recur("arrow_restart", self.operator.system, self.operator.over_patches().1)
    }

    fn iterate(&mut self, count: usize) -> Result<()> {
        let (system, over_patches) =
            (self.operator.system.while_running(), self.operator.over_patches().1);
        (0..count).try_for_each(|_| {
            let Parts { direction, product, .. } = self.slots.parts();
            self.operator.multiply(system, direction, product, self.block_sums.slice_mut())?;
            self.recur("arrow_advance", system, over_patches)?;
            self.recur("arrow_turn", system, teams(self.slots.len, 1))
        })
    }

    fn look(&mut self) -> Result<Progress> {
        self.operator.look()
    }

    fn set_beta(&mut self, beta: &[f64]) -> Result<()> {
        self.operator.call.upload(self.slots.parts().beta, beta)
    }

    fn finish(&mut self) -> Result<(Vec<f64>, Vec<f64>)> {
        let beta = self.slots.parts().beta;
        // Queued first, so that it shares the wait for t.
        let fetched = self.operator.call.fetch(beta)?;
        let t = self.operator.back_substitute(self.operator.resident.gradients()[0], beta)?;
        Ok((t, copy_of(fetched.read()?)?))
    }

    fn multiply(&mut self, x: &[f64], repeats: usize) -> Result<Vec<f64>> {
        self.operator.call.upload(self.slots.parts().direction, x)?;
        (0..repeats.max(1)).try_for_each(|_| self.multiply_slot(false))?;
        download(self.operator.call, self.slots.parts().product)
    }

    fn diagonal(&mut self) -> Result<Vec<f64>> {
        let diagonal = self.slots.parts().product;
        self.operator.form_patches(Goal::Diagonal, diagonal)?;
        download(self.operator.call, diagonal)
    }
}
