//! What each family makes of one row. kernels/regression/families.cuh has the device's copy.

use super::{CustomFamily, Family, RowTerms};

#[derive(Clone, Copy)]
pub(super) enum Formula<'a> {
    Gaussian,
    Binomial,
    Poisson,
    /// Newton's weights. The log is not gamma's canonical link, so Fisher's converge only linearly.
    GammaObserved,
    /// Fisher's weights, which the covariance is defined by.
    GammaExpected,
    Custom(&'a dyn CustomFamily),
}

impl Family {
    /// The formula that the steps use.
    pub(super) fn formula(&self) -> Formula<'_> {
        match self {
            Self::Gaussian => Formula::Gaussian,
            Self::Binomial => Formula::Binomial,
            Self::Poisson => Formula::Poisson,
            Self::Gamma => Formula::GammaObserved,
            Self::Custom(family) => Formula::Custom(&**family),
        }
    }

    /// What a response must be, if the finite `y` is not that.
    #[inline]
    pub(super) fn refusal(&self, y: f64) -> Option<&'static str> {
        match self {
            Self::Binomial if !(0.0..=1.0).contains(&y) => Some("from 0 to 1 in a binomial fit"),
            Self::Poisson if y < 0.0 => Some("0 or more in a Poisson fit"),
            Self::Gamma if y <= 0.0 => Some("positive in a gamma fit"),
            Self::Custom(family) if !family.allows(y) => Some("one that the family allows"),
            _ => None,
        }
    }

    pub(super) fn link(&self, mean: f64) -> f64 {
        match self {
            Self::Gaussian => mean,
            Self::Binomial => mean.ln() - (-mean).ln_1p(),
            Self::Poisson | Self::Gamma => mean.ln(),
            Self::Custom(family) => family.link(mean),
        }
    }

    pub(super) fn mean(&self, eta: f64) -> f64 {
        match self {
            Self::Gaussian => eta,
            Self::Binomial => logistic(eta).0,
            Self::Poisson | Self::Gamma => eta.exp(),
            Self::Custom(family) => family.mean(eta),
        }
    }

    pub(super) fn estimates_dispersion(&self) -> bool {
        match self {
            Self::Gaussian | Self::Gamma => true,
            Self::Binomial | Self::Poisson => false,
            Self::Custom(family) => family.estimates_dispersion(),
        }
    }
}

impl Formula<'_> {
    /// Its value in the kernels' `Formula`, if they have it.
    pub(super) fn on_device(self) -> Option<i32> {
        match self {
            Self::Gaussian => Some(0),
            Self::Binomial => Some(1),
            Self::Poisson => Some(2),
            Self::GammaObserved => Some(3),
            Self::GammaExpected => Some(4),
            Self::Custom(_) => None,
        }
    }

    #[inline(always)]
    pub(super) fn terms(self, y: f64, eta: f64) -> RowTerms {
        match self {
            Self::Gaussian => {
                let square = (y - eta) * (y - eta);
                RowTerms { deviance: square, pearson: square, score: y - eta, weight: 1.0 }
            }
            Self::Binomial => binomial(y, eta),
            Self::Poisson => poisson(y, eta),
            Self::GammaObserved => gamma(y, eta),
            Self::GammaExpected => RowTerms { weight: 1.0, ..gamma(y, eta) },
            Self::Custom(family) => family.terms(y, eta),
        }
    }

    /// The sign of the infinite η that would fit `y` exactly, or 0 if a finite one does.
    #[inline(always)]
    pub(super) fn edge(self, y: f64) -> f64 {
        match self {
            Self::Binomial => f64::from(i8::from(y == 1.0) - i8::from(y == 0.0)),
            Self::Poisson => -f64::from(y == 0.0),
            Self::Custom(family) => {
                Some(family.link(y)).filter(|eta| eta.is_infinite()).map_or(0.0, f64::signum)
            }
            _ => 0.0,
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

/// μ, 1 − μ and the odds of the less likely outcome. Taking 1 − μ by subtraction would round to 0,
/// and separation would look like a solution.
#[inline(always)]
fn logistic(eta: f64) -> (f64, f64, f64) {
    let odds = (-eta.abs()).exp();
    let likely = 1.0 / (1.0 + odds);
    if eta < 0.0 { (odds * likely, likely, odds) } else { (likely, odds * likely, odds) }
}

#[inline(always)]
fn binomial(y: f64, eta: f64) -> RowTerms {
    let (mean, rest, odds) = logistic(eta);
    let mut loss = if eta < 0.0 { -y } else { 1.0 - y } * eta + odds.ln_1p();
    if y > 0.0 && y < 1.0 {
        loss += y * y.ln() + (1.0 - y) * (-y).ln_1p();
    }
    RowTerms::new(2.0 * loss, y * rest - (1.0 - y) * mean, mean * rest)
}

#[inline(always)]
fn poisson(y: f64, eta: f64) -> RowTerms {
    let mean = eta.exp();
    if y == 0.0 {
        return RowTerms { deviance: 2.0 * mean, pearson: mean, score: -mean, weight: mean };
    }
    RowTerms::new(2.0 * scaled_divergence(mean, y, || eta - y.ln()), y - mean, mean)
}

#[inline(always)]
fn gamma(y: f64, eta: f64) -> RowTerms {
    let ratio = y * (-eta).exp();
    let (loss, score) = (scaled_divergence(ratio, 1.0, || y.ln() - eta), ratio - 1.0);
    RowTerms { deviance: 2.0 * loss, pearson: score * score, score, weight: ratio }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_score_and_the_weight_are_derivatives_of_the_deviance() {
        const H: f64 = 1e-5;
        for family in [Family::Gaussian, Family::Binomial, Family::Poisson, Family::Gamma] {
            for y in [0.0, 0.25, 1.0, 7.0].into_iter().filter(|&y| family.refusal(y).is_none()) {
                for eta in [-3.0, 0.0, 0.5, 2.0] {
                    let [below, at, above] =
                        [-H, 0.0, H].map(|h| family.formula().terms(y, eta + h));
                    let score = (below.deviance - above.deviance) / (4.0 * H);
                    let weight = (below.score - above.score) / (2.0 * H);
                    let error = (score - at.score).abs() + (weight - at.weight).abs();
                    assert!(error < 1e-7, "{family:?} at y = {y}, η = {eta}");
                }
            }
        }
    }

    #[test]
    fn a_mean_that_underflows_leaves_the_deviance_finite() {
        assert_eq!(poisson(1.0, -1000.0).deviance, 1998.0);
        assert_eq!(gamma(1.0, 1000.0).deviance, 1998.0);
        assert_eq!(binomial(1.0, -1000.0).deviance, 2000.0);
    }
}
