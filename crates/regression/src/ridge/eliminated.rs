//! A path on a design whose largest factor is eliminated: a least-squares fit for each λ and target.

use super::RidgeForm;
use super::estimates::{Estimates, Grid, defined};
use super::sample::Sample;
use crate::data::elimination::Elimination;
use crate::data::penalty::dot;
use crate::step::{self, Limits, Newton, Settings, Unconverged};
use crate::{AsVector, Error, Family, Penalty, Result};
use faer::ColRef;
use gramlin_linalg_gpu::internal::{Operations, Sharded, check_order};
use std::ops::ControlFlow;

/// 1 − h is found by subtraction, so below this it is as good as 0.
const LEAST_REST: f64 = 1e-9;

/// The design in its parts, if that is the quicker way or the only one.
pub(super) fn if_cheaper<'a>(
    design: Sharded<'a>,
    sample: &Sample,
    grid: Grid,
) -> Result<Option<Elimination<'a>>> {
    let (settings, columns) = (sample.settings, design.local().ncols());
    let is_within_limit = check_order("the number of columns", columns).is_ok();
    let is_cheaper = |parted: &Elimination| {
        let [n, p, q, lambdas] =
            [sample.weights.count, columns, parted.order.others, grid.ascending.len()]
                .map(|size| size as f64);
        // In flops of a large product. Each λ takes some sweeps, and its scores a pass for each column.
        let passes = 20.0 * sample.y.ncols() as f64 + if grid.is_scored { q } else { 0.0 };
        let order = p.min(n);
        lambdas * (400.0 * n * passes + 3.0 * q.powi(3)) < p * order * order * lambdas.min(8.0)
    };
    let is_free = settings.form.is_none() && settings.route.is_none();
    let parted = Elimination::of(design.local(), &Penalty::None, settings.has_intercept)?;
    Ok(parted.filter(|parted| !is_within_limit || is_free && is_cheaper(parted)))
}

pub(super) fn fit(
    design: Sharded,
    sample: &Sample,
    grid: Grid,
    parted: &Elimination,
) -> Result<Estimates> {
    let (weights, has_intercept, targets) =
        (sample.weights, sample.settings.has_intercept, sample.y.ncols());
    let squares = squares(design, sample, parted)?;
    let scales = sample
        .settings
        .scales
        .then(|| sample.scales(design, ColRef::from_slice(&squares)))
        .transpose()?;
    let mut estimates = Estimates::new(sample, RidgeForm::Primal, grid)?;
    for (&lambda, &place) in grid.ascending.iter().zip(grid.places) {
        // A constant column has the coefficient 0 even at a λ of 0.
        let of_column = |j: usize| {
            if squares[j] == 0.0 {
                1.0
            } else {
                lambda / scales.as_ref().map_or(1.0, |scales| scales[j] * scales[j])
            }
        };
        let diagonal: Vec<f64> = (0..squares.len()).map(of_column).collect();
        let mut spreads = None;
        for target in 0..targets {
            let y = sample.y.col_as_slice(target);
            let settings = Settings {
                penalty: Penalty::Diagonal(&diagonal),
                has_intercept,
                ..Settings::new(Family::Gaussian)
            };
            let rows = step::Sample { design, prior: weights, response: &y.operand() };
            let optimum = match Newton::new(Limits::default(), &mut |_| ControlFlow::Continue(()))
                .fit(&settings, rows)
            {
                Err(Error::RankDeficient { column, .. }) => {
                    estimates.dependent_column = column;
                    break;
                }
                ending => ending?.map_err(Unconverged::into_error)?,
            };
            let (fit, models, beta) = (
                place * targets + target,
                &mut estimates.models,
                &optimum.parameters[..squares.len()],
            );
            models.coefficients.col_as_slice_mut(fit).copy_from_slice(beta);
            models.intercepts[fit] = sample.y_means[target] - dot(beta, &sample.x_means);
            models.are_fitted[place] = true;
            if !grid.is_scored {
                continue;
            }
            let edf = *estimates.edf[place].get_or_insert_with(|| {
                (beta.len() + usize::from(has_intercept)) as f64 - optimum.shrinkage()
            });
            let spreads: &Vec<f64> = match &mut spreads {
                Some(spreads) => spreads,
                none => none.insert(optimum.spreads(design.local())?),
            };
            let fitted = sample.x.mul(beta)?;
            let left_out = |&row: &usize| {
                let (weight, rest) =
                    (weights.values[row], 1.0 - weights.values[row] * spreads[row]);
                if rest > LEAST_REST {
                    weight * ((y[row] - fitted[row]) / rest).powi(2)
                } else {
                    f64::NAN
                }
            };
            let (rows, squares) = (
                weights.count as f64,
                design.sum(vec![sample.rows.iter().map(left_out).sum()])?[0],
            );
            estimates.leave_one_out[target][place] = defined(squares / weights.sum);
            estimates.gcv[target][place] = defined(rows * optimum.deviance / (rows - edf).powi(2))
                .filter(|_| rows - edf > LEAST_REST * rows);
        }
    }
    Ok(estimates)
}

/// Each column's weighted sum of squares, about its mean if there is an intercept.
fn squares(
    design: Sharded,
    sample: &Sample,
    Elimination { others, order, .. }: &Elimination,
) -> Result<Vec<f64>> {
    let weights = sample.weights;
    let shift = sample.x.shift().map(|shift| order.inward(shift)[..order.others].to_vec());
    let gram = design.over(&*others.with_shift(shift.as_deref())?).gram(&weights.values)?;
    let levels = others.levels().expect("the factor stands beside the others");
    let about_mean = |weight: f64| {
        if sample.settings.has_intercept {
            weight * (1.0 - weight / weights.sum).max(0.0)
        } else {
            weight
        }
    };
    let of_levels =
        design.sum(levels.sums(|row| weights.values[row])?)?.into_iter().map(about_mean);
    Ok(order
        .outward(&Vec::from_iter(gram.diagonal().column_vector().iter().copied().chain(of_levels))))
}
