//! Generalised linear models.

mod answers;
mod bad_input;
mod device;
mod endings;
mod hard_inputs;
mod heavy_penalties;
mod oracle;
mod reference_data;
mod subset_start;
mod sweeps;

use faer::Mat;
use gramlin_regression::{Design, Executor, Family, Glm, GlmFit, Result};
use gramlin_testkit::{Rng, Scaled, assert_close, assert_close_vector, expect};

const FAMILIES: [Family; 4] = [Family::Gaussian, Family::Binomial, Family::Poisson, Family::Gamma];

fn fit(glm: &Glm, executor: &Executor, x: &Mat<f64>, y: &[f64]) -> Result<GlmFit> {
    glm.fit(&Design::new(executor, x)?, y)
}

fn one_column(values: &[f64]) -> Mat<f64> {
    Mat::from_fn(values.len(), 1, |i, _| values[i])
}

/// Seeded data of a family, with every seventh weight 0.
struct Sample {
    x: Mat<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
    offset: Vec<f64>,
}

impl Sample {
    fn new(family: &Family, (n, p): (usize, usize), seed: u64) -> Self {
        let mut rng = Rng::new(seed);
        let (x, beta, offset) = (rng.matrix(n, p), rng.vector(p), rng.vector(n));
        let response = |(product, offset): (f64, &f64)| {
            let eta = 0.5 + offset + product / (p.max(1) as f64).sqrt();
            match family {
                Family::Gaussian => eta + rng.signed(),
                Family::Poisson => (2.5 * rng.unit() * eta.exp()).floor(),
                Family::Gamma => (0.05 + 2.0 * rng.unit()) * eta.exp(),
                Family::Binomial => (4.0 * rng.unit() + eta - 1.0).round().clamp(0.0, 3.0) / 3.0,
                other => panic!("there is no sample of {other:?}"),
            }
        };
        let products = gramlin_cpu_reference::mul(x.as_ref(), &beta);
        let y = products.into_iter().zip(&offset).map(response).collect();
        let mut weights = rng.weights(n);
        weights.iter_mut().skip(3).step_by(7).for_each(|weight| *weight = 0.0);
        Self { x, y, weights, offset }
    }

    fn model(&self, family: &Family) -> Glm<'_> {
        Glm::new(family.clone()).weights(&self.weights).offset(&self.offset)
    }
}

/// An error in the gradient moves each parameter in proportion to its standard error.
fn estimates(parameters: &[f64], covariance: &Mat<f64>) -> Scaled {
    expect::scaled_vector(parameters, |j| covariance[(j, j)].sqrt())
}

#[track_caller]
fn assert_same_fit(found: &GlmFit, expected: &GlmFit, tolerance: f64) {
    let covariance = expected.covariance().unwrap();
    assert_close_vector(
        found.parameters(),
        &estimates(expected.parameters(), &covariance),
        tolerance,
    );
    assert_close(found.covariance().unwrap(), expect::covariance(&covariance), tolerance);
    assert_close_vector(&[found.deviance()], &[expected.deviance()], tolerance);
    assert_close_vector(&[found.edf()], &[expected.edf()], tolerance);
}
