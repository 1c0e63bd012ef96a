//! When conjugate gradients stop, and the bits that they give.

use crate::checks::{assert_schur_mul, assert_solves, every_method, pcg_methods, solve, system};
use gramlin_arrow_schur::{
    ArrowSystem, DeviceChoice, Error, Executor, Method, Outcome, Pcg, Ridges, Solution, Stop,
};
use gramlin_cpu_reference::PlainArrow;
use gramlin_testkit::arrow::{Form, SaeShape};
use gramlin_testkit::{Rng, executors};

const RIDGES: [f64; 2] = [0.25, 0.5];

fn small() -> PlainArrow {
    SaeShape { rows: 9, orders: 1..=2, active: 2..=2, channels: 2, basis: vec![2; 3], seed: 5 }
        .sparse()
}

#[track_caller]
fn unconverged(system: &ArrowSystem, pcg: Pcg) -> Solution {
    let outcome = system.solve(Ridges::new(RIDGES[0], RIDGES[1]), &Method::Pcg(pcg)).unwrap();
    assert!(matches!(outcome.clone().into_solution(), Err(Error::NoConvergence { .. })));
    let Outcome::Unconverged(solution) = outcome else { panic!("{outcome:?}") };
    solution
}

#[test]
fn a_tolerance_beyond_rounding_stagnates_instead_of_spinning() {
    let plain = small();
    for executor in executors() {
        let system = system(&executor, &plain, Form::Sparse);
        let solution = unconverged(&system, Pcg::new().tolerance(0.0).max_iterations(usize::MAX));
        let convergence = solution.convergence().unwrap();
        assert_eq!(convergence.stop(), Stop::Stagnated);
        assert!(convergence.iterations() < 100 && convergence.relative_residual() < 1e-14);
        assert_solves(&solution, &plain, RIDGES);

        let solution = unconverged(&system, Pcg::new().max_iterations(0));
        let convergence = solution.convergence().unwrap();
        assert_eq!(
            (convergence.stop(), convergence.relative_residual()),
            (Stop::IterationLimit, 1.0)
        );
        assert_eq!(solution.beta(), [0.0; 12]);
    }
}

#[test]
fn a_start_that_is_worse_than_zero_is_not_taken() {
    let (plain, cold) = (small(), Pcg::new().tolerance(1e-10));
    for executor in executors() {
        let system = system(&executor, &plain, Form::Sparse);
        let expected = solve(&system, RIDGES, &Method::Pcg(cold.clone()));
        assert!(plain.relative_residual(RIDGES, expected.beta()) <= 1e-10);
        for far in [1e12, f64::MAX] {
            let warm = Method::Pcg(cold.clone().warm_start([far; 12]));
            assert_eq!(solve(&system, RIDGES, &warm), expected);
        }
    }
}

#[test]
fn zero_gradients_give_a_zero_step_from_any_start() {
    for executor in executors() {
        let mut system = system(&executor, &small(), Form::Sparse);
        system.set_gradients(&vec![0.0; system.private_dim()], &[0.0; 12]).unwrap();
        for pcg in [Pcg::new(), Pcg::new().warm_start([1.0; 12])] {
            let solution = solve(&system, RIDGES, &Method::Pcg(pcg));
            assert!(solution.t().iter().chain(solution.beta()).all(|&entry| entry == 0.0));
            assert_eq!(solution.convergence().unwrap().relative_residual(), 0.0);
        }
    }
}

#[test]
fn gradients_whose_squares_underflow_or_overflow_scale_the_step() {
    let plain = small();
    for executor in executors() {
        let mut system = system(&executor, &plain, Form::Sparse);
        let expected = every_method().map(|method| solve(&system, RIDGES, &method));
        for scale in [2.0_f64.powi(-900), 2.0_f64.powi(900)] {
            let scaled = |vector: &[f64]| vector.iter().map(|x| x * scale).collect::<Vec<_>>();
            system
                .set_gradients(&scaled(&plain.row_gradients()), &scaled(&plain.beta_gradient))
                .unwrap();
            for (method, expected) in every_method().iter().zip(&expected) {
                assert_eq!(solve(&system, RIDGES, method).beta(), scaled(expected.beta()));
            }
        }
    }
}

/// With no other coupling, blocks that are right leave nothing to iterate on.
#[test]
fn block_jacobi_is_exact_for_small_atoms_that_no_row_shares() {
    let shape = SaeShape {
        rows: 12,
        orders: 1..=3,
        active: 1..=1,
        channels: 4,
        basis: vec![8, 3],
        seed: 6,
    };
    let [_, block_jacobi] = pcg_methods();
    for executor in executors() {
        for (plain, form) in
            [(shape.sparse(), Form::Sparse), (shape.framed(&[3, 4]), Form::ActiveAtoms)]
        {
            let solution = solve(&system(&executor, &plain, form), RIDGES, &block_jacobi);
            assert_eq!(solution.convergence().unwrap().iterations(), 1);
        }
    }
}

#[test]
fn the_cpus_bits_do_not_depend_on_the_threads() {
    // Enough rows for several bands on one thread, and for one band on five.
    let shape = |rows| SaeShape {
        rows,
        orders: 0..=2,
        active: 1..=2,
        channels: 70,
        basis: vec![5, 8, 3, 9],
        seed: 7,
    };
    let lanes = [
        (shape(5000).sparse(), Form::Sparse),
        (shape(2500).framed(&[21, 16, 40, 9]), Form::ActiveAtoms),
    ];
    for (plain, form) in lanes {
        let x = Rng::new(8).vector(plain.beta_dim());
        let [one, two, five] = [1, 2, 5].map(|threads| {
            let executor = Executor::builder().device(DeviceChoice::Cpu).threads(threads);
            let system = system(&executor.build().unwrap(), &plain, form);
            let product = system.schur_mul(Ridges::new(RIDGES[0], RIDGES[1]), &x).unwrap();
            (product, unconverged(&system, Pcg::new().tolerance(0.0).max_iterations(2)))
        });
        assert!(one == two && one == five);
        assert_schur_mul(&one.0, &plain, RIDGES, &x);
    }
}
