//! The ways to describe one system, and its report.

use crate::checks::{assert_solves, every_method, solve};
use gramlin_arrow_schur::{ArrowProblem, ArrowSystem, Ridges, SaePcgOperandReport};
use gramlin_cpu_reference::{ArrowRow, Atom, BorderBlock, Cross, PlainArrow};
use gramlin_testkit::arrow::{Form, SaeShape, describe};
use gramlin_testkit::{Rng, assert_close_vector, device, executors};

#[test]
fn the_report_has_twelve_fields_and_prints_one_line() {
    let report = SaePcgOperandReport {
        framed: false,
        beta_dim: 7,
        a_phi_pairs: 1 << 16,
        a_phi_bytes: 1 << 20,
        local_jac_elems: 1 << 18,
        local_jac_bytes: 1 << 21,
        smooth_bytes: 1 << 19,
        sparse_g_bytes: 1 << 18,
        row_htbeta_bytes: 0,
        row_htbeta_rows: 0,
        frame_blocks_bytes: 0,
        total_bytes: 15 << 18,
    };
    assert_eq!(
        report.clone().to_string(),
        "legacy sparse: total 3.750 MiB, k = 7, a_phi 1.000 MiB, local_jac 2.000 MiB, \
         smooth 0.500 MiB, sparse_g 0.250 MiB, row_htbeta 0.000 MiB, frame_blocks 0.000 MiB"
    );
    let framed = SaePcgOperandReport { framed: true, ..Default::default() };
    assert!(framed.to_string().starts_with("framed dense: total 0.000 MiB, k = 0"), "{framed:?}");
}

#[test]
fn dense_slabs_are_reported_whole_and_uploaded_without_their_zeros() {
    let shape = SaeShape {
        rows: 30,
        orders: 2..=2,
        active: 1..=1,
        channels: 4,
        basis: vec![3; 20],
        seed: 1,
    };
    let (plain, executor) = (shape.with_identity_frames(), device());
    let [slabs, active] = [Form::DenseSlabs, Form::ActiveAtoms].map(|form| {
        let mut problem = describe(&plain, form).unwrap();
        problem.push_dense_row(&[1.0], &[1.0], &[]).unwrap();
        ArrowSystem::new(&executor, &problem).unwrap()
    });
    let sizes =
        |system: &ArrowSystem| (system.report().row_htbeta_rows, system.report().row_htbeta_bytes);
    assert_eq!([sizes(&slabs), sizes(&active)], [(30, 30 * 2 * 240 * 8), (30, 30 * 2 * 12 * 8)]);
    assert_eq!(slabs.bytes_uploaded(), active.bytes_uploaded());
    assert!(slabs.bytes_uploaded() < slabs.report().total_bytes / 4);
}

#[test]
fn sparse_operands_may_be_split_repeated_and_span_atoms() {
    let (basis, channels, mut rng) = (20, 3, Rng::new(2));
    let entry = |at: usize| {
        f64::from(at / basis == at % basis) * 9.0 + 1.0 / (1 + at / basis + at % basis) as f64
    };
    let g: Vec<f64> = (0..basis * basis).map(entry).collect();
    let a_phi = vec![(57, 0.5), (0, 0.25), (57, -0.125), (27, 1.0), (3, 0.5), (0, 0.25)];
    let (local_jac, beta_gradient) = (rng.vector(channels), rng.vector(basis * channels));

    let mut problem = ArrowProblem::sparse(&[2, 0, 17, 1], channels).unwrap();
    problem.push_sparse_row(&[4.0], &[1.0], &a_phi, &local_jac).unwrap();
    problem.add_smooth_block(0, basis, &g).unwrap();
    problem.add_sparse_g_block((0, 0), (5, basis), &g[..5 * basis]).unwrap();
    for (at, &entry) in g.iter().enumerate().skip(5 * basis) {
        problem.add_sparse_g_block((at / basis, at % basis), (1, 1), &[entry]).unwrap();
    }
    problem.set_beta_gradient(&beta_gradient).unwrap();
    assert_eq!(problem.report().a_phi_pairs, 6);

    let plain = PlainArrow {
        atoms: Atom::list([(basis, channels)]),
        rows: vec![ArrowRow {
            block: vec![4.0],
            gradient: vec![1.0],
            cross: Cross::Sparse { a_phi, local_jac },
        }],
        smooth_blocks: vec![(0, g.clone()), (0, g)],
        blocks: Vec::new(),
        beta_gradient,
    };
    let schur = plain.schur([0.0; 2]);
    let diagonal: Vec<f64> = (0..schur.nrows()).map(|j| schur[(j, j)]).collect();
    for executor in executors() {
        let system = ArrowSystem::new(&executor, &problem).unwrap();
        assert_close_vector(&system.schur_diagonal(Ridges::default()).unwrap(), &diagonal, 1e-13);
        for method in every_method() {
            assert_solves(&solve(&system, [0.0; 2], &method), &plain, [0.0; 2]);
        }
    }
}

