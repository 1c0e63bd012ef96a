//! The log-likelihood, as that of a model which fits every row exactly, less half the scaled deviance.

use crate::Family;
use libm::{lgamma, log, log1p};
use std::f64::consts::TAU;

/// What the dispersion is estimated from, in the ways that R has.
#[derive(Clone, Copy)]
pub(super) struct Totals {
    pub(super) deviance: f64,
    pub(super) rows: f64,
    pub(super) weight: f64,
}

/// φ, and a row's term of the exact fit's log-likelihood from its response and its prior weight.
type Saturated = (f64, Box<dyn Fn(f64, f64) -> f64>);

/// `None` for a family that has no likelihood in closed form.
pub(super) fn saturated(
    family: &Family,
    Totals { deviance, rows, weight }: Totals,
) -> Option<Saturated> {
    let x_ln_x = |x: f64| if x > 0.0 { x * log(x) } else { 0.0 };
    let (by_rows, by_weight) = (deviance / rows, deviance / weight);
    Some(match *family {
        Family::Gaussian => (by_rows, Box::new(move |_, w| -0.5 * log(TAU * by_rows / w))),
        Family::Binomial => (
            1.0,
            Box::new(move |y, w| {
                lgamma(w + 1.0) - lgamma(w * y + 1.0) - lgamma(w * (1.0 - y) + 1.0)
                    + w * (x_ln_x(y) + x_ln_x(1.0 - y))
            }),
        ),
        Family::Poisson | Family::NegativeBinomial(Some(f64::INFINITY)) => {
            (1.0, Box::new(move |y, w| w * (x_ln_x(y) - y - lgamma(y + 1.0))))
        }
        Family::NegativeBinomial(Some(k)) => (
            1.0,
            Box::new(move |y, w| {
                // ln Γ(y + k) − ln Γ(k) − y·ln(y + k) − k·ln(1 + y/k), which Stirling's series keeps from cancelling.
                let rest = match k > 1e4 {
                    true => -y - 0.5 * log1p(y / k) - y / (12.0 * k * (y + k)),
                    false => lgamma(y + k) - lgamma(k) - y * log(y + k) - k * log1p(y / k),
                };
                w * (rest + x_ln_x(y) - lgamma(y + 1.0))
            }),
        ),
        Family::Gamma => {
            let shape = by_weight.recip();
            let constant = x_ln_x(shape) - shape - lgamma(shape);
            (by_weight, Box::new(move |y, w| w * (constant - log(y))))
        }
        Family::InverseGaussian => {
            (by_weight, Box::new(move |y, w| -0.5 * w * (log(TAU * by_weight) + 3.0 * log(y))))
        }
        _ => return None,
    })
}
