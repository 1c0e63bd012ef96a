//! The distributions of the response. kernels/regression/distributions.cuh has the device's.
//!
//! Each is written in terms of θ, its mean under the link in which its formulas keep their digits. A
//! loop over rows vectorises, and then computes both sides of every branch.

use super::link::{Link, logistic};
use super::listed::listed;
use super::math::Math;

listed! {
    pub(crate) enum Distribution as "DISTRIBUTION" {
        Gaussian, Binomial, Poisson, Gamma,
        /// Its parameter is the power, which is above 1 and not 2.
        Tweedie,
        /// Its parameter is the size.
        NegativeBinomial,
    }
}

/// One row's share of a fit, for a prior weight of 1.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms {
    pub(crate) deviance: f64,
    pub(crate) pearson: f64,
    /// The slope of half the deviance, with its sign changed.
    pub(crate) score: f64,
    /// The curvature of half the deviance.
    pub(crate) observed: f64,
    /// Its mean over responses: Fisher's weight.
    pub(crate) expected: f64,
}

impl Terms {
    /// Where the curvature does not depend on the response.
    #[inline(always)]
    pub(super) fn canonical(deviance: f64, score: f64, weight: f64) -> Self {
        let pearson = if score == 0.0 { 0.0 } else { score * (score / weight) };
        Self { deviance, pearson, score, observed: weight, expected: weight }
    }
}

/// What is known of a distribution beside its formulas.
pub(super) struct Traits {
    /// The link that gives θ.
    pub(super) scale: Link,
    /// Whether the curvature in θ is Fisher's.
    pub(super) is_canonical: bool,
}

impl Distribution {
    #[inline(always)]
    pub(super) fn traits(self) -> Traits {
        let (scale, is_canonical) = match self {
            Self::Gaussian => (Link::Identity, true),
            Self::Binomial => (Link::Logit, true),
            Self::Poisson => (Link::Log, true),
            Self::Gamma | Self::Tweedie | Self::NegativeBinomial => (Link::Log, false),
        };
        Traits { scale, is_canonical }
    }

    /// What a response must be, if the finite `y` is not that.
    #[inline(always)]
    pub(super) fn refusal(self, parameter: f64, y: f64) -> Option<&'static str> {
        match self {
            Self::Gaussian => None,
            Self::Binomial => {
                (!(0.0..=1.0).contains(&y)).then_some("from 0 to 1 in a binomial fit")
            }
            Self::Poisson => (y < 0.0).then_some("0 or more in a Poisson fit"),
            Self::Gamma => (y <= 0.0).then_some("positive in a gamma fit"),
            Self::Tweedie if parameter < 2.0 => (y < 0.0).then_some("0 or more in a Tweedie fit"),
            Self::Tweedie => (y <= 0.0).then_some(
                "positive in an inverse Gaussian fit, or a Tweedie fit of a power above 2",
            ),
            Self::NegativeBinomial => (y < 0.0).then_some("0 or more in a negative binomial fit"),
        }
    }

    /// The one exponential that the terms take. A loop of its own makes it, since a chain of
    /// operations as long as both would not overlap with the next row's.
    #[inline(always)]
    pub(crate) fn exponential(self, math: Math, parameter: f64, theta: f64) -> f64 {
        match self {
            Self::Gaussian => 0.0,
            Self::Binomial => math.exp(-theta.abs()),
            Self::Poisson | Self::NegativeBinomial => math.exp(theta),
            Self::Tweedie => math.exp((2.0 - parameter) * theta),
            Self::Gamma => math.exp(-theta),
        }
    }

    /// `is_whole` promises that `y` is an integer.
    #[inline(always)]
    pub(crate) fn terms(
        self,
        math: Math,
        parameter: f64,
        (y, is_whole): (f64, bool),
        (theta, exponential): (f64, f64),
    ) -> Terms {
        match self {
            Self::Gaussian => Terms::canonical((y - theta) * (y - theta), y - theta, 1.0),
            Self::Binomial => binomial(math, (y, is_whole), theta, exponential),
            Self::Poisson => poisson(math, y, theta, exponential),
            Self::Gamma => gamma(math, y, theta, y * exponential),
            Self::Tweedie => tweedie(math, parameter, y, theta, exponential),
            Self::NegativeBinomial => negative_binomial(math, parameter, y, exponential),
        }
    }
}

