//! The steps of conjugate gradients on the CPU.

mod aligned;
mod jacobi;
mod kernels;
mod operator;
mod rows;
mod tasks;
mod tiles;

use super::{Progress, Settings, State, Steps};
use crate::memory::copy_of;
use crate::packed::Packed;
use crate::{Result, Ridges};
use aligned::Aligned;
use gramlin_device_runtime::internal::Threads;
use jacobi::Jacobi;
use operator::Operator;

pub(crate) struct HostSteps<'a> {
    settings: Settings<'a>,
    operator: Operator<'a>,
    jacobi: Jacobi,
    progress: Progress,
    is_beta_zero: bool,
    /// rᵀM⁻¹r.
    energy: f64,
    rhs: Aligned,
    beta: Aligned,
    residual: Aligned,
    direction: Aligned,
    /// S times the direction, and then M⁻¹r.
    image: Aligned,
}

impl<'a> HostSteps<'a> {
    pub fn new(threads: &'a Threads, packed: &'a Packed, settings: Settings<'a>) -> Result<Self> {
        let vector = || Aligned::zeros(packed.pattern.beta_dim);
        let state = State::Running;
        Ok(Self {
            settings,
            operator: Operator::new(threads, packed)?,
            jacobi: Jacobi::new(&packed.pattern, settings.preconditioner)?,
            progress: Progress { state, iterations: 0, residual_squared: 0.0, rhs_squared: 0.0 },
            is_beta_zero: true,
            energy: 0.0,
            rhs: vector()?,
            beta: vector()?,
            residual: vector()?,
            direction: vector()?,
            image: vector()?,
        })
    }

    fn has_failed(&self) -> bool {
        !matches!(self.progress.state, State::Running | State::Converged)
    }

    /// Sets the state by the residual, and turns the direction towards M⁻¹r.
    fn turn(&mut self, keeps_direction: bool) -> Result<()> {
        let (residual_squared, rhs_squared) =
            (dot(&self.residual, &self.residual), self.progress.rhs_squared);
        self.progress.residual_squared = residual_squared;
        self.progress.state = if !(residual_squared.is_finite() && rhs_squared.is_finite()) {
            State::Overflowed
        } else if residual_squared <= self.settings.tolerance.powi(2) * rhs_squared {
            State::Converged
        } else {
            State::Running
        };
        self.jacobi.solve(&self.operator, &self.residual, &mut self.image)?;
        let earlier = std::mem::replace(&mut self.energy, dot(&self.residual, &self.image));
        if keeps_direction {
            let share = self.energy / earlier;
            self.direction.iter_mut().zip(&*self.image).for_each(|(d, z)| *d = z + share * *d);
        } else {
            self.direction.copy_from_slice(&self.image);
        }
        Ok(())
    }
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    kernels::dot(pulp::Scalar::new(), x, y)
}

impl Steps for HostSteps<'_> {
    const ITERATIONS_A_LOOK: usize = usize::MAX;

    fn factor(&mut self, ridges: Ridges) -> Result<()> {
        self.progress.state =
            self.operator.factor(ridges)?.map_or(State::Running, State::RowFailed);
        Ok(())
    }

    fn prepare(&mut self, is_warm: bool) -> Result<()> {
        if self.has_failed() {
            return Ok(());
        }
        self.jacobi.form(&mut self.operator)?;
        if !self.jacobi.factor(&self.operator)? {
            self.progress.state = State::SchurFailed;
            return Ok(());
        }
        self.operator.right_hand_side(&mut self.rhs)?;
        (self.progress.iterations, self.progress.rhs_squared) = (0, dot(&self.rhs, &self.rhs));
        match self.settings.start.filter(|_| is_warm) {
            Some(start) => self.beta.copy_from_slice(start),
            None => self.beta.fill(0.0),
        }
        self.is_beta_zero = !is_warm;
        Ok(())
    }

    fn restart(&mut self) -> Result<()> {
        if self.has_failed() {
            return Ok(());
        }
        if self.is_beta_zero {
            self.residual.copy_from_slice(&self.rhs);
        } else {
            self.operator.multiply(&self.beta, &mut self.residual)?;
            self.residual.iter_mut().zip(&*self.rhs).for_each(|(r, b)| *r = b - *r);
        }
        self.turn(false)
    }

    fn iterate(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            if self.progress.state != State::Running {
                break;
            }
            self.operator.multiply(&self.direction, &mut self.image)?;
            let curvature = dot(&self.direction, &self.image);
            if !(curvature.is_finite() && curvature > 0.0) {
                self.progress.state = State::SchurFailed;
                break;
            }
            let step = self.energy / curvature;
            self.beta.iter_mut().zip(&*self.direction).for_each(|(beta, d)| *beta += step * d);
            self.residual.iter_mut().zip(&*self.image).for_each(|(r, image)| *r -= step * image);
            self.is_beta_zero = false;
            self.progress.iterations += 1;
            self.turn(true)?;
        }
        Ok(())
    }

    fn look(&mut self) -> Result<Progress> {
        Ok(self.progress)
    }

    fn set_beta(&mut self, beta: &[f64]) -> Result<()> {
        self.beta.copy_from_slice(beta);
        self.is_beta_zero = false;
        Ok(())
    }

    fn finish(&mut self) -> Result<(Vec<f64>, Vec<f64>)> {
        Ok((self.operator.back_substitute(&self.beta)?, copy_of(&self.beta)?))
    }

    fn multiply(&mut self, x: &[f64], repeats: usize) -> Result<Vec<f64>> {
        self.direction.copy_from_slice(x);
        (0..repeats).try_for_each(|_| self.operator.multiply(&self.direction, &mut self.image))?;
        copy_of(&self.image)
    }

    fn diagonal(&mut self) -> Result<Vec<f64>> {
        self.jacobi.form(&mut self.operator)?;
        copy_of(self.jacobi.entries())
    }
}
