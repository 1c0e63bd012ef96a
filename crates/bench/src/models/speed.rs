//! From X on the host to the result. Each peer's result must be ours.

use crate::harness::{Bench, Side, timed};
use crate::problem::{Layout, Problem};
use crate::python::{Python, Script};
use crate::regression::Response;
use anyhow::{Result, ensure};
use gramlin_cpu_reference as reference;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_regression::{Covariance, Design, ElasticNet, Executor, Family, Glm};
use gramlin_testkit::Rng;
use std::path::Path;

const SCRIPT: Script = Script {
    text: include_str!("../../peers/models.py"),
    needs: "scikit-learn, glum and statsmodels",
};
const LAYOUT: Layout = Layout::RowMajor;
/// The peers stop at a mean score of 10⁻⁸, which leaves η about so far from the optimum.
const TOLERANCE: f64 = 1e-7;
/// The most that a peer's result may differ by, as a share of the largest entry.
const AGREEMENT: f64 = 1e-5;

struct Case {
    problem: Problem,
    y: Vec<f64>,
}

pub fn run(bench: &mut Bench, python: Option<&Path>) -> Result<()> {
    let Some(python) = python else { return Ok(()) };
    let (cpu, counts) =
        (&Executor::cpu(), |eta: f64, rng: &mut Rng| Response::Poisson.draw(eta.exp(), rng));

    let case = Case::new((500_000, 64), |eta, rng| {
        counts(eta + (-0.5 * (rng.open_unit() * rng.open_unit()).ln()).ln(), rng)
    });
    for (name, family) in [
        ("Tweedie 1.5", Family::Tweedie(1.5)),
        ("negative binomial", Family::NegativeBinomial(Some(2.0))),
    ] {
        let glm = Glm::new(family).tolerance(TOLERANCE);
        case.race(bench, (name, "glum", 6.0), python, || {
            Ok(glm.fit(&case.design(cpu)?, &case.y)?.parameters().to_vec())
        })?;
    }

    let path = |case: &Case, family: Family, l1_ratio: f64| {
        let lambdas = Vec::from_iter(
            (0..100).map(|at| 0.1 * case.y.len() as f64 * 1e-3_f64.powf(f64::from(at) / 99.0)),
        );
        let net = ElasticNet::new(Glm::new(family).tolerance(TOLERANCE))
            .l1_ratio(l1_ratio)
            .lambdas(&lambdas);
        let path = net.fit(&case.design(cpu)?, &case.y)?;
        Ok(path.points().iter().flat_map(|point| point.model().coefficients()).copied().collect())
    };
    let case = Case::new((200_000, 100), counts);
    case.race(bench, ("Poisson elastic net", "glum", 10.0), python, || {
        path(&case, Family::Poisson, 0.5)
    })?;
    let case = Case::new((200_000, 500), |eta, rng| eta + rng.signed());
    case.race(bench, ("Gaussian lasso", "scikit-learn", 2.0), python, || {
        path(&case, Family::Gaussian, 1.0)
    })?;

    let (case, glm) = (Case::new((1_000_000, 32), counts), Glm::new(Family::Poisson));
    let (design, clusters) = (
        case.design(cpu)?,
        Vec::from_iter((0..1_000_000_u64).map(|row| (row * 7919 % 10_000) as u32)),
    );
    let fit = glm.fit(&design, &case.y)?;
    case.race(bench, ("clustered errors", "statsmodels", 10.0), python, || {
        Ok(glm.infer(&fit, &design, &case.y)?.standard_errors(Covariance::Clustered(&clusters))?)
    })
}

impl Case {
    /// η has a mean of 0.5 and a standard deviation of about 0.4.
    fn new(shape: (usize, usize), draw: impl Fn(f64, &mut Rng) -> f64) -> Self {
        let (problem, mut rng) = (Problem::new(shape), Rng::new(3));
        let beta =
            Vec::from_iter((0..shape.1).map(|_| 1.2 / (shape.1 as f64).sqrt() * rng.signed()));
        let y = reference::mul(problem.x(LAYOUT), &beta)
            .into_iter()
            .map(|product| draw(0.5 + product, &mut rng))
            .collect();
        Self { problem, y }
    }

    fn design(&self, executor: &Executor) -> Result<Design<'_>> {
        Ok(Design::new(executor, self.problem.x(LAYOUT))?)
    }

    fn race(
        &self,
        bench: &mut Bench,
        (name, peer, target): (&str, &'static str, f64),
        python: &Path,
        ours: impl Fn() -> Result<Vec<f64>>,
    ) -> Result<()> {
        let (expected, operands) = (ours()?, [self.problem.entries(LAYOUT), &self.y]);
        let python = Python::start(
            python,
            SCRIPT,
            self.problem.shape,
            operands,
            Executor::cpu().threads().count(),
        )?;
        let largest = expected.iter().fold(0.0, |most, value| value.abs().max(most));
        let check = |found: Vec<f64>| {
            let wrong = found.iter().zip(&expected).find(|(found, expected)| {
                !(0.0..=AGREEMENT * largest).contains(&(*found - *expected).abs())
            });
            ensure!(wrong.is_none(), "{name}: {peer} and gramlin differ, as in {wrong:?}");
            Ok(())
        };
        let theirs = Side::new(peer).route("python", || python.run(name, expected.len()), check)?;
        let timings = bench
            .race_briefly([Side::new("gramlin").route("cpu", timed(&ours), check)?, theirs])?;
        bench.report(
            "models",
            &format!("cpu {name} {}", self.problem),
            [&timings[0], &timings[1]],
            Some(target),
        )
    }
}
