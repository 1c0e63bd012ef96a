//! A ridge path of 100 λ with leave-one-out errors, from X on the host to the best model.

use super::{Peer, SCRIPT, SUITE};
use crate::harness::{Bench, Side, timed};
use crate::problem::{Layout, Problem, check_close};
use crate::python::Python;
use anyhow::{Context, Result};
use gramlin_cpu_reference as reference;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_regression::{Criterion, Design, Executor, Ridge};
use gramlin_testkit::Rng;
use std::path::Path;

/// Rows, columns, and the target against scikit-learn.
const CASES: [(usize, usize, f64); 2] = [(100_000, 256, 10.0), (2_000, 4_000, 1.5)];

/// The layout that NumPy makes.
const LAYOUT: Layout = Layout::RowMajor;

/// The fastest first.
pub const PEERS: [Peer; 2] = [("numpy", "eigh", false), ("scikit-learn", "RidgeCV", true)];

pub fn run(
    bench: &mut Bench,
    python: Option<&Path>,
    peers: &[Peer],
    gpu: Option<&Executor>,
) -> Result<()> {
    CASES
        .into_iter()
        .try_for_each(|(n, p, target)| compare(bench, (n, p), target, python, peers, gpu))
}

fn compare(
    bench: &mut Bench,
    shape: (usize, usize),
    target: f64,
    python: Option<&Path>,
    peers: &[Peer],
    gpu: Option<&Executor>,
) -> Result<()> {
    if python.is_none() && gpu.is_none() {
        return Ok(());
    }
    let (data, cpu) = (&Data::new(shape), &Executor::cpu());
    let operands = [data.problem.entries(LAYOUT), &data.y];
    let start = |program| Python::start(program, SCRIPT, shape, operands, cpu.threads().count());
    let python = python.map(start).transpose()?;

    // The plain oracle vouches for the coefficients, and the contenders for each other's choice.
    let choice = data.fit(cpu)?.split_off(shape.1 + 1);
    let check = |found: Vec<f64>| {
        data.check_optimal(&found)?;
        check_close("the best λ", &found[shape.1 + 1..][..1], &choice[..1])?;
        check_close("its leave-one-out error", &found[shape.1 + 2..], &choice[1..])
    };
    let mut sides = vec![Side::new("gramlin").route("cpu", timed(|| data.fit(cpu)), check)?];
    if let Some(python) = &python {
        for &(peer, route, _) in peers {
            let theirs = move || python.run(&format!("ridge {peer}"), shape.1 + 3);
            sides.push(Side::new(peer).route(route, theirs, check)?);
        }
    }
    if let Some(gpu) = gpu {
        sides.push(Side::new("gramlin").route("gpu", timed(|| data.fit(gpu)), check)?);
    }

    let timings = bench.race_briefly(sides)?;
    let case = |side| format!("{side} ridge path {}", data.problem);
    if python.is_some() {
        for (peer, &(.., is_judged)) in timings[1..].iter().zip(peers) {
            bench.report(SUITE, &case("cpu"), [&timings[0], peer], is_judged.then_some(target))?;
        }
    }
    if gpu.is_some() {
        bench.report(SUITE, &case("gpu"), [&timings[timings.len() - 1], &timings[0]], None)?;
    }
    Ok(())
}

struct Data {
    problem: Problem,
    y: Vec<f64>,
    lambdas: Vec<f64>,
}

impl Data {
    fn new(shape: (usize, usize)) -> Self {
        let (problem, mut rng) = (Problem::new(shape), Rng::new(2));
        let y = problem.x(LAYOUT).col(0).iter().map(|x| x + rng.signed()).collect();
        let lambdas = (0..100).map(|k| 10_f64.powf(-3.0 + 6.0 * f64::from(k) / 99.0)).collect();
        Self { problem, y, lambdas }
    }

    /// The best λ's coefficients and intercept, that λ, and its leave-one-out error.
    fn fit(&self, exec: &Executor) -> Result<Vec<f64>> {
        let design = Design::new(exec, self.problem.x(LAYOUT))?;
        let path = Ridge::new(&self.lambdas).fit(&design, &self.y)?;
        let best = path.best(Criterion::LeaveOneOut)?.context("no score is defined")?;
        let model = path.model(best.index(), 0)?;
        Ok([model.coefficients(), &[model.intercept(), best.lambda(), best.score()]].concat())
    }

    /// At the minimum Xᵀy = Xᵀŷ + λβ, and y and ŷ have the same sum.
    fn check_optimal(&self, found: &[f64]) -> Result<()> {
        let (beta, rest) = found.split_at(self.problem.shape.1);
        let mut fitted = reference::mul(self.problem.x(Layout::RowMajor), beta);
        fitted.iter_mut().for_each(|fitted| *fitted += rest[0]);
        let [mut found, expected] = [&fitted, &self.y].map(|values| {
            let mut moments = reference::transpose_mul(self.problem.x(Layout::ColumnMajor), values);
            moments.push(values.iter().sum());
            moments
        });
        found.iter_mut().zip(beta).for_each(|(moment, beta)| *moment += rest[1] * beta);
        check_close("the normal equations' left side", &found, &expected)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_shapes_pass_their_checks_on_both_sides() {
        let (mut bench, device) = (Bench::for_test(), gramlin_testkit::device());
        for shape in [(200, 6), (20, 40)] {
            compare(&mut bench, shape, 1.0, None, &[], Some(&device)).unwrap();
        }
        let cases = ["gpu ridge path 200x6", "gpu ridge path 20x40"];
        assert_eq!(bench.compared(), cases.map(|case| (case, "gramlin", None)));
    }

    #[test]
    fn a_wrong_coefficient_intercept_or_penalty_is_refused() {
        let data = Data::new((50, 3));
        for wrong in [1, 3, 4] {
            let mut found = data.fit(&Executor::cpu()).unwrap();
            found[wrong] += 1e-6;
            assert!(data.check_optimal(&found).is_err(), "{wrong}");
        }
    }
}
