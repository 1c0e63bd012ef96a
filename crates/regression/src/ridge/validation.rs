//! K-fold cross-validation. A fold's fit gives its held-out rows the weight 0, so X is not copied.

use super::estimates::{Grid, Scores, defined};
use super::matrix_of;
use super::model::Models;
use super::sample::{Sample, Settings, rows_where};
use crate::Result;
use faer::{Mat, MatRef};
use gramlin_core::internal::zeroed_vec;
use gramlin_linalg_gpu::internal::{Residuals, Sharded, Weights};

#[derive(Clone, Debug)]
pub(super) struct Validation {
    pub(super) labels: Vec<usize>,
    pub(super) scores: Scores,
    pub(super) kept: Option<Kept>,
}

#[derive(Clone, Debug)]
pub(super) struct Kept {
    /// For each target, a row for each local row and a column for each λ.
    pub(super) predictions: Vec<Mat<f64>>,
    /// For each fold.
    pub(super) models: Vec<Models>,
}

/// The whole problem, as each fold starts from it.
pub(super) struct Problem<'a> {
    pub(super) response: MatRef<'a, f64>,
    pub(super) weights: &'a Weights<'a>,
    pub(super) grid: Grid<'a>,
    pub(super) settings: Settings,
}

impl Problem<'_> {
    pub(super) fn validate(
        &self,
        design: Sharded,
        (count, labels): (usize, Vec<usize>),
        keeps: bool,
    ) -> Result<Validation> {
        let (rows, targets, lambdas) = (labels.len(), self.response.ncols(), self.grid.len);
        let mut kept = keeps.then(|| Kept::new(rows, lambdas, targets)).transpose()?;
        let mut totals: Vec<f64> = zeroed_vec(lambdas * targets)?;
        for fold in 0..count {
            let mut training = zeroed_vec(rows)?;
            for ((to, &weight), &label) in
                training.iter_mut().zip(&*self.weights.values).zip(&labels)
            {
                *to = if label == fold { 0.0 } else { weight };
            }
            let training = Weights::new(design, training.into())?;
            let sample = Sample::new(design, self.response, &training, self.settings)?;
            let models = sample.fit(design, self.grid)?.models;
            let held_out = |row: usize| labels[row] == fold;
            self.add_errors(&sample, &models, held_out, &mut totals)?;
            if let Some(kept) = &mut kept {
                kept.add(&sample, models, &rows_where(rows, held_out)?)?;
            }
        }
        let totals = design.sum(totals)?;
        let score = |target, place| defined(totals[place * targets + target] / self.weights.sum);
        let scores = (0..targets).map(|target| (0..lambdas).map(|at| score(target, at)).collect());
        Ok(Validation { labels, scores: scores.collect(), kept })
    }

    fn add_errors(
        &self,
        sample: &Sample,
        models: &Models,
        held_out: impl Fn(usize) -> bool,
        totals: &mut [f64],
    ) -> Result<()> {
        let weights = &*self.weights.values;
        let rows = &rows_where(weights.len(), |row| held_out(row) && weights[row] > 0.0)?;
        let (response, coefficients) = (sample.y.as_ref(), models.coefficients.as_ref());
        let sums = sample.x.residual_sums(Residuals {
            rows,
            weights,
            response,
            coefficients,
            hat: None,
        })?;
        for (fit, (total, sums)) in totals.iter_mut().zip(sums.chunks(2)).enumerate() {
            *total += if models.are_fitted[fit / models.targets] { sums[0] } else { f64::NAN };
        }
        Ok(())
    }
}

impl Validation {
    /// Takes back the predictions of `rows`.
    pub(super) fn forget(&mut self, rows: &[usize]) {
        for predictions in self.kept.iter_mut().flat_map(|kept| &mut kept.predictions) {
            rows.iter().for_each(|&row| predictions.row_mut(row).fill(f64::NAN));
        }
    }
}

impl Kept {
    fn new(rows: usize, lambdas: usize, targets: usize) -> Result<Self> {
        let predictions = (0..targets).map(|_| matrix_of(rows, lambdas, |_, _| f64::NAN));
        Ok(Self { predictions: predictions.collect::<Result<_>>()?, models: Vec::new() })
    }

    fn add(&mut self, sample: &Sample, models: Models, rows: &[usize]) -> Result<()> {
        let centred = sample.x.mul_rows(rows, models.coefficients.as_ref())?;
        for (fit, centred) in centred.col_iter().enumerate() {
            let (place, target) = (fit / models.targets, fit % models.targets);
            if models.are_fitted[place] {
                let (to, mean) = (&mut self.predictions[target], sample.y_means[target]);
                rows.iter().zip(centred.iter()).for_each(|(&row, x)| to[(row, place)] = mean + x);
            }
        }
        self.models.push(models);
        Ok(())
    }
}
