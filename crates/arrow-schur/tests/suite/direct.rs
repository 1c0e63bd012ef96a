//! The direct route.

use crate::checks::*;
use gramlin_arrow_schur::{
    ArrowProblem, ArrowSystem, DeviceChoice, Executor, Method, Outcome, Pcg, Ridges,
};
use gramlin_testkit::arrow::{Form, SaeShape};
use gramlin_testkit::{Rng, device, device_generations, executors, for_all};

const RIDGES: [f64; 2] = [0.25, 0.5];

fn ragged(rows: usize, channels: usize) -> SaeShape {
    SaeShape { rows, orders: 0..=4, active: 0..=2, channels, basis: vec![3, 1, 2], seed: 5 }
}

/// A system with k = 1 and rows of order 1, each given as D and B.
fn scalar_outcome(executor: &Executor, rows: &[[f64; 2]], c: f64) -> Outcome {
    let mut problem = ArrowProblem::plain(&[1]).unwrap();
    rows.iter().for_each(|&[d, b]| problem.push_dense_row(&[d], &[1.0], &[b]).unwrap());
    problem.add_dense_border(&[c]).unwrap();
    let system = ArrowSystem::new(executor, &problem).unwrap();
    system.solve(Ridges::new(0.0, 0.0), &Method::Direct).unwrap()
}

#[test]
fn small_systems_match_the_oracle() {
    let executors = executors();
    for_all(24, (small_shapes(), some_ridges()), |(shape, ridges)| {
        for (plain, form) in in_each_form(&shape) {
            for executor in &executors {
                let solution = solve(&system(executor, &plain, form), ridges, &Method::Direct);
                assert!(solution.log_det().is_some() && solution.convergence().is_none());
                assert_solves(&solution, &plain, ridges);
            }
        }
    });
}

#[test]
fn awkward_sizes_match_the_oracle() {
    for executor in executors() {
        for (plain, form) in
            awkward_shapes().iter().flat_map(|shape| in_each_form(shape).into_iter().take(2))
        {
            let solution = solve(&system(&executor, &plain, form), RIDGES, &Method::Direct);
            assert_solves(&solution, &plain, RIDGES);
        }
    }
}

#[test]
fn every_generation_of_card_matches_the_oracle() {
    for executor in device_generations() {
        for plain in [ragged(20, 3).sparse(), ragged(6, 22).sparse()] {
            let solution = solve(&system(&executor, &plain, Form::Sparse), RIDGES, &Method::Direct);
            assert_solves(&solution, &plain, RIDGES);
        }
    }
}

#[test]
fn many_rows_add_up_to_the_same_bits_on_any_threads() {
    let plain = SaeShape { orders: 4..=4, ..ragged(25_000, 8) }.sparse();
    let [one, three] = [1, 3].map(|threads| {
        let executor = Executor::builder().device(DeviceChoice::Cpu).threads(threads).build();
        solve(&system(&executor.unwrap(), &plain, Form::Sparse), RIDGES, &Method::Direct)
    });
    assert!(plain.relative_residual(RIDGES, one.beta()) < 1e-10);
    assert_back_substituted(&one, &plain, RIDGES);
    assert_eq!((one.t(), one.beta(), one.log_det()), (three.t(), three.beta(), three.log_det()));
}

#[test]
fn a_second_solve_sends_only_vectors_and_allocates_nothing() {
    let (executor, plain) = (device(), ragged(40, 3).sparse());
    let system = system(&executor, &plain, Form::Sparse);
    let first = solve(&system, RIDGES, &Method::Direct);
    let before = executor.stats();
    let second = solve(&system, RIDGES, &Method::Direct);
    let moved = executor.stats().since(&before);
    assert_eq!(
        (first.t(), first.beta(), first.log_det()),
        (second.t(), second.beta(), second.log_det())
    );
    // The right-hand side of S, and β.
    assert_eq!(moved.bytes_to_device as usize, 2 * size_of_val(first.beta()));
    // It waits for the rows' verdict, their pivots, the factor, its pivots, b, β and t.
    assert!(moved.device_allocations == 0 && moved.waits <= 7, "{moved:?}");
}

#[test]
fn with_no_border_the_rows_are_solved_alone() {
    let plain = SaeShape { basis: Vec::new(), ..ragged(9, 2) }.framed(&[]);
    for executor in executors() {
        let solution =
            solve(&system(&executor, &plain, Form::ActiveAtoms), RIDGES, &Method::Direct);
        assert_solves(&solution, &plain, RIDGES);
    }
}

#[test]
fn what_is_not_positive_definite_is_named() {
    for executor in executors() {
        let outcome = scalar_outcome(&executor, &[[1.0, 1.0], [-1.0, 1.0], [0.0, 0.0]], 9.0);
        assert!(matches!(outcome, Outcome::RowNotPositiveDefinite { row: 1, .. }), "{outcome:?}");
        for (row, c) in
            [([1.0, 2.0], 3.0), ([1.0, 2.0], 4.0), ([1e-200, 1e200], 1.0), ([1.0, 1e200], 1.0)]
        {
            let outcome = scalar_outcome(&executor, &[row], c);
            assert!(matches!(outcome, Outcome::SchurNotPositiveDefinite), "{outcome:?}");
        }
    }
}

#[test]
fn the_border_may_be_longer_than_any_dense_matrix() {
    let (atoms, mut rng) = (25_000, Rng::new(1));
    let mut problem = ArrowProblem::plain(&vec![2; atoms]).unwrap();
    for atom in 1..atoms {
        problem
            .push_active_row(&[9.0], &[rng.signed()], &[atom - 1, atom], &rng.vector(4))
            .unwrap();
    }
    let system = ArrowSystem::new(&Executor::cpu(), &problem).unwrap();
    let direct = solve(&system, [0.0, 2.0], &Method::Direct);
    let check = Method::Pcg(Pcg::new().tolerance(1e-13).warm_start(direct.beta()));
    assert_eq!(solve(&system, [0.0, 2.0], &check).convergence().unwrap().iterations(), 0);
}
