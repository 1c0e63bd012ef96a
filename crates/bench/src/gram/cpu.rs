//! The CPU Gram against faer, NumPy and tabmat.

use super::SUITE;
use crate::harness::{Bench, Side, timed};
use crate::problem::{Layout, Problem};
use crate::python::{Python, Script};
use anyhow::Result;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use gramlin_device_runtime::internal::{ExecutorInternals, Threads};
use gramlin_linalg_gpu::{Design, Executor};
use std::path::Path;

const SCRIPT: Script =
    Script { text: include_str!("../../peers/gram.py"), needs: "numpy and tabmat" };

/// Each Python peer and its target. The √w route refuses negative weights, so it has none.
const PYTHON_PEERS: [(&str, Option<f64>); 3] =
    [("numpy", Some(1.0)), ("tabmat", Some(1.0)), ("numpy-sqrt", None)];

/// Row-major input is to be as fast as column-major, to within the noise of a run.
const LAYOUT_TARGET: f64 = 0.9;

/// The entries that one task of the faer peer scales.
const SCALE_TASK_LEN: usize = 1 << 16;

pub fn gram(
    bench: &mut Bench,
    problem: &Problem,
    target: f64,
    python: Option<&Path>,
) -> Result<()> {
    let exec = Executor::cpu();
    let threads = exec.threads();
    let operands = [problem.entries(Layout::RowMajor), &problem.weights];
    let start = |program| Python::start(program, SCRIPT, problem.shape, operands, threads.count());
    let (python, p) = (python.map(start).transpose()?, problem.shape.1);
    let check = |gram: Mat<f64>| problem.check_gram(gram.as_ref());

    let mut sides = Vec::new();
    let (mut faer, mut allocating) = (Side::new("faer"), Side::new("faer-allocating"));
    for layout in Layout::BOTH {
        let design = Design::new(&exec, problem.x(layout))?;
        let ours = timed(move || design.gram(&problem.weights));
        sides.push(Side::new("gramlin").route(layout, ours, check)?);
        let mut scaled = vec![0.0; problem.entries(layout).len()];
        let theirs = timed(move || anyhow::Ok(faer_gram(threads, problem, layout, &mut scaled)));
        faer = faer.route(layout, theirs, check)?;
        // As most programs write it, with a new scaled copy each time. The target is not against it.
        let fresh = move || vec![0.0; problem.entries(layout).len()];
        let theirs = timed(move || anyhow::Ok(faer_gram(threads, problem, layout, &mut fresh())));
        allocating = allocating.route(layout, theirs, check)?;
    }
    sides.extend([faer, allocating]);
    let mut targets = vec![Some(target), None];
    if let Some(python) = &python {
        for (peer, target) in PYTHON_PEERS {
            let mut side = Side::new(peer);
            for layout in Layout::BOTH {
                let theirs = move || python.run(&format!("{peer} {layout}"), p * p);
                let check =
                    |gram: Vec<f64>| problem.check_gram(MatRef::from_row_major_slice(&gram, p, p));
                side = side.route(layout, theirs, check)?;
            }
            sides.push(side);
            targets.push(target);
        }
    }

    let timings = bench.race(sides)?;
    let (ours, peers) = timings.split_at(Layout::BOTH.len());
    let case = |layout| format!("cpu {problem} {layout}");
    for (layout, ours) in Layout::BOTH.into_iter().zip(ours) {
        for (peer, &target) in peers.iter().zip(&targets) {
            bench.report(SUITE, &case(layout), [ours, peer], target)?;
        }
    }
    bench.report(SUITE, &case(Layout::RowMajor), [&ours[1], &ours[0]], Some(LAYOUT_TARGET))
}

fn faer_gram(threads: &Threads, problem: &Problem, layout: Layout, scaled: &mut [f64]) -> Mat<f64> {
    let mut gram = Mat::zeros(problem.shape.1, problem.shape.1);
    faer_product(threads, [problem; 2], &problem.weights, layout, scaled, gram.as_mut());
    gram
}

/// Scales the rows of `right` in parallel into a copy that is already allocated, then multiplies
/// by the transpose of `left`.
pub fn faer_product(
    threads: &Threads,
    [left, right]: [&Problem; 2],
    weights: &[f64],
    layout: Layout,
    scaled: &mut [f64],
    product: MatMut<'_, f64>,
) {
    let ((n, p), x) = (right.shape, right.entries(layout));
    let scaled = &mut scaled[..x.len()];
    match layout {
        Layout::ColumnMajor => {
            threads.for_each(scaled.chunks_mut(n).zip(x.chunks(n)), |(scaled, column)| {
                let entries = scaled.iter_mut().zip(column).zip(weights);
                entries.for_each(|((scaled, entry), weight)| *scaled = entry * weight);
            });
        }
        Layout::RowMajor => {
            let rows = SCALE_TASK_LEN.div_ceil(p);
            let tasks = scaled.chunks_mut(rows * p).zip(x.chunks(rows * p));
            threads.for_each(tasks.zip(weights.chunks(rows)), |((scaled, x), weights)| {
                for ((scaled, row), weight) in scaled.chunks_mut(p).zip(x.chunks(p)).zip(weights) {
                    scaled.iter_mut().zip(row).for_each(|(scaled, entry)| *scaled = entry * weight);
                }
            });
        }
    }
    let (x, scaled) = (left.x(layout), layout.view(scaled, right.shape));
    threads.install(|count| {
        let par = if count == 1 { Par::Seq } else { Par::rayon(count) };
        matmul(product, Accum::Replace, x.transpose(), scaled, 1.0, par);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_layouts_pass_their_checks() {
        let mut bench = Bench::for_test();
        gram(&mut bench, &Problem::new((7001, 11)), 4.0, None).unwrap();
        let expected = [
            ("cpu 7001x11 column-major", "faer", Some(4.0)),
            ("cpu 7001x11 column-major", "faer-allocating", None),
            ("cpu 7001x11 row-major", "faer", Some(4.0)),
            ("cpu 7001x11 row-major", "faer-allocating", None),
            ("cpu 7001x11 row-major", "gramlin", Some(LAYOUT_TARGET)),
        ];
        assert_eq!(bench.compared(), expected);
    }

    #[test]
    fn a_missing_python_is_an_error_that_names_it() {
        let python = Some(Path::new("no/such/python"));
        let error = gram(&mut Bench::for_test(), &Problem::new((5, 2)), 1.0, python).unwrap_err();
        assert!(error.to_string().contains("no/such/python"), "{error}");
    }
}
