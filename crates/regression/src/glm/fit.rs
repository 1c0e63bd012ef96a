//! A fit that has converged, and what can be inferred from it.

use crate::data::rows::{OFFSET, finite_values};
use crate::model::Predictor;
use crate::step::{Optimum, Settings};
use crate::{AsVector, CholeskyFactor, DesignMatrix, DeviceVector, Family, Result};
use faer::Mat;
use gramlin_core::internal::{check_len, invalid_argument};
use gramlin_linalg_gpu::internal::{Cleared, Operations, Schema};
use std::fmt;
use std::sync::{Arc, OnceLock};

/// Fewer residual degrees of freedom than this are lost in rounding.
const LEAST_FREEDOM: f64 = 1e-6;

/// A generalised linear model at its optimum, from [`Glm::fit`](super::Glm::fit).
///
/// H is the penalised Hessian XᵀWX + S, bordered by the intercept's row and column if there is one.
pub struct GlmFit {
    family: Family,
    has_offset: bool,
    /// Those of positive prior weight.
    rows: usize,
    optimum: Optimum,
    schema: Option<Arc<Schema>>,
    inflation: OnceLock<Vec<f64>>,
}

impl GlmFit {
    pub(super) fn new(
        settings: &Settings,
        rows: usize,
        optimum: Optimum,
        schema: Option<Arc<Schema>>,
    ) -> Self {
        let (family, has_offset) = (settings.family.clone(), settings.offset.is_some());
        Self { family, has_offset, rows, optimum, schema, inflation: OnceLock::new() }
    }

    /// β, one for each column.
    pub fn coefficients(&self) -> &[f64] {
        &self.optimum.parameters[..self.optimum.parameters.len() - 1]
    }

    /// The intercept, or 0 if there is none.
    pub fn intercept(&self) -> f64 {
        self.optimum.parameters[self.coefficients().len()]
    }

    /// β, then the intercept if there is one: the order of the covariance, and what
    /// [`Glm::start`](super::Glm::start) takes.
    pub fn parameters(&self) -> &[f64] {
        if self.optimum.has_intercept { &self.optimum.parameters } else { self.coefficients() }
    }

    /// The deviance, without the penalty.
    pub fn deviance(&self) -> f64 {
        self.optimum.deviance
    }

    /// The number of Newton steps taken.
    pub fn steps(&self) -> usize {
        self.optimum.steps
    }

    /// The effective degrees of freedom: the number of parameters less trace(H⁻¹S).
    pub fn edf(&self) -> f64 {
        self.parameters().len() as f64 - self.optimum.shrinkage()
    }

    /// The number of rows of positive prior weight, less [`Self::edf`].
    pub fn residual_df(&self) -> f64 {
        self.rows as f64 - self.edf()
    }

    /// Pearson's statistic over [`Self::residual_df`], in any family. `None` if the fit leaves no
    /// degrees of freedom, or the statistic overflows.
    pub fn pearson_dispersion(&self) -> Option<f64> {
        let dispersion = self.optimum.pearson / self.residual_df();
        (self.residual_df() > LEAST_FREEDOM && dispersion.is_finite()).then_some(dispersion)
    }

    /// φ: 1 for a binomial or Poisson fit, and [`Self::pearson_dispersion`] for a Gaussian or gamma.
    pub fn dispersion(&self) -> Option<f64> {
        if self.family.formula().estimates_dispersion() {
            self.pearson_dispersion()
        } else {
            Some(1.0)
        }
    }

    /// φ·H⁻¹, in the order of [`Self::parameters`]. It is exactly symmetric. Each call takes O(p³) work.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there is no
    /// [`Self::dispersion`]; [`Error::NonFinite`](crate::Error::NonFinite) if it overflows; and
    /// when memory runs out.
    pub fn covariance(&self) -> Result<Mat<f64>> {
        self.optimum.covariance(self.known_dispersion()?)
    }

    /// The roots of the diagonal of [`Self::covariance`].
    ///
    /// # Errors
    /// As [`Self::covariance`].
    pub fn standard_errors(&self) -> Result<Vec<f64>> {
        self.optimum.standard_errors(self.known_dispersion()?)
    }

    fn known_dispersion(&self) -> Result<f64> {
        let reason = "too few rows are left to estimate the dispersion from, or it overflows";
        self.dispersion().ok_or_else(|| invalid_argument("fit", reason))
    }

    /// Hⱼⱼ·(H⁻¹)ⱼⱼ for each column, centred if there is an intercept: how far the others inflate
    /// its coefficient's variance. The first call takes O(p³) work.
    /// Under a matrix penalty that dwarfs the data, it is that of the combinations of columns
    /// that the fit was solved for.
    pub fn variance_inflation(&self) -> &[f64] {
        self.inflation.get_or_init(|| self.optimum.inflation())
    }

