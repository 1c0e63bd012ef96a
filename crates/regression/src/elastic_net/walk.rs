//! The way down a grid of λ, for the whole data and for each fold.

use super::path::{ElasticNetPath, PathPoint};
use crate::data::penalty::entry;
use crate::glm::Job;
use crate::glm::validation::{HeldOut, for_each_fold};
use crate::step::{Descent, Limits, Settings, Unconverged, estimable};
use crate::{CrossValidation, Family, Folds, Model, Result};
use faer::Mat;
use std::ops::ControlFlow;

/// A ridge never makes a coefficient 0, so its grid starts where that of this α would.
const LEAST_L1_RATIO: f64 = 1e-3;
/// The fits whose held-out rows are predicted in one pass.
const AT_ONCE: usize = 32;

#[derive(Clone, Copy, Debug)]
pub(super) enum Grid<'a> {
    Given(&'a [f64]),
    Spaced { count: usize, ratio: Option<f64> },
}

impl Grid<'_> {
    pub(super) fn digest(self) -> Vec<f64> {
        match self {
            Self::Given(lambdas) => lambdas.to_vec(),
            Self::Spaced { count, ratio } => vec![-(count as f64), ratio.unwrap_or(0.0)],
        }
    }
}

/// Checked options.
pub(super) struct Net {
    pub(super) l1_ratio: f64,
    pub(super) factors: Vec<f64>,
    pub(super) limits: Limits,
}

type OnPoint<'c> = &'c mut dyn FnMut(&PathPoint, Option<usize>) -> ControlFlow<()>;

impl Net {
    pub(super) fn path(
        &self,
        job: Job,
        grid: Grid,
        folds: Option<Folds>,
        on_point: OnPoint,
    ) -> Result<ElasticNetPath> {
        let folds =
            folds.map(|folds| folds.assign(job.sample.design, job.sample.prior)).transpose()?;
        let (mut points, is_whole) = self.walk(job, grid, (1.0, None), on_point)?;
        let Some(folds) = folds.filter(|_| is_whole) else { return Ok(ElasticNetPath { points }) };
        let lambdas = Vec::from_iter(points.iter().map(|point| point.lambda));
        let scores = for_each_fold(job, &folds, |others, held_out| {
            let fold = (others.sample.prior.sum / job.sample.prior.sum, Some(held_out.number));
            let (fits, is_whole) = self.walk(others, Grid::Given(&lambdas), fold, on_point)?;
            is_whole
                .then(|| score(job, &points[points.len() - 1].model, &fits, held_out))
                .transpose()
        })?;
        for (at, point) in points.iter_mut().enumerate() {
            point.validation = scores.as_ref().map(|folds| {
                CrossValidation::new(&Vec::from_iter(folds.iter().map(|fold| fold[at])))
            });
        }
        Ok(ElasticNetPath { points })
    }

    /// The fits under this `share` of the penalty, and whether the callback let them all be made.
    fn walk(
        &self,
        Job { settings, sample, schema }: Job,
        grid: Grid,
        (share, fold): (f64, Option<usize>),
        on_point: OnPoint,
    ) -> Result<(Vec<PathPoint>, bool)> {
        // The columns that are always in the model get all the checks of a fit.
        let penalised = Vec::from_iter((0..self.factors.len()).filter(|&j| self.factors[j] > 0.0));
        let null = estimable::fit_without(&penalised, settings, sample)?
            .map_err(Unconverged::into_error)?;
        let (mut start, family) = (null.parameters.clone(), null.family.clone());
        drop(null);
        penalised.iter().for_each(|&j| start[j] = 0.0);
        let size = match (&settings.family, &family) {
            (Family::NegativeBinomial(None), &Family::NegativeBinomial(size)) => size,
            _ => None,
        };
        let at_start = Settings { start: settings.start_at(&start), ..settings.clone() };
        Descent::with(&at_start, sample, (self.limits, size), |descent| {
            let mut points = Vec::new();
            for lambda in self.lambdas(grid, &descent.slopes(), sample.prior.count) {
                let times = |ratio: f64| {
                    self.factors
                        .iter()
                        .map(move |factor| (share * lambda * ratio * factor).min(f64::MAX))
                };
                let ridge = Vec::from_iter(
                    times(1.0 - self.l1_ratio)
                        .enumerate()
                        .map(|(j, own)| own + share * entry(&settings.penalty, j, j)),
                );
                let (parameters, deviance) =
                    descent.solve([&Vec::from_iter(times(self.l1_ratio)), &ridge])?;
                let form = (
                    descent.family(),
                    settings.link,
                    settings.has_intercept,
                    settings.offset.is_some(),
                );
                let point = PathPoint {
                    lambda,
                    deviance,
                    model: Model::new(form, parameters, schema.cloned()),
                    validation: None,
                };
                let stops =
                    sample.design.sum(vec![f64::from(on_point(&point, fold).is_break())])?[0] > 0.0;
                points.push(point);
                if stops {
                    return Ok((points, false));
                }
            }
            Ok((points, true))
        })
    }

    /// Descending. The `slopes` are the deviance's where the penalised coefficients are 0.
    fn lambdas(&self, grid: Grid, slopes: &[f64], rows: usize) -> Vec<f64> {
        let (count, ratio) = match grid {
            Grid::Given(given) => {
                let mut lambdas = given.to_vec();
                lambdas.sort_by(|a, b| b.total_cmp(a));
                return lambdas;
            }
            Grid::Spaced { count, ratio } => {
                (count, ratio.unwrap_or(if rows > slopes.len() { 1e-4 } else { 1e-2 }))
            }
        };
        let needed = slopes
            .iter()
            .zip(&self.factors)
            .filter(|column| *column.1 > 0.0)
            .map(|(slope, factor)| slope.abs() / factor);
        // A little more, so that the start's own error lets no column in.
        let largest = needed.fold(0.0, f64::max) * (1.0 + 1e-9) / self.l1_ratio.max(LEAST_L1_RATIO);
        let largest = if largest.is_normal() { largest } else { 1.0 };
        (0..count)
            .map(|at| largest * libm::pow(ratio, at as f64 / (count - 1).max(1) as f64))
            .collect()
    }
}

/// The held-out deviance and weight of each of the `fits`, in the family of the `last` model.
fn score(job: Job, last: &Model, fits: &[PathPoint], held_out: &HeldOut) -> Result<Vec<[f64; 2]>> {
    let (local, mut scores) = (job.sample.design.local(), Vec::new());
    for fits in fits.chunks(AT_ONCE) {
        let coefficients =
            Mat::from_fn(local.ncols(), fits.len(), |j, at| fits[at].model.coefficients()[j]);
        let products = local.mul_rows(&held_out.rows, coefficients.as_ref())?;
        for (fit, products) in fits.iter().zip(products.col_iter()) {
            scores.push(held_out.score(
                last.formula(),
                products.iter().map(|product| product + fit.model.intercept()),
            )?);
        }
    }
    Ok(scores)
}
