//! What an analyst does around a GLM: other families, setting aside, inference, penalties and saving.

mod elastic_net;
mod families;
mod inference;
mod penalty_terms;
mod saved;
mod set_aside;

use faer::Mat;
use gramlin_regression::{Design, Executor};
use gramlin_testkit::Rng;

/// A fit stops within 10⁻¹⁰ in η, and these Hessians magnify that by less than 100.
const FIT: f64 = 1e-8;

fn on_cpu(x: &Mat<f64>) -> Design<'_> {
    Design::new(&Executor::cpu(), x).unwrap()
}

fn columns(columns: &[&[f64]]) -> Mat<f64> {
    Mat::from_fn(columns[0].len(), columns.len(), |i, j| columns[j][i])
}

fn with_ones(x: &Mat<f64>) -> Mat<f64> {
    Mat::from_fn(x.nrows(), x.ncols() + 1, |i, j| if j < x.ncols() { x[(i, j)] } else { 1.0 })
}

/// From 0.15 to 0.85, which suits every family and link.
fn proportions(x: &Mat<f64>, rng: &mut Rng) -> Vec<f64> {
    let products = gramlin_cpu_reference::mul(x.as_ref(), &rng.vector(x.ncols()));
    products
        .iter()
        .map(|product| 0.5 + 0.15 * (0.5 * product).tanh() + 0.2 * rng.signed())
        .collect()
}

/// Overdispersed, with some zeros.
fn counts(x: &Mat<f64>, rng: &mut Rng) -> Vec<f64> {
    proportions(x, rng).iter().map(|share| (-8.0 * share * rng.open_unit().ln()).floor()).collect()
}

#[track_caller]
fn assert_says<T: std::fmt::Debug, E: std::fmt::Display>(outcome: Result<T, E>, expected: &str) {
    let message = outcome
        .map(|value| panic!("{value:?} is no error"))
        .unwrap_or_else(|error| error.to_string());
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
