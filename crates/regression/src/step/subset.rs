//! A start from the fit of a sixteenth of the rows, which saves a large fit about two sweeps.

use super::map::Measures;
use super::problem::Problem;
use super::search::Line;
use super::settings::{Sample, Settings};
use super::walker::Walker;
use crate::data::penalty::entry;
use crate::data::rows::RowValues;
use crate::family::Distribution;
use crate::{AsVector, Penalty, Result};
use faer::Mat;
use gramlin_core::internal::SplitMix;
use gramlin_linalg_gpu::internal::{Sharded, Subset, Weights, zeros};

const SHARE: usize = 16;
/// Rows are taken this many together, which reads whole cache lines in either layout.
const RUN: usize = 16;
/// With fewer rows than this, or than so many a column, the subset's own noise is as large as the
/// effects that it is to find.
const LEAST_ROWS: usize = 2048;
const LEAST_ROWS_A_COLUMN: usize = 24;
const MAX_STEPS: usize = 8;
/// After a step this short, what is left is less than the subset's noise.
const CLOSE: f64 = 0.25;

pub(super) struct Guess {
    /// For the problem's centred columns.
    pub(super) start: Vec<f64>,
    most_deviance: f64,
    longest_move: f64,
}

impl Guess {
    /// Whether the subset was like all the rows, from their measures of the move to the start. One row
    /// far outside it may hold the optimum somewhere else.
    pub(super) fn suits(&self, Measures { deviance, longest, .. }: Measures) -> bool {
        deviance <= self.most_deviance && longest <= self.longest_move
    }
}

/// A run from each stretch of rows, at a seeded place, so that neither order nor a period misleads.
fn chosen_rows(rows: usize) -> Vec<usize> {
    let mut generator = SplitMix::new(1);
    let firsts = (0..rows / (SHARE * RUN))
        .map(|stretch| (stretch * SHARE + generator.bits() as usize % SHARE) * RUN);
    firsts.flat_map(|first| first..first + RUN).collect()
}

/// `None` where a subset would not pay, or has no fit.
pub(super) fn guess(problem: &Problem) -> Result<Option<Guess>> {
    let (design, p) = (problem.centred(), problem.columns());
    let n = design.local().nrows();
    let pays = n / SHARE >= LEAST_ROWS.max(LEAST_ROWS_A_COLUMN * p)
        && p > 0
        && !problem.formula.is(Distribution::Gaussian);
    if !pays || problem.settings.start.is_some() || !design.is_whole() {
        return Ok(None);
    }
    let rows = chosen_rows(n);
    let Some(subset) = design.local().subset(&rows)? else { return Ok(None) };
    let of_rows = |which: fn((f64, f64, f64)) -> f64| -> Vec<f64> {
        rows.iter().map(|&row| which(problem.data.row(row))).collect()
    };
    let (y, prior, offset) = (of_rows(|row| row.0), of_rows(|row| row.1), of_rows(|row| row.2));
    // Whatever is wrong with the data, the whole fit names it in its own terms.
    Ok(fit(problem, &subset, [&y, &prior, &offset]).unwrap_or(None))
}

fn fit(whole: &Problem, subset: &Subset, [y, prior, offset]: [&[f64]; 3]) -> Result<Option<Guess>> {
    let design = Sharded::of(&subset.design);
    let weights = Weights::new(design, prior.into())?;
    let share = weights.sum / whole.data.prior.sum;
    let held = held_penalty(whole, &subset.reach, [y, prior, offset], &weights, share)?;
    let diagonal: Vec<f64> = (0..held.nrows()).map(|j| held[(j, j)]).collect();
    let settings = Settings {
        weights: whole.settings.weights.as_ref().map(|_| RowValues::new(prior)),
        offset: whole.settings.offset.as_ref().map(|_| RowValues::new(offset)),
        start: Some(RowValues::new(
            &whole.start[..diagonal.len() + usize::from(whole.has_intercept)],
        )),
        penalty: match whole.penalties.columns {
            Penalty::Matrix(_) => Penalty::Matrix(held.as_ref()),
            _ => Penalty::Diagonal(&diagonal),
        },
        terms: &[],
        ..whole.settings.clone()
    };
    let response = y.operand();
    let problem =
        &Problem::new(&settings, Sample { design, prior: &weights, response: &response }, None)?;
    let Some(mut walker) = Walker::new(problem, &problem.start)? else { return Ok(None) };
    let most_deviance = 1.25 * Measures::of(&walker.here.totals).deviance / share;
    for _ in 0..MAX_STEPS {
        let Some(direction) = walker.direction()? else { return Ok(None) };
        let Some(halvings) = Line::new(&walker, direction).follow(&mut walker)? else {
            return Ok(None);
        };
        if halvings == 0 && Measures::of(&walker.here.totals).change <= CLOSE {
            // Its Hessian is there, so one more step costs no sweep.
            let step = walker.direction()?.unwrap_or_default();
            walker
                .point
                .parameters
                .iter_mut()
                .zip(step)
                .for_each(|(parameter, step)| *parameter += step);
            let start = walker.parameters();
            let moves = subset.design.mul(&start[..whole.columns()])?;
            let longest_move =
                4.0 * moves.iter().fold(whole.unit, |most, moved| moved.abs().max(most));
            return Ok(Some(Guess { start, most_deviance, longest_move }));
        }
    }
    Ok(None)
}

/// The subset's `share` of the penalty, and for each column, the information of one row at its
/// furthest entry. That holds a rare column near 0, where its few rows might be separated.
fn held_penalty(
    whole: &Problem,
    reach: &[f64],
    [y, prior, offset]: [&[f64]; 3],
    weights: &Weights,
    share: f64,
) -> Result<Mat<f64>> {
    let p = whole.columns();
    let at_start = |row: usize| {
        prior[row] * whole.formula.terms(y[row], whole.start[p] + offset[row]).expected
    };
    let mean_weight = (0..y.len()).filter(|&row| prior[row] > 0.0).map(at_start).sum::<f64>()
        / weights.count as f64;
    let mut held = zeros(p, p)?;
    for (j, reach) in reach.iter().enumerate() {
        (0..p).for_each(|i| held[(i, j)] = share * entry(&whole.penalties.columns, i, j));
        held[(j, j)] += mean_weight * if *reach > 0.0 { reach * reach } else { 1.0 };
    }
    Ok(held)
}
