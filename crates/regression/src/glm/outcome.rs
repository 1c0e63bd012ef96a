//! How a fit ends.

use super::GlmFit;
use crate::Result;
use crate::step::{StopReason, Unconverged};
use gramlin_core::internal::no_convergence;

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
            Self::Unconverged(end) => end.reason(),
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
