//! The host's side of the loop: the current coefficients, and the work on each row.

use super::checks::LEAST_SPREAD;
use super::{Family, Model};
use crate::Dataset;
use anyhow::{Context, Result, ensure};
use gramlin_linalg_gpu::faer::MatRef;

/// Fewer residual degrees of freedom than this are lost in rounding.
const LEAST_FREEDOM: f64 = 1e-6;

pub(super) struct State<'a> {
    model: Model,
    y: &'a [f64],
    /// Taken off a Gaussian response, so that a large offset costs the residuals no digits.
    pub(super) origin: f64,
    /// The size of a notable change in η: a Gaussian response has units, a log or a logit has none.
    scale: f64,
    /// The coefficients of the centred columns.
    pub(super) beta: Vec<f64>,
    /// The linear predictor, Xβ.
    eta: Vec<f64>,
    pub(super) deviance: f64,
}

impl<'a> State<'a> {
    /// The model that has only an intercept.
    pub(super) fn start(data: &'a Dataset, model: Model) -> Result<Self> {
        let (y, family, name) = (&data.y[..], model.family, &data.response);
        let mean = y[0] + y.iter().map(|value| value - y[0]).sum::<f64>() / y.len() as f64;
        let too_large = || format!("the response {name:?} is too large; rescale it");
        ensure!(mean.is_finite(), too_large());
        ensure!(
            family.link(mean).is_finite(),
            "the response {name:?} is {mean} in every row, so a {family} fit has no finite intercept"
        );
        let (origin, scale) = match family {
            Family::Gaussian => (mean, y.iter().fold(0.0, |s, y| (y - mean).abs().max(s))),
            _ => (0.0, 1.0),
        };
        ensure!(
            scale == 0.0 || scale > LEAST_SPREAD,
            "the response {name:?} is too small; rescale it"
        );
        let scale = scale.max(LEAST_SPREAD);
        let intercept = family.link(mean - origin);
        let mut beta = vec![0.0; data.terms.len() - 1];
        beta.push(intercept);
        let mut eta = Vec::new();
        eta.try_reserve_exact(y.len()).context("out of memory")?;
        eta.resize(y.len(), intercept);
        let deviance: f64 = y.iter().map(|y| family.deviance(y - origin, intercept)).sum();
        ensure!(deviance.is_finite(), too_large());
        Ok(Self { model, y, origin, scale, beta, eta, deviance })
    }

    /// Each row's response and linear predictor.
    fn rows(&self) -> impl Iterator<Item = (f64, f64)> {
        self.y.iter().zip(&self.eta).map(|(y, &eta)| (y - self.origin, eta))
    }

    pub(super) fn reweigh(&self, weights: &mut [f64], residuals: &mut [f64]) {
        for ((y, eta), (weight, residual)) in self.rows().zip(weights.iter_mut().zip(residuals)) {
            (*weight, *residual) = self.model.family.weight_and_residual(y, eta);
        }
    }

    pub(super) fn relative_change(&self, eta_step: &[f64]) -> f64 {
        let relative = |(step, eta): (&f64, &f64)| step.abs() / (self.scale + eta.abs());
        eta_step.iter().zip(&self.eta).map(relative).fold(0.0, f64::max)
    }

    /// Takes the step, halved until it lowers the penalised deviance, and says how often it halved.
    ///
    /// With these links a Newton step that moves no η by more than 1 is sure to descend, as is any
    /// Gaussian one. So the halving ends, and rounding in the deviance cannot stall the last steps.
    pub(super) fn advance(&mut self, beta_step: &[f64], eta_step: &[f64]) -> u32 {
        let Model { family, ridge, .. } = self.model;
        let longest = eta_step.iter().fold(0.0, |longest, step| step.abs().max(longest));
        let penalty = |length: f64| {
            let slopes = self.beta[..self.beta.len() - 1].iter().zip(beta_step);
            slopes.map(|(beta, step)| (ridge.sqrt() * (beta + length * step)).powi(2)).sum::<f64>()
        };
        let (mut length, mut halvings) = (1.0, 0);
        let deviance = loop {
            let moved = self.rows().zip(eta_step);
            let deviance: f64 =
                moved.map(|((y, eta), s)| family.deviance(y, eta + length * s)).sum();
            let is_safe = family == Family::Gaussian || length * longest <= 1.0;
            if is_safe || deviance + penalty(length) <= self.deviance + penalty(0.0) {
                break deviance;
            }
            (length, halvings) = (length / 2.0, halvings + 1);
        };
        self.deviance = deviance;
        self.beta.iter_mut().zip(beta_step).for_each(|(beta, step)| *beta += length * step);
        self.eta.iter_mut().zip(eta_step).for_each(|(eta, step)| *eta += length * step);
        halvings
    }

    /// For a Gaussian, the deviance over n − edf, where edf = p − trace(H⁻¹·penalty).
    pub(super) fn dispersion(&self, inverse: MatRef<f64>) -> Result<f64> {
        if self.model.family != Family::Gaussian {
            return Ok(1.0);
        }
        let p = self.beta.len();
        let shrunk: f64 = (0..p - 1).map(|j| self.model.ridge * inverse[(j, j)]).sum();
        let freedom = self.y.len() as f64 - p as f64 + shrunk;
        ensure!(
            freedom > LEAST_FREEDOM,
            "too few rows: the fit passes through them all, which leaves nothing to estimate the \
             dispersion from; raise --ridge"
        );
        Ok(self.deviance / freedom)
    }
}
