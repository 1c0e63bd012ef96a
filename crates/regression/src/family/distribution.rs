//! The distributions of the response. kernels/regression/distributions.cuh has the device's.
//!
//! Each is written in terms of θ, its mean under the link in which its formulas keep their digits.

use super::link::{Link, logistic};
use super::listed::listed;

listed! {
    enum Distribution as "DISTRIBUTION" { Gaussian, Binomial, Poisson, Gamma }
}

/// One row's share of a fit, for a prior weight of 1.
#[derive(Clone, Copy)]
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
    pub(super) estimates_dispersion: bool,
}

impl Distribution {
    #[inline(always)]
    pub(super) fn traits(self) -> Traits {
        let (scale, is_canonical, estimates_dispersion) = match self {
            Self::Gaussian => (Link::Identity, true, true),
            Self::Binomial => (Link::Logit, true, false),
            Self::Poisson => (Link::Log, true, false),
            Self::Gamma => (Link::Log, false, true),
        };
        Traits { scale, is_canonical, estimates_dispersion }
    }

    /// What a response must be, if the finite `y` is not that.
    #[inline(always)]
    pub(super) fn refusal(self, y: f64) -> Option<&'static str> {
        match self {
            Self::Gaussian => None,
            Self::Binomial => {
                (!(0.0..=1.0).contains(&y)).then_some("from 0 to 1 in a binomial fit")
            }
            Self::Poisson => (y < 0.0).then_some("0 or more in a Poisson fit"),
            Self::Gamma => (y <= 0.0).then_some("positive in a gamma fit"),
        }
    }

    #[inline(always)]
    pub(super) fn terms(self, _parameter: f64, y: f64, theta: f64) -> Terms {
        match self {
            Self::Gaussian => Terms::canonical((y - theta) * (y - theta), y - theta, 1.0),
            Self::Binomial => binomial(y, theta),
            Self::Poisson => poisson(y, theta),
            Self::Gamma => gamma(y, theta),
        }
    }
}

/// b·(r − 1 − ln r) for r = a / b, which cancels no digits of a large b when r is near 1.
#[inline(always)]
fn scaled_divergence(a: f64, b: f64, log_ratio: impl FnOnce() -> f64) -> f64 {
    match a / b {
        ratio if ratio > 1e-300 && ratio < 1e300 => b * (ratio - 1.0 - ratio.ln()),
        _ => a - b - b * log_ratio(),
    }
}

#[inline(always)]
fn binomial(y: f64, theta: f64) -> Terms {
    let (mean, rest, odds) = logistic(theta);
    let mut loss = if theta < 0.0 { -y } else { 1.0 - y } * theta + odds.ln_1p();
    if y > 0.0 && y < 1.0 {
        loss += y * y.ln() + (1.0 - y) * (-y).ln_1p();
    }
    Terms::canonical(2.0 * loss, y * rest - (1.0 - y) * mean, mean * rest)
}

#[inline(always)]
fn poisson(y: f64, theta: f64) -> Terms {
    let mean = theta.exp();
    let loss = if y == 0.0 { mean } else { scaled_divergence(mean, y, || theta - y.ln()) };
    Terms::canonical(2.0 * loss, y - mean, mean)
}

#[inline(always)]
fn gamma(y: f64, theta: f64) -> Terms {
    let ratio = y * (-theta).exp();
    let loss = scaled_divergence(ratio, 1.0, || y.ln() - theta);
    Terms { observed: ratio, ..Terms::canonical(2.0 * loss, ratio - 1.0, 1.0) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_that_underflows_leaves_the_deviance_finite() {
        assert_eq!(poisson(1.0, -1000.0).deviance, 1998.0);
        assert_eq!(gamma(1.0, 1000.0).deviance, 1998.0);
        assert_eq!(binomial(1.0, -1000.0).deviance, 2000.0);
    }
}
