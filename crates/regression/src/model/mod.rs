//! A fitted model at new rows.

use crate::{Error, Place, Result};
use faer::{ColRef, Mat};
use gramlin_core::internal::{check_len, non_finite};
use gramlin_linalg_gpu::internal::{Operations, Schema};

/// η = b + Xβ, and the mean that a link makes of it. Nothing here is collective.
#[derive(Clone, Copy)]
pub(crate) struct Predictor<'a> {
    pub(crate) coefficients: &'a [f64],
    pub(crate) intercept: f64,
    pub(crate) schema: Option<&'a Schema>,
}

impl Predictor<'_> {
    /// `finish(row, η)` for each local row. An error names the first row that has no finite result.
    pub(crate) fn all(
        self,
        design: &dyn Operations,
        finish: impl Fn(usize, f64) -> f64,
    ) -> Result<Vec<f64>> {
        let predictions = self.unchecked(design, finish)?;
        match predictions.iter().position(|prediction| !prediction.is_finite()) {
            Some(row) => Err(blame_row(design, row)),
            None => Ok(predictions),
        }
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
        Ok(predictions)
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
