//! A fit that has converged, and what can be inferred from it.

use super::Family;
use super::factored::Factored;
use super::pass::{Scalars, Totals, Trial};
use super::penalty::dot;
use super::problem::checked_offset;
use super::system::Evaluator;
use crate::predict::linear_predictor;
use crate::{AsVector, CholeskyFactor, DesignMatrix, DeviceVector, Result};
use faer::Mat;
use gramlin_core::internal::{check_len, invalid_argument, non_finite};
use gramlin_linalg_gpu::internal::{split_shift, zeros};
use std::fmt;

/// Fewer residual degrees of freedom than this are lost in rounding.
const LEAST_FREEDOM: f64 = 1e-6;
/// A centre that is off by less than this many standard deviations changes no leverage.
const NEGLIGIBLE_DISTANCE: f64 = 1e-14;

/// A generalised linear model at its optimum, from [`Glm::fit`](super::Glm::fit).
///
/// H is the penalised Hessian XᵀWX + S, bordered by the intercept's row and column if there is one.
pub struct GlmFit {
    family: Family,
    /// The coefficients, then the intercept.
    parameters: Vec<f64>,
    scalars: Scalars,
    steps: usize,
    rows: usize,
    edf: f64,
    weights: DeviceVector,
    factored: Factored,
    /// `None` if there is no intercept.
    centre: Option<Centre>,
}

/// The means of the columns under the working weights.
struct Centre {
    of_design: Vec<f64>,
    /// Of the data before the design's shift, as a sum of two parts.
    of_stored: [Vec<f64>; 2],
}

impl GlmFit {
    pub(super) fn new(
        evaluator: Evaluator<impl DesignMatrix>,
        trial: Trial,
        totals: &Totals,
        factored: Factored,
        steps: usize,
    ) -> Result<Self> {
        let (problem, p) = (evaluator.problem, trial.pull.len());
        let centre = problem.has_intercept.then(|| {
            let (rest, shift) = (factored.centre.clone(), split_shift(&problem.design).1);
            let shift = shift.map_or_else(|| vec![0.0; p], <[f64]>::to_vec);
            Centre { of_design: sum(&problem.means, &rest), of_stored: [shift, rest] }
        });
        let parameters = problem.uncentred(trial.parameters);
        if !parameters[p].is_finite() {
            return Err(non_finite("the intercept", None));
        }
        Ok(Self {
            family: problem.family.clone(),
            parameters,
            scalars: totals.scalars(),
            steps,
            rows: problem.data.prior.count,
            edf: (p + usize::from(problem.has_intercept)) as f64 - factored.shrinkage,
            weights: evaluator.passes.into_weights(trial)?,
            factored,
            centre,
        })
    }

    /// β, one for each column.
    pub fn coefficients(&self) -> &[f64] {
        &self.parameters[..self.parameters.len() - 1]
    }

    /// The intercept, or 0 if there is none.
    pub fn intercept(&self) -> f64 {
        self.parameters[self.parameters.len() - 1]
    }

    /// β, then the intercept if there is one: the order of the covariance, and what
    /// [`Glm::start`](super::Glm::start) takes.
    pub fn parameters(&self) -> &[f64] {
        if self.centre.is_some() { &self.parameters } else { self.coefficients() }
    }

    /// The deviance, without the penalty.
    pub fn deviance(&self) -> f64 {
        self.scalars.deviance
    }

    /// The number of Newton steps taken.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The effective degrees of freedom: the number of parameters less trace(H⁻¹S).
    pub fn edf(&self) -> f64 {
        self.edf
    }

    /// The number of rows of positive prior weight, less [`Self::edf`].
    pub fn residual_df(&self) -> f64 {
        self.rows as f64 - self.edf
    }

    /// Pearson's statistic over [`Self::residual_df`], in any family. `None` if the fit leaves no
    /// degrees of freedom, or the statistic overflows.
    pub fn pearson_dispersion(&self) -> Option<f64> {
        let dispersion = self.scalars.pearson / self.residual_df();
        (self.residual_df() > LEAST_FREEDOM && dispersion.is_finite()).then_some(dispersion)
    }

    /// φ: 1 for a binomial or Poisson fit, and [`Self::pearson_dispersion`] for a Gaussian or gamma.
    pub fn dispersion(&self) -> Option<f64> {
        if self.family.estimates_dispersion() { self.pearson_dispersion() } else { Some(1.0) }
    }

    /// φ·H⁻¹, in the order of [`Self::parameters`]. It is exactly symmetric.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there is no
    /// [`Self::dispersion`]; [`Error::NonFinite`](crate::Error::NonFinite) if it overflows; and
    /// when memory runs out.
    pub fn covariance(&self) -> Result<Mat<f64>> {
        let reason = "too few rows are left to estimate the dispersion from, or it overflows";
        let dispersion = self.dispersion().ok_or_else(|| invalid_argument("fit", reason))?;
        let (p, order) = (self.coefficients().len(), self.parameters().len());
        let mut covariance = zeros(order, order)?;
        covariance.get_mut(..p, ..p).copy_from(&self.factored.inverse);
        if let Some(Centre { of_design, .. }) = &self.centre {
            let solved = self.solve(of_design);
            for (j, entry) in solved.iter().enumerate() {
                (covariance[(j, p)], covariance[(p, j)]) = (-entry, -entry);
            }
            covariance[(p, p)] = 1.0 / self.scalars.weight + dot(of_design, &solved);
        }
        covariance *= dispersion;
        if covariance.is_all_finite() {
            Ok(covariance)
        } else {
            Err(non_finite("the covariance", None))
        }
    }

