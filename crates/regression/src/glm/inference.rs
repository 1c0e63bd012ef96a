//! What follows from a fit together with its data.

use super::fit::GlmFit;
use super::likelihood::{Totals, saturated};
use super::options::Glm;
use crate::data::rows::checked_weights;
use crate::family::Terms;
use crate::model::check_columns;
use crate::step::{Data, Sample, Settings, StopReason, estimable};
use crate::{AsVector, DesignMatrix, Penalty, Result};
use gramlin_core::internal::{check_len, invalid_argument, zeroed_vec};
use gramlin_device_runtime::internal::{ExecutorInternals, Operand};
use gramlin_linalg_gpu::internal::{Cleared, Sharded, Weights};
use std::fmt;

const TASK_ROWS: usize = 1 << 14;

/// A fit beside the data that it was made from, from [`Glm::infer`].
///
/// Sums are over the rows of positive prior weight that are not separated. Vectors have an entry for
/// each local row, which is NaN where the prior weight is 0. On a design that processes share, all of them
/// must call each method that returns a `Result`.
///
/// R counts separated rows in these sums. So compare two fits by AIC or by their null deviances only if they
/// set aside the same rows. Their deviances always compare.
pub struct Inference<'a> {
    pub(super) fit: &'a GlmFit,
    settings: Settings<'a>,
    given: Sharded<'a>,
    cleared: Option<Cleared<'a>>,
    /// The prior weights, with 0 for a separated row.
    pub(super) kept: Weights<'a>,
    response: Operand<'a, f64>,
    /// With the offset.
    predictors: Vec<f64>,
    responses: Vec<f64>,
    /// The slope of each row's log-likelihood in η, for a dispersion of 1.
    pub(super) scores: Vec<f64>,
}

impl Glm<'_> {
    /// Residuals, likelihoods and robust errors of a `fit` of this model to this design and response. It
    /// reads X once.
    ///
    /// ```
    /// use gramlin_regression::{Covariance, Design, Executor, Family, Glm, faer::mat};
    ///
    /// let (x, y) = (mat![[0.0], [0.0], [0.0], [1.0], [1.0], [1.0]], [0.0, 2.0, 4.0, 5.0, 7.0, 6.0]);
    /// let (design, glm) = (Design::new(&Executor::auto()?, &x)?, Glm::new(Family::Poisson));
    /// let fit = glm.fit(&design, &y)?;
    /// let inference = glm.infer(&fit, &design, &y)?;
    /// assert!((inference.fitted()[0] - 2.0).abs() < 1e-9);
    /// println!("{}", inference.summary(Covariance::Hc1)?);
    /// # Ok::<(), gramlin_regression::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of the data in [`Self::fit`], and [`Error::InvalidArgument`](crate::Error::InvalidArgument) if
    /// they do not give the fit's deviance.
    pub fn infer<'i>(
        &'i self,
        fit: &'i GlmFit,
        design: &'i impl DesignMatrix,
        response: &'i (impl AsVector + ?Sized),
    ) -> Result<Inference<'i>> {
        let design = Sharded::of(design);
        let (family, link) = (fit.model().family().clone(), fit.model().link());
        let has_intercept = fit.optimum.has_intercept;
        let settings = Settings {
            family,
            link,
            has_intercept,
            start: None,
            penalty: Penalty::None,
            ..self.settings.clone()
        };
        design.agree(Inference::new(fit, (&self.settings, settings), design, response.operand()))
    }
}

impl<'a> Inference<'a> {
    fn new(
        fit: &'a GlmFit,
        (own, settings): (&'a Settings, Settings<'a>),
        given: Sharded<'a>,
        response: Operand<'a, f64>,
    ) -> Result<Self> {
        let (local, formula) = (given.local(), fit.model().formula());
        check_len("the number of rows of the design", fit.weights().len(), local.nrows())?;
        check_columns(local, fit.coefficients().len(), fit.model().schema.as_deref())?;
        let mut kept = checked_weights(given, own.weights.as_ref())?;
        let cleared = Cleared::if_needed(local, &kept.values)?;
        let design = given.over(Cleared::or(&cleared, local));
        let data = Data::new(&settings, Sample { design, prior: &kept, response: &response })?;
        let (mut predictors, mut responses, mut scores) = (
            fit.optimum.predictors(design)?,
            zeroed_vec(local.nrows())?,
            zeroed_vec(local.nrows())?,
        );
        let (separated, mut parts) =
            (fit.set_aside().separated_rows(), vec![[0.0; 2]; local.nrows().div_ceil(TASK_ROWS)]);
        let [etas, ys, slopes] =
            [&mut predictors, &mut responses, &mut scores].map(|all| all.chunks_mut(TASK_ROWS));
        let tasks = etas.zip(ys).zip(slopes).zip(&mut parts).enumerate();
        local.executor().threads().for_each(tasks, |(task, (((etas, ys), scores), part))| {
            let mut sums = [0.0; 2];
            for ((at, eta), row) in etas.iter_mut().enumerate().zip(task * TASK_ROWS..) {
                let (y, prior, offset) = data.row(row);
                (*eta, ys[at]) = (*eta + offset, if prior > 0.0 { y } else { f64::NAN });
                if prior > 0.0 && separated.binary_search(&row).is_err() {
                    let Terms { deviance, score, expected, .. } = formula.terms(y, *eta);
                    sums[0] += prior * deviance;
                    // What an error of 10⁻⁷ in η would make of an exact fit.
                    sums[1] += prior * expected * 1e-14 * (1.0 + *eta * *eta);
                    scores[at] = prior * score;
                }
            }
            *part = sums;
        });
        let sums = [0, 1].map(|at| parts.iter().map(|part| part[at]).sum::<f64>());
        drop(data);
        if fit.set_aside().separated_count > 0 {
            let mut weights = kept.values.into_owned();
            fit.set_aside().separated_rows().iter().for_each(|&row| weights[row] = 0.0);
            kept = Weights::new(given, weights.into())?;
        }
        let sums = given.sum(sums.to_vec())?;
        let agrees = (sums[0] - fit.deviance()).abs() <= 1e-6 * fit.deviance() + sums[1];
        if !agrees || kept.count != fit.rows {
            return Err(invalid_argument(
                "fit",
                "it was not made from this design, response, weights and offset",
            ));
        }
        Ok(Self { fit, settings, given, cleared, kept, response, predictors, responses, scores })
    }

