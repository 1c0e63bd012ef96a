//! A fit as a table of terms.

use super::tails::{critical_value, two_sided, wald_tail};
use crate::Result;
use gramlin_core::internal::invalid_argument;
use std::fmt;

/// Each parameter's estimate and Wald test. It prints as a table.
#[derive(Clone, Debug)]
pub struct Summary {
    terms: Vec<TermTest>,
    freedom: f64,
    pub(crate) notes: Vec<String>,
}

/// One row of a [`Summary`]. Every figure is NaN if the parameter has no estimate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TermTest {
    /// As in [`Model::names`](crate::Model::names).
    pub name: String,
    /// The coefficient or the intercept.
    pub estimate: f64,
    /// Its standard error.
    pub standard_error: f64,
    /// The estimate over its standard error.
    pub statistic: f64,
    /// Two-sided, for a true value of 0.
    pub p_value: f64,
}

/// The test that several parameters are all 0, from [`Inference::wald_test`](crate::Inference::wald_test).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct WaldTest {
    /// θᵀV⁻¹θ for those parameters θ and their covariance V.
    pub statistic: f64,
    /// From χ², or where a [`Summary`] has t tests, from F.
    pub p_value: f64,
}

impl WaldTest {
    pub(crate) fn new(statistic: f64, count: usize, freedom: f64) -> Self {
        Self { statistic, p_value: wald_tail(statistic, count as f64, freedom) }
    }
}

impl Summary {
    pub(crate) fn new(
        names: Vec<String>,
        estimates: &[f64],
        errors: Vec<f64>,
        freedom: f64,
        notes: Vec<String>,
    ) -> Self {
        let term = |((name, &estimate), standard_error): ((String, &f64), f64)| {
            let statistic = estimate / standard_error;
            TermTest {
                name,
                estimate,
                standard_error,
                statistic,
                p_value: two_sided(statistic, freedom),
            }
        };
        Self {
            terms: names.into_iter().zip(estimates).zip(errors).map(term).collect(),
            freedom,
            notes,
        }
    }

    /// The coefficients, then any intercept.
    pub fn terms(&self) -> &[TermTest] {
        &self.terms
    }

    /// Of Student's t, if the dispersion is estimated: the residual ones, or the clusters less one.
    /// Otherwise they are infinite, and the tests are normal.
    pub fn degrees_of_freedom(&self) -> f64 {
        self.freedom
    }

    /// The ends of each term's Wald interval, at a `level` such as 0.95.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) unless the level is between 0 and 1.
    pub fn intervals(&self, level: f64) -> Result<Vec<[f64; 2]>> {
        if !(level > 0.0 && level < 1.0) {
            return Err(invalid_argument(
                "level",
                format!("{level:?}; it must be between 0 and 1"),
            ));
        }
        let reach = critical_value(1.0 - level, self.freedom);
        Ok(self
            .terms
            .iter()
            .map(|term| [-reach, reach].map(|reach| term.estimate + reach * term.standard_error))
            .collect())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width =
            self.terms.iter().map(|term| term.name.chars().count()).fold(4, usize::max).min(40);
        let letter = if self.freedom.is_finite() { "t" } else { "z" };
        writeln!(
            f,
            "{:width$}  {:>13}  {:>13}  {letter:>9}  {:>9}",
            "term", "estimate", "std. error", "p"
        )?;
        for TermTest { name, estimate, standard_error, statistic, p_value } in &self.terms {
            let [estimate, error, statistic, p] =
                [(estimate, 6), (standard_error, 6), (statistic, 3), (p_value, 3)]
                    .map(|(&value, digits)| figure(value, digits));
            writeln!(f, "{name:width$}  {estimate:>13}  {error:>13}  {statistic:>9}  {p:>9}")?;
        }
        self.notes.iter().try_for_each(|note| write!(f, "\n{note}"))
    }
}

/// To so many significant `digits`.
fn figure(value: f64, digits: usize) -> String {
    match value.abs().log10().floor() {
        _ if value.is_nan() => "NA".to_owned(),
        _ if value == 0.0 => "0".to_owned(),
        power @ -4.0..=5.0 => {
            format!("{value:.*}", (digits as f64 - 1.0 - power).max(0.0) as usize)
        }
        _ => format!("{value:.*e}", digits - 1),
    }
}
