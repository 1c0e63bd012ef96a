//! The CPU Gram against faer, NumPy and tabmat, and against the machine's limits.

use super::SUITE;
use super::faer_peers::{faer_product, triangle_at_once, triangle_by_blocks};
use crate::bandwidth::read_on_host;
use crate::harness::{Bench, Side, Timing, timed};
use crate::peak;
use crate::problem::{Layout, Problem};
use crate::python::{Python, Script};
use anyhow::{Result, ensure};
use faer::{Mat, MatRef};
use gramlin_device_runtime::internal::{ExecutorInternals, Threads};
use gramlin_linalg_gpu::{Design, Executor};
use std::cell::RefCell;
use std::path::Path;

const SCRIPT: Script =
    Script { text: include_str!("../../peers/gram.py"), needs: "numpy and tabmat" };

/// Row-major input is to be as fast as column-major, to within the noise of a run.
const LAYOUT_TARGET: f64 = 0.9;

/// The rows of a block that faer is tried with. The best depends on the width and on the caches.
const BLOCK_HEIGHTS: [usize; 4] = [32, 256, 512, 4096];

#[derive(Clone, Copy)]
pub struct Targets {
    /// Against the fastest of all the peers, so it is judged only where Python's run too.
    pub fastest_peer: f64,
    /// The share of the multiply-add peak, counting one triangle.
    pub peak: Option<f64>,
    /// Against a read of X on the same threads.
    pub bandwidth: Option<f64>,
}

pub fn gram(
    bench: &mut Bench,
    problem: &Problem,
    targets: Targets,
    python: Option<&Path>,
) -> Result<()> {
    let exec = Executor::cpu();
    let (threads, (n, p)) = (exec.threads(), problem.shape);
    let operands = [problem.entries(Layout::RowMajor), &problem.weights];
    let start = |program| Python::start(program, SCRIPT, problem.shape, operands, threads.count());
    let (python, scaled) = (python.map(start).transpose()?, RefCell::new(vec![0.0; n * p]));

    let mut sides = Vec::new();
    for layout in Layout::BOTH {
        let design = Design::new(&exec, problem.x(layout))?;
        let ours = timed(move || design.gram(&problem.weights));
        let check = |gram: Mat<f64>| problem.check_gram(gram.as_ref());
        sides.push(Side::new("gramlin").route(layout, ours, check)?);
    }
    sides.push(peak::multiply_adds(threads, (n * p * (p + 1) / 2) as f64)?);
    sides.push(read_of_x(threads, problem)?);
    sides.push(faer_triangular(threads, problem, &scaled)?);
    let mut python_peers = vec!["numpy-sqrt", "tabmat"];
    if !bench.is_hurried() {
        sides.push(faer_full(threads, problem, &scaled)?);
        python_peers.push("numpy");
    }
    if let Some(python) = &python {
        for peer in python_peers {
            sides.push(python_side(python, peer, problem)?);
        }
    }

    let timings = bench.race(sides)?;
    let (ours, others) = timings.split_at(Layout::BOTH.len());
    let (limits, peers) = others.split_at(2);
    let fastest = python.as_ref().and(Timing::fastest_of(peers));
    let mut rows: Vec<_> = peers.iter().map(|peer| (peer, None)).collect();
    rows.extend(fastest.iter().map(|fastest| (fastest, Some(targets.fastest_peer))));
    rows.extend(limits.iter().zip([targets.peak, targets.bandwidth]));
    let case = |layout| format!("cpu {problem} {layout}");
    for (layout, ours) in Layout::BOTH.into_iter().zip(ours) {
        for &(other, target) in &rows {
            bench.report(SUITE, &case(layout), [ours, other], target)?;
        }
    }
    bench.report(SUITE, &case(Layout::RowMajor), [&ours[1], &ours[0]], Some(LAYOUT_TARGET))
}

