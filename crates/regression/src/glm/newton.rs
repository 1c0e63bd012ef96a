//! Newton's method with step halving, and the judgement of how it ended.
//!
//! Every decision rests on plain arithmetic with totals that all processes share, so they all take
//! the same branches.

use super::factored::Defect;
use super::formulas::Formula;
use super::pass::{Totals, Trial};
use super::penalty::{check_semidefinite, dot, pull};
use super::separation::Evidence;
use super::system::{Evaluation, Evaluator};
use super::{Glm, GlmFit, GlmOutcome, GlmStep, StopReason, Unconverged};
use crate::{DesignMatrix, Result};
use gramlin_core::internal::{non_finite, rank_deficient};
use std::ops::ControlFlow;

// These are changes in η, relative to unit + |η|. A test on the deviance would not do: under
// separation it settles while the coefficients run away.
/// The quadratic model holds for so short a step, and the deviance's rounding may drown its gain.
const SHORT: f64 = 1e-4;
/// So short a step may be nothing but rounding.
const NOISE: f64 = 1e-8;

/// A trial that overflows is far too long, so it is halved this often at once.
const HALVINGS_AFTER_OVERFLOW: u32 = 4;

/// Parameters, and the step that led to them.
struct Point {
    /// In the evaluator's coordinates, as is `pull`.
    parameters: Vec<f64>,
    pull: Vec<f64>,
    /// In those of the design's columns, as is `step`.
    of_columns: Vec<f64>,
    step: Vec<f64>,
}

impl Point {
    fn trial<'a>(&'a self, formula: Formula<'a>) -> Trial<'a> {
        Trial { formula, parameters: &self.of_columns, step: &self.step, pull: &self.pull }
    }

    fn objective(&self, totals: &Totals) -> f64 {
        totals.scalars().deviance + dot(&self.pull, &self.parameters)
    }

    /// How fast half the objective falls along `direction`.
    fn descent(&self, totals: &Totals, direction: &[f64]) -> f64 {
        let intercept = totals.scalars().score * direction[self.pull.len()];
        dot(totals.gradient(), direction) - dot(&self.pull, direction) + intercept
    }
}

/// A Newton direction δ, and where it starts.
struct Line {
    direction: Vec<f64>,
    objective: f64,
    /// δᵀHδ, the square of Newton's decrement.
    decrement: f64,
}

pub(super) struct Newton<'a, D> {
    pub(super) options: &'a Glm<'a>,
    pub(super) evaluator: Evaluator<'a, D>,
}

