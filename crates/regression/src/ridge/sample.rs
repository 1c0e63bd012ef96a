//! The rows of one fit, centred: all of them, or those outside a fold.

use super::estimates::{Estimates, Grid};
use super::plan::Work;
use super::{RidgeForm, RidgeRoute, dual, eliminated, matrix_of, primal};
use crate::Result;
use crate::data::rows::{LEAST_NORM, too_small, uneven};
use faer::{ColRef, Mat, MatRef};
use gramlin_core::internal::{invalid_argument, zeroed_vec};
use gramlin_linalg_gpu::internal::{Centring, Operations, Sharded, Weights};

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
    pub(super) x: Box<dyn Operations + 'a>,
    pub(super) y: Mat<f64>,
    pub(super) x_means: Vec<f64>,
    pub(super) y_means: Vec<f64>,
}

impl<'a> Sample<'a> {
    pub(super) fn new(
        design: Sharded<'a>,
        response: MatRef<f64>,
        weights: &'a Weights<'a>,
        settings: Settings,
    ) -> Result<Self> {
        let (x, x_means, y_means) = if settings.has_intercept {
            let Centring { design: x, means, .. } = design.centred(weights)?;
            (x, means, design.column_means(weights, response)?)
        } else {
            let x = design.local().with_shift(design.local().shift())?;
            (x, zeroed_vec(design.local().ncols())?, zeroed_vec(response.ncols())?)
        };
        let y = matrix_of(response.nrows(), y_means.len(), |i, j| response[(i, j)] - y_means[j])?;
        check_scale(design, y.as_ref(), weights)?;
        let rows = rows_where(x.nrows(), |row| weights.values[row] > 0.0)?;
        Ok(Self { settings, weights, rows, x, y, x_means, y_means })
    }

    pub(super) fn fit(&self, design: Sharded, grid: Grid) -> Result<Estimates> {
        if let Some(elimination) = eliminated::if_cheaper(design, self, grid)? {
            return eliminated::fit(design, self, grid, &elimination);
        }
        let by_shape = RidgeForm::for_shape(self.free_rows(), self.x.ncols());
        match self.settings.form.unwrap_or(if design.is_whole() {
            by_shape
        } else {
            RidgeForm::Primal
        }) {
            RidgeForm::Primal => primal::fit(design, self, grid),
            RidgeForm::Dual if design.is_whole() => dual::fit(design, self, grid),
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

    /// What gives each column a weighted mean square of 1, from its weighted sum of squares. It
    /// is collective.
    pub(super) fn scales(&self, design: Sharded, squares: ColRef<f64>) -> Result<Vec<f64>> {
        self.check_not_faint(design, squares, LEAST_NORM * LEAST_NORM)?;
        let scale = |&square: &f64| {
            if square.sqrt() < LEAST_NORM { 1.0 } else { self.weights.sum.sqrt() / square.sqrt() }
        };
        Ok(squares.iter().map(scale).collect())
    }

    /// Refuses a column whose `squares` are below `least`, unless it is all zeros. It is collective.
    pub(super) fn check_not_faint(
        &self,
        design: Sharded,
        squares: ColRef<f64>,
        least: f64,
    ) -> Result<()> {
        let is_faint = |j: usize| squares[j] < least;
        if (0..squares.nrows()).any(is_faint) {
            let sums = design.over(&*self.x).transpose_mul(&uneven(self.weights)?)?;
            if let Some(j) = (0..sums.len()).find(|&j| is_faint(j) && sums[j] != 0.0) {
                return Err(too_small(&format!("column {j} of the design")));
            }
        }
        Ok(())
    }
}

/// Refuses a target whose squares underflow, since all its scores would tie at 0. It is collective.
fn check_scale(design: Sharded, y: MatRef<f64>, weights: &Weights) -> Result<()> {
    let mut counts = zeroed_vec(2 * y.ncols())?;
    for (target, [not_zero, audible]) in y.col_iter().zip(counts.as_chunks_mut().0) {
        for (&value, &weight) in target.iter().zip(&*weights.values) {
            *not_zero += f64::from(value != 0.0 && weight > 0.0);
            *audible += f64::from(weight * value * value >= LEAST_NORM * LEAST_NORM);
        }
    }
    let is_faint = |counts: &[f64]| counts[0] > 0.0 && counts[1] == 0.0;
    match design.sum(counts)?.chunks(2).position(is_faint) {
        Some(target) => Err(too_small(&format!("target {target} of the response"))),
        None => Ok(()),
    }
}

/// The rows below `count` that are `chosen`, ascending.
pub(super) fn rows_where(count: usize, chosen: impl Fn(usize) -> bool) -> Result<Vec<usize>> {
    let rows = || (0..count).filter(|&row| chosen(row));
    let mut list = zeroed_vec(rows().count())?;
    list.iter_mut().zip(rows()).for_each(|(to, row)| *to = row);
    Ok(list)
}
