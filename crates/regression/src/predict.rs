//! A fitted model at new rows.

use crate::{DesignMatrix, Result};
use gramlin_core::internal::{check_len, non_finite};

/// b + Xβ for the local rows. It calls no hook.
pub(crate) fn linear_predictor(
    design: &impl DesignMatrix,
    coefficients: &[f64],
    intercept: f64,
) -> Result<Vec<f64>> {
    let design = design.local();
    check_len("the number of columns of the design", coefficients.len(), design.ncols())?;
    let mut predictions = design.mul(coefficients)?;
    predictions.iter_mut().for_each(|prediction| *prediction += intercept);
    let are_finite = predictions.iter().all(|prediction| prediction.is_finite());
    if are_finite { Ok(predictions) } else { Err(non_finite("the predictions", None)) }
}