    /// The roots of the diagonal of [`Self::covariance`].
    ///
    /// # Errors
    /// As [`Self::covariance`].
    pub fn standard_errors(&self) -> Result<Vec<f64>> {
        Ok(self.covariance()?.diagonal().column_vector().iter().map(|entry| entry.sqrt()).collect())
    }

    /// Hⱼⱼ·(H⁻¹)ⱼⱼ for each column, centred if there is an intercept: how far the others inflate
    /// its coefficient's variance. The covariance loses about that many digits' worth to rounding.
    /// Under a matrix penalty that dwarfs the data, it is that of the combinations of columns
    /// that the fit was solved for.
    pub fn variance_inflation(&self) -> &[f64] {
        &self.factored.inflation
    }

    /// W: the final working weights of the local rows, Fisher's, with the prior weights in them.
    /// They stay on the GPU if there was room, and any method of a design takes them.
    pub fn weights(&self) -> &DeviceVector {
        &self.weights
    }

    /// The factor of H with any intercept eliminated, of order p. Its inverse is the coefficients'
    /// block of H⁻¹, so its `trace_of_solve` and `solve` take a penalty's terms as they are.
    ///
    /// A singular matrix penalty 10ᵏ times the Gram costs its solves up to k/2 digits, and its
    /// trace with that penalty k. [`Self::edf`] and [`Self::log_det`] lose none.
    pub fn factor(&self) -> &CholeskyFactor {
        &self.factored.factor
    }

    /// ln det H, the intercept's share included.
    pub fn log_det(&self) -> f64 {
        self.factored.log_det + self.centre.as_ref().map_or(0.0, |_| self.scalars.weight.ln())
    }

    /// The diagonal of the hat matrix, wᵢ·xᵢᵀH⁻¹xᵢ, for the local rows of the design that was
    /// fitted. Over all rows it sums to [`Self::edf`].
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) for a design of another shape, and
    /// the device's errors.
    pub fn leverages(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        let (design, p) = (design.local(), self.coefficients().len());
        check_len("the number of rows of the design", self.weights.len(), design.nrows())?;
        check_len("the number of columns of the design", p, design.ncols())?;
        let (mut leverages, constant) = match &self.centre {
            None => (design.leverages(self.factor())?, 0.0),
            Some(Centre { of_stored: [large, small], .. }) => {
                let rounded = sum(large, small);
                let centred = split_shift(design).0.shifted(&rounded)?;
                let mut leverages = centred.leverages(self.factor())?;
                // Beside a large offset the centre rounds by enough to matter.
                let error: Vec<f64> = (0..p).map(|j| (large[j] - rounded[j]) + small[j]).collect();
                let solved = self.solve(&error);
                let square = dot(&error, &solved);
                if (square * self.scalars.weight).sqrt() > NEGLIGIBLE_DISTANCE {
                    let terms = leverages.iter_mut().zip(centred.mul(&solved)?);
                    terms.for_each(|(leverage, cross)| *leverage += square - 2.0 * cross);
                }
                (leverages, 1.0 / self.scalars.weight)
            }
        };
        let terms = leverages.iter_mut().zip(self.weights.to_vec()?);
        terms.for_each(|(leverage, weight)| *leverage = weight * (*leverage + constant));
        Ok(leverages)
    }

    /// η = b + Xβ for the local rows of any design, with no offset.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless it has p columns;
    /// [`Error::NonFinite`](crate::Error::NonFinite), which names the entry of X, or else an
    /// overflow; and the device's errors.
    pub fn linear_predictor(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        linear_predictor(design, self.coefficients(), self.intercept())
    }

    /// The mean response for the local rows of any design, with no offset: a rate, if the fit's
    /// offset was the log of an exposure.
    ///
    /// # Errors
    /// As [`Self::linear_predictor`].
    pub fn predict(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.means(self.linear_predictor(design)?)
    }

    /// [`Self::predict`], with an offset added to each row's η.
    ///
    /// # Errors
    /// As [`Self::linear_predictor`], and the offset must be finite, with an entry for each row.
    pub fn predict_with_offset(
        &self,
        design: &impl DesignMatrix,
        offset: &(impl AsVector + ?Sized),
    ) -> Result<Vec<f64>> {
        let offset = offset.operand();
        let offset = checked_offset(design.local().nrows(), &offset)?;
        let mut predictors = self.linear_predictor(design)?;
        predictors.iter_mut().zip(&*offset).for_each(|(eta, offset)| *eta += offset);
        self.means(predictors)
    }

    fn means(&self, mut predictors: Vec<f64>) -> Result<Vec<f64>> {
        predictors.iter_mut().for_each(|eta| *eta = self.family.mean(*eta));
        let are_finite = predictors.iter().all(|mean| mean.is_finite());
        if are_finite { Ok(predictors) } else { Err(non_finite("the predictions", None)) }
    }

    /// The coefficients' block of H⁻¹ times `vector`, on the host.
    fn solve(&self, vector: &[f64]) -> Vec<f64> {
        (0..vector.len()).map(|j| dot(self.factored.inverse.col_as_slice(j), vector)).collect()
    }
}

fn sum(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}

impl fmt::Debug for GlmFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GlmFit")
            .field("family", &self.family)
            .field("coefficients", &self.coefficients())
            .field("intercept", &self.intercept())
            .field("deviance", &self.deviance())
            .field("steps", &self.steps)
            .finish_non_exhaustive()
    }
}
