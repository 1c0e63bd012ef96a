//! What a fit has one of for each row: prior weights, responses and offsets.
//!
//! A row of weight 0 is as if absent, so nothing that it holds is an error.

use crate::{AsVector, Error, Place, Result};
use gramlin_core::internal::{check_len, invalid_argument, invalid_entry, zeroed_vec};
use gramlin_device_runtime::internal::Operand;
use gramlin_linalg_gpu::internal::{Sharded, Weights, check_finite_vector, is_wild};
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// Below this weighted norm, squares or the low halves of doubled products would underflow.
pub(crate) const LEAST_NORM: f64 = 1e-130;

pub(crate) const RESPONSE: [&str; 2] = ["the length of the response", "the response"];
pub(crate) const OFFSET: [&str; 2] = ["the length of the offset", "the offset"];

pub(crate) fn too_small(what: &str) -> Error {
    invalid_argument("scale", format!("{what} is so small that products underflow; rescale it"))
}

/// Only a column of zeros is orthogonal to these, and the product does not underflow where squares do.
pub(crate) fn uneven(weights: &Weights) -> Result<Vec<f64>> {
    let mut uneven = zeroed_vec(weights.values.len())?;
    uneven
        .iter_mut()
        .enumerate()
        .for_each(|(row, to)| *to = weights.values[row] / (row as f64 + 2.0).sqrt());
    Ok(uneven)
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

/// `len` finite values, on the host. Errors name the `count` and the `values`.
pub(crate) fn finite_values<'v>(
    [count, values]: [&'static str; 2],
    len: usize,
    operand: &'v Operand<f64>,
) -> Result<Cow<'v, [f64]>> {
    check_len(count, len, operand.len())?;
    let host = operand.to_host()?;
    check_finite_vector(values, &host).map(|()| host)
}

/// [`finite_values`] for each row. In a row of weight 0, one that could spoil a sum becomes 0.
pub(crate) fn row_values<'v>(
    [count, values]: [&'static str; 2],
    weights: &[f64],
    operand: &'v Operand<f64>,
) -> Result<Cow<'v, [f64]>> {
    check_len(count, weights.len(), operand.len())?;
    let mut host = operand.to_host()?;
    // No early exit, so that it vectorises.
    if host.iter().fold(false, |any, &value| any | is_wild(value)) {
        tame(host.to_mut(), weights);
        check_finite_vector(values, &host)?;
    }
    Ok(host)
}

pub(crate) fn tame(values: &mut [f64], weights: &[f64]) {
    let absent = values
        .iter_mut()
        .zip(weights)
        .filter(|(value, weight)| **weight == 0.0 && is_wild(**value));
    absent.for_each(|(value, _)| *value = 0.0);
}

/// The caller's weights, or with none, the weight 1 for every row. It is collective.
pub(crate) fn checked_weights<'a>(
    design: Sharded,
    given: Option<&'a RowValues>,
) -> Result<Weights<'a>> {
    let rows = design.local().nrows();
    let Some(given) = given else {
        let mut ones = zeroed_vec(rows)?;
        ones.fill(1.0);
        return Weights::new(design, ones.into());
    };
    let values = finite_values(["the number of weights", "the weights"], rows, given.operand())?;
    if let Some(index) = values.iter().position(|&weight| weight < 0.0) {
        let reason = format!("{:?}; it must not be negative", values[index]);
        return Err(invalid_entry("weight", Place::Index(index), reason));
    }
    Weights::new(design, values)
}
