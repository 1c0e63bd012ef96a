//! A Poisson fit from X on the host to its coefficients, and on a GPU one step against one Gram.

use super::{SCRIPT, SUITE};
use crate::harness::{Bench, Side, timed};
use crate::problem::{Layout, Problem};
use crate::python::Python;
use anyhow::{Result, ensure};
use gramlin_cpu_reference as reference;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_regression::{Design, DeviceVector, Executor, Family, Glm};
use gramlin_testkit::Rng;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

const FIT_SHAPE: (usize, usize) = (500_000, 64);
const FIT_TARGET: f64 = 2.0;
const STEP_SHAPE: (usize, usize) = (2_000_000, 64);
/// On sm_90 a step may cost 2.5 Grams.
const STEP_TARGET: f64 = 1.0 / 2.5;

/// The layout that NumPy makes.
const LAYOUT: Layout = Layout::RowMajor;
/// The peers stop when the mean score is within 10⁻⁸ of zero.
const MEAN_SCORE: f64 = 1e-7;

pub fn run(bench: &mut Bench, python: Option<&Path>, gpu: Option<&Executor>) -> Result<()> {
    if let Some(python) = python {
        fit_beside_python(bench, &Data::new(FIT_SHAPE), python)?;
    }
    let Some(gpu) = gpu else { return Ok(()) };
    let is_sm_90 = gpu.start_gpu()?.card().compute_capability() == (9, 0);
    step_beside_gram(bench, &Data::new(STEP_SHAPE), gpu, is_sm_90.then_some(STEP_TARGET))
}

fn fit_beside_python(bench: &mut Bench, data: &Data, python: &Path) -> Result<()> {
    let (cpu, shape) = (Executor::cpu(), data.problem.shape);
    let operands = [data.problem.entries(LAYOUT), &data.y];
    let python = &Python::start(python, SCRIPT, shape, operands, cpu.threads().count())?;
    let ours = timed(|| {
        let design = Design::new(&cpu, data.problem.x(LAYOUT))?;
        Glm::new(Family::Poisson).fit(&design, &data.y).map(|fit| fit.parameters().to_vec())
    });
    let check = |found: Vec<f64>| data.check_optimal(&found);
    let theirs = |peer| move || python.run(peer, shape.1 + 1);
    let timings = bench.race_briefly([
        Side::new("gramlin").route("cpu", ours, check)?,
        Side::new("glum").route("IRLS", theirs("poisson glum"), check)?,
        Side::new("scikit-learn").route(
            "newton-cholesky",
            theirs("poisson scikit-learn"),
            check,
        )?,
    ])?;
    let case = format!("cpu Poisson fit {}", data.problem);
    (timings[1..].iter())
        .try_for_each(|peer| bench.report(SUITE, &case, [&timings[0], peer], Some(FIT_TARGET)))
}

fn step_beside_gram(
    bench: &mut Bench,
    data: &Data,
    gpu: &Executor,
    target: Option<f64>,
) -> Result<()> {
    let design = Design::new(gpu, data.problem.x(LAYOUT))?;
    let weights = DeviceVector::from_slice(gpu, &data.problem.weights)?;
    // The time from the end of the first step to the end of the last, for each step between.
    let step = || {
        let mut ends = Vec::new();
        let outcome = Glm::new(Family::Poisson).fit_with_callback(&design, &data.y, |_| {
            ends.push(Instant::now());
            ControlFlow::Continue(())
        });
        let (fit, later) = (outcome?.converged()?, ends.len() - 1);
        ensure!(later > 0, "the fit took only one step");
        Ok((fit, (ends[later] - ends[0]) / later as u32))
    };
    let timings = bench.race([
        Side::new("gramlin").route("step", step, |fit| data.check_optimal(fit.parameters()))?,
        Side::new("gramlin").route(
            "one Gram",
            timed(|| design.resident_gram(&weights)),
            |gram| data.problem.check_gram(gram.to_mat()?.as_ref()),
        )?,
    ])?;
    let case = format!("gpu Poisson step {}", data.problem);
    bench.report(SUITE, &case, [&timings[0], &timings[1]], target)
}

struct Data {
    problem: Problem,
    y: Vec<f64>,
}

impl Data {
    /// At 64 columns η has a mean of 0.5 and a standard deviation of 0.4.
    fn new(shape: (usize, usize)) -> Self {
        let (problem, mut rng) = (Problem::new(shape), Rng::new(3));
        let beta: Vec<f64> = (0..shape.1).map(|_| 0.15 * rng.signed()).collect();
        // The number of exponential gaps that fit into the mean.
        let count = |product: f64| {
            let (mut left, mut count) = ((0.5 + product).exp() + rng.unit().ln(), 0.0);
            while left > 0.0 {
                (left, count) = (left + rng.unit().ln(), count + 1.0);
            }
            count
        };
        let y = reference::mul(problem.x(LAYOUT), &beta).into_iter().map(count).collect();
        Self { problem, y }
    }

    /// At the maximum the residuals are orthogonal to every column, and sum to zero.
    fn check_optimal(&self, found: &[f64]) -> Result<()> {
        let (beta, intercept) = found.split_at(self.problem.shape.1);
        let mut residuals = reference::mul(self.problem.x(Layout::RowMajor), beta);
        let rows = residuals.iter_mut().zip(&self.y);
        rows.for_each(|(product, y)| *product = y - (*product + intercept[0]).exp());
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

    #[test]
    fn the_step_and_the_gram_pass_their_checks() {
        let mut bench = Bench::for_test();
        step_beside_gram(&mut bench, &Data::new((200, 6)), &gramlin_testkit::device(), None)
            .unwrap();
        assert_eq!(bench.compared(), [("gpu Poisson step 200x6", "gramlin", None)]);
    }

    #[test]
    fn a_wrong_coefficient_or_intercept_is_refused() {
        let data = Data::new((50, 3));
        let design = Design::new(&Executor::cpu(), data.problem.x(LAYOUT)).unwrap();
        let fit = Glm::new(Family::Poisson).fit(&design, &data.y).unwrap();
        for wrong in [1, 3] {
            let mut found = fit.parameters().to_vec();
            found[wrong] += 1e-5;
            assert!(data.check_optimal(&found).is_err(), "{wrong}");
        }
    }
}
