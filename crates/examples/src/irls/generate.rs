//! Seeded data with known coefficients.

use super::Family;
use crate::Dataset;
use crate::memory::available_memory;
use anyhow::{Context, Result, ensure};
use gramlin_testkit::Rng;
use std::f64::consts::TAU;

const SEED: u64 = 1;
/// Beside X, a fit holds about this many vectors of n entries, and matrices of p² entries.
const WORKING_ARRAYS: f64 = 5.0;

/// The coefficients behind [`generate`]: slopes of alternating sign, then an intercept of 0.5.
pub fn true_coefficients(columns: usize) -> Vec<f64> {
    let slope = |j: usize| if j % 2 == 1 { 1.0 } else { -1.0 } / (columns as f64).sqrt();
    (1..columns).map(slope).chain([0.5]).collect()
}

/// Predictors uniform on (−1, 1), and a response that suits `family`. `columns` counts the intercept.
pub fn generate(rows: usize, columns: usize, family: &Family) -> Result<Dataset> {
    ensure!(rows > 0 && columns > 0, "--rows and --cols must be at least 1");
    let (mut x, mut y) = reserve(rows, columns)?;
    let (beta, mut random) = (true_coefficients(columns), Rng::new(SEED));
    for row in 0..rows {
        x.extend((1..columns).map(|_| 2.0 * random.open_unit() - 1.0));
        x.push(1.0);
        let eta = x[row * columns..].iter().zip(&beta).map(|(x, beta)| x * beta).sum();
        y.push(response(&mut random, family, eta));
    }
    let terms = (1..columns).map(|j| format!("x{j}")).chain([Dataset::INTERCEPT.into()]).collect();
    Ok(Dataset { response: "y".into(), terms, rows: x, y, ..Dataset::default() })
}

/// Room for X and y. Linux grants more than it has and kills the process later, so ask it first.
fn reserve(rows: usize, columns: usize) -> Result<(Vec<f64>, Vec<f64>)> {
    let (n, p) = (rows as f64, columns as f64);
    let bytes = (n * p + WORKING_ARRAYS * (n + p * p)) * size_of::<f64>() as f64;
    let too_large = || {
        format!(
            "a fit of {rows} × {columns} needs {:.1} GB, which is more memory than is available; \
             lower --rows or --cols",
            bytes / 1e9
        )
    };
    ensure!(available_memory().is_none_or(|available| bytes <= available), too_large());
    let (mut x, mut y) = (Vec::new(), Vec::new());
    let reserved = x.try_reserve_exact(rows.saturating_mul(columns)).and(y.try_reserve_exact(rows));
    reserved.ok().with_context(too_large)?;
    Ok((x, y))
}

/// The number of exponential gaps that fit into the mean.
fn count(random: &mut Rng, mean: f64) -> f64 {
    let (mut left, mut count) = (mean + random.open_unit().ln(), 0.0);
    while left > 0.0 {
        (left, count) = (left + random.open_unit().ln(), count + 1.0);
    }
    count
}

/// A gamma variate of shape 2 and mean 1.
fn noise(random: &mut Rng) -> f64 {
    -0.5 * (random.open_unit() * random.open_unit()).ln()
}

/// It has the mean that the default link gives, and is in the family's range.
fn response(random: &mut Rng, family: &Family, eta: f64) -> f64 {
    match *family {
        Family::Poisson | Family::QuasiPoisson => count(random, eta.exp()),
        Family::NegativeBinomial(_) => {
            let mean = eta.exp() * noise(random);
            count(random, mean)
        }
        Family::Tweedie(power) if power < 2.0 => count(random, eta.exp()) * noise(random),
        Family::Binomial | Family::QuasiBinomial => {
            f64::from(random.open_unit() < 1.0 / (1.0 + (-eta).exp()))
        }
        Family::Gaussian => {
            eta + (-2.0 * random.open_unit().ln()).sqrt() * (TAU * random.open_unit()).cos()
        }
        _ => eta.exp() * noise(random),
    }
}
