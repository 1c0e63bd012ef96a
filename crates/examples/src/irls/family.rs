//! The distributions of the response, each with its canonical link.

use anyhow::{Result, ensure};
use std::fmt;

/// The distribution of the response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Family {
    /// Counts or rates, 0 or more; log link
    Poisson,
    /// Outcomes from 0 to 1; logit link
    Binomial,
    /// Any numbers; identity link
    Gaussian,
}

impl Family {
    /// Fails if `y` is outside the family's range.
    pub fn check_response(self, y: f64) -> Result<()> {
        let (within, range) = match self {
            Self::Poisson => (y >= 0.0, "0 or more"),
            Self::Binomial => ((0.0..=1.0).contains(&y), "from 0 to 1"),
            Self::Gaussian => (y.is_finite(), "finite"),
        };
        ensure!(within, "the response is {y}, but for --family {self} it must be {range}");
        Ok(())
    }

    /// Whether only an infinite linear predictor has the mean `y`.
    pub(super) fn is_edge(self, y: f64) -> bool {
        self != Self::Gaussian && (y == 0.0 || self == Self::Binomial && y == 1.0)
    }
}

impl From<Family> for gramlin_regression::Family {
    fn from(family: Family) -> Self {
        match family {
            Family::Poisson => Self::Poisson,
            Family::Binomial => Self::Binomial,
            Family::Gaussian => Self::Gaussian,
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Poisson => "poisson",
            Self::Binomial => "binomial",
            Self::Gaussian => "gaussian",
        })
    }
}
