//! The coefficients at one λ, and those of a whole grid.

use crate::model::Predictor;
use crate::{DesignMatrix, Family, Model, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::invalid_argument;
use gramlin_linalg_gpu::internal::Schema;
use std::sync::Arc;

/// One target's fit at one λ, from [`RidgePath::model`](crate::RidgePath::model).
#[derive(Clone, Debug, PartialEq)]
pub struct RidgeModel {
    coefficients: Vec<f64>,
    intercept: f64,
    schema: Option<Arc<Schema>>,
}

impl RidgeModel {
    /// β, one for each column, in that column's own units even if the fit scaled it.
    pub fn coefficients(&self) -> &[f64] {
        &self.coefficients
    }

    /// b, which is 0 if the fit had no intercept.
    pub fn intercept(&self) -> f64 {
        self.intercept
    }

    /// b + xβ for each row of `design` that this process holds.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless it has the fit's columns;
    /// [`Error::NonFinite`](crate::Error::NonFinite), which names the first row that has a NaN or an
    /// infinity or overflows; and the device's errors.
    pub fn predict(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.predictor().all(design.local(), |_, eta| eta)
    }

    /// [`Self::predict`], with `None` for each such row.
    ///
    /// # Errors
    /// The others of [`Self::predict`].
    pub fn predict_each(&self, design: &impl DesignMatrix) -> Result<Vec<Option<f64>>> {
        self.predictor().each(design.local(), |_, eta| eta)
    }

    fn predictor(&self) -> Predictor<'_> {
        Predictor {
            coefficients: &self.coefficients,
            intercept: self.intercept,
            schema: self.schema.as_deref(),
            probes: None,
        }
    }
}

/// A Gaussian model, which has the columns' names and can be saved.
impl From<RidgeModel> for Model {
    fn from(RidgeModel { mut coefficients, intercept, schema }: RidgeModel) -> Self {
        coefficients.push(intercept);
        Self::new((Family::Gaussian, None, intercept != 0.0, false), coefficients, schema)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Models {
    /// A column for each target, and those for each λ.
    pub(super) coefficients: Mat<f64>,
    pub(super) intercepts: Vec<f64>,
    pub(super) targets: usize,
    /// For each λ. One that leaves the coefficients undetermined has zeros for them.
    pub(super) are_fitted: Vec<bool>,
    pub(super) schema: Option<Arc<Schema>>,
}

impl Models {
    /// Every target's coefficients and intercept at the λ `index`.
    pub(super) fn at(&self, index: usize) -> Result<(MatRef<'_, f64>, &[f64])> {
        check_index("index of λ", index, self.are_fitted.len())?;
        let fits = index * self.targets..(index + 1) * self.targets;
        Ok((self.coefficients.get(.., fits.clone()), &self.intercepts[fits]))
    }

    pub(super) fn get(&self, index: usize, target: usize) -> Result<RidgeModel> {
        let (coefficients, intercepts) = self.at(index)?;
        check_index("target", target, self.targets)?;
        let coefficients = coefficients.col(target).iter().copied().collect();
        Ok(RidgeModel { coefficients, intercept: intercepts[target], schema: self.schema.clone() })
    }
}

pub(super) fn check_index(what: &'static str, index: usize, count: usize) -> Result<()> {
    if index < count {
        return Ok(());
    }
    Err(invalid_argument(what, format!("{index}; it must be below {count}")))
}
