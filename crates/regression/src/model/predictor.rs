//! A fitted model at new rows.

use crate::{Error, Place, Result};
use faer::{ColRef, Mat};
use gramlin_core::internal::{check_len, invalid_entry, non_finite};
use gramlin_linalg_gpu::internal::{Operations, Schema};

/// η = b + Xβ, and the mean that a link makes of it. Nothing here is collective.
#[derive(Clone, Copy)]
pub(crate) struct Predictor<'a> {
    pub(crate) coefficients: &'a [f64],
    pub(crate) intercept: f64,
    pub(crate) schema: Option<&'a Schema>,
    pub(crate) probes: Option<&'a Probes>,
}

impl<'a> Predictor<'a> {
    /// The `parameters` end with the intercept.
    pub(crate) fn of(
        parameters: &'a [f64],
        schema: Option<&'a Schema>,
        probes: Option<&'a Probes>,
    ) -> Self {
        let (&intercept, coefficients) = parameters.split_last().expect("the intercept is last");
        Self { coefficients, intercept, schema, probes }
    }
    /// `finish(row, η)` for each local row. An error names the first row that has no finite result.
    pub(crate) fn all(
        self,
        design: &dyn Operations,
        finish: impl Fn(usize, f64) -> f64,
    ) -> Result<Vec<f64>> {
        let predictions = self.unchecked(design, finish)?;
        let Some(row) = predictions.iter().position(|prediction| !prediction.is_finite()) else {
            return Ok(predictions);
        };
        let unprobed = Self { probes: None, ..self };
        let reason = match unprobed.unchecked(design, |_, eta| eta)?[row].is_finite() {
            true if !self.unchecked(design, |_, eta| eta)?[row].is_finite() => {
                "it depends on a coefficient that has no estimate"
            }
            true if predictions[row].is_nan() => "its mean would be outside the family's range",
            _ => return Err(blame_row(design, row)),
        };
        Err(invalid_entry(
            "prediction",
            Place::Row(row),
            format!("{reason}; `predict_each` gives the other rows"),
        ))
    }

    /// [`Self::all`], with `None` for each such row.
    pub(crate) fn each(
        self,
        design: &dyn Operations,
        finish: impl Fn(usize, f64) -> f64,
    ) -> Result<Vec<Option<f64>>> {
        let predictions = self.unchecked(design, finish)?.into_iter();
        Ok(predictions.map(|prediction| prediction.is_finite().then_some(prediction)).collect())
    }

    fn unchecked(
        self,
        design: &dyn Operations,
        finish: impl Fn(usize, f64) -> f64,
    ) -> Result<Vec<f64>> {
        check_columns(design, self.coefficients.len(), self.schema)?;
        let mut predictions = match design.mul(self.coefficients) {
            Err(Error::NonFinite { .. }) => design
                .mul_exactly(ColRef::from_slice(self.coefficients).as_mat())?
                .col_as_slice(0)
                .to_vec(),
            product => product?,
        };
        for (row, prediction) in predictions.iter_mut().enumerate() {
            // A link may take an infinite η to a finite mean.
            let eta = *prediction + self.intercept;
            *prediction = if eta.is_finite() { finish(row, eta) } else { eta };
        }
        if let Some(probes) = self.probes {
            let unknown = predictions
                .iter_mut()
                .zip(probes.moves(design)?)
                .filter(|row| row.1 > probes.tolerance);
            unknown.for_each(|(prediction, _)| *prediction = f64::NAN);
        }
        Ok(predictions)
    }
}

/// Two random directions among those that a fit did not determine. A row has a prediction only if its
/// η moves along none of them, and almost surely any other row's moves along these.
#[derive(Clone, Debug)]
pub(crate) struct Probes {
    /// Each is the coefficients and then the intercept.
    pub(crate) directions: [Vec<f64>; 2],
    pub(crate) tolerance: f64,
}

impl Probes {
    /// For each local row, the longer of its two moves. It is infinite for a row that is not finite.
    pub(crate) fn moves(&self, design: &dyn Operations) -> Result<Vec<f64>> {
        let [first, second] = self
            .directions
            .each_ref()
            .map(|direction| Predictor::of(direction, None, None).each(design, |_, eta| eta.abs()));
        let longer =
            |(a, b): (Option<f64>, Option<f64>)| a.zip(b).map_or(f64::INFINITY, |(a, b)| a.max(b));
        Ok(first?.into_iter().zip(second?).map(longer).collect())
    }
}

/// An error unless `design` has the fit's `columns`, and as far as both tell, its blocks.
pub(crate) fn check_columns(
    design: &dyn Operations,
    columns: usize,
    schema: Option<&Schema>,
) -> Result<()> {
    design.schema().zip(schema).map_or(Ok(()), |(new, fitted)| new.check_like(fitted))?;
    check_len("the number of columns of the design", columns, design.ncols())
}

/// The error for a `row` whose prediction is not finite: its entry of X, or else an overflow.
pub(crate) fn blame_row(design: &dyn Operations, row: usize) -> Error {
    let mut entries = Mat::zeros(1, design.ncols());
    let read = design.for_each_run(row..row + 1, 1, &mut |_, run| {
        run.copy_to(0..1, entries.as_mut());
        Ok(())
    });
    match (read, entries.row(0).iter().position(|entry| !entry.is_finite())) {
        (Err(error), _) => error,
        (_, Some(column)) => non_finite("the design matrix", Some(Place::Entry(row, column))),
        (_, None) => non_finite("the predictions", Some(Place::Row(row))),
    }
}