    /// Runs `work` on the design, so that an error in any process is one in all.
    pub(super) fn on_design<R>(&self, work: impl FnOnce(Sharded) -> Result<R>) -> Result<R> {
        self.given.agree(work(self.given.over(Cleared::or(&self.cleared, self.given.local()))))
    }

    /// `finish(y, μ, terms, prior weight)` for each row. A separated row has its limit, and the weight 0.
    fn of_rows(&self, finish: impl Fn(f64, f64, Terms, f64) -> f64) -> Vec<f64> {
        let formula = self.fit.model().formula();
        let of_row = |((&y, &eta), &prior): ((&f64, &f64), &f64)| match prior > 0.0 {
            true => finish(y, formula.mean(eta), formula.terms(y, eta), prior),
            false if y.is_nan() => y,
            false => finish(y, formula.limit(y), Terms::default(), 0.0),
        };
        self.responses.iter().zip(&self.predictors).zip(&*self.kept.values).map(of_row).collect()
    }

    /// μ, with the offset. A separated row has the limit that its mean tends to.
    pub fn fitted(&self) -> Vec<f64> {
        self.of_rows(|_, mean, _, _| mean)
    }

    /// y − μ.
    pub fn response_residuals(&self) -> Vec<f64> {
        self.of_rows(|y, mean, _, _| y - mean)
    }

    /// (y − μ)·√(w / V(μ)), for the prior weight w and the variance function V.
    pub fn pearson_residuals(&self) -> Vec<f64> {
        self.of_rows(|y, mean, terms, prior| (prior * terms.pearson).sqrt().copysign(y - mean))
    }

    /// The root of each row's share of the deviance, with the sign of y − μ.
    pub fn deviance_residuals(&self) -> Vec<f64> {
        self.of_rows(|y, mean, terms, prior| {
            (prior * terms.deviance.max(0.0)).sqrt().copysign(y - mean)
        })
    }

    /// The deviance with only the offset and any intercept. It takes a fit that does not read X.
    ///
    /// # Errors
    /// Those of that fit, as when the link puts its means out of range.
    pub fn null_deviance(&self) -> Result<f64> {
        self.on_design(|design| self.null_deviance_of(design))
    }

    pub(super) fn null_deviance_of(&self, design: Sharded) -> Result<f64> {
        let (all, sample) = (
            Vec::from_iter(0..design.local().ncols()),
            Sample { design, prior: &self.kept, response: &self.response },
        );
        match estimable::fit_without(&all, &self.settings, sample)? {
            Ok(optimum) => Ok(optimum.deviance),
            Err(end) if end.reason() == StopReason::Boundary => Ok(end.deviance()),
            Err(end) => Err(end.into_error()),
        }
    }

    /// Without the penalty. An estimated dispersion enters as the deviance over the rows, as in R. It is `None`
    /// for a quasi, Tweedie or custom family, and for a fit that is exact and so has no dispersion.
    ///
    /// # Errors
    /// Only another process's.
    pub fn log_likelihood(&self) -> Result<Option<f64>> {
        self.on_design(|design| self.log_likelihood_of(design))
    }

    pub(super) fn log_likelihood_of(&self, design: Sharded) -> Result<Option<f64>> {
        let totals = Totals {
            deviance: self.fit.deviance(),
            rows: self.kept.count as f64,
            weight: self.kept.sum,
        };
        let Some((dispersion, term)) = saturated(self.fit.model().family(), totals) else {
            return Ok(None);
        };
        let rows = self.responses.iter().zip(&*self.kept.values).filter(|row| *row.1 > 0.0);
        let sum = design.sum(vec![rows.map(|(&y, &prior)| term(y, prior)).sum()])?[0];
        Ok(Some(sum - 0.5 * totals.deviance / dispersion).filter(|value| value.is_finite()))
    }

    /// 2k less twice the [log-likelihood](Self::log_likelihood). k is the edf, plus one for an estimated
    /// dispersion or size.
    ///
    /// # Errors
    /// Only another process's.
    pub fn aic(&self) -> Result<Option<f64>> {
        Ok(self.log_likelihood()?.map(|value| self.criteria(value)[0]))
    }

    /// [`Self::aic`], with the logarithm of the number of rows in place of the first 2.
    ///
    /// # Errors
    /// Only another process's.
    pub fn bic(&self) -> Result<Option<f64>> {
        Ok(self.log_likelihood()?.map(|value| self.criteria(value)[1]))
    }

    pub(super) fn criteria(&self, log_likelihood: f64) -> [f64; 2] {
        let count = self.fit.edf()
            + f64::from(
                self.fit.estimates_size || self.fit.model().family().estimates_dispersion(),
            );
        [2.0, (self.kept.count as f64).ln()].map(|cost| cost * count - 2.0 * log_likelihood)
    }
}

impl fmt::Debug for Inference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inference").field("fit", self.fit).finish_non_exhaustive()
    }
}
