//! A Poisson fit from X on the host to its coefficients, and on a GPU one step of it.

use super::{Peer, SCRIPT, SUITE};
use crate::gram::{Product, Vendor};
use crate::harness::{Bench, Side, is_sm_90, timed};
use crate::problem::{Layout, Problem, check_close};
use crate::python::Python;
use anyhow::{Result, ensure};
use gramlin_cpu_reference as reference;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::{DeviceMatrix, gemv_into};
use gramlin_regression::{Design, DeviceVector, Executor, Family, Glm};
use gramlin_testkit::Rng;
use std::cell::RefCell;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

const FIT_SHAPE: (usize, usize) = (500_000, 64);
const FIT_TARGET: f64 = 2.0;
const STEP_ROWS: usize = 2_000_000;
pub const STEP_COLUMNS: usize = 64;
/// On sm_90 a step may cost 2.5 Grams.
const STEP_TARGET: f64 = 1.0 / 2.5;

/// The layout that NumPy makes.
const LAYOUT: Layout = Layout::RowMajor;
/// The peers stop when the mean score is within 10⁻⁸ of zero.
const MEAN_SCORE: f64 = 1e-7;

/// The fastest first. L-BFGS forms no Hessian, and these columns are so well conditioned that it
/// needs few steps.
pub const PEERS: [Peer; 4] = [
    ("scikit-learn-lbfgs", "lbfgs", false),
    ("glum-lbfgs", "lbfgs", false),
    ("scikit-learn", "newton-cholesky", true),
    ("glum", "IRLS", true),
];

pub fn fit_beside(bench: &mut Bench, python: &Path, peers: &[Peer]) -> Result<()> {
    let data = Data::new(FIT_SHAPE);
    let (cpu, shape) = (Executor::cpu(), data.problem.shape);
    let operands = [data.problem.entries(LAYOUT), &data.y];
    let python = &Python::start(python, SCRIPT, shape, operands, cpu.threads().count())?;
    let ours = timed(|| {
        let design = Design::new(&cpu, data.problem.x(LAYOUT))?;
        Glm::new(Family::Poisson).fit(&design, &data.y).map(|fit| fit.parameters().to_vec())
    });
    let check = |found: Vec<f64>| data.check_optimal(&found);
    let mut sides = vec![Side::new("gramlin").route("cpu", ours, check)?];
    for &(peer, route, _) in peers {
        let theirs = move || python.run(&format!("poisson {peer}"), shape.1 + 1);
        sides.push(Side::new(peer).route(route, theirs, check)?);
    }
    let timings = bench.race_briefly(sides)?;
    let case = format!("cpu Poisson fit {}", data.problem);
    timings[1..].iter().zip(peers).try_for_each(|(peer, &(.., is_judged))| {
        bench.report(SUITE, &case, [&timings[0], peer], is_judged.then_some(FIT_TARGET))
    })
}

/// A step with these columns, and the suite's rows divided by `divisor`.
pub fn step_on_gpu(
    bench: &mut Bench,
    gpu: &Executor,
    columns: usize,
    divisor: usize,
) -> Result<()> {
    let data = Data::new((STEP_ROWS / divisor, columns));
    step_beside_gram(bench, &data, gpu, is_sm_90(gpu)?.then_some(STEP_TARGET))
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
    let cublas = bench.has_cublas.then(|| StepProducts::new(gpu, &data.problem)).transpose()?;
    let mut sides = vec![
        Side::new("gramlin").route("step", step, |fit| data.check_optimal(fit.parameters()))?,
        Side::new("gramlin").route(
            "one Gram",
            timed(|| design.resident_gram(&weights)),
            |gram| data.problem.check_gram(gram.to_mat()?.as_ref()),
        )?,
    ];
    sides.extend(cublas.as_ref().map(StepProducts::side).transpose()?);
    let timings = bench.race(sides)?;
    let case = format!("gpu Poisson step {}", data.problem);
    if let Some(cublas) = timings.get(2) {
        bench.report(SUITE, &case, [&timings[0], cublas], None)?;
    }
    bench.report(SUITE, &case, [&timings[0], &timings[1]], target)
}

/// The part of a step that cuBLAS can do: Xβ, Xᵀv and the Gram. It is spared the family and the solve.
struct StepProducts<'a> {
    gpu: &'a Executor,
    problem: &'a Problem,
    vendor: Vendor<'a>,
    x: DeviceMatrix,
    beta: DeviceVector,
    /// Xβ and XᵀXβ.
    products: RefCell<[DeviceVector; 2]>,
}

impl<'a> StepProducts<'a> {
    fn new(gpu: &'a Executor, problem: &'a Problem) -> Result<Self> {
        let (n, p) = problem.shape;
        Ok(Self {
            gpu,
            problem,
            vendor: Vendor::new(gpu, problem)?,
            x: DeviceMatrix::from_matrix(gpu, problem.x(Layout::ColumnMajor))?,
            beta: DeviceVector::from_slice(gpu, &problem.rhs)?,
            products: RefCell::new([DeviceVector::zeros(gpu, n)?, DeviceVector::zeros(gpu, p)?]),
        })
    }

    fn side(&self) -> Result<Side<'_>> {
        let problem = self.problem;
        let eta = reference::mul(problem.x(Layout::RowMajor), &problem.rhs);
        let expected = reference::transpose_mul(problem.x(Layout::ColumnMajor), &eta);
        Layout::BOTH.into_iter().try_fold(Side::new("cuBLAS"), |side, layout| {
            let route = format!("2 gemv + dgmm + gemm, {layout}");
            side.route(route, timed(move || self.multiply(layout)), |()| {
                check_close("XᵀXβ", &self.products.borrow()[1].to_vec()?, &expected)?;
                problem.check_gram(self.vendor.take_gram()?.as_ref())
            })
        })
    }

    fn multiply(&self, layout: Layout) -> gramlin_regression::Result<()> {
        let [eta, gradient] = &mut *self.products.borrow_mut();
        gemv_into(self.gpu, 1.0, &self.x, &self.beta, 0.0, eta)?;
        gemv_into(self.gpu, 1.0, self.x.view().transpose(), eta, 0.0, gradient)?;
        self.vendor.gram(Product::Gemm, layout)
    }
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
        assert_eq!(
            bench.compared(),
            ["cuBLAS", "gramlin"].map(|peer| ("gpu Poisson step 200x6", peer, None))
        );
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