impl<D: DesignMatrix> Newton<'_, D> {
    pub(super) fn run(
        mut self,
        mut on_step: impl FnMut(&GlmStep) -> ControlFlow<()>,
    ) -> Result<GlmOutcome> {
        let problem = self.evaluator.problem;
        let (mut point, mut here) = self.start()?;
        let mean_prior = problem.data.prior.sum / problem.data.prior.count as f64;
        let (mut steps, mut deviance) = (0, here.totals.scalars().deviance);
        let (mut after_full_step, mut evidence) = (None, Evidence::default());

        let reason = loop {
            let Some(direction) = self.evaluator.solve(&mut here, &point.pull)? else {
                break StopReason::Singular;
            };
            let decrement = point.descent(&here.totals, &direction).abs();
            if after_full_step
                .is_some_and(|last| has_converged(last, decrement, self.options.tolerance))
            {
                let formula = match problem.family.formula() {
                    Formula::GammaObserved => {
                        drop(here);
                        here = self.evaluator.evaluate(point.trial(Formula::GammaExpected))?;
                        Formula::GammaExpected
                    }
                    formula => formula,
                };
                let (trial, totals) = (point.trial(formula), here.totals.clone());
                let Ok(factored) = self.evaluator.factor(trial, here)? else {
                    break StopReason::Singular;
                };
                let fit = GlmFit::new(self.evaluator, trial, &totals, factored, steps)?;
                return Ok(GlmOutcome::Converged(fit));
            }
            if evidence.is_final() {
                break StopReason::Separation;
            }
            if steps == self.options.max_steps {
                break StopReason::StepLimit;
            }

            let line = Line { direction, objective: point.objective(&here.totals), decrement };
            // The next Hessian takes this one's memory.
            drop(here);
            let halvings;
            (point, here, halvings) = match self.search(&point, &line)? {
                Some(found) => found,
                None => break StopReason::Stalled,
            };
            let scalars = here.totals.scalars();
            (steps, deviance) = (steps + 1, scalars.deviance);
            after_full_step = (halvings == 0).then_some((scalars.change, decrement));
            if scalars.change > SHORT {
                let penalty = self.evaluator.penalty();
                evidence.weigh(scalars, (&line.direction, decrement), &penalty, mean_prior);
            }

            let parameters = problem.uncentred(&point.of_columns);
            let step =
                GlmStep { number: steps, deviance, change: scalars.change, halvings, parameters };
            let wants_stop = f64::from(on_step(&step).is_break());
            if self.evaluator.design.sum(vec![wants_stop])?[0] > 0.0 {
                break StopReason::Callback;
            }
        };
        let reason = self.explain(reason, &evidence)?;
        let parameters = problem.uncentred(&point.of_columns);
        Ok(GlmOutcome::Unconverged(Unconverged { reason, steps, deviance, parameters }))
    }

    fn start(&mut self) -> Result<(Point, Evaluation)> {
        let start = &self.evaluator.problem.start;
        let (point, mut here) = self.start_at(start)?;
        self.evaluator.choose_basis(&mut here)?;
        match self.evaluator.basis.as_ref().map(|basis| basis.parameters_in(start)) {
            Some(start) => self.start_at(&start),
            None => Ok((point, here)),
        }
    }

    fn start_at(&mut self, parameters: &[f64]) -> Result<(Point, Evaluation)> {
        let point = self.point(parameters, &vec![0.0; parameters.len()]);
        let here = self.evaluator.evaluate(point.trial(self.options.family.formula()))?;
        if !here.totals.is_finite() || !point.objective(&here.totals).is_finite() {
            return Err(self.evaluator.blame_start());
        }
        Ok((point, here))
    }

    fn point(&self, from: &[f64], step: &[f64]) -> Point {
        let parameters: Vec<f64> = from.iter().zip(step).map(|(from, step)| from + step).collect();
        Point {
            pull: pull(&self.evaluator.penalty(), &parameters),
            of_columns: self.evaluator.of_columns(&parameters),
            step: self.evaluator.of_columns(step),
            parameters,
        }
    }

    /// Halves the step until it lowers the penalised deviance. `None` if no step does.
    fn search(&mut self, from: &Point, line: &Line) -> Result<Option<(Point, Evaluation, u32)>> {
        let formula = self.evaluator.problem.family.formula();
        let (mut length, mut halvings) = (1.0, 0);
        while length > 0.0 {
            let step: Vec<f64> = line.direction.iter().map(|entry| length * entry).collect();
            let point = self.point(&from.parameters, &step);
            let there = self.evaluator.evaluate(point.trial(formula))?;
            let (totals, change) = (&there.totals, there.totals.scalars().change);
            let mut more = HALVINGS_AFTER_OVERFLOW;
            if totals.is_finite() && point.objective(totals).is_finite() {
                let is_lower = match change {
                    ..=NOISE if halvings == 0 => true,
                    ..=NOISE => return Ok(None),
                    // On a parabola the slopes at both ends tell, and they keep their digits.
                    ..=SHORT => point.descent(totals, &line.direction) >= -0.5 * line.decrement,
                    _ => false,
                };
                if is_lower || point.objective(totals) <= line.objective {
                    return Ok(Some((point, there, halvings)));
                }
                more = 1;
            }
            (length, halvings) = (length / f64::from(1 << more), halvings + more);
        }
        Ok(None)
    }

    /// The deeper reason for a failure. If the columns themselves are at fault, it is an error.
    fn explain(&mut self, reason: StopReason, evidence: &Evidence) -> Result<StopReason> {
        if reason == StopReason::Callback {
            return Ok(reason);
        }
        let problem = self.evaluator.problem;
        check_semidefinite(problem.design.executor(), &problem.penalty)?;
        // A Gaussian's working weights are the prior ones.
        let zeros = vec![0.0; problem.start.len()];
        let point = self.point(&zeros, &zeros);
        let unweighted = self.evaluator.evaluate(point.trial(Formula::Gaussian))?;
        match self.evaluator.factor(point.trial(Formula::Gaussian), unweighted)? {
            Err(Defect::Dependent { column }) => Err(rank_deficient(column)),
            Err(Defect::Overflow) => Err(non_finite("the Gram matrix or its inverse", None)),
            Ok(_) if evidence.explains(reason) => Ok(StopReason::Separation),
            Ok(_) => Ok(reason),
        }
    }
}

/// After a full step that made this `change` and had the decrement `before`. The next step would
/// change η in the ratio of the decrements' roots, so it need not be taken to be judged.
fn has_converged((change, before): (f64, f64), next: f64, tolerance: f64) -> bool {
    let is_within_tolerance = change * next.sqrt() <= tolerance * before.sqrt();
    let is_only_rounding = change <= NOISE && next >= 0.25 * before;
    (change <= SHORT && is_within_tolerance) || is_only_rounding
}
