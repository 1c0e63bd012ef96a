//! What one sample gives for a grid, in the caller's order of λ.

use super::model::Models;
use super::sample::Sample;
use super::system::Stage;
use super::{RidgeForm, RidgeRoute};
use crate::{Error, Result};
use faer::MatRef;
use gramlin_core::internal::{checked_i32, checked_size, non_finite, rank_deficient, zeroed_vec};
use gramlin_linalg_gpu::internal::zeros;

/// The λ that a sample is fitted at: all the caller's, or those that determine the whole fit.
#[derive(Clone, Copy)]
pub(super) struct Grid<'a> {
    /// It is not empty.
    pub(super) ascending: &'a [f64],
    /// Where each is in the caller's grid, which has `len` of them.
    pub(super) places: &'a [usize],
    pub(super) len: usize,
    /// Whether degrees of freedom, GCV and the leave-one-out error are wanted.
    pub(super) is_scored: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Estimates {
    pub(super) form: RidgeForm,
    pub(super) route: RidgeRoute,
    pub(super) models: Models,
    /// The column to name for a λ that is not fitted. Only a scored fit looks for it.
    pub(super) dependent_column: usize,
    pub(super) edf: Vec<Option<f64>>,
    pub(super) gcv: Scores,
    pub(super) leave_one_out: Scores,
}

/// For each target, a score for each λ.
pub(super) type Scores = Vec<Vec<Option<f64>>>;

pub(super) fn defined(score: f64) -> Option<f64> {
    score.is_finite().then_some(score)
}

impl Estimates {
    pub(super) fn new(sample: &Sample, form: RidgeForm, grid: Grid) -> Result<Self> {
        let targets = sample.y.ncols();
        let fits = checked_size("the number of fits", grid.len, targets)?;
        checked_i32("the number of fits", fits)?;
        let (coefficients, intercepts) = (zeros(sample.x.ncols(), fits)?, zeroed_vec(fits)?);
        let undefined = vec![vec![None; grid.len]; targets];
        Ok(Self {
            form,
            route: RidgeRoute::Solve,
            models: Models {
                coefficients,
                intercepts,
                targets,
                are_fitted: vec![false; grid.len],
                schema: sample.x.schema().cloned(),
            },
            dependent_column: 0,
            edf: vec![None; grid.len],
            gcv: undefined.clone(),
            leave_one_out: undefined,
        })
    }

    /// Calls `find` for a dependent column, if a λ of the caller's own fit was not fitted.
    pub(super) fn explained(
        mut self,
        grid: Grid,
        find: impl FnOnce() -> Result<usize>,
    ) -> Result<Self> {
        if grid.is_scored && self.models.are_fitted.contains(&false) {
            self.dependent_column = find()?;
        }
        Ok(self)
    }

    /// Takes back what was recorded for the λ at `place`.
    pub(super) fn withdraw(&mut self, place: usize) {
        let fits = place * self.models.targets..(place + 1) * self.models.targets;
        (self.models.are_fitted[place], self.edf[place]) = (false, None);
        self.models.coefficients.get_mut(.., fits).fill(0.0);
        self.gcv.iter_mut().chain(&mut self.leave_one_out).for_each(|scores| scores[place] = None);
    }

    /// The models, unless the λ `index` is in the grid and was not fitted.
    pub(super) fn determined_at(&self, index: usize) -> Result<&Models> {
        match self.models.are_fitted.get(index) {
            Some(false) => Err(self.dependence()),
            _ => Ok(&self.models),
        }
    }

    /// The error for a λ that was not fitted.
    pub(super) fn dependence(&self) -> Error {
        let error = rank_deficient(self.dependent_column);
        self.models
            .schema
            .as_ref()
            .map_or(error.clone(), |schema| schema.explain(error, || Ok(Vec::new())))
    }

    /// Keeps a stage, whose solutions stand for these `coefficients` of the design's columns.
    /// `scores` gives each one's GCV and leave-one-out error, or NaN.
    pub(super) fn record(
        &mut self,
        sample: &Sample,
        grid: Grid,
        stage: &Stage,
        coefficients: MatRef<f64>,
        scores: &[[f64; 2]],
    ) -> Result<()> {
        if stage.route == RidgeRoute::Eigen {
            self.route = RidgeRoute::Eigen;
        }
        let (targets, models) = (self.models.targets, &mut self.models);
        for (position, &place) in grid.places[stage.lambdas.clone()].iter().enumerate() {
            let slopes = (stage.basis.nrows() as f64 - stage.traces[(position, 0)]).max(0.0);
            self.edf[place] = Some(slopes + f64::from(sample.settings.has_intercept));
            models.are_fitted[place] = true;
            for target in 0..targets {
                let (from, to) = (position * targets + target, place * targets + target);
                let beta = coefficients.col(from);
                let at_means: f64 = beta.iter().zip(&sample.x_means).map(|(b, x)| b * x).sum();
                if !at_means.is_finite() {
                    return Err(non_finite("the coefficients", None));
                }
                models.coefficients.col_mut(to).copy_from(beta);
                models.intercepts[to] = sample.y_means[target] - at_means;
                if let Some(&[gcv, leave_one_out]) = scores.get(from) {
                    self.gcv[target][place] = defined(gcv);
                    self.leave_one_out[target][place] = defined(leave_one_out);
                }
            }
        }
        Ok(())
    }
}
