//! Finds the models that have no answer, and says why.

use super::Family;
use crate::Dataset;
use anyhow::{Error, Result, anyhow, ensure};
use gramlin_regression::{StopReason, Unconverged};

/// Squares of numbers that vary less than this could underflow, and of its inverse, overflow.
const LEAST_SPREAD: f64 = 1e-130;
/// Past this variance inflation a column is most likely a mistake.
const NEARLY_COLLINEAR: f64 = 1e9;
pub(super) fn check_strength(penalty: &str, strength: f64) -> Result<()> {
    ensure!(
        strength.is_finite() && strength >= 0.0,
        "the {penalty} must be a finite number, 0 or more"
    );
    Ok(())
}

/// Fails if `y` is outside the family's range.
pub fn check_response_value(family: &Family, y: f64) -> Result<()> {
    family.check_response(y).map_err(|error| anyhow!("{error} (--family {family})"))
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

/// A ridge gives a column that hardly varies the coefficient 0, so then it may stay. A constant is dropped.
pub(super) fn check_columns(data: &Dataset, ridge: f64) -> Result<()> {
    for (name, spread) in data.terms.iter().zip(spreads(data)) {
        ensure!(spread < 1.0 / LEAST_SPREAD, "column {name:?} is too large; rescale it");
        ensure!(
            ridge > 0.0 || spread == 0.0 || spread > LEAST_SPREAD,
            "column {name:?} is too small; rescale it"
        );
    }
    Ok(())
}

pub(super) fn check_response(data: &Dataset, family: &Family) -> Result<()> {
    let is_gaussian = matches!(family, Family::Gaussian);
    let is_edge = |y: f64| {
        !is_gaussian
            && (y == 0.0 || y == 1.0 && matches!(family, Family::Binomial | Family::QuasiBinomial))
    };
    let (name, first) = (&data.response, data.y[0]);
    let spread = data.y.iter().fold(0.0, |spread, y| (y - first).abs().max(spread));
    ensure!(
        spread > 0.0 || !is_edge(first),
        "the response {name:?} is {first} in every row, so a {family} fit has no finite intercept"
    );
    ensure!(
        !is_gaussian || spread == 0.0 || spread > LEAST_SPREAD,
        "the response {name:?} is too small; rescale it"
    );
    Ok(())
}

pub(super) fn warning(terms: &[String], inflation: &[f64]) -> Option<String> {
    let (name, &factor) = terms
        .iter()
        .zip(inflation)
        .filter(|term| !term.1.is_nan())
        .max_by(|a, b| a.1.total_cmp(b.1))?;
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

pub(super) fn not_converged(end: &Unconverged) -> Error {
    let reason = match end.reason() {
        StopReason::Separation => {
            return anyhow!(
                "complete separation: the columns predict all {} responses exactly, which leaves nothing to \
                 estimate; leave some out with --columns, or raise --ridge",
                end.separated_rows().len()
            );
        }
        StopReason::Boundary => {
            return anyhow!(
                "the best fit has a mean on the edge of its range, where standard errors do not apply; use the \
                 family's default link"
            );
        }
        StopReason::StepLimit => format!("it was still moving after {} steps", end.steps()),
        StopReason::Singular => "the weights made the columns collinear".to_owned(),
        _ => "no step lowered the deviance".to_owned(),
    };
    anyhow!("the fit did not converge: {reason}; try fewer columns, or raise --ridge")
}