    /// W: the final working weights of the local rows, Fisher's, with the prior weights in them.
    /// They stay on the GPU if there was room, and any method of a design takes them.
    pub fn weights(&self) -> &DeviceVector {
        &self.optimum.weights
    }

    /// The factor of H with any intercept eliminated, of order p. Its inverse is the coefficients'
    /// block of H⁻¹, so its `trace_of_solve` and `solve` take a penalty's terms as they are.
    pub fn factor(&self) -> &CholeskyFactor {
        &self.optimum.factor
    }

    /// ln det H, the intercept's share included.
    pub fn log_det(&self) -> f64 {
        self.optimum.log_det
    }

    /// The diagonal of the hat matrix, wᵢ·xᵢᵀH⁻¹xᵢ, for the local rows of the design that was
    /// fitted. Over all rows it sums to [`Self::edf`].
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) for a design of another shape, and
    /// the device's errors.
    pub fn leverages(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        let (design, p) = (design.local(), self.coefficients().len());
        check_len("the number of rows of the design", self.weights().len(), design.nrows())?;
        check_len("the number of columns of the design", p, design.ncols())?;
        let weights = self.weights().to_vec()?;
        let cleared = Cleared::if_needed(design, &weights)?;
        let mut leverages = self.optimum.spreads(Cleared::or(&cleared, design))?;
        leverages.iter_mut().zip(weights).for_each(|(leverage, weight)| *leverage *= weight);
        Ok(leverages)
    }

    /// η = b + Xβ for the local rows of any design, with no offset.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless it has p columns;
    /// [`Error::NonFinite`](crate::Error::NonFinite), which names the first row that has a NaN or an
    /// infinity or overflows; and the device's errors.
    pub fn linear_predictor(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.predictor().all(design.local(), |_, eta| eta)
    }

    /// The mean response for the local rows of any design.
    ///
    /// # Errors
    /// As [`Self::linear_predictor`]. After a fit with an offset it is
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument): use [`Self::predict_with_offset`]
    /// or [`Self::predict_rate`].
    pub fn predict(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.check_no_offset(
            "predict_with_offset for the means, or predict_rate for an offset of 0",
        )?;
        self.predict_rate(design)
    }

    /// The mean at an offset of 0: a rate, if the fit's offset was the log of an exposure.
    ///
    /// # Errors
    /// As [`Self::linear_predictor`].
    pub fn predict_rate(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.predictor().all(design.local(), |_, eta| self.family.formula().mean(eta))
    }

    /// The mean, with an offset added to each row's η.
    ///
    /// # Errors
    /// As [`Self::linear_predictor`], and the offset must be finite, with an entry for each row.
    pub fn predict_with_offset(
        &self,
        design: &impl DesignMatrix,
        offset: &(impl AsVector + ?Sized),
    ) -> Result<Vec<f64>> {
        let offset = offset.operand();
        let offset = finite_values(OFFSET, design.local().nrows(), &offset)?;
        self.predictor()
            .all(design.local(), |row, eta| self.family.formula().mean(eta + offset[row]))
    }

    /// [`Self::predict`], with `None` for each row that has a NaN or an infinity or overflows.
    ///
    /// # Errors
    /// The others of [`Self::predict`].
    pub fn predict_each(&self, design: &impl DesignMatrix) -> Result<Vec<Option<f64>>> {
        self.check_no_offset("predict_each_with_offset, with zeros for rates")?;
        self.predictor().each(design.local(), |_, eta| self.family.formula().mean(eta))
    }

    /// [`Self::predict_with_offset`], with `None` for each such row or offset.
    ///
    /// # Errors
    /// The others of [`Self::predict_with_offset`].
    pub fn predict_each_with_offset(
        &self,
        design: &impl DesignMatrix,
        offset: &(impl AsVector + ?Sized),
    ) -> Result<Vec<Option<f64>>> {
        let offset = offset.operand();
        check_len(OFFSET[0], design.local().nrows(), offset.len())?;
        let offset = offset.to_host()?;
        self.predictor().each(design.local(), |row, eta| match offset[row] {
            offset if offset.is_finite() => self.family.formula().mean(eta + offset),
            offset => offset,
        })
    }

    fn check_no_offset(&self, remedy: &str) -> Result<()> {
        match self.has_offset {
            true => {
                Err(invalid_argument("prediction", format!("the fit had an offset; use {remedy}")))
            }
            false => Ok(()),
        }
    }

    fn predictor(&self) -> Predictor<'_> {
        Predictor {
            coefficients: self.coefficients(),
            intercept: self.intercept(),
            schema: self.schema.as_deref(),
        }
    }
}

impl fmt::Debug for GlmFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GlmFit")
            .field("family", &self.family)
            .field("coefficients", &self.coefficients())
            .field("intercept", &self.intercept())
            .field("deviance", &self.deviance())
            .field("steps", &self.optimum.steps)
            .finish_non_exhaustive()
    }
}
