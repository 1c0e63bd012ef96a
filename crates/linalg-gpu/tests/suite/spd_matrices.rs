//! Symmetric test matrices, after LAPACK's kinds.

use gramlin_linalg_gpu::faer::{Mat, Scale};
use gramlin_testkit::Rng;

/// LAPACK's ε.
const UNIT_ROUNDOFF: f64 = f64::EPSILON / 2.0;

pub fn diagonal(entries: &[f64]) -> Mat<f64> {
    Mat::from_fn(entries.len(), entries.len(), |i, j| if i == j { entries[i] } else { 0.0 })
}

/// Eigenvalues that fall geometrically from 1 to 1/`condition`.
fn spectrum(order: usize, condition: f64) -> Mat<f64> {
    let step = condition.powf(-1.0 / (order.max(2) - 1) as f64);
    diagonal(&(0..order).map(|i| step.powi(i as i32)).collect::<Vec<_>>())
}

/// A dense, exactly symmetric matrix of 2-norm 1 with this condition number.
pub fn with_condition(rng: &mut Rng, order: usize, condition: f64) -> Mat<f64> {
    let q = rng.matrix(order, order).qr().compute_Q();
    let a = &q * spectrum(order, condition) * q.transpose();
    Mat::from_fn(order, order, |i, j| a[(i.max(j), i.min(j))])
}

/// Each positive definite kind, by name.
pub fn definite_kinds(rng: &mut Rng, order: usize) -> Vec<(&'static str, Mat<f64>)> {
    let small = 0.25 * f64::MIN_POSITIVE / UNIT_ROUNDOFF;
    vec![
        ("diagonal", spectrum(order, 2.0)),
        ("random", with_condition(rng, order, 2.0)),
        ("condition √(0.1/ε)", with_condition(rng, order, (0.1 / UNIT_ROUNDOFF).sqrt())),
        ("near underflow", Scale(small) * with_condition(rng, order, 2.0)),
        ("near overflow", Scale(1.0 / small) * with_condition(rng, order, 2.0)),
    ]
}

/// Condition 0.1/ε, where the pivot rule may go either way.
pub fn barely_definite(rng: &mut Rng, order: usize) -> Mat<f64> {
    with_condition(rng, order, 0.1 / UNIT_ROUNDOFF)
}
