//! Iterative refinement against X, by Björck's corrected seminormal equations.
//!
//! The gradient is formed in doubled precision, so the limit is the exact solution for the given
//! numbers, to within (κε)², and the factor's errors only slow the approach.

use super::factor::Factor;
use super::problem::{Problem, shift_of};
use crate::Result;
use crate::data::penalty;
use crate::inference::triangle::solve_normal;
use faer::MatMut;
use gramlin_core::internal::non_finite;
use gramlin_linalg_gpu::internal::{Doubled, Model, Observed};

const MAX_PASSES: usize = 12;
/// After a correction this small, next to the fit, the one that would follow is lost in rounding.
const NEGLIGIBLE: f64 = 64.0 * f64::EPSILON;
/// A term below this share of the fit counts as this large, or one that tends to 0 would never
/// settle. It is κ²ε for κ = 100, so up to there every term has settled once the fit has.
const LEAST_SHARE: f64 = 1e4 * f64::EPSILON;

#[derive(Clone, Debug)]
pub(super) struct Solution {
    pub(super) coefficients: Vec<f64>,
    pub(super) intercept: f64,
    pub(super) residual_squares: f64,
    pub(super) passes: usize,
    pub(super) has_converged: bool,
}

/// A point, the correction that it calls for, and its residual sum of squares.
struct Step {
    level: Doubled,
    coefficients: Vec<f64>,
    level_change: f64,
    changes: Vec<f64>,
    squares: f64,
}

pub(super) fn refine(problem: &Problem, factor: &Factor) -> Result<Solution> {
    // In the units of the response, so that the columns' own do not matter.
    let size = |values: &[f64]| {
        values.iter().zip(&factor.norms).fold(0.0, |most, (v, norm)| (v * norm).abs().max(most))
    };
    let ones_norm = problem.weights.sum.sqrt();
    let change = |step: &Step| size(&step.changes).max(step.level_change.abs() * ones_norm);
    let smallest_term = |step: &Step| {
        let terms = step.coefficients.iter().zip(&factor.norms).map(|(value, norm)| value * norm);
        let intercept = problem.has_intercept.then(|| step.next_intercept(problem) * ones_norm);
        terms.chain(intercept).fold(f64::INFINITY, |least, term| term.abs().min(least))
    };
    // The share of a correction that is wrong. Any term may be left with it, however small.
    let leftover = (factor.condition.powi(2) * f64::EPSILON).min(1.0);
    let level = Doubled::from(problem.level) - Doubled::dot(&problem.remainders, &factor.start);
    let mut step = Step::at(problem, factor, level, factor.start.clone())?;
    let mut passes = 1;
    loop {
        let fit = size(&step.coefficients) + step.squares.sqrt();
        let has_converged = change(&step) <= NEGLIGIBLE * fit;
        let has_settled =
            leftover * change(&step) <= NEGLIGIBLE * smallest_term(&step).max(LEAST_SHARE * fit);
        if has_converged && has_settled || passes == MAX_PASSES {
            return step.finish(problem, passes, has_converged);
        }
        let next = Step::at(problem, factor, step.next_level(), step.next_coefficients())?;
        passes += 1;
        // A correction that is not negligible counts only once a smaller one has followed it.
        if change(&next) > 0.5 * change(&step) {
            return step.finish(problem, passes, has_converged);
        }
        step = next;
    }
}

impl Step {
    fn at(
        problem: &Problem,
        factor: &Factor,
        level: Doubled,
        coefficients: Vec<f64>,
    ) -> Result<Self> {
        let Problem { centre, remainders, .. } = problem;
        let intercept = (level - Doubled::dot(centre, &coefficients)).normalised();
        let (y, weights) = (&*problem.y, &*problem.weights.values);
        let observed =
            Observed { y, weights, given: Some((problem.given_y, problem.given_weights)) };
        let sums =
            problem.design.gradient(observed, Model { intercept, coefficients: &coefficients })?;
        if !sums.iter().all(|sum| sum.rounded().is_finite()) {
            return Err(non_finite("the sums of the residuals", None));
        }
        let (residuals, squares) = (sums[centre.len()], sums[centre.len() + 1].rounded());
        let centred = |j: usize| {
            let mean_part = residuals * centre[j] + residuals * remainders[j];
            // For a constant column the difference is 0 but for rounding.
            let varies = factor.spreads[j] > 0.0;
            let data = if varies { sums[j] - mean_part } else { Doubled::default() };
            (data - penalty::times(&problem.penalty, &coefficients, j)).rounded()
        };
        let changes = problem.design.broadcast(|| {
            let mut changes: Vec<f64> = (0..centre.len()).map(centred).collect();
            let column = MatMut::from_column_major_slice_mut(&mut changes, centre.len(), 1);
            solve_normal(factor.upper.as_ref(), column);
            Ok(changes)
        })?;
        if !changes.iter().all(|change| change.is_finite()) {
            return Err(non_finite("the coefficients", None));
        }
        let mut level_change = 0.0;
        if problem.has_intercept {
            let mean_residual = residuals.rounded() / problem.weights.sum;
            level_change = mean_residual - Doubled::dot(remainders, &changes).rounded();
        }
        Ok(Self { level, coefficients, level_change, changes, squares })
    }

    fn next_level(&self) -> Doubled {
        (self.level + self.level_change.into()).normalised()
    }

    fn next_coefficients(&self) -> Vec<f64> {
        self.coefficients.iter().zip(&self.changes).map(|(value, change)| value + change).collect()
    }

    /// The correction goes in unrounded, since the intercept may be a small difference.
    fn next_intercept(&self, problem: &Problem) -> f64 {
        let shift = shift_of(problem.design.local());
        let offset = |values| Doubled::dot(&problem.centre, values) - Doubled::dot(&shift, values);
        (self.next_level() - offset(&self.coefficients) - offset(&self.changes)).rounded()
    }

    fn finish(mut self, problem: &Problem, passes: usize, has_converged: bool) -> Result<Solution> {
        if !has_converged {
            self.changes.fill(0.0);
            self.level_change = 0.0;
        }
        let intercept = if problem.has_intercept { self.next_intercept(problem) } else { 0.0 };
        if !intercept.is_finite() {
            return Err(non_finite("the intercept", None));
        }
        let (coefficients, residual_squares) = (self.next_coefficients(), self.squares);
        Ok(Solution { coefficients, intercept, residual_squares, passes, has_converged })
    }
}
