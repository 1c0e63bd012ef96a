//! A fit that has converged, and what can be inferred from it.

use crate::data::rows::{OFFSET, finite_values};
use crate::inference::Summary;
use crate::model::{Model, SetAside};
use crate::step::estimable::Reduced;
use crate::step::{Optimum, Root, Settings, TermFit};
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
/// It prints as a table of its terms. A figure of a parameter that has no estimate is NaN.
pub struct GlmFit {
    model: Model,
    /// Those of positive prior weight that are not separated.
    pub(crate) rows: usize,
    pub(super) optimum: Optimum,
    set_aside: SetAside,
    held: Vec<usize>,
    terms: Vec<Root>,
    pub(super) estimates_size: bool,
    inflation: OnceLock<Vec<f64>>,
}

impl GlmFit {
    pub(super) fn new(
        settings: &Settings,
        Reduced { optimum, set_aside, rows, held, probes }: Reduced,
        schema: Option<Arc<Schema>>,
    ) -> Self {
        let form = (
            optimum.family.clone(),
            settings.link,
            settings.has_intercept,
            settings.offset.is_some(),
        );
        let model =
            Model::new(form, optimum.parameters.clone(), schema).with_unknown(&set_aside, probes);
        let (terms, estimates_size) =
            (settings.terms.to_vec(), matches!(settings.family, Family::NegativeBinomial(None)));
        Self {
            model,
            rows,
            optimum,
            set_aside,
            held,
            terms,
            estimates_size,
            inflation: OnceLock::new(),
        }
    }

    /// What predicts, apart from the data. Its family has any size that was estimated.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// [`Self::model`], and the rest is freed.
    pub fn into_model(self) -> Model {
        self.model
    }

    /// The columns and rows that [`Glm::set_aside`](super::Glm::set_aside) left out.
    pub fn set_aside(&self) -> &SetAside {
        &self.set_aside
    }

    /// β, one for each column.
    pub fn coefficients(&self) -> &[f64] {
        self.model.coefficients()
    }

    /// The intercept, or 0 if there is none.
    pub fn intercept(&self) -> f64 {
        self.model.intercept()
    }

    /// β, then the intercept if there is one: the order of the covariance, and what
    /// [`Glm::start`](super::Glm::start) takes.
    pub fn parameters(&self) -> &[f64] {
        self.model.parameters()
    }

    /// The deviance, without the penalty.
    pub fn deviance(&self) -> f64 {
        self.optimum.deviance
    }

    /// The number of Newton steps taken.
    pub fn steps(&self) -> usize {
        self.optimum.steps
    }

    /// The effective degrees of freedom: the number of parameters that the data determine, less
    /// trace(H⁻¹S).
    pub fn edf(&self) -> f64 {
        self.parameters().len() as f64 - self.optimum.shrinkage()
    }

    /// What each of [`Glm::penalty_terms`](super::Glm::penalty_terms) did. Each call takes O(p³) work.
    ///
    /// # Errors
    /// [`Error::NonFinite`](crate::Error::NonFinite) for an overflow, and when memory runs out.
    pub fn penalty_terms(&self) -> Result<Vec<TermFit>> {
        self.optimum.term_fits(&self.terms, &self.held)
    }

    /// The number of rows of positive prior weight that are not separated, less [`Self::edf`].
    pub fn residual_df(&self) -> f64 {
        self.rows as f64 - self.edf()
    }

    /// Pearson's statistic over [`Self::residual_df`], in any family. `None` if the fit leaves no
    /// degrees of freedom, or the statistic overflows.
    pub fn pearson_dispersion(&self) -> Option<f64> {
        let dispersion = self.optimum.pearson / self.residual_df();
        (self.residual_df() > LEAST_FREEDOM && dispersion.is_finite()).then_some(dispersion)
    }

