//! What is not positive definite, and the ladder that mends it.

use crate::checks::{assert_solves, every_method, pcg_methods, solve, system};
use gramlin_arrow_schur::{
    ArrowProblem, ArrowSystem, Error, Executor, LadderOutcome, Method, Outcome, Pcg, Place, Ridges,
};
use gramlin_testkit::arrow::{Form, SaeShape};
use gramlin_testkit::{device, executors};

/// Rows of order 2 with these blocks, each on an earlier atom than the last, and C = `c` · I.
fn with_rows(executor: &Executor, blocks: &[[f64; 4]], c: f64) -> ArrowSystem {
    let mut problem = ArrowProblem::sparse(&vec![1; blocks.len()], 1).unwrap();
    for (block, atom) in blocks.iter().zip((0..blocks.len()).rev()) {
        problem.push_sparse_row(block, &[1.0, 2.0], &[(atom, 1e-3)], &[1.0, 1.0]).unwrap();
        problem.add_smooth_block(atom, 1, &[c]).unwrap();
    }
    ArrowSystem::new(executor, &problem).unwrap()
}

/// The rung that held, and the attempts that it took.
#[track_caller]
fn climb(system: &ArrowSystem, base: Ridges, method: &Method) -> (usize, usize) {
    let climbed = system.solve_with_ladder(base, method).unwrap();
    let LadderOutcome::Held { rung, ridges, attempts, outcome, .. } = climbed else {
        panic!("{climbed:?}");
    };
    let step = if rung == 0 { 0.0 } else { format!("1e{}", rung as i32 - 9).parse().unwrap() };
    assert_eq!(ridges, Ridges::new(base.t() + step, base.beta() + step));
    assert_eq!(outcome, system.solve(ridges, method).unwrap());
    (rung, attempts)
}

const SOUND: [f64; 4] = [2.0, 1.0, 1.0, 2.0];

#[test]
fn the_first_failed_row_is_named_with_a_ridge_that_mends_it() {
    for executor in executors() {
        for bad in [[1.0, 3.0, 3.0, 1.0], [1.0; 4], [0.0; 4], [-5.0, 0.0, 0.0, 1e9]] {
            let system = with_rows(&executor, &[SOUND, bad, SOUND, bad], 1.0);
            for method in every_method() {
                let outcome = system.solve(Ridges::default(), &method).unwrap();
                let Outcome::RowNotPositiveDefinite { row: 1, mending_ridge, .. } = outcome else {
                    panic!("{outcome:?}");
                };
                assert!((mending_ridge - (bad[1] - bad[0])).abs() < 1e-4, "{mending_ridge}");
                let mended = system.solve(Ridges::new(mending_ridge, 0.0), &method);
                assert!(!matches!(mended, Ok(Outcome::RowNotPositiveDefinite { .. })));
            }
            let error = system.schur_diagonal(Ridges::default()).unwrap_err();
            assert!(matches!(error, Error::InvalidEntry { place: Place::Row(1), .. }), "{error}");
        }
    }
}

#[test]
fn the_lowest_rung_that_holds_is_found() {
    // Its least eigenvalue is near −0.044, though Gershgorin's bound is −9.
    let skewed = [1.0, 10.0, 10.0, 95.75];
    let negative = |entry| [entry, 0.0, 0.0, 1.0];
    for executor in executors() {
        for (rows, c, base, expected) in [
            ([SOUND, SOUND], 1.0, 0.0, (0, 1)),
            ([SOUND, SOUND], -5e-6, 0.0, (4, 5)),
            ([SOUND, skewed], 1.0, 0.0, (8, 2)),
            ([SOUND, skewed], 1.0, 0.04, (7, 2)),
            ([negative(-0.5), negative(-50.0)], 1.0, 0.0, (11, 3)),
            ([negative(-0.5), SOUND], -50.0, 0.0, (11, 4)),
            ([negative(-5e12), SOUND], 1.0, 0.0, (22, 2)),
        ] {
            let system = with_rows(&executor, &rows, c);
            for method in every_method() {
                assert_eq!(climb(&system, Ridges::new(base, 0.0), &method), expected, "{rows:?}");
            }
        }
    }
}

