//! The matrix-free route against the whole system, assembled densely.

use crate::checks::*;
use gramlin_arrow_schur::{ArrowSystem, Method, Outcome, Pcg, Preconditioner, Ridges};
use gramlin_cpu_reference::PlainArrow;
use gramlin_testkit::arrow::{Form, SaeShape};
use gramlin_testkit::{Rng, assert_close_vector, column, executors, expect, for_all};

const RIDGES: [f64; 2] = [0.25, 0.5];

#[track_caller]
fn assert_same_schur(system: &ArrowSystem, plain: &PlainArrow, [t, beta]: [f64; 2]) {
    let (schur, x) = (plain.schur([t, beta]), Rng::new(1).vector(plain.beta_dim()));
    let product = system.schur_mul(Ridges::new(t, beta), &x).unwrap();
    assert_schur_mul(&product, plain, [t, beta], &x);
    let diagonal: Vec<f64> = (0..x.len()).map(|j| schur[(j, j)]).collect();
    assert_close_vector(&system.schur_diagonal(Ridges::new(t, beta)).unwrap(), &diagonal, 1e-11);
}

fn medium_shape() -> SaeShape {
    SaeShape { rows: 60, orders: 2..=2, active: 2..=2, channels: 4, basis: vec![6; 4], seed: 3 }
}

#[test]
fn small_systems_match_the_oracle() {
    let executors = executors();
    for_all(16, (small_shapes(), some_ridges()), |(shape, ridges)| {
        for (plain, form) in in_each_form(&shape) {
            for executor in &executors {
                let system = system(executor, &plain, form);
                assert_same_schur(&system, &plain, ridges);
                for method in pcg_methods() {
                    assert_solves(&solve(&system, ridges, &method), &plain, ridges);
                }
            }
        }
    });
}

#[test]
fn awkward_sizes_match_the_oracle() {
    let [_, block_jacobi] = pcg_methods();
    for executor in executors() {
        for (plain, form) in
            awkward_shapes().iter().flat_map(|shape| in_each_form(shape).into_iter().take(2))
        {
            let system = system(&executor, &plain, form);
            assert_same_schur(&system, &plain, RIDGES);
            assert_solves(&solve(&system, RIDGES, &block_jacobi), &plain, RIDGES);
        }
    }
}

#[test]
fn the_lanes_agree_when_every_frame_is_the_identity() {
    let executors = executors();
    for_all(6, small_shapes(), |shape| {
        let (sparse, framed) = (shape.sparse(), shape.with_identity_frames());
        for executor in &executors {
            let lanes = [
                system(executor, &sparse, Form::Sparse),
                system(executor, &framed, Form::ActiveAtoms),
            ];
            assert_same_schur(&lanes[1], &sparse, RIDGES);
            for method in every_method() {
                let [a, b] = lanes.each_ref().map(|system| solve(system, RIDGES, &method));
                let expected =
                    expect::solution(sparse.whole(RIDGES), column(&[b.t(), b.beta()].concat()));
                assert_close_vector(&[a.t(), a.beta()].concat(), &expected, 1e-12);
            }
        }
    });
}

#[test]
fn the_reported_residual_is_the_true_one_wherever_it_stops() {
    let (plain, ridges) = (medium_shape().sparse(), Ridges::new(RIDGES[0], RIDGES[1]));
    for executor in executors() {
        let system = system(&executor, &plain, Form::Sparse);
        for limit in [3, 200] {
            let solution =
                match system.solve(ridges, &Method::Pcg(Pcg::new().max_iterations(limit))) {
                    Ok(Outcome::Unconverged(solution)) if limit == 3 => solution,
                    Ok(Outcome::Solved(solution)) if limit == 200 => solution,
                    other => panic!("{other:?} within {limit} iterations"),
                };
            let convergence = solution.convergence().unwrap();
            let residual = plain.relative_residual(RIDGES, solution.beta());
            assert!((convergence.relative_residual() / residual - 1.0).abs() < 1e-6);
            assert_eq!(convergence.iterations() == limit, residual > 1e-4);
            assert_back_substituted(&solution, &plain, RIDGES);
        }
    }
}

#[test]
fn block_jacobi_and_a_warm_start_each_save_iterations() {
    for executor in executors() {
        for (plain, form) in in_each_form(&medium_shape()).into_iter().take(2) {
            let system = system(&executor, &plain, form);
            let iterations = |pcg: Pcg| {
                solve(&system, RIDGES, &Method::Pcg(pcg)).convergence().unwrap().iterations()
            };
            let with = |preconditioner| Pcg::new().preconditioner(preconditioner);
            let warm = |ridges| {
                with(Preconditioner::BlockJacobi).warm_start(plain.solve(ridges).unwrap().1)
            };
            let counts = [
                with(Preconditioner::ScalarJacobi),
                with(Preconditioner::BlockJacobi),
                warm([0.25, 0.51]),
                warm(RIDGES),
            ]
            .map(iterations);
            assert!(counts.is_sorted_by(|a, b| a > b) && counts[3] == 0, "{counts:?}");
        }
    }
}
