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

    /// The linear predictor η that gives this mean.
    pub(super) fn link(self, mean: f64) -> f64 {
        match self {
            Self::Poisson => mean.ln(),
            Self::Binomial => mean.ln() - (-mean).ln_1p(),
            Self::Gaussian => mean,
        }
    }

    /// The weight, which is the variance at η, and the residual y − μ.
    pub(super) fn weight_and_residual(self, y: f64, eta: f64) -> (f64, f64) {
        match self {
            Self::Poisson => (eta.exp(), y - eta.exp()),
            Self::Binomial => {
                // Taking 1 − μ by subtraction would round to 0, and separation look like a solution.
                let odds = (-eta.abs()).exp();
                let (likely, unlikely) = (1.0 / (1.0 + odds), odds / (1.0 + odds));
                let (mean, rest) = if eta < 0.0 { (unlikely, likely) } else { (likely, unlikely) };
                (mean * rest, y * rest - (1.0 - y) * mean)
            }
            Self::Gaussian => (1.0, y - eta),
        }
    }

    /// One row's share of the deviance.
    pub(super) fn deviance(self, y: f64, eta: f64) -> f64 {
        let x_ln_x = |x: f64| if x > 0.0 { x * x.ln() } else { 0.0 };
        match self {
            Self::Poisson if y == 0.0 => 2.0 * eta.exp(),
            Self::Poisson => {
                // In this form a large count that is fitted well cancels no digits.
                let log_ratio = eta - y.ln();
                2.0 * y * (log_ratio.exp_m1() - log_ratio)
            }
            Self::Binomial => {
                let loss = if eta < 0.0 { -y * eta } else { (1.0 - y) * eta };
                2.0 * (loss + (-eta.abs()).exp().ln_1p() + x_ln_x(y) + x_ln_x(1.0 - y))
            }
            Self::Gaussian => (y - eta).powi(2),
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
