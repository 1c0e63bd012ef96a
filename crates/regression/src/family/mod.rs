//! Families: a distribution of the response, and a link.

mod custom;
mod distribution;
mod formula;
mod link;
mod listed;
mod math;

pub(crate) use math::Math;

pub use custom::{CustomFamily, RowTerms};
pub(crate) use distribution::{Distribution, Terms};
pub(crate) use formula::{Formula, Pair};

use std::fmt;
use std::sync::Arc;

/// The distribution of the response, with the link from its mean μ to the linear predictor η.
#[derive(Clone)]
#[non_exhaustive]
pub enum Family {
    /// Any response; η = μ. The dispersion is estimated.
    Gaussian,
    /// A proportion from 0 to 1, whose number of trials is its prior weight; η = ln(μ / (1 − μ)).
    Binomial,
    /// A count or a rate, 0 or more; η = ln μ.
    Poisson,
    /// A positive response; η = ln μ. The dispersion is estimated.
    Gamma,
    /// Formulas of your own, from [`Family::custom`].
    Custom(Arc<dyn CustomFamily>),
}

impl Family {
    /// A family whose formulas run on the host. On a GPU its steps move O(n) bytes.
    pub fn custom(family: impl CustomFamily + 'static) -> Self {
        Self::Custom(Arc::new(family))
    }

    pub(crate) fn formula(&self) -> Formula<'_> {
        Formula::BuiltIn(Pair::of(match self {
            Self::Gaussian => Distribution::Gaussian,
            Self::Binomial => Distribution::Binomial,
            Self::Poisson => Distribution::Poisson,
            Self::Gamma => Distribution::Gamma,
            Self::Custom(family) => return Formula::Custom(&**family),
        }))
    }
}

impl fmt::Debug for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gaussian => "Gaussian",
            Self::Binomial => "Binomial",
            Self::Poisson => "Poisson",
            Self::Gamma => "Gamma",
            Self::Custom(_) => "Custom",
        })
    }
}
