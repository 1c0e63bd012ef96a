//! The loop of steps, and the judgement of how it ended.

use super::conditioning::WELL_CONDITIONED;
use super::map::Measures;
use super::optimum::Optimum;
use super::problem::Problem;
use super::report::{GlmStep, StopReason, Unconverged};
use super::search::{Line, NOISE, SHORT};
use super::separation::Suspect;
use super::settings::{Sample, Settings};
use super::subset::guess;
use super::system::Factored;
use super::walker::{Walker, blame_start};
use crate::Result;
use crate::data::elimination::Elimination;
use std::ops::ControlFlow;

/// A fit that needs more steps than this goes over to the careful route.
const QUICK_STEPS: usize = 12;
/// On that route the last step must be this short. Its rows' weights may be so unlike that the
/// decrements speak for the heavy ones alone.
const CAREFUL_CHANGE: f64 = 1e-6;
/// After so short a step the weights are as good as the optimum's.
const NEAR: f64 = 1e-3;
/// The deviance has reached its limit when a step gains this share of what a row had at the start.
const SETTLED: f64 = 1e-10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) max_steps: usize,
    pub(crate) tolerance: f64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_steps: 100, tolerance: 1e-10 }
    }
}

/// At the optimum, or short of it.
pub(crate) type Ending = Result<Optimum, Unconverged>;

/// The steps of one fit, which may take several runs.
pub(crate) struct Newton<'c> {
    limits: Limits,
    on_step: &'c mut dyn FnMut(&GlmStep) -> ControlFlow<()>,
    /// Those of earlier runs.
    earlier: usize,
    steps: usize,
    deviance: f64,
    separated_rows: Vec<usize>,
}

fn first_walker<'a>(problem: &'a Problem<'a>) -> Result<Option<Walker<'a>>> {
    if let Some(guess) = guess(problem)?
        && let Some(walker) = Walker::new(problem, &guess.start)?
        && guess.suits(Measures::of(&walker.here.totals))
    {
        return Ok(Some(walker));
    }
    Walker::new(problem, &problem.start)
}

impl<'c> Newton<'c> {
    pub(crate) fn new(
        limits: Limits,
        on_step: &'c mut dyn FnMut(&GlmStep) -> ControlFlow<()>,
    ) -> Self {
        Self { limits, on_step, earlier: 0, steps: 0, deviance: 0.0, separated_rows: Vec::new() }
    }

    /// It is collective, and the settings have given their digest. The sample's weights stand for theirs.
    pub(crate) fn fit(&mut self, settings: &Settings, sample: Sample) -> Result<Ending> {
        (self.earlier, self.steps) = (self.total(), 0);
        let elimination =
            Elimination::of(sample.design.local(), &settings.penalty, settings.has_intercept)?;
        let problem = &Problem::new(settings, sample, elimination.as_ref())?;
        let first = first_walker(problem)?.map(|walker| self.run(walker)).transpose()?;
        let is_stuck =
            |end: &Unconverged| matches!(end.reason, StopReason::Singular | StopReason::Stalled);
        if problem.may_start_badly()
            && first.as_ref().is_none_or(|first| first.as_ref().is_err_and(is_stuck))
        {
            if first.is_none() {
                problem.check_design()?;
            }
            if let Some(walker) = Walker::from_responses(problem)? {
                return self.run(walker);
            }
        }
        first.ok_or_else(|| blame_start(problem))
    }

    pub(super) fn total(&self) -> usize {
        self.earlier + self.steps
    }

    /// Whether the walker's suspect leads to a proof, whose rows it then keeps.
    fn is_separated(&mut self, walker: &Walker) -> Result<bool> {
        let Some(suspect) = &walker.suspect else { return Ok(false) };
        let rows = suspect.separated_rows(walker.problem, &walker.frame)?;
        Ok(rows.map(|rows| self.separated_rows = rows).is_some())
    }

