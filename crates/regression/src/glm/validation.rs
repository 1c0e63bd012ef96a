//! The deviance of rows that a fit has not seen.

use super::options::{Glm, Job};
use crate::family::Formula;
use crate::step::{Data, Sample};
use crate::{AsVector, DesignMatrix, Folds, Result};
use gramlin_linalg_gpu::internal::{Sharded, Weights};
use std::ops::ControlFlow;

/// The deviance of each row under the fit of the other folds, for a unit of prior weight.
///
/// It is infinite if a row has no prediction there, as with a level that only its own fold has and no
/// penalty, or if its mean is out of range.
#[derive(Clone, Debug)]
pub struct CrossValidation {
    deviance: f64,
    standard_error: f64,
    by_fold: Vec<f64>,
}

impl CrossValidation {
    /// From each fold's deviance and weight.
    pub(crate) fn new(folds: &[[f64; 2]]) -> Self {
        let total = |term: &dyn Fn(f64, f64) -> f64| {
            folds.iter().map(|&[deviance, weight]| term(deviance, weight)).sum::<f64>()
        };
        let weight = total(&|_, weight| weight);
        let deviance = total(&|deviance, _| deviance) / weight;
        let variance = total(&|own, weight| weight * (own / weight - deviance).powi(2))
            / weight
            / (folds.len() - 1) as f64;
        Self {
            deviance,
            standard_error: variance.sqrt(),
            by_fold: folds.iter().map(|[deviance, weight]| deviance / weight).collect(),
        }
    }

    /// Over all rows.
    pub fn deviance(&self) -> f64 {
        self.deviance
    }

    /// From the spread of the folds.
    pub fn standard_error(&self) -> f64 {
        self.standard_error
    }

    /// Over each fold's rows.
    pub fn by_fold(&self) -> &[f64] {
        &self.by_fold
    }
}

/// The rows of positive weight that one fold holds out.
pub(crate) struct HeldOut<'a> {
    pub(crate) number: usize,
    /// The local ones, ascending.
    pub(crate) rows: Vec<usize>,
    design: Sharded<'a>,
    data: &'a Data<'a>,
}

impl HeldOut<'_> {
    /// Their deviance and their weight in all processes. The `predictors` lack the offset.
    pub(crate) fn score(
        &self,
        formula: Formula,
        predictors: impl Iterator<Item = f64>,
    ) -> Result<[f64; 2]> {
        let mut sums = vec![0.0; 2];
        for ((y, prior, offset), eta) in
            self.rows.iter().map(|&row| self.data.row(row)).zip(predictors)
        {
            sums[0] +=
                prior * if eta.is_nan() { eta } else { formula.terms(y, eta + offset).deviance };
            sums[1] += prior;
        }
        let sums = self.design.sum(sums)?;
        Ok([if sums[0].is_nan() { f64::INFINITY } else { sums[0] }, sums[1]])
    }
}

/// What `work` makes of each fold and of the job without its rows. `None` if it makes `None` of any.
pub(crate) fn for_each_fold<R>(
    job: Job,
    (count, labels): &(usize, Vec<usize>),
    mut work: impl FnMut(Job, &HeldOut) -> Result<Option<R>>,
) -> Result<Option<Vec<R>>> {
    let (data, Sample { design, prior, .. }) = (&Data::new(job.settings, job.sample)?, job.sample);
    let of_fold = |number: usize| {
        let rows = Vec::from_iter(
            (0..labels.len()).filter(|&row| labels[row] == number && prior.values[row] > 0.0),
        );
        let mut others = prior.values.to_vec();
        rows.iter().for_each(|&row| others[row] = 0.0);
        let sample = Sample { prior: &Weights::new(design, others.into())?, ..job.sample };
        work(Job { sample, ..job }, &HeldOut { number, rows, design, data })
    };
    (0..*count).map(of_fold).collect()
}

impl Glm<'_> {
    /// Fits the model without each fold in turn, on the same design, and scores that fold. Each is scored
    /// with its own fit's size, if that is estimated.
    ///
    /// # Errors
    /// Those of [`Self::fit`] for any fold, and those of the [`Folds`].
    ///
    /// # Example
    /// ```
    /// use gramlin_regression::{Design, Executor, Family, Folds, Glm, faer::Mat};
    ///
    /// let x = Mat::from_fn(20, 1, |row, _| row as f64);
    /// let y: Vec<f64> = (0..20).map(|row| (row + row % 3) as f64).collect();
    /// let design = Design::new(&Executor::auto()?, &x)?;
    /// let scores = Glm::new(Family::Gaussian).cross_validate(&design, &y, Folds::seeded(4, 1))?;
    /// assert_eq!(scores.by_fold().len(), 4);
    /// # Ok::<(), gramlin_regression::Error>(())
    /// ```
    pub fn cross_validate(
        &self,
        design: &impl DesignMatrix,
        response: &(impl AsVector + ?Sized),
        folds: Folds,
    ) -> Result<CrossValidation> {
        let (design, call) =
            (Sharded::of(design), ("Glm::cross_validate", &folds.shared_options()[..]));
        design.agree(self.with_job(call, design, &response.operand(), |job| {
            let scores = for_each_fold(
                job,
                &folds.assign(design, job.sample.prior)?,
                |others, held_out| {
                    let model = self
                        .outcome(others, &mut |_| ControlFlow::Continue(()))?
                        .converged()?
                        .into_model();
                    let predictors =
                        model.predictor().each(job.sample.design.local(), |_, eta| eta)?;
                    held_out
                        .score(
                            model.formula(),
                            held_out.rows.iter().map(|&row| predictors[row].unwrap_or(f64::NAN)),
                        )
                        .map(Some)
                },
            )?;
            Ok(CrossValidation::new(&scores.unwrap_or_default()))
        }))
    }
}
