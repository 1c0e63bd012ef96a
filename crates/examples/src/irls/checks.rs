//! Finds the models that have no answer, and says why.

use super::{Family, Model};
use crate::Dataset;
use anyhow::{Error, Result, anyhow, ensure};
use gramlin_regression::{Design, StopReason, Unconverged};

/// Squares of numbers that vary less than this could underflow, and of its inverse, overflow.
const LEAST_SPREAD: f64 = 1e-130;
/// Past this variance inflation a column is most likely a mistake.
const NEARLY_COLLINEAR: f64 = 1e9;
/// A row at the edge of the range whose mean is this near it is fitted all but exactly.
const VANISHING_RESIDUAL: f64 = 1e-8;

pub(super) fn check_ridge(ridge: f64) -> Result<()> {
    ensure!(ridge.is_finite() && ridge >= 0.0, "the ridge must be a finite number, 0 or more");
    Ok(())
}

pub(super) fn check_shape(rows: usize, columns: usize, model: Model) -> Result<()> {
    // The Gaussian's dispersion takes one more.
    let spare = usize::from(model.family == Family::Gaussian);
    let needed = if model.ridge > 0.0 { 1 } else { columns }.saturating_add(spare);
    ensure!(
        rows >= needed,
        "too few rows: {rows}, where a {} fit of {columns} coefficient(s) needs {needed}; use more \
         rows, fewer columns or --ridge",
        model.family
    );
    Ok(())
}

/// Each predictor's greatest distance from its first entry, so 0 if it is constant.
fn spreads(data: &Dataset) -> Vec<f64> {
    let p = data.terms.len();
    let mut spreads = vec![0.0_f64; p - 1];
    for row in data.rows.chunks_exact(p) {
        for ((spread, entry), first) in spreads.iter_mut().zip(row).zip(&data.rows) {
            *spread = spread.max((entry - first).abs());
        }
    }
    spreads
}

/// A ridge gives a column that hardly varies the coefficient 0, so then it may stay.
pub(super) fn check_columns(data: &Dataset, ridge: f64) -> Result<()> {
    for (name, spread) in data.terms.iter().zip(spreads(data)) {
        ensure!(spread < 1.0 / LEAST_SPREAD, "column {name:?} is too large; rescale it");
        ensure!(
            ridge > 0.0 || spread > 0.0,
            "column {name:?} is constant, and the model has its own intercept; leave it out with \
             --columns"
        );
        ensure!(ridge > 0.0 || spread > LEAST_SPREAD, "column {name:?} is too small; rescale it");
    }
    Ok(())
}

pub(super) fn check_response(data: &Dataset, family: Family) -> Result<()> {
    let (name, first) = (&data.response, data.y[0]);
    let spread = data.y.iter().fold(0.0, |spread, y| (y - first).abs().max(spread));
    ensure!(
        spread > 0.0 || !family.is_edge(first),
        "the response {name:?} is {first} in every row, so a {family} fit has no finite intercept"
    );
    ensure!(
        family != Family::Gaussian || spread == 0.0 || spread > LEAST_SPREAD,
        "the response {name:?} is too small; rescale it"
    );
    Ok(())
}

pub(super) fn warning(terms: &[String], inflation: &[f64]) -> Option<String> {
    let (name, &factor) = terms.iter().zip(inflation).max_by(|a, b| a.1.total_cmp(b.1))?;
    (factor > NEARLY_COLLINEAR).then(|| {
        format!(
            "column {name:?} is nearly collinear with others (variance inflation {factor:.0e}), \
             so the data say little about its own coefficient"
        )
    })
}

/// Puts the library's error in terms of the table and the command line.
pub(super) fn explain(data: &Dataset, terms: &[String], error: gramlin_regression::Error) -> Error {
    match error {
        gramlin_regression::Error::RankDeficient { column, .. } => anyhow!(
            "column {:?} is collinear with other columns, to within rounding; leave it out with \
             --columns, or raise --ridge",
            terms[column]
        ),
        // The columns have passed their check, which leaves the response to overflow.
        gramlin_regression::Error::NonFinite { place: None, .. } => Error::new(error)
            .context(format!("the response {:?} is too large; rescale it", data.response)),
        error => error.into(),
    }
}

pub(super) fn not_converged(
    data: &Dataset,
    design: (&Design, &[String]),
    family: Family,
    end: &Unconverged,
) -> Error {
    let reason = match end.reason() {
        StopReason::Separation => return separation(data, design, family, end),
        StopReason::StepLimit => format!("it was still moving after {} steps", end.steps()),
        StopReason::Singular => "the weights made the columns collinear".to_owned(),
        _ => "no step lowered the deviance".to_owned(),
    };
    anyhow!("the fit did not converge: {reason}; try fewer columns, or raise --ridge")
}

/// The slope that separates the rows is the one that has travelled furthest.
fn separation(
    data: &Dataset,
    (design, terms): (&Design, &[String]),
    family: Family,
    end: &Unconverged,
) -> Error {
    let (beta, mut spreads) = (end.coefficients(), spreads(data));
    for factor in data.factors.iter().rev() {
        spreads.splice(factor.before..factor.before, vec![1.0; factor.levels.len() - 1]);
    }
    let is_exact = |&(product, &y): &(f64, &f64)| {
        let eta = end.intercept() + product;
        family.is_edge(y) && (if y == 0.0 { eta } else { -eta }).exp() < VANISHING_RESIDUAL
    };
    let exact = design.mul(beta).into_iter().flatten().zip(&data.y).filter(is_exact).count();
    let reach = |j: usize| (beta[j] * spreads[j]).abs();
    let column = (0..beta.len()).max_by(|&a, &b| reach(a).total_cmp(&reach(b))).unwrap_or(0);
    anyhow!(
        "separation: the columns predict {exact} of the {} responses exactly, so the coefficient \
         of {:?} grows without bound; leave it out with --columns, or raise --ridge",
        data.y.len(),
        terms[column]
    )
}
