//! The steps of conjugate gradients on the CPU.

mod aligned;
mod framed;
mod jacobi;
mod kernels;
mod operator;
mod rows;
mod tasks;
mod tiles;

pub(crate) use operator::Operator;

use super::{Norms, Progress, Settings, State, Steps};
use crate::memory::copy_of;
use crate::packed::Packed;
use crate::schur::diagonal::Diagonal;
use crate::schur::product::Formed;
use crate::{Result, Ridges, schur};
use aligned::Aligned;
use gramlin_device_runtime::internal::Threads;
use jacobi::Jacobi;

pub(crate) struct HostSteps<'a> {
    settings: Settings<'a>,
    threads: &'a Threads,
    operator: Operator<'a>,
    /// S itself, where products with it are cheaper than with the operands.
    formed: Option<Formed<'a>>,
    jacobi: Jacobi,
    progress: Progress,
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
        Ok(Self {
            settings,
            threads,
            operator: Operator::new(threads, packed, settings.shifts),
            formed: None,
            jacobi: Jacobi::new(&packed.pattern, settings.preconditioner)?,
            progress: Progress::default(),
            rhs: vector()?,
            beta: vector()?,
            residual: vector()?,
            direction: vector()?,
            image: vector()?,
        })
    }

    /// Forms the preconditioner and b, from as much of S as is worth forming.
    fn form(&mut self) -> Result<()> {
        let Packed { pattern, plans, gradients, .. } = self.operator.packed;
        if let Some(layout) = plans.for_products(pattern)? {
            self.formed = None;
            let [values, rhs] = schur::cpu::form(self.threads, self.operator.operands(), layout)?;
            self.rhs.copy_from_slice(&rhs);
            self.jacobi.take_from(pattern, |tile| {
                let panel = layout.panel_of(tile);
                (&values[panel.start..], panel.stride)
            });
            self.formed = Some(Formed::new(layout, values)?);
        } else if self.jacobi.has_whole_tiles(pattern) {
            let diagonal = Diagonal::new(self.threads, self.operator.operands())?;
            let len = |tile: usize| pattern.tiles[tile].len();
            self.jacobi.take_from(pattern, |tile| (diagonal.of(tile, len(tile)).0, len(tile)));
            for (index, tile) in pattern.tiles.iter().enumerate() {
                self.rhs[tile.range()].copy_from_slice(diagonal.of(index, tile.len()).1);
            }
        } else {
            self.jacobi.form(&mut self.operator)?;
            self.operator.right_hand_side(gradients, &mut self.rhs)?;
        }
        Ok(())
    }

    /// Sets the residual to Sβ, or else the image to S times the direction.
    fn multiply_slot(&mut self, is_beta: bool) -> Result<()> {
        let (x, y) = match is_beta {
            true => (&self.beta, &mut self.residual),
            false => (&self.direction, &mut self.image),
        };
        match &mut self.formed {
            Some(formed) => formed.multiply(self.threads, &self.operator.packed.pattern, x, y),
            None => self.operator.multiply(x, y),
        }
    }

    /// Measures the residual, and turns the direction towards M⁻¹r.
    fn turn(&mut self, keeps_direction: bool) -> Result<()> {
        self.jacobi.solve(&self.operator, &self.residual, &mut self.image)?;
        let (squared, energy) =
            (dot(&self.residual, &self.residual), dot(&self.residual, &self.image));
        let earlier = std::mem::replace(&mut self.progress.residual, Norms { squared, energy });
        if keeps_direction {
            let share = energy / earlier.energy;
            self.direction.iter_mut().zip(&*self.image).for_each(|(d, z)| *d = z + share * *d);
        } else {
            self.direction.copy_from_slice(&self.image);
        }
        Ok(())
    }

    /// Sets the state by the residual.
    fn judge(&mut self) {
        let (Progress { residual, rhs, .. }, share) =
            (self.progress, self.settings.tolerance.powi(2));
        let is_large =
            residual.squared > share * rhs.squared || residual.energy > share * rhs.energy;
        let is_in_range = residual.are_finite() && residual.energy >= f64::MIN_POSITIVE;
        self.progress.state = if is_large && is_in_range { State::Running } else { State::Paused };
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

    fn prepare(&mut self) -> Result<()> {
        if self.progress.state.is_failure() {
            return Ok(());
        }
        self.form()?;
        if !self.jacobi.factor(&self.operator)? {
            self.progress.state = State::SchurFailed;
        }
        Ok(())
    }

    fn start_cold(&mut self, rhs_scale: f64) -> Result<()> {
        if self.progress.state.is_failure() {
            return Ok(());
        }
        self.rhs.iter_mut().for_each(|entry| *entry *= rhs_scale);
        self.beta.fill(0.0);
        self.residual.copy_from_slice(&self.rhs);
        self.turn(false)?;
        let (rhs, rhs_magnitude) = (self.progress.residual, self.rhs.iter().map(|b| b.abs()).sum());
        self.progress = Progress { residual: rhs, rhs, rhs_magnitude, ..Progress::default() };
        self.judge();
        Ok(())
    }

    fn start_warm(&mut self) -> Result<()> {
        if let Some(start) = self.settings.start {
            self.beta.copy_from_slice(start);
        }
        self.restart()
    }

    fn restart(&mut self) -> Result<()> {
        if self.progress.state.is_failure() {
            return Ok(());
        }
        self.multiply_slot(true)?;
        self.progress.descent = dot(&self.beta, &self.rhs);
        self.progress.curvature = dot(&self.beta, &self.residual);
        self.residual.iter_mut().zip(&*self.rhs).for_each(|(r, b)| *r = b - *r);
        self.turn(false)?;
        self.judge();
        Ok(())
    }

    fn iterate(&mut self, count: usize) -> Result<()> {
        for _ in 0..count {
            if self.progress.state != State::Running {
                break;
            }
            self.multiply_slot(false)?;
            let curvature = dot(&self.direction, &self.image);
            if !(curvature.is_finite() && curvature > 0.0) {
                self.progress.state = State::SchurFailed;
                break;
            }
            let step = self.progress.residual.energy / curvature;
            self.beta.iter_mut().zip(&*self.direction).for_each(|(beta, d)| *beta += step * d);
            self.residual.iter_mut().zip(&*self.image).for_each(|(r, image)| *r -= step * image);
            self.progress.iterations += 1;
            self.turn(true)?;
            self.judge();
        }
        Ok(())
    }

    fn look(&mut self) -> Result<Progress> {
        Ok(self.progress)
    }

    fn set_beta(&mut self, beta: &[f64]) -> Result<()> {
        self.beta.copy_from_slice(beta);
        Ok(())
    }

    fn finish(&mut self) -> Result<(Vec<f64>, Vec<f64>)> {
        let gradients = &self.operator.packed.gradients;
        Ok((self.operator.back_substitute(gradients, &self.beta)?, copy_of(&self.beta)?))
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
