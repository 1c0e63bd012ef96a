//! A fitted path, and the choice of λ.

use super::estimates::{Estimates, Scores};
use super::model::check_index;
use super::sample::rows_where;
use super::validation::{Kept, Validation};
use super::{RidgeForm, RidgeModel, RidgeRoute};
use crate::model::{blame_row, check_columns};
use crate::{DesignMatrix, Error, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::invalid_argument;
use gramlin_linalg_gpu::internal::Operations;

/// An estimate of the error at new rows. Lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Criterion {
    /// Generalised cross-validation, n·RSS/(n − edf)². RSS is weighted, and n counts the rows of
    /// positive weight.
    Gcv,
    /// The weighted mean squared error of each row's prediction by the fit without it. It is exact,
    /// with the columns' scales held at those of all rows.
    LeaveOneOut,
    /// The weighted mean squared error of the out-of-fold predictions.
    KFold,
}

/// The λ with the lowest score. Of equal scores the larger λ wins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BestLambda {
    index: usize,
    lambda: f64,
    score: f64,
    is_at_edge: bool,
}

impl BestLambda {
    /// Its place in the grid.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its value.
    pub fn lambda(&self) -> f64 {
        self.lambda
    }

    /// Its score; for several targets, the mean of theirs.
    pub fn score(&self) -> f64 {
        self.score
    }

    /// Whether it is the smallest or the largest λ with a defined score, so that a better one may
    /// lie beyond.
    pub fn is_at_edge(&self) -> bool {
        self.is_at_edge
    }
}

/// The fits and scores of [`Ridge`](crate::Ridge). An `index` is a place in the caller's grid of λ,
/// and a `target` is a column of the response, or 0 for a vector.
#[derive(Clone, Debug)]
pub struct RidgePath {
    pub(super) lambdas: Vec<f64>,
    pub(super) estimates: Estimates,
    pub(super) validation: Option<Validation>,
}

impl RidgePath {
    /// The grid, in the order given.
    pub fn lambdas(&self) -> &[f64] {
        &self.lambdas
    }

    /// The number of targets.
    pub fn targets(&self) -> usize {
        self.estimates.models.targets
    }

    /// The matrix that the fit of all rows formed.
    pub fn form(&self) -> RidgeForm {
        self.estimates.form
    }

    /// How the fit of all rows covered the grid.
    pub fn route(&self) -> RidgeRoute {
        self.estimates.route
    }

    /// For each λ, the effective degrees of freedom: the hat matrix's trace, with the intercept's 1.
    ///
    /// It is `None` where λ does not determine the coefficients. That λ has no scores and no model.
    pub fn edf(&self) -> &[Option<f64>] {
        &self.estimates.edf
    }

    /// A target's score for each λ. It is `None` where it is undefined or lost in rounding: when the
    /// fit leaves no degrees of freedom, or it or the fit without a row or a fold is not determined.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there is no such target, or
    /// for [`Criterion::KFold`] on a path without folds.
    pub fn scores(&self, criterion: Criterion, target: usize) -> Result<&[Option<f64>]> {
        check_index("target", target, self.targets())?;
        Ok(&self.all_scores(criterion)?[target])
    }

    /// The best λ for all targets together, or `None` if no score is defined.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for [`Criterion::KFold`] on a
    /// path without folds.
    pub fn best(&self, criterion: Criterion) -> Result<Option<BestLambda>> {
        let (scores, targets) = (self.all_scores(criterion)?, self.targets() as f64);
        let mean = |index: usize| scores.iter().map(|scores| Some(scores[index]? / targets)).sum();
        Ok(self.lowest(mean).filter(|_| !scores.is_empty()))
    }

    /// The best λ for one target, or `None` if none of its scores is defined.
    ///
    /// # Errors
    /// As [`Self::scores`].
    pub fn best_for_target(
        &self,
        criterion: Criterion,
        target: usize,
    ) -> Result<Option<BestLambda>> {
        let scores = self.scores(criterion, target)?;
        Ok(self.lowest(|index| scores[index]))
    }

