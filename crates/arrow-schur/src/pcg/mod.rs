//! Preconditioned conjugate gradients on the Schur complement: the rules that both sides follow.

pub(crate) mod cpu;
pub(crate) mod gpu;
mod steps;

pub(crate) use steps::{Progress, Settings, State, Steps};

use crate::attempt::Attempt;
use crate::outcome::Summary;
use crate::{Convergence, Pcg, Result, Ridges, Stop};
use gramlin_core::internal::non_finite;

/// A restart that leaves more than this share of ‖r‖² has met the limit of rounding.
const STAGNATION: f64 = 0.25;

impl<'a> Settings<'a> {
    /// The recurrence's residual falls until it underflows, though the true one stopped long ago.
    /// So below ε the twins stop to have it checked.
    pub fn new(options: &Pcg, start: Option<&'a [f64]>) -> Self {
        let tolerance = options.tolerance.clamp(f64::EPSILON, 1e150);
        Self { preconditioner: options.preconditioner, tolerance, start }
    }
}

pub(crate) fn solve<S: Steps>(steps: &mut S, options: &Pcg, ridges: Ridges) -> Result<Attempt> {
    let is_warm = options.start.is_some();
    steps.factor(ridges)?;
    steps.prepare(is_warm)?;
    let mut progress = restart(steps)?;
    if is_warm && progress.state == State::Running && progress.rhs_squared == 0.0 {
        // Only β = 0 meets a tolerance that is relative to b = 0.
        steps.prepare(false)?;
        progress = restart(steps)?;
    }
    let mut earlier = f64::INFINITY;
    // Here the residual is always the true one.
    let (stop, relative_residual) = loop {
        let Progress { state, iterations, residual_squared, rhs_squared } = progress;
        let relative = match residual_squared == 0.0 {
            true => 0.0,
            false => residual_squared.sqrt() / rhs_squared.sqrt(),
        };
        match state {
            State::RowFailed(row) => return Ok(Attempt::RowFailed(row)),
            State::SchurFailed => return Ok(Attempt::SchurFailed),
            State::Overflowed => return Err(non_finite("the residual of the Schur system", None)),
            _ if relative <= options.tolerance => break (Stop::Converged, relative),
            _ if iterations >= options.max_iterations => break (Stop::IterationLimit, relative),
            _ if residual_squared > STAGNATION * earlier => break (Stop::Stagnated, relative),
            State::Running | State::Converged => earlier = residual_squared,
        }
        while progress.state == State::Running && progress.iterations < options.max_iterations {
            steps
                .iterate(S::ITERATIONS_A_LOOK.min(options.max_iterations - progress.iterations))?;
            progress = steps.look()?;
        }
        if matches!(progress.state, State::Running | State::Converged) {
            // The first run starts far from the answer, so it says nothing about rounding.
            earlier =
                if iterations == 0 && progress.iterations > 0 { f64::INFINITY } else { earlier };
            progress = restart(steps)?;
        }
    };
    let (t, beta) = steps.finish()?;
    let convergence = Convergence { iterations: progress.iterations, relative_residual, stop };
    Ok(Attempt::Finished { t, beta, summary: Summary::Pcg(convergence) })
}

fn restart(steps: &mut impl Steps) -> Result<Progress> {
    steps.restart()?;
    steps.look()
}
