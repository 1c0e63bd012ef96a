//! The links between a mean μ and a linear predictor η. kernels/regression/links.cuh has the device's.

use super::listed::listed;
use super::math::Math;

listed! {
    enum Link as "LINK" { Identity, Log, Logit }
}

/// A function's value and its first two derivatives.
#[derive(Clone, Copy)]
pub(crate) struct Curve {
    pub(crate) value: f64,
    pub(super) slope: f64,
    pub(super) bend: f64,
}

impl Link {
    /// μ at η.
    #[inline(always)]
    pub(crate) fn mean(self, math: Math, eta: f64) -> Curve {
        let (value, slope, bend) = match self {
            Self::Identity => (eta, 1.0, 0.0),
            Self::Log => [math.exp(eta); 3].into(),
            Self::Logit => {
                let (mean, rest) = logistic(eta, math.exp(-eta.abs()));
                (mean, mean * rest, mean * rest * (rest - mean))
            }
        };
        Curve { value, slope, bend }
    }

    /// η at μ.
    #[inline(always)]
    pub(crate) fn eta(self, math: Math, mean: f64) -> Curve {
        let (value, slope, bend) = match self {
            Self::Identity => (mean, 1.0, 0.0),
            Self::Log => (math.ln(mean), mean.recip(), -mean.recip() * mean.recip()),
            Self::Logit => {
                let slope = (mean * (1.0 - mean)).recip();
                (math.ln(mean / (1.0 - mean)), slope, (2.0 * mean - 1.0) * slope * slope)
            }
        };
        Curve { value, slope, bend }
    }

    /// The means, low and high, that η only tends to. NaN stands for none.
    #[inline(always)]
    pub(super) fn limits(self) -> [f64; 2] {
        match self {
            Self::Identity => [f64::NAN; 2],
            Self::Log => [0.0, f64::NAN],
            Self::Logit => [0.0, 1.0],
        }
    }
}

/// μ and 1 − μ, from the `odds` of the less likely outcome. Taking 1 − μ by subtraction would round
/// to 0, and separation would look like a solution.
#[inline(always)]
pub(super) fn logistic(eta: f64, odds: f64) -> (f64, f64) {
    let likely = 1.0 / (1.0 + odds);
    if eta < 0.0 { (odds * likely, likely) } else { (likely, odds * likely) }
}