#[test]
fn a_plain_system_takes_its_border_whole_or_in_blocks() {
    let (sizes, k, mut rng) = ([3, 0, 40, 2], 45, Rng::new(3));
    let entry = |i: usize, j: usize| match i.abs_diff(j) {
        0 => 30.0,
        distance => f64::from(distance < 5) / distance as f64,
    };
    let c: Vec<f64> = (0..k * k).map(|at| entry(at / k, at % k)).collect();
    let row = |_| {
        let cross = Cross::Active { atoms: vec![0], values: rng.vector(2 * k) };
        ArrowRow { block: vec![9.0, 1.0, 1.0, 8.0], gradient: rng.vector(2), cross }
    };
    let plain = PlainArrow {
        atoms: Atom::list([(1, k)]),
        rows: (0..4).map(row).collect(),
        smooth_blocks: Vec::new(),
        blocks: vec![BorderBlock { atoms: (0, 0), coupling: vec![1.0], frame: Some(c.clone()) }],
        beta_gradient: rng.vector(k),
    };
    let mut whole = ArrowProblem::plain(&sizes).unwrap();
    whole.set_beta_gradient(&plain.beta_gradient).unwrap();
    for row in &plain.rows {
        whole.push_dense_row(&row.block, &row.gradient, &plain.dense_cross(row)).unwrap();
    }
    let (mut in_blocks, ranges) = (whole.clone(), [0..3, 3..3, 3..43, 43..45]);
    whole.add_dense_border(&c).unwrap();
    for (a, b) in (0..16).map(|pair| (pair / 4, pair % 4)) {
        let block = ranges[a].clone().flat_map(|i| ranges[b].clone().map(move |j| entry(i, j)));
        in_blocks.add_dense_block((a, b), &block.collect::<Vec<_>>()).unwrap();
    }
    assert_eq!(whole.report().frame_blocks_bytes, 8 * (7 + k * k - 2 * 3 * 2));
    for executor in executors() {
        for system in
            [&whole, &in_blocks].map(|problem| ArrowSystem::new(&executor, problem).unwrap())
        {
            for solution in every_method().map(|method| solve(&system, [0.0; 2], &method)) {
                assert_solves(&solution, &plain, [0.0; 2]);
                assert_eq!(solution.t_of(3), Some(&solution.t()[6..]));
                assert_eq!([solution.t_of(4), solution.t_of(usize::MAX)], [None; 2]);
            }
        }
    }
}

#[test]
fn empty_shapes_have_their_answers() {
    let mut no_channels = ArrowProblem::sparse(&[2], 0).unwrap();
    no_channels.push_sparse_row(&[4.0], &[2.0], &[], &[]).unwrap();
    no_channels.add_smooth_block(0, 1, &[1.0]).unwrap();
    no_channels.add_sparse_g_block((0, 0), (2, 2), &[1.0; 4]).unwrap();
    let mut empty_row = ArrowProblem::sparse(&[1], 1).unwrap();
    empty_row.push_sparse_row(&[], &[], &[(0, 1.0)], &[]).unwrap();
    empty_row.set_beta_gradient(&[8.0]).unwrap();
    let mut no_rows = ArrowProblem::plain(&[0, 1]).unwrap();
    no_rows.set_beta_gradient(&[8.0]).unwrap();
    let cases: [(_, &[f64], &[f64]); 4] = [
        (ArrowProblem::framed(&[], &[]).unwrap(), &[], &[]),
        (no_channels, &[-0.5], &[]),
        (empty_row, &[], &[-2.0]),
        (no_rows, &[], &[-2.0]),
    ];
    for executor in executors() {
        for (problem, t, beta) in &cases {
            let system = ArrowSystem::new(&executor, problem).unwrap();
            assert_eq!(
                system.schur_diagonal(Ridges::new(0.0, 4.0)).unwrap(),
                vec![4.0; beta.len()]
            );
            for solution in every_method().map(|method| solve(&system, [0.0, 4.0], &method)) {
                assert_eq!((solution.t(), solution.beta()), (*t, *beta));
            }
        }
    }
}
