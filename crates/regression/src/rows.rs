//! What a fit has one of for each row: prior weights, responses and offsets.

use crate::{AsVector, DesignMatrix, Error, Place, Result};
use gramlin_core::internal::{check_len, invalid_argument, invalid_entry, non_finite, zeroed_vec};
use gramlin_device_runtime::internal::Operand;
use gramlin_linalg_gpu::internal::check_finite_vector;
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// Below this weighted norm, squares or the low halves of doubled products would underflow.
pub(crate) const LEAST_NORM: f64 = 1e-130;

pub(crate) fn too_small(what: &str) -> Error {
    invalid_argument("scale", format!("{what} is so small that products underflow; rescale it"))
}

/// A borrowed vector, wherever it lies, as a builder keeps it.
#[derive(Clone)]
pub(crate) struct RowValues<'a>(Arc<Operand<'a, f64>>);

impl<'a> RowValues<'a> {
    pub(crate) fn new(values: &'a (impl AsVector + ?Sized)) -> Self {
        Self(Arc::new(values.operand()))
    }

    pub(crate) fn operand(&self) -> &Operand<'a, f64> {
        &self.0
    }
}

impl fmt::Debug for RowValues<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{} values]", self.0.len())
    }
}

/// A finite value for each of `rows` rows, on the host. Errors name the `count` and the `values`.
pub(crate) fn finite_values<'v>(
    [count, values]: [&'static str; 2],
    rows: usize,
    operand: &'v Operand<f64>,
) -> Result<Cow<'v, [f64]>> {
    check_len(count, rows, operand.len())?;
    let host = operand.to_host()?;
    check_finite_vector(values, &host).map(|()| host)
}

/// [`finite_values`] for the response.
pub(crate) fn checked_response<'v>(rows: usize, y: &'v Operand<f64>) -> Result<Cow<'v, [f64]>> {
    finite_values(["the length of the response", "the response"], rows, y)
}

/// Prior weights that are finite and not negative.
pub(crate) struct Weights<'a> {
    /// One for each local row.
    pub(crate) values: Cow<'a, [f64]>,
    /// How many are positive, in all processes.
    pub(crate) count: usize,
    /// Their sum over all processes.
    pub(crate) sum: f64,
    /// The first local row of the greatest weight, unless none is positive.
    pub(crate) heaviest: Option<usize>,
}

impl<'a> Weights<'a> {
    /// Checks the caller's weights, or with none, gives every row the weight 1. It calls a hook.
    pub(crate) fn new(design: &impl DesignMatrix, given: Option<&'a RowValues>) -> Result<Self> {
        let rows = design.local().nrows();
        let Some(given) = given else {
            let mut ones = zeroed_vec(rows)?;
            ones.fill(1.0);
            return Self::from_checked(design, ones.into());
        };
        let names = ["the number of weights", "the weights"];
        let values = finite_values(names, rows, given.operand())?;
        if let Some(index) = values.iter().position(|&weight| weight < 0.0) {
            let reason = format!("{:?}; it must not be negative", values[index]);
            return Err(invalid_entry("weight", Place::Index(index), reason));
        }
        Self::from_checked(design, values)
    }

    /// For weights made from checked ones, such as a fold's. It calls a hook.
    pub(crate) fn from_checked(design: &impl DesignMatrix, values: Cow<'a, [f64]>) -> Result<Self> {
        let count = values.iter().filter(|&&weight| weight > 0.0).count();
        let greatest = values.iter().fold(0.0, |greatest, &weight| weight.max(greatest));
        let heaviest = values.iter().position(|&weight| weight == greatest).filter(|_| count > 0);
        let totals = design.sum(vec![count as f64, compensated_sum(values.iter().copied())])?;
        if !totals[1].is_finite() {
            return Err(non_finite("the sum of the weights", None));
        }
        Ok(Self { values, count: totals[0] as usize, sum: totals[1], heaviest })
    }

    /// With no rows that count, an intercept is not determined.
    pub(crate) fn check_any_positive(&self) -> Result<()> {
        if self.count > 0 {
            return Ok(());
        }
        Err(invalid_argument("data", "no row has a positive weight; the fit needs at least one"))
    }
}

/// A sum whose error does not grow with its length, by Knuth's two-sum. Zeros change no bit.
pub(crate) fn compensated_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let (sum, lost) = terms.fold((0.0, 0.0), |(sum, lost), term| {
        let next = sum + term;
        let taken = next - sum;
        (next, lost + ((sum - (next - taken)) + (term - taken)))
    });
    sum + lost
}
