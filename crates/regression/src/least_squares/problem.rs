//! A fit's operands, checked and centred.

use super::LeastSquares;
use crate::data::penalty::check_semidefinite;
use crate::data::rank::check_shape;
use crate::data::rows::{LEAST_NORM, RESPONSE, RowValues, row_values, too_small};
use crate::{Penalty, Result};
use gramlin_core::internal::non_finite;
use gramlin_device_runtime::internal::Operand;
use gramlin_linalg_gpu::internal::{Centring, Operations, Sharded, Weights, compensated_sum};
use std::borrow::Cow;

/// The model is y ≈ level + (x − centre)·β, where x is a row as it is stored.
pub(super) struct Problem<'a> {
    pub(super) design: Sharded<'a>,
    pub(super) y: Cow<'a, [f64]>,
    pub(super) weights: Weights<'a>,
    /// The same vectors where the caller has them, which may be on the device.
    pub(super) given_y: &'a Operand<'a, f64>,
    pub(super) given_weights: Option<&'a Operand<'a, f64>>,
    pub(super) penalty: Penalty<'a>,
    pub(super) has_intercept: bool,
    /// The local rows less `centre`.
    pub(super) centred: Box<dyn Operations + 'a>,
    /// The stored columns' means, or with no intercept, the design's shift.
    pub(super) centre: Vec<f64>,
    /// The means of the centred columns, or 0 with no intercept.
    pub(super) remainders: Vec<f64>,
    /// The response's mean, or 0 with no intercept.
    pub(super) level: f64,
    /// Σ w(y − level)².
    pub(super) total_squares: f64,
}

impl<'a> Problem<'a> {
    pub(super) fn new(
        options: &'a LeastSquares,
        design: Sharded<'a>,
        weights: Weights<'a>,
        given_y: &'a Operand<'a, f64>,
    ) -> Result<Self> {
        let (local, has_intercept) = (design.local(), options.has_intercept);
        let y = row_values(RESPONSE, &weights.values, given_y)?;
        if has_intercept {
            weights.check_any_positive()?;
        }
        check_shape(weights.count, local.ncols(), has_intercept, &options.penalty)?;
        check_semidefinite(design, &options.penalty)?;
        if weights.count > 0 && weights.sum.sqrt() < LEAST_NORM {
            return Err(too_small("the weights' sum"));
        }
        let (centred, remainders, level) = if has_intercept {
            let Centring { design: centred, remainders, .. } = design.centred(&weights)?;
            (centred, remainders, design.mean(&weights, &y)?)
        } else {
            (local.with_shift(local.shift())?, vec![0.0; local.ncols()], 0.0)
        };
        Ok(Self {
            design,
            given_y,
            given_weights: options.weights.as_ref().map(RowValues::operand),
            penalty: options.penalty,
            has_intercept,
            centre: shift_of(&*centred),
            total_squares: total_squares(design, &weights, &y, level)?,
            y,
            weights,
            centred,
            remainders,
            level,
        })
    }

    pub(super) fn columns(&self) -> usize {
        self.centre.len()
    }
}

/// The design's shift, which is 0 if it has none.
pub(super) fn shift_of(design: &dyn Operations) -> Vec<f64> {
    design.shift().map_or_else(|| vec![0.0; design.ncols()], <[f64]>::to_vec)
}

pub(super) fn total_squares(
    design: Sharded,
    weights: &Weights,
    y: &[f64],
    level: f64,
) -> Result<f64> {
    let deviations = || {
        let rows = weights.values.iter().zip(y).filter(|&(&w, &y)| w > 0.0 && y != level);
        rows.map(|(&weight, y)| (weight, y - level))
    };
    let squares = compensated_sum(deviations().map(|(weight, gap)| weight * gap * gap));
    let sums = design.sum(vec![squares, f64::from(deviations().next().is_some())])?;
    match (sums[0], sums[1] > 0.0) {
        (squares, _) if !squares.is_finite() => Err(non_finite("the total sum of squares", None)),
        (squares, true) if squares.sqrt() < LEAST_NORM => Err(too_small("the response")),
        (squares, _) => Ok(squares),
    }
}
