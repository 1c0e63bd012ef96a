//! Poisson and binomial fits, from X on the host to the coefficients.

use super::glm_data::{Data, LAYOUT, Response};
use super::glm_step::step_on_cpu;
use super::{Peer, SCRIPT, SUITE};
use crate::harness::{Bench, Side, timed};
use crate::problem::Problem;
use crate::python::Python;
use anyhow::Result;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_regression::{Design, Executor};
use std::path::Path;

/// Each shape, with the target of a step against our own Gram.
const CASES: [((usize, usize), f64); 2] = [((500_000, 64), 0.8), ((2_000_000, 16), 0.55)];
const FIT_TARGET: f64 = 10.0;

/// The fastest first. L-BFGS forms no Hessian, and these columns are so well conditioned that it
/// needs few steps.
const PEERS: [Peer; 3] = [
    ("scikit-learn-lbfgs", "lbfgs", false),
    ("scikit-learn", "newton-cholesky", true),
    ("glum", "IRLS", true),
];

pub fn run(bench: &mut Bench, python: Option<&Path>) -> Result<()> {
    for (shape, step_target) in CASES {
        let problem = Problem::new(shape);
        for response in [Response::Poisson, Response::Binomial] {
            let data = Data::new(&problem, response);
            step_on_cpu(bench, &data, step_target)?;
            python.map_or(Ok(()), |python| fit_beside(bench, &data, python, &PEERS))?;
        }
    }
    Ok(())
}

pub fn beside_fastest_peer(bench: &mut Bench, python: &Path) -> Result<()> {
    fit_beside(bench, &Data::new(&Problem::new(CASES[0].0), Response::Poisson), python, &PEERS[..1])
}

fn fit_beside(bench: &mut Bench, data: &Data, python: &Path, peers: &[Peer]) -> Result<()> {
    let (cpu, shape, family) = (Executor::cpu(), data.problem.shape, data.response.name());
    let operands = [data.problem.entries(LAYOUT), &data.y];
    let python = &Python::start(python, SCRIPT, shape, operands, cpu.threads().count())?;
    let ours = timed(|| {
        let design = Design::new(&cpu, data.problem.x(LAYOUT))?;
        data.response.model().fit(&design, &data.y).map(|fit| fit.parameters().to_vec())
    });
    let check = |found: Vec<f64>| data.check_optimal(&found);
    let mut sides = vec![Side::new("gramlin").route("cpu", ours, check)?];
    for &(peer, route, _) in peers {
        let theirs = move || python.run(&format!("{family} {peer}"), shape.1 + 1);
        sides.push(Side::new(peer).route(route, theirs, check)?);
    }
    let timings = bench.race_briefly(sides)?;
    let case = format!("cpu {family} fit {}", data.problem);
    timings[1..].iter().zip(peers).try_for_each(|(peer, &(.., is_judged))| {
        bench.report(SUITE, &case, [&timings[0], peer], is_judged.then_some(FIT_TARGET))
    })
}
