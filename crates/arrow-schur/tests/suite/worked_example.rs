//! A system of two rows whose answers were worked out in exact rationals, in both lanes.

use crate::checks::{every_method, solve, system};
use gramlin_arrow_schur::Ridges;
use gramlin_cpu_reference::{ArrowRow, Atom, BorderBlock, Cross, PlainArrow};
use gramlin_testkit::arrow::{Form, describe};
use gramlin_testkit::{assert_close_vector, executors};

const RIDGES: [f64; 2] = [1.0, 1.0];
/// The answers have twelve digits.
const TOLERANCE: f64 = 1e-10;

struct Example {
    plain: PlainArrow,
    product_with_ones: Vec<f64>,
    diagonal: Vec<f64>,
    beta: Vec<f64>,
    t: [f64; 3],
}

fn plain(
    ranks: [usize; 2],
    [first, second]: [Cross; 2],
    frames: [Option<Vec<f64>>; 4],
    beta_gradient: Vec<f64>,
) -> PlainArrow {
    let couplings: [(_, &[f64]); 4] = [
        ((0, 0), &[1.0, 2.0, 2.0, 5.0]),
        ((0, 1), &[0.0, -1.0]),
        ((1, 0), &[0.0, -1.0]),
        ((1, 1), &[1.0]),
    ];
    let block =
        |((atoms, g), frame): ((_, &[f64]), _)| BorderBlock { atoms, coupling: g.to_vec(), frame };
    PlainArrow {
        atoms: Atom::list([2, 1].into_iter().zip(ranks)),
        rows: vec![
            ArrowRow { block: vec![6.0], gradient: vec![1.0], cross: first },
            ArrowRow { block: vec![2.0, 1.0, 1.0, 3.0], gradient: vec![0.0, -1.0], cross: second },
        ],
        smooth_blocks: vec![(0, vec![1.0, -1.0, -1.0, 1.0]), (1, vec![2.0])],
        blocks: couplings.into_iter().zip(frames).map(block).collect(),
        beta_gradient,
    }
}

#[rustfmt::skip]
fn sparse() -> Example {
    let crosses = [
        Cross::Sparse { a_phi: vec![(0, 1.0), (2, 2.0)], local_jac: vec![1.0, 2.0] },
        Cross::Sparse { a_phi: vec![(2, 1.0), (4, -1.0)], local_jac: vec![1.0, 0.0, 1.0, 1.0] },
    ];
    Example {
        plain: plain([2, 2], crosses, [const { None }; 4], vec![1.0, 0.0, 0.0, 1.0, -1.0, 0.0]),
        product_with_ones: vec![2.71428571429, 1.42857142857, 4.42857142857, 1.85714285714, 3.0, 3.0],
        diagonal: vec![
            2.85714285714, 2.42857142857, 5.97402597403, 4.44155844156, 3.54545454545, 3.72727272727,
        ],
        beta: vec![
            -0.343688037013, 0.0789723387408, 0.0548251784861,
            -0.189394881326, 0.354086366998, 0.0508137396687,
        ],
        t: [-0.0237610674485, -0.0311295504964, 0.392649840001],
    }
}

fn framed() -> Example {
    let crosses = [
        Cross::Active { atoms: vec![0], values: vec![2.2, 4.4] },
        Cross::Active {
            atoms: vec![0, 1],
            values: vec![0.0, 0.6, -1.0, 0.0, 0.0, 1.4, -1.0, -1.0],
        },
    ];
    let frames = [vec![1.0], vec![0.6, 0.8], vec![0.6, 0.8], vec![1.0, 0.0, 0.0, 1.0]];
    Example {
        plain: plain([1, 2], crosses, frames.map(Some), vec![1.0, 0.0, -1.0, 0.0]),
        product_with_ones: vec![1.92571428571, 2.68415584416, 3.18181818182, 3.07272727273],
        diagonal: vec![2.30857142857, 3.72155844156, 3.54545454545, 3.72727272727],
        beta: vec![-0.283554094792, 0.0812559060283, 0.342638273177, 0.10019042092],
        t: [-0.104815282569, -0.0139574097652, 0.335756958855],
    }
}

fn check(example: &Example, form: Form) {
    let (ridges, ones) = (Ridges::new(1.0, 1.0), vec![1.0; example.beta.len()]);
    for executor in executors() {
        let system = system(&executor, &example.plain, form);
        let product = system.schur_mul(ridges, &ones).unwrap();
        assert_close_vector(&product, &example.product_with_ones, TOLERANCE);
        assert_close_vector(&system.schur_diagonal(ridges).unwrap(), &example.diagonal, TOLERANCE);
        for method in every_method() {
            let solution = solve(&system, RIDGES, &method);
            assert_close_vector(solution.beta(), &example.beta, TOLERANCE);
            assert_close_vector(solution.t(), &example.t, TOLERANCE);
        }
    }
}

#[test]
fn the_sparse_lane_gives_the_known_answers() {
    check(&sparse(), Form::Sparse);
}

#[test]
fn the_framed_lane_gives_the_known_answers() {
    check(&framed(), Form::DenseSlabs);
    check(&framed(), Form::ActiveAtoms);
}

#[test]
fn the_oracle_gives_the_known_answers() {
    for Example { plain, product_with_ones, diagonal, beta, t } in [sparse(), framed()] {
        let product = plain.schur_mul(RIDGES, &vec![1.0; beta.len()]);
        assert_close_vector(&product, &product_with_ones, TOLERANCE);
        let schur = plain.schur(RIDGES);
        let found: Vec<f64> = (0..beta.len()).map(|j| schur[(j, j)]).collect();
        assert_close_vector(&found, &diagonal, TOLERANCE);
        let found = plain.solve(RIDGES).unwrap();
        assert_close_vector(&found.0, &t, TOLERANCE);
        assert_close_vector(&found.1, &beta, TOLERANCE);
        assert_close_vector(&plain.back_substitute(RIDGES, &beta), &t, TOLERANCE);
        assert!(plain.relative_residual(RIDGES, &beta) < TOLERANCE);
    }
}

#[test]
fn the_reports_have_the_known_sizes() {
    let sizes = |example: Example, form| {
        let report = describe(&example.plain, form).unwrap().report();
        let rows = [
            report.a_phi_pairs,
            report.a_phi_bytes,
            report.local_jac_elems,
            report.local_jac_bytes,
        ];
        let framed = [report.row_htbeta_bytes, report.row_htbeta_rows, report.frame_blocks_bytes];
        let rest =
            [report.beta_dim, report.smooth_bytes, report.sparse_g_bytes, report.total_bytes];
        (report.framed, rows, framed, rest)
    };
    assert_eq!(sizes(sparse(), Form::Sparse), (false, [4, 64, 6, 48], [0; 3], [6, 40, 72, 224]));
    assert_eq!(sizes(framed(), Form::DenseSlabs), (true, [0; 4], [96, 2, 144], [4, 40, 0, 280]));
}
