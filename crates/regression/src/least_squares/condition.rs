//! What a triangular factor R says about the design: its condition, and any dependent column.

use super::factor::solve_normal;
use super::problem::Problem;
use crate::DesignMatrix;
use crate::penalty;
use faer::linalg::matmul::matmul;
use faer::{Accum, Col, MatRef, Par};

/// Enough to come within a small factor, which is all that the decisions need.
const POWER_STEPS: usize = 6;

/// An estimate from below of the 2-norm condition number of R with its columns divided by `norms`.
pub(super) fn estimate(upper: MatRef<f64>, norms: &[f64]) -> f64 {
    if norms.is_empty() {
        return 1.0;
    }
    let (largest, _) = power_method(norms.len(), |vector| {
        let mut image = Col::zeros(norms.len());
        vector.iter_mut().zip(norms).for_each(|(entry, norm)| *entry /= norm);
        matmul(image.as_mat_mut(), Accum::Replace, upper, vector.as_mat(), 1.0, Par::Seq);
        let lower = upper.transpose();
        matmul(vector.as_mat_mut(), Accum::Replace, lower, image.as_mat(), 1.0, Par::Seq);
        vector.iter_mut().zip(norms).for_each(|(entry, norm)| *entry /= norm);
    });
    (largest * weakest_direction(upper, norms).0).sqrt().max(1.0)
}

/// A column that the others reproduce to within the rounding of the factorization, or of the
/// column's own entries: a large mean leaves few digits for what varies.
pub(super) fn dependent_column(
    problem: &Problem<impl DesignMatrix>,
    upper: MatRef<f64>,
    norms: &[f64],
) -> Option<usize> {
    let p = norms.len();
    let growth = 4.0 * ((problem.weights.count + p) as f64).sqrt();
    let uncertainty = |j: usize| {
        let is_free = penalty::entry(&problem.penalty, j, j) == 0.0;
        let offset = if is_free { f64::EPSILON * problem.centre[j].abs() } else { 0.0 };
        f64::EPSILON * growth * norms[j] + offset * problem.weights.sum.sqrt()
    };
    let uncertainties: Vec<f64> = (0..p).map(uncertainty).collect();
    if let Some(column) = (0..p).find(|&j| upper[(j, j)].abs() <= uncertainties[j]) {
        return Some(column);
    }
    // Columns can be dependent though no pivot is small.
    let (growth, direction) = weakest_direction(upper, &uncertainties);
    if growth < 1.0 {
        return None;
    }
    let pivot = |j: usize| upper[(j, j)].abs() / uncertainties[j];
    let substantial = 0.1 * direction.norm_max();
    let last_involved = (0..p).rfind(|&j| direction[j].abs() > substantial);
    last_involved.or_else(|| (0..p).min_by(|&a, &b| pivot(a).total_cmp(&pivot(b))))
}

/// 1/σ² and the right singular vector, for the least σ of R with its columns divided by `scales`.
fn weakest_direction(upper: MatRef<f64>, scales: &[f64]) -> (f64, Col<f64>) {
    power_method(scales.len(), |vector| {
        vector.iter_mut().zip(scales).for_each(|(entry, scale)| *entry *= scale);
        solve_normal(upper, vector.as_mat_mut());
        vector.iter_mut().zip(scales).for_each(|(entry, scale)| *entry *= scale);
    })
}

/// The largest eigenvalue of a definite operator, infinite if it overflows, and its eigenvector.
fn power_method(order: usize, apply: impl Fn(&mut Col<f64>)) -> (f64, Col<f64>) {
    // An irrational multiple of the squares has no pattern that a design would share.
    let scattered = |j: usize| (((j + 1) as f64).powi(2) * std::f64::consts::SQRT_2).fract() - 0.5;
    let mut vector = Col::from_fn(order, scattered);
    let mut norm = vector.norm_l2();
    for _ in 0..POWER_STEPS {
        vector.iter_mut().for_each(|entry| *entry /= norm);
        apply(&mut vector);
        norm = vector.norm_l2();
        if !vector.is_all_finite() {
            return (f64::INFINITY, Col::zeros(order));
        }
    }
    (norm, vector)
}