/// b·(r − 1 − ln r) for r = a / b, which cancels no digits of a large b when r is near 1. Where r is
/// out of range, its logarithm is `sign`·(θ − ln y).
#[inline(always)]
fn scaled_divergence(math: Math, [a, b]: [f64; 2], (y, theta, sign): (f64, f64, f64)) -> f64 {
    let ratio = a / b;
    let is_in_range = (ratio > 1e-300) & (ratio < 1e300);
    let logarithm = math.ln(if is_in_range { ratio } else { y });
    if is_in_range { b * (ratio - 1.0 - logarithm) } else { a - b - b * sign * (theta - logarithm) }
}

#[inline(always)]
fn binomial(math: Math, (y, is_whole): (f64, bool), theta: f64, odds: f64) -> Terms {
    let (mean, rest) = logistic(theta, odds);
    let mut loss = if theta < 0.0 { -y } else { 1.0 - y } * theta + math.ln_1p(odds);
    if !is_whole && y > 0.0 && y < 1.0 {
        loss += y * math.ln(y) + (1.0 - y) * math.ln_1p(-y);
    }
    Terms::canonical(2.0 * loss, y * rest - (1.0 - y) * mean, mean * rest)
}

#[inline(always)]
fn poisson(math: Math, y: f64, theta: f64, mean: f64) -> Terms {
    let divergence = scaled_divergence(math, [mean, y], (y, theta, 1.0));
    Terms::canonical(2.0 * if y == 0.0 { mean } else { divergence }, y - mean, mean)
}

#[inline(always)]
fn gamma(math: Math, y: f64, theta: f64, ratio: f64) -> Terms {
    let loss = scaled_divergence(math, [ratio, 1.0], (y, theta, -1.0));
    Terms { observed: ratio, ..Terms::canonical(2.0 * loss, ratio - 1.0, 1.0) }
}

/// The `weight` is μ to the power 2 − `power`.
#[inline(always)]
fn tweedie(math: Math, power: f64, y: f64, theta: f64, weight: f64) -> Terms {
    let (rest, less) = (2.0 - power, 1.0 - power);
    let (pull, own) = (y * math.exp(less * theta), math.exp(rest * math.ln(y)));
    let (pull, own) = if y == 0.0 { (0.0, 0.0) } else { (pull, own) };
    let loss = (own - rest * pull + less * weight) * (rest * less).recip();
    let deviance = if loss < 0.0 { 0.0 } else { 2.0 * loss };
    Terms {
        observed: rest * weight - less * pull,
        ..Terms::canonical(deviance, pull - weight, weight)
    }
}

#[inline(always)]
fn negative_binomial(math: Math, size: f64, y: f64, mean: f64) -> Terms {
    let inverse = (mean + size).recip();
    let (share, ratio) = (size * inverse, (y + size) * inverse);
    // What rounding took from a ratio near 1, as it is under a large size.
    let lost = if ratio > 0.5 { ((y - mean) * inverse - (ratio - 1.0)) / ratio } else { 0.0 };
    let own = y * math.ln(y / mean);
    let loss = if y == 0.0 { 0.0 } else { own } - (y + size) * (math.ln(ratio) + lost);
    let deviance = if loss < 0.0 { 0.0 } else { 2.0 * loss };
    Terms {
        observed: mean * share * ratio,
        ..Terms::canonical(deviance, (y - mean) * share, mean * share)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::family::Pair;

    #[test]
    fn a_mean_that_underflows_leaves_the_deviance_finite() {
        let deviance = |of, theta| Pair::of(of).terms(Math::PLAIN, 1.0, theta).deviance;
        assert_eq!(deviance(Distribution::Poisson, -1000.0), 1998.0);
        assert_eq!(deviance(Distribution::Gamma, 1000.0), 1998.0);
        assert_eq!(deviance(Distribution::Binomial, -1000.0), 2000.0);
    }
}