    /// A target's fit at one λ.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there is no such λ or target;
    /// [`Error::RankDeficient`](crate::Error::RankDeficient), with a dependent column, if that λ
    /// does not determine the coefficients.
    pub fn model(&self, index: usize, target: usize) -> Result<RidgeModel> {
        self.estimates.determined_at(index)?.get(index, target)
    }

    /// Every target's predictions at one λ, a column each, for the rows that this process holds.
    ///
    /// # Errors
    /// As [`Self::model`] and [`RidgeModel::predict`].
    pub fn predict(&self, design: &impl DesignMatrix, index: usize) -> Result<Mat<f64>> {
        let (design, (coefficients, intercepts)) =
            (design.local(), self.estimates.determined_at(index)?.at(index)?);
        check_columns(design, coefficients.nrows(), self.estimates.models.schema.as_deref())?;
        let mut predictions =
            match design.mul_rows(&rows_where(design.nrows(), |_| true)?, coefficients) {
                Err(Error::NonFinite { .. }) => design.mul_exactly(coefficients)?,
                product => product?,
            };
        for (column, intercept) in predictions.col_iter_mut().zip(intercepts) {
            column.iter_mut().for_each(|prediction| *prediction += intercept);
        }
        if predictions.is_all_finite() {
            return Ok(predictions);
        }
        let row = predictions.row_iter().position(|row| !row.is_all_finite());
        Err(blame_row(design, row.unwrap_or(0)))
    }

    /// The fold that each of this process's rows was held out in, if the path has folds.
    pub fn folds(&self) -> Option<&[usize]> {
        self.validation.as_ref().map(|validation| &*validation.labels)
    }

    /// For each of this process's rows, and each λ in a column, a target's prediction by the fit
    /// without the row's fold. It is NaN where that fit is not determined, and for a row of weight 0
    /// that holds a NaN or an infinity.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if there is no such target, or the
    /// folds were not [kept](crate::Ridge::keep_folds).
    pub fn out_of_fold(&self, target: usize) -> Result<MatRef<'_, f64>> {
        check_index("target", target, self.targets())?;
        Ok(self.kept()?.predictions[target].as_ref())
    }

    /// A target's fit at one λ without the rows of `fold`, or `None` if that is not determined.
    ///
    /// # Errors
    /// As [`Self::out_of_fold`], and if there is no such fold or λ.
    pub fn fold_model(
        &self,
        fold: usize,
        index: usize,
        target: usize,
    ) -> Result<Option<RidgeModel>> {
        let folds = &self.kept()?.models;
        check_index("fold", fold, folds.len())?;
        check_index("index of λ", index, self.lambdas.len())?;
        check_index("target", target, self.targets())?;
        folds[fold].are_fitted[index].then(|| folds[fold].get(index, target)).transpose()
    }

    fn all_scores(&self, criterion: Criterion) -> Result<&Scores> {
        match (criterion, &self.validation) {
            (Criterion::Gcv, _) => Ok(&self.estimates.gcv),
            (Criterion::LeaveOneOut, _) => Ok(&self.estimates.leave_one_out),
            (Criterion::KFold, Some(validation)) => Ok(&validation.scores),
            (Criterion::KFold, None) => {
                Err(invalid_argument("criterion", "KFold; the fit had no folds"))
            }
        }
    }

    fn kept(&self) -> Result<&Kept> {
        let kept = self.validation.as_ref().and_then(|validation| validation.kept.as_ref());
        kept.ok_or_else(|| {
            invalid_argument("request", "the fit needs `folds` and `keep_folds(true)`")
        })
    }

    fn lowest(&self, score: impl Fn(usize) -> Option<f64>) -> Option<BestLambda> {
        let grid = self.lambdas.iter().enumerate();
        let scored = grid.filter_map(|(index, &lambda)| Some((index, lambda, score(index)?)));
        let (index, lambda, score) =
            scored.clone().min_by(|a, b| a.2.total_cmp(&b.2).then(b.1.total_cmp(&a.1)))?;
        let is_at_edge = scored.clone().all(|other| other.1 >= lambda)
            || scored.clone().all(|other| other.1 <= lambda);
        Some(BestLambda { index, lambda, score, is_at_edge })
    }
}
