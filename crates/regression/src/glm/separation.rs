//! Evidence that a fit has no optimum.
//!
//! A step that takes rows towards the edge that their responses lie at, leaves all others where
//! they were and costs no penalty lies on a line along which the likelihood rises for ever.

use super::StopReason;
use super::pass::Scalars;
use super::penalty::{dot, pull};
use crate::{Penalty, penalty};

/// What speaks against separation is a share of the step. So small a share is suspicious, though a
/// far outlier has one too.
const SUSPICIOUS: f64 = 1e-4;
/// So small a share is rounding.
const CONCLUSIVE: f64 = 1e-12;
/// The deviance has reached its limit when a step gains this little for each unit of weight.
const SETTLED: f64 = 1e-10;

#[derive(Default)]
pub(super) struct Evidence {
    is_suspected: bool,
    is_shown: bool,
    is_final: bool,
}

impl Evidence {
    /// Takes in a step that was not short. `direction` is δ, `decrement` is δᵀHδ, and
    /// `mean_prior` is the mean of the positive prior weights.
    pub(super) fn weigh(
        &mut self,
        step: Scalars,
        (direction, decrement): (&[f64], f64),
        penalty: &Penalty,
        mean_prior: f64,
    ) {
        if step.against > SUSPICIOUS * step.longest {
            return;
        }
        let pull = pull(penalty, direction);
        let cost = dot(&pull, direction);
        if cost > SUSPICIOUS * decrement {
            return;
        }
        // However light a penalty is, it makes an optimum unless the step avoids it.
        let entries = (0..pull.len()).map(|j| penalty::entry(penalty, j, j));
        let lightest = entries.filter(|&entry| entry > 0.0).reduce(f64::min).unwrap_or(0.0);
        let avoids = |share: f64| cost <= share * share * lightest * dot(direction, direction);
        if !avoids(SUSPICIOUS) {
            return;
        }
        let is_conclusive = step.against <= CONCLUSIVE * step.longest && avoids(CONCLUSIVE);
        self.is_suspected = true;
        self.is_shown |= is_conclusive || decrement <= SETTLED * step.weight.max(mean_prior);
        self.is_final = is_conclusive && decrement <= SETTLED * mean_prior;
    }

    /// Whether more steps could only take the infinite coefficients further.
    pub(super) fn is_final(&self) -> bool {
        self.is_final
    }

    /// Whether separation lies behind a fit's stopping for `reason`.
    pub(super) fn explains(&self, reason: StopReason) -> bool {
        // A fit that was cut short may have been on its way to an optimum.
        if reason == StopReason::StepLimit { self.is_shown } else { self.is_suspected }
    }
}
