//! Families as text. Saved models hold these names, so they never change.

use super::Family;
use crate::{Error, Result};
use gramlin_core::internal::invalid_argument;
use std::fmt;
use std::str::FromStr;

const WITHOUT_PARAMETER: [Family; 8] = [
    Family::Gaussian,
    Family::Binomial,
    Family::Poisson,
    Family::Gamma,
    Family::InverseGaussian,
    Family::NegativeBinomial(None),
    Family::QuasiPoisson,
    Family::QuasiBinomial,
];

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gaussian => "gaussian",
            Self::Binomial => "binomial",
            Self::Poisson => "poisson",
            Self::Gamma => "gamma",
            Self::InverseGaussian => "inverse-gaussian",
            Self::Tweedie(power) => return write!(f, "tweedie:{power}"),
            Self::NegativeBinomial(Some(size)) => return write!(f, "negative-binomial:{size}"),
            Self::NegativeBinomial(None) => "negative-binomial",
            Self::QuasiPoisson => "quasi-poisson",
            Self::QuasiBinomial => "quasi-binomial",
            Self::Custom(_) => "custom",
        })
    }
}

impl fmt::Debug for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gaussian => "Gaussian",
            Self::Binomial => "Binomial",
            Self::Poisson => "Poisson",
            Self::Gamma => "Gamma",
            Self::InverseGaussian => "InverseGaussian",
            Self::Tweedie(power) => return write!(f, "Tweedie({power:?})"),
            Self::NegativeBinomial(size) => return write!(f, "NegativeBinomial({size:?})"),
            Self::QuasiPoisson => "QuasiPoisson",
            Self::QuasiBinomial => "QuasiBinomial",
            Self::Custom(_) => "Custom",
        })
    }
}

impl FromStr for Family {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        let found = match lower.split_once(':').map(|(name, number)| (name, number.parse())) {
            Some(("tweedie", Ok(power))) => Some(Self::Tweedie(power)),
            Some(("negative-binomial", Ok(size))) => Some(Self::NegativeBinomial(Some(size))),
            _ => WITHOUT_PARAMETER.into_iter().find(|family| family.to_string() == lower),
        };
        let family = found.ok_or_else(|| {
            let names = WITHOUT_PARAMETER.map(|family| family.to_string()).join(", ");
            invalid_argument(
                "family",
                format!(
                    "{text:?}; it must be one of {names}, negative-binomial:SIZE or tweedie:POWER"
                ),
            )
        })?;
        family.check(None).map(|()| family)
    }
}