    fn run(&mut self, mut walker: Walker) -> Result<Ending> {
        let mut reason = match self.walk(&mut walker)? {
            Ok(factored) => match Optimum::new(&mut walker, factored, self.total())? {
                Some(optimum) => return Ok(Ok(optimum)),
                None => StopReason::Singular,
            },
            Err(reason) => reason,
        };
        if reason != StopReason::Callback {
            walker.check_rank()?;
            if reason != StopReason::Separation && self.is_separated(&walker)? {
                reason = StopReason::Separation;
            }
        }
        let end = Unconverged::new(reason, self.total(), self.deviance, walker.parameters());
        Ok(Err(Unconverged { separated_rows: std::mem::take(&mut self.separated_rows), ..end }))
    }

    /// Steps to the optimum, and factors the Hessian there.
    fn walk(&mut self, walker: &mut Walker) -> Result<Result<Factored, StopReason>> {
        let problem = walker.problem;
        self.deviance = Measures::of(&walker.here.totals).deviance;
        let settled = SETTLED * walker.point.objective(&walker.here.totals).abs()
            / problem.data.prior.count as f64;
        // The change and the decrement of the last step, if it was taken whole.
        let mut last = None;
        let (mut next_proof, mut failed_proofs, mut has_overshot) = (0, 0, false);
        loop {
            let Some(direction) = walker.direction()? else { return Ok(Err(StopReason::Singular)) };
            let line = Line::new(walker, direction);
            if last
                .take()
                .is_some_and(|last| self.has_converged(last, line.decrement, walker.is_careful))
            {
                match walker.factor()? {
                    Some(factored)
                        if walker.is_careful || factored.amplification <= WELL_CONDITIONED =>
                    {
                        return Ok(Ok(factored));
                    }
                    None if walker.is_careful => return Ok(Err(StopReason::Singular)),
                    // Rounding may have led to a false optimum.
                    _ => walker.condition()?,
                }
                continue;
            }
            if line.decrement <= settled && self.steps >= next_proof && walker.suspect.is_some() {
                if self.is_separated(walker)? {
                    return Ok(Err(StopReason::Separation));
                }
                (walker.suspect, failed_proofs) = (None, failed_proofs + 1);
                next_proof = self.steps.saturating_add(2_usize.saturating_pow(failed_proofs));
            }
            if self.steps == self.limits.max_steps {
                return Ok(Err(StopReason::StepLimit));
            }

            walker.is_careful |= self.steps >= QUICK_STEPS;
            let Some(halvings) = line.follow(walker)? else {
                if walker.is_careful {
                    return Ok(Err(StopReason::Stalled));
                }
                walker.condition()?;
                continue;
            };
            has_overshot |= walker.is_careful && halvings > 0;
            let taken = Measures::of(&walker.here.totals);
            last = (halvings == 0).then_some((taken.change, line.decrement));
            if taken.change > SHORT {
                let suspect = Suspect::of(&walker.point.step, taken, problem.unit);
                if walker.is_careful && halvings == 0 {
                    line.lengthen(
                        walker,
                        suspect.is_some() && line.is_only_noise() && !has_overshot,
                    )?;
                }
                walker.suspect = suspect.or(walker.suspect.take());
            }
            if self.report(walker, halvings)?.is_break() {
                return Ok(Err(StopReason::Callback));
            }
            if taken.change <= NEAR && walker.polish()? {
                last = None;
            }
        }
    }

    /// After a full step that made this `change` and had the decrement `before`. The next step would
    /// change η in the ratio of the decrements' roots, so it need not be taken to be judged.
    fn has_converged(&self, (change, before): (f64, f64), next: f64, is_careful: bool) -> bool {
        let is_short = change <= if is_careful { CAREFUL_CHANGE } else { SHORT };
        let is_within_tolerance = change * next.sqrt() <= self.limits.tolerance * before.sqrt();
        let is_only_rounding = change <= NOISE && next >= 0.25 * before;
        (is_short && is_within_tolerance) || is_only_rounding
    }

    fn report(&mut self, walker: &Walker, halvings: u32) -> Result<ControlFlow<()>> {
        let Measures { deviance, change, .. } = Measures::of(&walker.here.totals);
        (self.steps, self.deviance) = (self.steps + 1, deviance);
        let step = GlmStep {
            number: self.total(),
            deviance,
            change,
            halvings,
            parameters: walker.parameters(),
        };
        let stops = walker.frame.design.sum(vec![f64::from((self.on_step)(&step).is_break())])?;
        Ok(if stops[0] > 0.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}
