//! Operands near the ends of the range of doubles, on every route.

use crate::checks::{every_method, in_each_form, solve, system};
use gramlin_arrow_schur::{ArrowProblem, ArrowSystem, Executor, Outcome, Ridges};
use gramlin_cpu_reference::{Cross, PlainArrow};
use gramlin_testkit::arrow::SaeShape;
use gramlin_testkit::{assert_close_vector, executors};

/// The same equations, each multiplied by `scale`.
fn scaled(mut plain: PlainArrow, scale: f64) -> PlainArrow {
    let mut arrays = vec![&mut plain.beta_gradient];
    for row in &mut plain.rows {
        let (Cross::Sparse { local_jac: cross, .. } | Cross::Active { values: cross, .. }) =
            &mut row.cross;
        arrays.extend([&mut row.block, &mut row.gradient, cross]);
    }
    arrays.extend(plain.smooth_blocks.iter_mut().map(|(_, penalty)| penalty));
    arrays.extend(plain.blocks.iter_mut().map(|block| &mut block.coupling));
    arrays.into_iter().flatten().for_each(|entry| *entry *= scale);
    plain
}

#[test]
fn the_step_does_not_depend_on_the_scale_of_the_equations() {
    let shape =
        SaeShape { rows: 5, orders: 1..=2, active: 2..=2, channels: 2, basis: vec![2; 2], seed: 1 };
    for (plain, form) in in_each_form(&shape).into_iter().take(2) {
        let (t, beta) = plain.solve([0.0; 2]).unwrap();
        for executor in executors() {
            for scale in [1e-250, 1e250] {
                let system = system(&executor, &scaled(plain.clone(), scale), form);
                for solution in every_method().map(|method| solve(&system, [0.0; 2], &method)) {
                    assert_close_vector(solution.t(), &t, 1e-9);
                    assert_close_vector(solution.beta(), &beta, 1e-9);
                }
            }
        }
    }
}

#[test]
fn a_sum_over_the_rows_that_overflows_outweighs_any_border() {
    for k in [1, 150] {
        let mut problem = ArrowProblem::plain(&vec![1; k]).unwrap();
        problem.push_active_row(&[1.0], &[1.0], &[0], &[1e200]).unwrap();
        for executor in executors() {
            let system = ArrowSystem::new(&executor, &problem).unwrap();
            for method in every_method() {
                let outcome = system.solve(Ridges::new(0.0, 1.0), &method);
                assert_eq!(outcome, Ok(Outcome::SchurNotPositiveDefinite), "{system:?} {method:?}");
            }
        }
    }
}

/// The gradients share one scale, which here leaves ‖b‖² out of range.
#[test]
fn a_reduced_gradient_far_from_the_size_of_the_rows_is_solved() {
    let big = 2_f64.powi(300);
    // D, g, B, C and g_β, and then t and β.
    for ([d, g, b, c, gradient], expected) in [
        ([big * big, big, 0.0, 1.0 / big / big, 1.0 / big], [-1.0 / big, -big]),
        ([big.powi(-3), 1.0, 1.0 / big, 2.0 * big, 0.0], [-2.0 * big.powi(3), big]),
    ] {
        for executor in executors() {
            let system = one_by_one(&executor, [d, g, b, c, gradient]);
            for solution in every_method().map(|method| solve(&system, [0.0; 2], &method)) {
                assert_close_vector(&[solution.t(), solution.beta()].concat(), &expected, 1e-14);
            }
        }
    }
}

#[test]
fn a_schur_complement_that_is_only_rounding_is_not_positive_definite() {
    for executor in executors() {
        let with_border = |c| one_by_one(&executor, [1.0, 1.0, 1.0, c, 0.0]);
        for method in every_method() {
            let outcome = with_border(1.0 + f64::EPSILON).solve(Ridges::default(), &method);
            assert_eq!(outcome, Ok(Outcome::SchurNotPositiveDefinite), "{method:?}");
            let solution = solve(&with_border(1.0 + 2_f64.powi(-40)), [0.0; 2], &method);
            assert_eq!(solution.beta(), [2_f64.powi(40)]);
        }
    }
}

fn one_by_one(executor: &Executor, [d, g, b, c, beta_gradient]: [f64; 5]) -> ArrowSystem {
    let mut problem = ArrowProblem::plain(&[1]).unwrap();
    problem.push_dense_row(&[d], &[g], &[b]).unwrap();
    problem.add_dense_border(&[c]).unwrap();
    problem.set_beta_gradient(&[beta_gradient]).unwrap();
    ArrowSystem::new(executor, &problem).unwrap()
}
