//! The direct route: S is formed and factored, and the factors may be kept.

pub(crate) mod covariance;
pub(crate) mod cpu;
mod dense;
pub(crate) mod gpu;
mod reduced;

pub(crate) use reduced::{PivotRule, Reduced};

use crate::attempt::{Attempt, Step};
use crate::outcome::Summary;

/// What was not positive definite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The lowest `Row::original`.
    Row(usize),
    /// The entry of the packed β whose pivot failed first.
    Pivot(usize),
}

pub(crate) type Verdict<T> = Result<T, Failure>;

/// The factors of the whole matrix, with those of the rows as their side keeps them.
pub(crate) struct Factors<R> {
    pub rows: R,
    pub reduced: Reduced,
    pub log_det: f64,
}

impl From<Verdict<Step>> for Attempt {
    fn from(verdict: Verdict<Step>) -> Self {
        match verdict {
            Ok(step) => Self::Finished(step),
            Err(Failure::Row(row)) => Self::RowFailed(row),
            Err(Failure::Pivot(_)) => Self::SchurFailed,
        }
    }
}

fn step(t: Vec<f64>, beta: Vec<f64>, log_det: f64) -> Step {
    Step { t, beta, shortfall: 0.0, summary: Summary::Direct { log_det } }
}

/// The logarithm of a product of positive numbers, which seldom takes a logarithm itself.
fn ln_product(factors: impl Iterator<Item = f64>) -> f64 {
    const SAFE: std::ops::Range<f64> = 1e-100..1e100;
    let (sum, product) = factors.fold((0.0, 1.0_f64), |(sum, product), factor| {
        match SAFE.contains(&(product * factor)) {
            true => (sum, product * factor),
            false => (sum + product.ln() + factor.ln(), 1.0),
        }
    });
    sum + product.ln()
}
