//! The least of a quadratic plus an elastic net, from its Gram (Friedman, Hastie and Tibshirani, 2010).
//!
//! Coordinate descent finds which coefficients are 0. Among correlated columns it then crawls, so there
//! the others are solved for together.

use crate::{Error, Executor, Penalty, Result};
use faer::Mat;
use gramlin_core::internal::no_convergence;
use gramlin_linalg_gpu::internal::factor_on_host;

/// The passes between solves.
const PASSES: usize = 40;
const MAX_ROUNDS: usize = 500;

/// δᵀAδ − 2gᵀδ + Σ aⱼ|βⱼ| + Σ rⱼβⱼ², where δ is the move of β.
pub(super) struct Quadratic<'a> {
    /// A.
    pub(super) gram: &'a Mat<f64>,
    /// a and r.
    pub(super) net: [&'a [f64]; 2],
    /// β.
    pub(super) coefficients: Vec<f64>,
    /// g − Aδ.
    pub(super) residual: Vec<f64>,
}

impl Quadratic<'_> {
    /// Goes on until no coefficient moves the fit by more than rounding, or than `floor`. It tells whether
    /// that took a solve, and so whether A may be ill-conditioned.
    pub(super) fn minimise(&mut self, executor: &Executor, floor: f64) -> Result<bool> {
        for round in 0..MAX_ROUNDS {
            for _ in 0..PASSES {
                let [change, size] = self.pass();
                if change <= floor + 16.0 * f64::EPSILON * size {
                    return Ok(round > 0);
                }
            }
            while self.solve_active(executor)? {}
        }
        Err(no_convergence("the coordinate descent of a lasso"))
    }

    pub(super) fn set(&mut self, j: usize, value: f64) {
        let moved = value - std::mem::replace(&mut self.coefficients[j], value);
        if moved != 0.0 {
            self.residual
                .iter_mut()
                .zip(self.gram.col_as_slice(j))
                .for_each(|(left, entry)| *left -= moved * entry);
        }
    }

    /// The largest change and the largest coefficient, each times its column's norm.
    fn pass(&mut self) -> [f64; 2] {
        let ([absolute, ridge], mut change, mut size) = (self.net, 0.0_f64, 0.0_f64);
        for j in 0..self.coefficients.len() {
            let (old, own) = (self.coefficients[j], self.gram[(j, j)].max(0.0));
            let (pull, curvature) = (self.residual[j] + own * old, own + ridge[j]);
            let excess = pull.abs() - 0.5 * absolute[j];
            let new = if excess > 0.0 && curvature > 0.0 {
                excess.copysign(pull) / curvature
            } else {
                0.0
            };
            self.set(j, new);
            (change, size) = (
                change.max(curvature.sqrt() * (new - old).abs()),
                size.max(curvature.sqrt() * new.abs()),
            );
        }
        [change, size]
    }

    /// Moves the coefficients that are not 0 towards their optimum under their present signs. True if one
    /// reached 0 on the way, where they stop.
    fn solve_active(&mut self, executor: &Executor) -> Result<bool> {
        let ([absolute, ridge], beta) = (self.net, self.coefficients.clone());
        let active = Vec::from_iter((0..beta.len()).filter(|&j| beta[j] != 0.0));
        let system =
            Mat::from_fn(active.len(), active.len(), |i, j| self.gram[(active[i], active[j])]);
        let slopes = Vec::from_iter(active.iter().map(|&j| {
            self.residual[j] - ridge[j] * beta[j] - (0.5 * absolute[j]).copysign(beta[j])
        }));
        // Along dependent columns the damped step is long, and ends where one of them reaches 0.
        for damping in [1e-13, 1e-10, 1e-7] {
            let diagonal = Vec::from_iter(
                active.iter().map(|&j| ridge[j] + damping * self.gram[(j, j)].abs()),
            );
            let step =
                match factor_on_host(executor, system.as_ref(), &Penalty::Diagonal(&diagonal)) {
                    Err(Error::NotPositiveDefinite { .. }) => continue,
                    factor => factor?.solve(&slopes)?,
                };
            let reach = |j: usize, step: f64| {
                if absolute[j] > 0.0 && step * beta[j] < 0.0 {
                    -beta[j] / step
                } else {
                    f64::INFINITY
                }
            };
            let length =
                active.iter().zip(&step).map(|(&j, &step)| reach(j, step)).fold(1.0, f64::min);
            for (&j, &step) in active.iter().zip(&step) {
                self.set(j, if reach(j, step) <= length { 0.0 } else { beta[j] + length * step });
            }
            return Ok(length < 1.0);
        }
        Ok(false)
    }
}
