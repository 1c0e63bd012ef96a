//! Preconditioned conjugate gradients on the Schur complement: the rules that both sides follow.

pub(crate) mod cpu;
pub(crate) mod gpu;
mod steps;

pub(crate) use steps::{Norms, Progress, Settings, State, Steps};

use crate::attempt::{Attempt, Step};
use crate::damping::Shifts;
use crate::outcome::Summary;
use crate::packed::power_of_two_near;
use crate::{Convergence, Pcg, Result, Ridges, Stop};
use gramlin_core::internal::non_finite;
use std::ops::Range;

/// A restart that leaves this share of the residual has met the limit of rounding.
const STAGNATION: f64 = 0.5;
/// β = 0 leaves all of b, and must not pass for a step.
const MAX_TOLERANCE: f64 = 0.999;
/// A b of another size is rescaled, so that its squares neither overflow nor vanish.
const SAFE_MAGNITUDES: Range<f64> = 1e-30..1e30;

impl<'a> Settings<'a> {
    /// The recurrence's residual falls until it underflows, though the true one stopped long ago.
    /// So below ε the twins stop to have it checked.
    pub fn new(options: &Pcg, shifts: &'a Shifts, start: Option<&'a [f64]>) -> Self {
        let tolerance = options.tolerance.clamp(f64::EPSILON, MAX_TOLERANCE);
        Self { preconditioner: options.preconditioner, tolerance, shifts, start }
    }
}

pub(crate) fn solve<S: Steps>(steps: &mut S, options: &Pcg, ridges: Ridges) -> Result<Attempt> {
    steps.factor(ridges)?;
    steps.prepare()?;
    let (mut progress, rhs_scale) = start(steps, options.start.is_some())?;
    let (tolerance, mut earlier) = (options.tolerance.min(MAX_TOLERANCE), f64::INFINITY);
    // Here the residual is always the true one.
    let (stop, relative_residual) = loop {
        let Progress { state, iterations, residual, rhs, descent, curvature, .. } = progress;
        let relative = relative_norm(residual.squared, rhs.squared);
        let worse = relative.max(relative_norm(residual.energy, rhs.energy));
        match state {
            State::RowFailed(row) => return Ok(Attempt::RowFailed(row)),
            State::SchurFailed => return Ok(Attempt::SchurFailed),
            _ if !(residual.are_finite() && rhs.are_finite()) => {
                return Err(non_finite("the residual of the Schur system", None));
            }
            // Each iteration lowers ½βᵀSβ − bᵀβ from at most 0, so an uphill β has βᵀSβ < 0.
            _ if iterations > 0 && descent.min(curvature) <= 0.0 => {
                return Ok(Attempt::SchurFailed);
            }
            _ if worse <= tolerance => break (Stop::Converged, relative),
            _ if iterations >= options.max_iterations => break (Stop::IterationLimit, relative),
            _ if worse >= STAGNATION * earlier => break (Stop::Stagnated, relative),
            State::Running | State::Paused => earlier = worse,
        }
        while progress.state == State::Running && progress.iterations < options.max_iterations {
            steps
                .iterate(S::ITERATIONS_A_LOOK.min(options.max_iterations - progress.iterations))?;
            progress = steps.look()?;
        }
        if !progress.state.is_failure() {
            // The first run starts far from the answer, so it says nothing about rounding.
            earlier =
                if iterations == 0 && progress.iterations > 0 { f64::INFINITY } else { earlier };
            steps.restart()?;
            progress = steps.look()?;
        }
    };
    let (t, beta) = finish(steps, rhs_scale)?;
    let convergence = Convergence { iterations: progress.iterations, relative_residual, stop };
    // β = 0 has not been through a restart, which measures these.
    let shortfall = match beta.iter().all(|&entry| entry == 0.0) {
        true => 0.0,
        false => (progress.descent - progress.curvature) / rhs_scale / rhs_scale,
    };
    Ok(Attempt::Finished(Step { t, beta, shortfall, summary: Summary::Pcg(convergence) }))
}

/// Starts from the caller's β if that is better than 0, and gives the factor that b took.
fn start(steps: &mut impl Steps, is_warm: bool) -> Result<(Progress, f64)> {
    steps.start_cold(1.0)?;
    if is_warm {
        steps.start_warm()?;
    }
    let progress @ Progress { rhs_magnitude: size, descent, curvature, .. } = steps.look()?;
    let is_safe = SAFE_MAGNITUDES.contains(&size) || size == 0.0 || !size.is_finite();
    let beats_zero = 0.0 < curvature && curvature < 2.0 * descent && progress.residual.are_finite();
    if progress.state.is_failure() || is_safe && (beats_zero || !is_warm) {
        return Ok((progress, 1.0));
    }
    let rhs_scale = if is_safe { 1.0 } else { power_of_two_near(size).recip() };
    steps.start_cold(rhs_scale)?;
    Ok((steps.look()?, rhs_scale))
}

/// t and β for b as it was before it took `rhs_scale`.
fn finish(steps: &mut impl Steps, rhs_scale: f64) -> Result<(Vec<f64>, Vec<f64>)> {
    if rhs_scale != 1.0 {
        let (_, mut beta) = steps.finish()?;
        beta.iter_mut().for_each(|entry| *entry /= rhs_scale);
        steps.set_beta(&beta)?;
    }
    steps.finish()
}

/// The ratio of two norms, given their squares.
fn relative_norm(square: f64, of: f64) -> f64 {
    if square == 0.0 { 0.0 } else { square.abs().sqrt() / of.abs().sqrt() }
}
