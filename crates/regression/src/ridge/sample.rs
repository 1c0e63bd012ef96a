//! The rows of one fit, centred: all of them, or those outside a fold.

use super::estimates::{Estimates, Grid};
use super::plan::Work;
use super::{RidgeForm, RidgeRoute, dual, matrix_of, primal};
use crate::centring::{Centring, column_means};
use crate::rows::Weights;
use crate::{Design, DesignMatrix, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::{invalid_argument, zeroed_vec};

/// The options that every fit of a path shares.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) has_intercept: bool,
    pub(super) scales: bool,
    pub(super) form: Option<RidgeForm>,
    pub(super) route: Option<RidgeRoute>,
}

pub(super) struct Sample<'a> {
    pub(super) settings: Settings,
    pub(super) weights: &'a Weights<'a>,
    /// The local rows of positive weight.
    pub(super) rows: Vec<usize>,
    /// These two cover all local rows, less the means below. Those are 0 without an intercept.
    pub(super) x: Design<'a>,
    pub(super) y: Mat<f64>,
    pub(super) x_means: Vec<f64>,
    pub(super) y_means: Vec<f64>,
}

impl<'a> Sample<'a> {
    pub(super) fn new(
        design: &'a impl DesignMatrix,
        response: MatRef<f64>,
        weights: &'a Weights<'a>,
        settings: Settings,
    ) -> Result<Self> {
        let (x, x_means, y_means) = if settings.has_intercept {
            let Centring { design: x, means, .. } = Centring::new(design, weights)?;
            (x, means, column_means(design, weights, response)?)
        } else {
            let x = design.local().clone();
            (x, zeroed_vec(design.local().ncols())?, zeroed_vec(response.ncols())?)
        };
        let y = matrix_of(response.nrows(), y_means.len(), |i, j| response[(i, j)] - y_means[j])?;
        let rows = rows_where(x.nrows(), |row| weights.values[row] > 0.0)?;
        Ok(Self { settings, weights, rows, x, y, x_means, y_means })
    }

    pub(super) fn fit(&self, design: &impl DesignMatrix, grid: Grid) -> Result<Estimates> {
        let by_shape = RidgeForm::for_shape(self.free_rows(), self.x.ncols());
        match self.settings.form.unwrap_or(if design.is_whole() {
            by_shape
        } else {
            RidgeForm::Primal
        }) {
            RidgeForm::Primal => primal::fit(design, self, grid),
            RidgeForm::Dual if design.is_whole() => dual::fit(self, grid),
            RidgeForm::Dual => {
                Err(invalid_argument("form", "the dual needs all rows in one process"))
            }
        }
    }

    /// What the intercept leaves of the rows of positive weight, in all processes.
    pub(super) fn free_rows(&self) -> usize {
        self.weights.count - usize::from(self.settings.has_intercept)
    }

    pub(super) fn cheaper_route(&self, form: RidgeForm, order: usize, grid: Grid) -> RidgeRoute {
        let leverage_rows = if form == RidgeForm::Primal { self.weights.count } else { 0 };
        let (lambdas, is_scored) = (grid.ascending.len(), grid.is_scored);
        Work { order, lambdas, is_scored, leverage_rows }.cheaper_route()
    }

    /// What gives a column a weighted mean square of 1, from its weighted sum of squares.
    pub(super) fn scale_for(&self, squares: f64) -> f64 {
        if squares > 0.0 { self.weights.sum.sqrt() / squares.sqrt() } else { 1.0 }
    }
}

/// The rows below `count` that are `chosen`, ascending.
pub(super) fn rows_where(count: usize, chosen: impl Fn(usize) -> bool) -> Result<Vec<usize>> {
    let rows = || (0..count).filter(|&row| chosen(row));
    let mut list = zeroed_vec(rows().count())?;
    list.iter_mut().zip(rows()).for_each(|(to, row)| *to = row);
    Ok(list)
}
