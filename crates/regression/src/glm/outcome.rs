//! How a fit goes, and how it ends.

use super::GlmFit;
use crate::Result;
use gramlin_core::internal::no_convergence;

/// A Newton step that has been taken, as the callback of
/// [`Glm::fit_with_callback`](super::Glm::fit_with_callback) sees it.
#[derive(Clone, Debug)]
pub struct GlmStep {
    pub(super) number: usize,
    pub(super) deviance: f64,
    pub(super) change: f64,
    pub(super) halvings: u32,
    /// The coefficients, then the intercept.
    pub(super) parameters: Vec<f64>,
}

impl GlmStep {
    /// Its number, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The deviance after it, without the penalty.
    pub fn deviance(&self) -> f64 {
        self.deviance
    }

    /// The largest relative change that it made to a row's linear predictor, as
    /// [`Glm::tolerance`](super::Glm::tolerance) defines it.
    pub fn change(&self) -> f64 {
        self.change
    }

    /// How often it was halved.
    pub fn halvings(&self) -> u32 {
        self.halvings
    }

    /// The p coefficients after it.
    pub fn coefficients(&self) -> &[f64] {
        &self.parameters[..self.parameters.len() - 1]
    }

    /// The intercept after it, or 0 if there is none.
    pub fn intercept(&self) -> f64 {
        self.parameters[self.parameters.len() - 1]
    }
}

/// How [`Glm::fit_with_callback`](super::Glm::fit_with_callback) ended.
#[derive(Debug)]
#[must_use]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum GlmOutcome {
    /// At the optimum.
    Converged(GlmFit),
    /// Anywhere else.
    Unconverged(Unconverged),
}

impl GlmOutcome {
    /// The fit, if it converged.
    ///
    /// # Errors
    /// Otherwise [`Error::NoConvergence`](crate::Error::NoConvergence), whose message says why.
    pub fn converged(self) -> Result<GlmFit> {
        let reason = match self {
            Self::Converged(fit) => return Ok(fit),
            Self::Unconverged(end) => end.reason,
        };
        Err(no_convergence(match reason {
            StopReason::Separation => "separation makes a coefficient infinite, so the fit",
            StopReason::StepLimit => "it ran out of steps, so the fit",
            StopReason::Singular => "the working weights made the columns dependent, so the fit",
            StopReason::Stalled => "no step lowered the deviance, so the fit",
            StopReason::Callback => "the callback stopped it, so the fit",
        }))
    }
}

/// Why a fit ended short of its optimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// The columns fit some responses at the edge of the family's range exactly, in the limit of
    /// an infinite coefficient. So there is no optimum, unless a penalty makes one.
    Separation,
    /// It was still moving after [`Glm::max_steps`](super::Glm::max_steps).
    StepLimit,
    /// The columns are independent, but not under the working weights, as when a start is so poor
    /// that these vanish.
    Singular,
    /// No fraction of the Newton step lowered the penalised deviance.
    Stalled,
    /// The callback asked it to stop.
    Callback,
}

/// Where a fit was when it stopped. It has no covariance, which would mean nothing there.
#[derive(Clone, Debug)]
pub struct Unconverged {
    pub(super) reason: StopReason,
    pub(super) steps: usize,
    pub(super) deviance: f64,
    /// The coefficients, then the intercept.
    pub(super) parameters: Vec<f64>,
}

impl Unconverged {
    /// Why it stopped.
    pub fn reason(&self) -> StopReason {
        self.reason
    }

    /// The number of steps taken.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The deviance, without the penalty.
    pub fn deviance(&self) -> f64 {
        self.deviance
    }

    /// The p coefficients.
    pub fn coefficients(&self) -> &[f64] {
        &self.parameters[..self.parameters.len() - 1]
    }

    /// The intercept, or 0 if there is none.
    pub fn intercept(&self) -> f64 {
        self.parameters[self.parameters.len() - 1]
    }
}
