//! Finds the models that have no answer, and says why.

use super::centring::Centring;
use super::{Family, Model};
use crate::Dataset;
use anyhow::{Error, Result, anyhow, ensure};
use gramlin_linalg_gpu::faer::MatRef;

/// Squares of numbers that vary less than this could underflow, and of its inverse, overflow.
pub(super) const LEAST_SPREAD: f64 = 1e-130;
/// Past this variance inflation a Gram's rounding cannot be told from exact collinearity.
const COLLINEAR: f64 = 1e12;
/// Past this one the standard errors have fewer than about seven digits.
const NEARLY_COLLINEAR: f64 = 1e9;
/// A row at the edge of the range with a weight this small is fitted all but exactly.
const VANISHING_WEIGHT: f64 = 1e-8;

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

/// A ridge gives a column that hardly varies the coefficient 0, so then it may stay.
pub(super) fn check_columns(data: &Dataset, centring: &Centring, ridge: f64) -> Result<()> {
    let predictors = &data.terms[..data.terms.len() - 1];
    for (name, &spread) in predictors.iter().zip(&centring.spread) {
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

/// How far collinearity inflates each coefficient's variance: Hⱼⱼ·(H⁻¹)ⱼⱼ.
pub(super) struct Inflation(Vec<f64>);

impl Inflation {
    pub(super) fn new(gram: MatRef<f64>, penalty: &[f64], inverse: MatRef<f64>) -> Self {
        Self((0..penalty.len()).map(|j| (gram[(j, j)] + penalty[j]) * inverse[(j, j)]).collect())
    }

    /// The last column that the others determine.
    pub(super) fn collinear_column(&self) -> Option<usize> {
        self.0.iter().rposition(|&factor| factor > COLLINEAR)
    }

    pub(super) fn warning(&self, data: &Dataset) -> Option<String> {
        let (name, &factor) = data.terms.iter().zip(&self.0).max_by(|a, b| a.1.total_cmp(b.1))?;
        (factor > NEARLY_COLLINEAR).then(|| {
            format!(
                "column {name:?} is nearly collinear with others (variance inflation {factor:.0e}), \
                 so trust only about {:.0} digits of the standard errors",
                -(factor * f64::EPSILON).log10().ceil()
            )
        })
    }
}

pub(super) fn collinear(data: &Dataset, column: usize) -> Error {
    anyhow!(
        "column {:?} is collinear with other columns, to within rounding; leave it out with \
         --columns, or raise --ridge",
        data.terms[column]
    )
}

/// Explains a fit that stopped for `reason`. Under separation the weights of the separated rows
/// vanish, and the slope that separates them is the one that has travelled furthest.
pub(super) fn not_converged(
    data: &Dataset,
    model: Model,
    centring: &Centring,
    beta: &[f64],
    weights: &[f64],
    reason: &str,
) -> Error {
    let is_exact = |&(&y, &weight): &(&f64, &f64)| {
        weight < VANISHING_WEIGHT && model.family.link(y).is_infinite()
    };
    let exact = data.y.iter().zip(weights).filter(is_exact).count();
    let reach = |j: usize| (beta[j] * centring.spread[j]).abs();
    match (0..beta.len() - 1).max_by(|&a, &b| reach(a).total_cmp(&reach(b))) {
        Some(column) if exact > 0 => anyhow!(
            "separation: the columns predict {exact} of the {} responses exactly, so the \
             coefficient of {:?} grows without bound; leave it out with --columns, or raise --ridge",
            data.y.len(),
            data.terms[column]
        ),
        _ => anyhow!("the fit did not converge: {reason}; try fewer columns, or raise --ridge"),
    }
}