fn read_of_x<'a>(threads: &'a Threads, problem: &'a Problem) -> Result<Side<'a>> {
    let words: &[u64] = bytemuck::cast_slice(problem.entries(Layout::RowMajor));
    let route = format!("a read of {:.0} MB", size_of_val(words) as f64 / 1e6);
    let read = timed(move || anyhow::Ok(read_on_host(threads, words)));
    Side::new("bandwidth").route(route, read, |sum| {
        let rest = words.iter().fold(sum, |rest, &word| rest.wrapping_sub(word));
        ensure!(rest == 0, "it did not read every word once");
        Ok(())
    })
}

/// `scaled` is the room for a copy of X.
fn faer_triangular<'a>(
    threads: &'a Threads,
    problem: &'a Problem,
    scaled: &'a RefCell<Vec<f64>>,
) -> Result<Side<'a>> {
    let (mut side, weights) = (Side::new("faer-triangular"), &problem.weights);
    let check = |gram: Mat<f64>| problem.check_gram(gram.as_ref());
    for layout in Layout::BOTH {
        for height in BLOCK_HEIGHTS {
            let by_blocks = timed(move || {
                anyhow::Ok(triangle_by_blocks(threads, problem, weights, layout, height))
            });
            side = side.route(format!("{layout}, {height} rows at a time"), by_blocks, check)?;
        }
        let at_once = timed(move || {
            let scaled = &mut scaled.borrow_mut();
            anyhow::Ok(triangle_at_once(threads, problem, weights, layout, scaled))
        });
        side = side.route(format!("{layout}, at once"), at_once, check)?;
    }
    Ok(side)
}

fn faer_full<'a>(
    threads: &'a Threads,
    problem: &'a Problem,
    scaled: &'a RefCell<Vec<f64>>,
) -> Result<Side<'a>> {
    let p = problem.shape.1;
    Layout::BOTH.into_iter().try_fold(Side::new("faer-full"), |side, layout| {
        let product = timed(move || {
            let (scaled, mut gram) = (&mut scaled.borrow_mut(), Mat::zeros(p, p));
            faer_product(threads, [problem; 2], &problem.weights, layout, scaled, gram.as_mut());
            anyhow::Ok(gram)
        });
        side.route(layout, product, |gram| problem.check_gram(gram.as_ref()))
    })
}

fn python_side<'a>(python: &'a Python, peer: &'static str, problem: &Problem) -> Result<Side<'a>> {
    let p = problem.shape.1;
    let check = |gram: Vec<f64>| problem.check_gram(MatRef::from_row_major_slice(&gram, p, p));
    Layout::BOTH.into_iter().try_fold(Side::new(peer), |side, layout| {
        side.route(layout, move || python.run(&format!("{peer} {layout}"), p * p), check)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const TARGETS: Targets = Targets { fastest_peer: 4.0, peak: Some(0.8), bandwidth: Some(0.7) };

    #[test]
    fn both_layouts_pass_their_checks_and_faer_alone_meets_no_target() {
        let mut bench = Bench::for_test();
        gram(&mut bench, &Problem::new((7001, 11)), TARGETS, None).unwrap();
        let rows = |case| {
            [
                (case, "faer-triangular", None),
                (case, "faer-full", None),
                (case, "peak", Some(0.8)),
                (case, "bandwidth", Some(0.7)),
            ]
        };
        let mut expected = ["cpu 7001x11 column-major", "cpu 7001x11 row-major"].map(rows).concat();
        expected.push(("cpu 7001x11 row-major", "gramlin", Some(LAYOUT_TARGET)));
        assert_eq!(bench.compared(), expected);
    }

    #[test]
    fn a_missing_python_is_an_error_that_names_it() {
        let (problem, python) = (Problem::new((5, 2)), Some(Path::new("no/such/python")));
        let error = gram(&mut Bench::for_test(), &problem, TARGETS, python).unwrap_err();
        assert!(error.to_string().contains("no/such/python"), "{error}");
    }
}
