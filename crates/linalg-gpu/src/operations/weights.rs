//! Prior weights, and what all processes know of them.

use super::Sharded;
use crate::Result;
use gramlin_core::internal::{invalid_argument, non_finite};
use std::borrow::Cow;

/// Prior weights that are finite and not negative.
pub struct Weights<'a> {
    /// One for each local row.
    pub values: Cow<'a, [f64]>,
    /// How many are positive, in all processes.
    pub count: usize,
    /// Their sum over all processes.
    pub sum: f64,
    /// The first local row of the greatest weight, unless none is positive.
    pub heaviest: Option<usize>,
}

impl<'a> Weights<'a> {
    /// `values` must have been checked. It is collective.
    pub fn new(design: Sharded, values: Cow<'a, [f64]>) -> Result<Self> {
        let count = values.iter().filter(|&&weight| weight > 0.0).count();
        let greatest = values.iter().fold(0.0, |greatest, &weight| weight.max(greatest));
        let heaviest = values.iter().position(|&weight| weight == greatest).filter(|_| count > 0);
        let totals = design.sum(vec![count as f64, compensated_sum(values.iter().copied())])?;
        if !totals[1].is_finite() {
            return Err(non_finite("the sum of the weights", None));
        }
        Ok(Self { values, count: totals[0] as usize, sum: totals[1], heaviest })
    }

    /// The same, with no copy.
    pub fn borrowed(&self) -> Weights<'_> {
        Weights { values: Cow::Borrowed(&self.values), ..*self }
    }

    /// With no rows that count, an intercept is not determined.
    pub fn check_any_positive(&self) -> Result<()> {
        if self.count > 0 {
            return Ok(());
        }
        Err(invalid_argument("data", "no row has a positive weight; the fit needs at least one"))
    }
}

/// A sum whose error does not grow with its length, by Knuth's two-sum. Zeros change no bit.
pub fn compensated_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let (sum, lost) = terms.fold((0.0, 0.0), |(sum, lost), term| {
        let next = sum + term;
        let taken = next - sum;
        (next, lost + ((sum - (next - taken)) + (term - taken)))
    });
    sum + lost
}
