//! Levenberg-Marquardt. Each step tries several ridges on the same resident operands.

use super::{Model, Parameters, linearize};
use anyhow::{Result, bail};
use gramlin_arrow_schur::{
    ArrowSystem, Executor, LadderOutcome, Method, Outcome, Placement, Ridges, SaePcgOperandReport,
};

const FIRST_RIDGE: f64 = 1.0;
/// Each step tries the last ridge times each of these, and keeps the best.
const TRIES: [f64; 3] = [0.1, 1.0, 10.0];
/// Past this ridge, a step is lost in rounding.
const MAX_RIDGE: f64 = 1e12;
/// The fit has converged when a step gains less than this share of the loss.
const TOLERANCE: f64 = 1e-4;

/// One accepted step.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Counted from 1.
    pub number: usize,
    /// The loss after it.
    pub loss: f64,
    /// The ridge that won.
    pub ridge: f64,
    /// The systems solved for it, each rung of a ladder counting as one.
    pub solves: usize,
    /// Their iterations of conjugate gradients.
    pub iterations: usize,
}

/// A fit that converged.
#[derive(Debug)]
pub struct Fit {
    /// Where it ended.
    pub parameters: Parameters,
    /// How it got there.
    pub steps: Vec<Step>,
    /// The size of the operands.
    pub report: SaePcgOperandReport,
    /// Where the solves ran.
    pub placement: Placement,
    /// The bytes of the first upload, which are 0 on the CPU.
    pub first_upload: usize,
    /// The bytes of that and of all later values.
    pub bytes_uploaded: usize,
}

/// Fits `model` from its start, and tells `on_step` of each step.
pub fn fit(
    executor: &Executor,
    model: &Model,
    method: &Method,
    max_steps: usize,
    mut on_step: impl FnMut(&Step) -> std::io::Result<()>,
) -> Result<Fit> {
    let mut parameters = model.start();
    let mut system = ArrowSystem::new(executor, &linearize(model, &parameters)?)?;
    let first_upload = system.bytes_uploaded();
    let (mut loss, mut ridge, mut steps) = (model.loss(&parameters), FIRST_RIDGE, Vec::new());
    for number in 1..=max_steps {
        if number > 1 {
            system.replace_values(&linearize(model, &parameters)?)?;
        }
        let mut step = Step { number, loss, ridge, solves: 0, iterations: 0 };
        parameters = descend(&system, method, model, parameters, &mut step)?;
        on_step(&step)?;
        steps.push(step);
        if loss - step.loss <= TOLERANCE * loss {
            let (report, placement) = (system.report(), system.placement().clone());
            let bytes_uploaded = system.bytes_uploaded();
            return Ok(Fit { parameters, steps, report, placement, first_upload, bytes_uploaded });
        }
        (loss, ridge) = (step.loss, step.ridge);
    }
    bail!("the loss is still falling after {max_steps} step(s); raise --max-steps")
}

/// Raises the ridge until a try lowers the loss in `step`. If none does, `from` is a minimum.
fn descend(
    system: &ArrowSystem,
    method: &Method,
    model: &Model,
    from: Parameters,
    step: &mut Step,
) -> Result<Parameters> {
    let (mut middle, mut best) = (step.ridge, None);
    while best.is_none() && middle <= MAX_RIDGE {
        for ridge in TRIES.map(|factor| factor * middle) {
            // A solve that ran out of iterations still points downhill.
            let LadderOutcome::Held {
                attempts,
                outcome: Outcome::Solved(solution) | Outcome::Unconverged(solution),
                ..
            } = system.solve_with_ladder(Ridges::new(ridge, ridge), method)?
            else {
                bail!("no ridge makes the system of step {} positive definite", step.number);
            };
            step.solves += attempts;
            step.iterations += solution.convergence().map_or(0, |pcg| pcg.iterations());
            let add =
                |x: &[f64], change: &[f64]| x.iter().zip(change).map(|(x, d)| x + d).collect();
            let trial = Parameters {
                t: add(&from.t, solution.t()),
                beta: add(&from.beta, solution.beta()),
            };
            let loss = model.loss(&trial);
            if loss < step.loss {
                (best, step.loss, step.ridge) = (Some(trial), loss, ridge);
            }
        }
        middle *= 1e3;
    }
    Ok(best.unwrap_or(from))
}
