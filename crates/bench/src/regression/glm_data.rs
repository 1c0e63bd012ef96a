//! Seeded responses for the GLM cases, and the check of a fit.

use crate::problem::{Layout, Problem};
use anyhow::{Result, ensure};
use gramlin_cpu_reference as reference;
use gramlin_regression::{Family, Glm};
use gramlin_testkit::Rng;

/// The layout that NumPy makes.
pub const LAYOUT: Layout = Layout::RowMajor;
/// The peers stop when the mean score is within 10⁻⁸ of zero.
const MEAN_SCORE: f64 = 1e-7;

#[derive(Clone, Copy)]
pub enum Response {
    Poisson,
    Binomial,
}

impl Response {
    pub fn name(self) -> &'static str {
        match self {
            Self::Poisson => "Poisson",
            Self::Binomial => "binomial",
        }
    }

    pub fn model(self) -> Glm<'static> {
        Glm::new(match self {
            Self::Poisson => Family::Poisson,
            Self::Binomial => Family::Binomial,
        })
    }

    pub fn mean(self, eta: f64) -> f64 {
        match self {
            Self::Poisson => eta.exp(),
            Self::Binomial => 1.0 / (1.0 + (-eta).exp()),
        }
    }

    pub fn draw(self, mean: f64, rng: &mut Rng) -> f64 {
        let Self::Poisson = self else { return f64::from(rng.unit() < mean) };
        // The number of exponential gaps that fit into the mean.
        let (mut left, mut count) = (mean + rng.unit().ln(), 0.0);
        while left > 0.0 {
            (left, count) = (left + rng.unit().ln(), count + 1.0);
        }
        count
    }
}

pub struct Data<'a> {
    pub problem: &'a Problem,
    pub response: Response,
    pub y: Vec<f64>,
}

impl<'a> Data<'a> {
    /// η has a mean of 0.5 and a standard deviation of about 0.4.
    pub fn new(problem: &'a Problem, response: Response) -> Self {
        let (p, mut rng) = (problem.shape.1, Rng::new(3));
        let beta: Vec<f64> = (0..p).map(|_| 1.2 / (p as f64).sqrt() * rng.signed()).collect();
        let draw = |product: f64| response.draw(response.mean(0.5 + product), &mut rng);
        let y = reference::mul(problem.x(LAYOUT), &beta).into_iter().map(draw).collect();
        Self { problem, response, y }
    }

    /// At the maximum the residuals are orthogonal to every column, and sum to zero.
    pub fn check_optimal(&self, found: &[f64]) -> Result<()> {
        let (beta, intercept) = found.split_at(self.problem.shape.1);
        let mut residuals = reference::mul(self.problem.x(Layout::RowMajor), beta);
        let rows = residuals.iter_mut().zip(&self.y);
        rows.for_each(|(product, y)| *product = y - self.response.mean(*product + intercept[0]));
        let mut scores = reference::transpose_mul(self.problem.x(Layout::ColumnMajor), &residuals);
        scores.push(residuals.iter().sum());
        for (index, score) in scores.iter().map(|sum| sum / self.y.len() as f64).enumerate() {
            ensure!(score.abs() <= MEAN_SCORE, "the mean score of parameter {index} is {score:e}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gramlin_regression::{Design, Executor};

    #[test]
    fn a_wrong_coefficient_or_intercept_is_refused() {
        let problem = Problem::new((50, 3));
        let design = Design::new(&Executor::cpu(), problem.x(LAYOUT)).unwrap();
        for response in [Response::Poisson, Response::Binomial] {
            let data = Data::new(&problem, response);
            let fit = response.model().fit(&design, &data.y).unwrap();
            data.check_optimal(fit.parameters()).unwrap();
            for wrong in [1, 3] {
                let mut found = fit.parameters().to_vec();
                found[wrong] += 1e-5;
                assert!(data.check_optimal(&found).is_err(), "{wrong}");
            }
        }
    }
}
