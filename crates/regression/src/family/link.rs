//! The links between a mean μ and a linear predictor η. kernels/regression/links.cuh has the device's.

use super::listed::listed;
use super::math::Math;
use crate::inference::tails::{normal_quantile, scaled_normal_tail};
use crate::{Error, Result};
use gramlin_core::internal::invalid_argument;
use std::f64::consts::TAU;
use std::fmt;
use std::str::FromStr;

listed! {
    /// The function that takes a row's mean μ to its linear predictor η.
    ///
    /// As text, a link is its name in lower case.
    #[non_exhaustive]
    pub enum Link as "LINK" {
        /// μ itself.
        Identity,
        /// ln μ.
        Log,
        /// ln(μ / (1 − μ)).
        Logit,
        /// The standard normal quantile of μ.
        Probit,
        /// The complementary log-log, ln(−ln(1 − μ)).
        CLogLog,
        /// 1/μ.
        Inverse,
        /// √μ, which is never negative.
        Sqrt,
    }
}

/// A function's value and its first two derivatives.
#[derive(Clone, Copy)]
pub(crate) struct Curve {
    pub(crate) value: f64,
    pub(super) slope: f64,
    pub(super) bend: f64,
}

impl Curve {
    /// The chain rule, where this is taken at the value of `inner`.
    fn after(self, inner: Self) -> Self {
        let bend = self.bend * inner.slope * inner.slope + self.slope * inner.bend;
        Self { value: self.value, slope: self.slope * inner.slope, bend }
    }
}

impl Link {
    /// μ at η. It is NaN where no mean has that η.
    #[inline]
    pub(crate) fn mean(self, math: Math, eta: f64) -> Curve {
        let (value, slope, bend) = match self {
            Self::Identity => (eta, 1.0, 0.0),
            Self::Log => [math.exp(eta); 3].into(),
            Self::Logit => {
                let (mean, rest) = logistic(eta, math.exp(-eta.abs()));
                (mean, mean * rest, mean * rest * (rest - mean))
            }
            Self::Probit | Self::CLogLog => {
                let inner = self.on_scale(math, Self::Logit, eta.min(700.0));
                return Self::Logit.mean(math, inner.value).after(inner);
            }
            Self::Inverse => (eta.recip(), -eta.recip().powi(2), 2.0 * eta.recip().powi(3)),
            Self::Sqrt => (if eta < 0.0 { f64::NAN } else { eta * eta }, 2.0 * eta, 2.0),
        };
        Curve { value, slope, bend }
    }

    /// η at μ.
    pub(crate) fn eta(self, mean: f64) -> f64 {
        let math = Math::PLAIN;
        match self {
            Self::Identity => mean,
            Self::Log => math.ln(mean),
            Self::Logit => math.ln(mean / (1.0 - mean)),
            Self::Probit => normal_quantile(mean),
            Self::CLogLog => math.ln(-libm::log1p(-mean)),
            Self::Inverse => mean.recip(),
            Self::Sqrt => mean.sqrt(),
        }
    }

    /// At this link's η, that of the `scale` which a distribution is written in.
    pub(super) fn on_scale(self, math: Math, scale: Self, eta: f64) -> Curve {
        match (self, scale) {
            // These keep the digits of both tails, which a mean near 1 would lose.
            (Self::Probit, Self::Logit) => probit_log_odds(math, eta),
            (Self::CLogLog, Self::Logit) => cloglog_log_odds(math, eta),
            (_, Self::Identity) => self.mean(math, eta),
            _ => {
                let inner @ Curve { value: mean, .. } = self.mean(math, eta);
                let (slope, bend) = match scale {
                    Self::Logit => ((mean * (1.0 - mean)).recip(), 2.0 * mean - 1.0),
                    _ => (mean.recip(), -1.0),
                };
                Curve { value: scale.eta(mean), slope, bend: bend * slope * slope }.after(inner)
            }
        }
    }

    /// The means that η tends to as it falls and as it rises. NaN stands for none, and for the inverse's.
    #[inline(always)]
    pub(super) fn limits(self) -> [f64; 2] {
        match self {
            Self::Identity | Self::Inverse | Self::Sqrt => [f64::NAN; 2],
            Self::Log => [0.0, f64::NAN],
            Self::Logit | Self::Probit | Self::CLogLog => [0.0, 1.0],
        }
    }
}

fn probit_log_odds(math: Math, eta: f64) -> Curve {
    let (t, sign) = (eta.abs(), if eta < 0.0 { -1.0 } else { 1.0 });
    let scaled = scaled_normal_tail(t);
    let (tail, hazard) = (scaled * math.exp(-0.5 * t * t), (TAU.sqrt() * scaled).recip());
    let rest = hazard * tail / (1.0 - tail);
    Curve {
        value: sign * (0.5 * t * t + math.ln((1.0 - tail) / scaled)),
        slope: rest + hazard,
        bend: sign * (hazard * (hazard - t) - rest * (t + rest)),
    }
}

fn cloglog_log_odds(math: Math, eta: f64) -> Curve {
    let rate = math.exp(eta);
    let mean = -libm::expm1(-rate);
    let slope = if rate == 0.0 { 1.0 } else { rate / mean };
    Curve { value: eta - math.ln(slope) + rate, slope, bend: slope * (1.0 - slope * (1.0 - mean)) }
}

/// μ and 1 − μ, from the `odds` of the less likely outcome. Taking 1 − μ by subtraction would round
/// to 0, and separation would look like a solution.
#[inline(always)]
pub(super) fn logistic(eta: f64, odds: f64) -> (f64, f64) {
    let likely = 1.0 / (1.0 + odds);
    if eta < 0.0 { (odds * likely, likely) } else { (likely, odds * likely) }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Link {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|link| link.to_string().eq_ignore_ascii_case(text));
        found.copied().ok_or_else(|| {
            let names = Vec::from_iter(Self::ALL.iter().map(Self::to_string)).join(", ");
            invalid_argument("link", format!("{text:?}; it must be one of {names}"))
        })
    }
}
