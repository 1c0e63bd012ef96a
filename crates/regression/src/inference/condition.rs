//! Estimates of a triangular factor's condition, in O(p²) work.

use super::triangle::solve_normal;
use faer::linalg::matmul::matmul;
use faer::{Accum, Col, MatRef, Par};

/// Enough to come within a small factor, which is all that the decisions need.
const POWER_STEPS: usize = 6;

/// An estimate from below of the 2-norm condition number of R with its columns divided by `norms`.
pub(crate) fn estimate(upper: MatRef<f64>, norms: &[f64]) -> f64 {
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

/// 1/σ² and the right singular vector, for the least σ of R with its columns divided by `scales`.
pub(crate) fn weakest_direction(upper: MatRef<f64>, scales: &[f64]) -> (f64, Col<f64>) {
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