    /// φ: 1 for a binomial, Poisson or negative binomial fit, and otherwise [`Self::pearson_dispersion`].
    pub fn dispersion(&self) -> Option<f64> {
        if self.model.family().estimates_dispersion() {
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
        Ok(self.blanked(self.optimum.covariance(self.known_dispersion()?)?))
    }

    pub(super) fn blanked(&self, mut covariance: Mat<f64>) -> Mat<f64> {
        for j in self.set_aside.without_estimate() {
            covariance.col_mut(j).fill(f64::NAN);
            covariance.row_mut(j).fill(f64::NAN);
        }
        covariance
    }

    /// The roots of the diagonal of [`Self::covariance`].
    ///
    /// # Errors
    /// As [`Self::covariance`].
    pub fn standard_errors(&self) -> Result<Vec<f64>> {
        Ok(self.set_aside.blank(self.optimum.standard_errors(self.known_dispersion()?)?))
    }

    /// Each term's estimate, standard error, Wald test and interval. For other kinds of error, see
    /// [`Inference::summary`](crate::Inference::summary).
    ///
    /// # Errors
    /// As [`Self::covariance`].
    pub fn summary(&self) -> Result<Summary> {
        Ok(self.summary_with(self.standard_errors()?, self.residual_df()))
    }

    /// The tests have this `freedom` if the dispersion is estimated.
    pub(super) fn summary_with(&self, errors: Vec<f64>, freedom: f64) -> Summary {
        let mut notes = vec![format!(
            "{}; deviance {:.6} on {:.0} degrees of freedom",
            self.model.title(),
            self.deviance(),
            self.residual_df()
        )];
        notes.extend(
            self.dispersion()
                .filter(|&dispersion| dispersion != 1.0)
                .map(|dispersion| format!("dispersion {dispersion:.6}")),
        );
        let SetAside { dropped_columns, separated_count, .. } = &self.set_aside;
        if !dropped_columns.is_empty() || *separated_count > 0 {
            notes.push(format!(
                "set aside: {} aliased column(s) and {separated_count} separated row(s)",
                dropped_columns.len()
            ));
        }
        Summary::new(
            self.model.names(),
            self.parameters(),
            errors,
            self.test_freedom(freedom),
            notes,
        )
    }

    pub(super) fn test_freedom(&self, freedom: f64) -> f64 {
        if self.model.family().estimates_dispersion() { freedom } else { f64::INFINITY }
    }

    pub(super) fn known_dispersion(&self) -> Result<f64> {
        let reason = "too few rows are left to estimate the dispersion from, or it overflows";
        self.dispersion().ok_or_else(|| invalid_argument("fit", reason))
    }

    /// Hⱼⱼ·(H⁻¹)ⱼⱼ for each column, centred if there is an intercept: how far the others inflate
    /// its coefficient's variance. The first call takes O(p³) work.
    /// Under a matrix penalty that dwarfs the data, it is that of the combinations of columns
    /// that the fit was solved for.
    pub fn variance_inflation(&self) -> &[f64] {
        self.inflation.get_or_init(|| self.set_aside.blank(self.optimum.inflation()))
    }

    /// W: the final working weights of the local rows, Fisher's, with the prior weights in them.
    /// They stay on the GPU if there was room, and any method of a design takes them.
    pub fn weights(&self) -> &DeviceVector {
        &self.optimum.weights
    }

    /// The factor of H with any intercept eliminated, of order p. Its inverse is the coefficients'
    /// block of H⁻¹, so its `trace_of_solve` and `solve` take a penalty's terms as they are. With
    /// columns set aside it is the reduced model's, with a huge diagonal entry for each of the others.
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

    /// [`Model::linear_predictor`].
    ///
    /// # Errors
    /// As there.
    pub fn linear_predictor(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.model.linear_predictor(design)
    }

    /// [`Model::predict`].
    ///
    /// # Errors
    /// As there.
    pub fn predict(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.model.predict(design)
    }

    /// [`Model::predict_rate`].
    ///
    /// # Errors
    /// As there.
    pub fn predict_rate(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.model.predict_rate(design)
    }

    /// [`Model::predict_with_offset`].
    ///
    /// # Errors
    /// As there.
    pub fn predict_with_offset(
        &self,
        design: &impl DesignMatrix,
        offset: &(impl AsVector + ?Sized),
    ) -> Result<Vec<f64>> {
        self.model.predict_with_offset(design, offset)
    }

    /// [`Model::predict_each`].
    ///
    /// # Errors
    /// As there.
    pub fn predict_each(&self, design: &impl DesignMatrix) -> Result<Vec<Option<f64>>> {
        self.model.predict_each(design)
    }

    /// [`Model::predict_each_with_offset`].
    ///
    /// # Errors
    /// As there.
    pub fn predict_each_with_offset(
        &self,
        design: &impl DesignMatrix,
        offset: &(impl AsVector + ?Sized),
    ) -> Result<Vec<Option<f64>>> {
        self.model.predict_each_with_offset(design, offset)
    }

    /// The standard error of each row's η, which no offset changes. It is NaN for a row that has no
    /// prediction. The inverse link takes an interval for η to one for the mean.
    ///
    /// # Errors
    /// Those of [`Self::covariance`]; [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless the
    /// design has p columns; and [`Error::NonFinite`](crate::Error::NonFinite), with its first such entry.
    pub fn linear_predictor_errors(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.errors_times(design.local(), |_, _| 1.0)
    }

    /// The standard error of each row's predicted mean, by the delta method. After a fit with an offset it
    /// needs one, which is zeros for rates.
    ///
    /// # Errors
    /// Those of [`Self::linear_predictor_errors`], and those of the offset in [`Model::predict`] and
    /// [`Model::predict_with_offset`].
    pub fn prediction_errors(
        &self,
        design: &impl DesignMatrix,
        offset: Option<&[f64]>,
    ) -> Result<Vec<f64>> {
        match offset {
            Some(offset) => drop(finite_values(OFFSET, design.local().nrows(), &offset.operand())?),
            None => self.model.check_no_offset("one here too")?,
        }
        let formula = self.model.formula();
        self.errors_times(design.local(), |row, eta| {
            let eta = eta + offset.map_or(0.0, |offset| offset[row]);
            if formula.mean_in_range(eta).is_nan() { f64::NAN } else { formula.slope(eta).abs() }
        })
    }

    fn errors_times(
        &self,
        design: &dyn Operations,
        slope: impl Fn(usize, f64) -> f64,
    ) -> Result<Vec<f64>> {
        let (dispersion, slopes) =
            (self.known_dispersion()?, self.model.predictor().each(design, slope)?);
        let rows = slopes.into_iter().zip(self.optimum.spreads(design)?);
        Ok(rows
            .map(|(slope, spread)| slope.unwrap_or(f64::NAN) * (dispersion * spread).sqrt())
            .collect())
    }
}

impl fmt::Display for GlmFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors =
            self.standard_errors().unwrap_or_else(|_| vec![f64::NAN; self.parameters().len()]);
        self.summary_with(errors, self.residual_df()).fmt(f)
    }
}

impl fmt::Debug for GlmFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GlmFit")
            .field("family", self.model.family())
            .field("coefficients", &self.coefficients())
            .field("intercept", &self.intercept())
            .field("deviance", &self.deviance())
            .field("steps", &self.optimum.steps)
            .finish_non_exhaustive()
    }
}