#[test]
fn a_spent_ladder_says_what_failed_last() {
    for executor in executors() {
        for method in every_method() {
            let spend = |rows, c| {
                with_rows(&executor, rows, c).solve_with_ladder(Ridges::default(), &method).unwrap()
            };
            let by_row = spend(&[SOUND, [-1e14, 0.0, 0.0, 1.0]], 1.0);
            let LadderOutcome::Spent { attempts: 2, outcome, .. } = &by_row else {
                panic!("{by_row:?}")
            };
            assert!(matches!(outcome, Outcome::RowNotPositiveDefinite { row: 1, .. }));
            let by_schur = spend(&[SOUND], -1e14);
            let LadderOutcome::Spent { attempts: 23, outcome, .. } = &by_schur else {
                panic!("{by_schur:?}")
            };
            assert_eq!(*outcome, Outcome::SchurNotPositiveDefinite);
            assert!(by_row.into_solution().is_err() && by_schur.into_solution().is_err());
        }
    }
}

#[test]
fn negative_curvature_is_found_where_the_preconditioner_is_sound() {
    let mut problem = ArrowProblem::plain(&[1, 1]).unwrap();
    problem.add_dense_border(&[1.0, 3.0, 3.0, 1.0]).unwrap();
    problem.set_beta_gradient(&[1.0, 0.0]).unwrap();
    for executor in executors() {
        let system = ArrowSystem::new(&executor, &problem).unwrap();
        for method in pcg_methods() {
            assert_eq!(
                system.solve(Ridges::default(), &method),
                Ok(Outcome::SchurNotPositiveDefinite)
            );
            assert_eq!(climb(&system, Ridges::default(), &method), (10, 11));
        }
        let hurried = Method::Pcg(Pcg::new().max_iterations(1));
        let held = system.solve_with_ladder(Ridges::new(0.0, 5.0), &hurried).unwrap();
        assert!(matches!(
            held,
            LadderOutcome::Held { rung: 0, outcome: Outcome::Unconverged(_), .. }
        ));
    }
}

#[test]
fn a_ladder_of_several_rungs_uploads_no_operand() {
    let shape = SaeShape {
        rows: 20,
        orders: 2..=2,
        active: 1..=2,
        channels: 2,
        basis: vec![2; 3],
        seed: 4,
    };
    let executor = device();
    for (mut plain, form) in
        [(shape.sparse(), Form::Sparse), (shape.framed(&[1, 2, 2]), Form::ActiveAtoms)]
    {
        // An atom that no row uses, with a slightly negative diagonal.
        let offset = plain.beta_dim();
        plain.atoms.push(gramlin_cpu_reference::Atom { offset, basis: 1, channels: 2 });
        plain.smooth_blocks.push((3, vec![-5e-6]));
        plain.beta_gradient.extend([1e-6; 2]);
        let system = system(&executor, &plain, form);
        let uploaded = system.bytes_uploaded();
        for method in every_method() {
            let before = executor.stats();
            let climbed = system.solve_with_ladder(Ridges::default(), &method).unwrap();
            assert!(
                matches!(climbed, LadderOutcome::Held { rung: 4, attempts: 5, .. }),
                "{climbed:?}"
            );
            let sent = executor.stats().since(&before).bytes_to_device as usize;
            let vectors = if method == Method::Direct { 5 * 8 * plain.beta_dim() } else { 0 };
            assert!(sent <= vectors, "{sent} bytes for {method:?}");
            assert_eq!(climbed.into_solution().unwrap(), solve(&system, [1e-5; 2], &method));
            assert_solves(&solve(&system, [1e-5; 2], &method), &plain, [1e-5; 2]);
        }
        assert_eq!(system.bytes_uploaded(), uploaded);
    }
}
