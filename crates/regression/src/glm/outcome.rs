//! How a fit ends.

use super::GlmFit;
use crate::Result;
use crate::step::Unconverged;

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
        match self {
            Self::Converged(fit) => Ok(fit),
            Self::Unconverged(end) => Err(end.into_error()),
        }
    }
}
