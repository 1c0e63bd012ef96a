//! Families: a distribution of the response, and a link.

mod custom;
mod distribution;
mod formula;
mod link;
mod listed;
mod math;
mod names;

pub use custom::{CustomFamily, RowTerms};
pub(crate) use distribution::{Distribution, Terms};
pub(crate) use formula::{Formula, Pair};
pub use link::Link;
pub(crate) use math::Math;

use crate::Result;
use gramlin_core::internal::invalid_argument;
use std::sync::Arc;

/// The distribution of the response. Each has a default [`Link`], which [`Glm::link`](crate::Glm::link)
/// replaces.
///
/// As text, a family is its name in lower case with hyphens, and then any parameter after a colon:
/// `quasi-poisson`, `tweedie:1.5`.
#[derive(Clone)]
#[non_exhaustive]
pub enum Family {
    /// Any response; identity link. The dispersion is estimated.
    Gaussian,
    /// A proportion from 0 to 1, whose number of trials is its prior weight; logit link.
    Binomial,
    /// A count or a rate, 0 or more; log link.
    Poisson,
    /// A positive response; log link. The dispersion is estimated.
    Gamma,
    /// A positive response whose variance is φμ³; log link. The dispersion is estimated.
    InverseGaussian,
    /// The variance is φ times μ to this power, which is 0, or 1 or more; log link. Between 1 and 2
    /// the response may be 0, as an insurance loss is. The dispersion is estimated.
    Tweedie(f64),
    /// A count whose variance is μ + μ²/size; log link. With `None` the size is estimated by maximum
    /// likelihood. An infinite size is the Poisson's variance.
    NegativeBinomial(Option<f64>),
    /// The Poisson's estimates, with the dispersion estimated.
    QuasiPoisson,
    /// The binomial's estimates, with the dispersion estimated.
    QuasiBinomial,
    /// Formulas of your own, from [`Family::custom`].
    Custom(Arc<dyn CustomFamily>),
}

impl Family {
    /// A family whose formulas run on the host. On a GPU its steps move O(n) bytes.
    pub fn custom(family: impl CustomFamily + 'static) -> Self {
        Self::Custom(Arc::new(family))
    }

    /// Checks one response, as a fit does, for a reader of files that can then name the line.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument), which says what is allowed.
    pub fn check_response(&self, y: f64) -> Result<()> {
        let refusal = if y.is_finite() { self.formula(None).refusal(y) } else { Some("finite") };
        refusal.map_or(Ok(()), |allowed| {
            Err(invalid_argument("response", format!("{y:?}; it must be {allowed}")))
        })
    }

    /// Refuses a parameter that is out of range, and a link beside a custom family's own.
    pub(crate) fn check(&self, link: Option<Link>) -> Result<()> {
        let (what, reason) = match *self {
            Self::Tweedie(power) if power != 0.0 && !(1.0..f64::INFINITY).contains(&power) => {
                ("Tweedie power", format!("{power:?}; it must be 0, or finite and at least 1"))
            }
            Self::NegativeBinomial(Some(size)) if size.is_nan() || size <= 0.0 => {
                ("negative binomial size", format!("{size:?}; it must be positive"))
            }
            Self::Custom(_) if link.is_some() => ("link", "a custom family has its own".to_owned()),
            _ => return Ok(()),
        };
        Err(invalid_argument(what, reason))
    }

    pub(crate) fn estimates_dispersion(&self) -> bool {
        match self {
            Self::Binomial | Self::Poisson | Self::NegativeBinomial(_) => false,
            Self::Custom(family) => family.estimates_dispersion(),
            _ => true,
        }
    }

    /// A size that is yet to be estimated counts as infinite.
    pub(crate) fn formula(&self, link: Option<Link>) -> Formula<'_> {
        let with = |distribution, parameter| Pair { parameter, ..Pair::of(distribution) };
        let pair = match *self {
            Self::Gaussian => Pair::of(Distribution::Gaussian),
            Self::Tweedie(0.0) => Pair { link: Link::Log, ..Pair::of(Distribution::Gaussian) },
            Self::Binomial | Self::QuasiBinomial => Pair::of(Distribution::Binomial),
            Self::Poisson
            | Self::QuasiPoisson
            | Self::Tweedie(1.0)
            | Self::NegativeBinomial(None | Some(f64::INFINITY)) => Pair::of(Distribution::Poisson),
            Self::Gamma | Self::Tweedie(2.0) => Pair::of(Distribution::Gamma),
            Self::InverseGaussian => with(Distribution::Tweedie, 3.0),
            Self::Tweedie(power) => with(Distribution::Tweedie, power),
            Self::NegativeBinomial(Some(size)) => with(Distribution::NegativeBinomial, size),
            Self::Custom(ref family) => return Formula::Custom(&**family),
        };
        Formula::BuiltIn(Pair { link: link.unwrap_or(pair.link), ..pair })
    }
}
