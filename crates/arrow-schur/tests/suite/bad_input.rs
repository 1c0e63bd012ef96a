//! Bad input gets a typed error that names its row or block, and changes nothing.

use crate::checks::{every_method, solve};
use gramlin_arrow_schur::{ArrowProblem, ArrowSystem, Error, Method, Pcg, Place, Result, Ridges};
use gramlin_testkit::executors;
use std::fmt::Debug;

const NAN: f64 = f64::NAN;
const EYE: [f64; 4] = [1.0, 0.0, 0.0, 1.0];

/// Atoms of 2 and 1 basis functions in 2 channels, with one row and one block of each kind.
fn sparse() -> ArrowProblem {
    let mut problem = ArrowProblem::sparse(&[2, 1], 2).unwrap();
    problem.push_sparse_row(&[6.0], &[1.0], &[(0, 0.5)], &[1.0, 2.0]).unwrap();
    problem.add_smooth_block(0, 2, &EYE).unwrap();
    problem.add_sparse_g_block((2, 2), (1, 1), &[2.0]).unwrap();
    problem
}

/// The same with ranks 1 and 2.
fn framed() -> ArrowProblem {
    let mut problem = ArrowProblem::framed(&[2, 1], &[1, 2]).unwrap();
    problem.push_dense_row(&[6.0], &[1.0], &[1.0, 0.5, 0.0, 0.0]).unwrap();
    problem.add_smooth_block(0, 2, &EYE).unwrap();
    problem.add_frame_block((1, 1), &[2.0], &EYE).unwrap();
    problem
}

#[track_caller]
fn assert_names<T: Debug>(outcome: Result<T>, expected: Place, words: &str) {
    let error = outcome.unwrap_err();
    match error {
        Error::NonFinite { place, .. } if words == "NaN" => assert_eq!(place, Some(expected)),
        Error::InvalidEntry { place, .. } => assert_eq!(place, expected, "{error}"),
        _ => panic!("{error:?}"),
    }
    assert!(error.to_string().contains(words), "{error}");
}

#[track_caller]
fn assert_unchanged(problem: &ArrowProblem, original: &ArrowProblem) {
    assert_eq!(format!("{:?}", problem.report()), format!("{:?}", original.report()));
    let [found, expected] = [problem, original].map(|problem| {
        solve(&ArrowSystem::new(&executors()[0], problem).unwrap(), [0.0; 2], &Method::Direct)
    });
    assert_eq!(found, expected);
}

#[test]
fn a_bad_sparse_row_is_named() {
    let mut problem = sparse();
    let mut refuse = |d: &[f64], g: &[f64], a_phi: &[(usize, f64)], l: &[f64], words| {
        assert_names(problem.push_sparse_row(d, g, a_phi, l), Place::Row(1), words);
    };
    let (one, l) = (&[1.0], &[1.0, 2.0]);
    refuse(one, one, &[(6, 1.0)], l, "base 6");
    refuse(one, one, &[(usize::MAX, 1.0)], l, "multiple of 2 below 6");
    refuse(one, one, &[(0, 1.0), (3, 1.0)], l, "base 3");
    refuse(one, one, &[], one, "local Jacobian at row 1: its length is 1, but must be 1 × 2");
    refuse(&EYE, one, &[], l, "row block at row 1: its length is 4");
    refuse(&[2.0, 1.0, 0.9, 2.0], l, &[], &EYE, "not symmetric: entry (1, 0) is 0.9");
    refuse(&[], &[0.0; 1025], &[], &[], "the limit is 1024");
    for bad in [NAN, f64::INFINITY] {
        refuse(&[bad], one, &[], l, "NaN");
        refuse(one, &[bad], &[], l, "NaN");
        refuse(one, one, &[(0, bad)], l, "NaN");
        refuse(one, one, &[], &[1.0, bad], "NaN");
        refuse(&[], &[], &[(0, bad)], &[], "NaN");
    }
    refuse(one, one, &[(0, 1.0), (4, f64::MAX), (4, f64::MAX)], l, "NaN");
    assert_names(problem.push_dense_row(one, one, &[]), Place::Row(1), "framed lane");
    assert_names(problem.push_active_row(one, one, &[], &[]), Place::Row(1), "framed lane");
    assert_unchanged(&problem, &sparse());
}

#[test]
fn a_bad_framed_row_is_named() {
    let (mut problem, one, row) = (framed(), &[1.0], Place::Row(1));
    assert_names(problem.push_dense_row(one, one, &[1.0; 3]), row, "is 3, but must be 1 × 4");
    assert_names(problem.push_dense_row(one, one, &[0.0, 0.0, NAN, 0.0]), row, "NaN");
    assert_names(problem.push_dense_row(&[], &[], &[1.0; 4]), row, "must be 0 × 4");
    assert_names(
        problem.push_active_row(one, one, &[2], &[1.0; 2]),
        row,
        "atom 2, but there are 2",
    );
    assert_names(problem.push_active_row(one, one, &[1, 0, 1], &[1.0; 6]), row, "1 comes twice");
    assert_names(problem.push_active_row(one, one, &[1], &[1.0; 4]), row, "must be 1 × 2");
    assert_names(problem.push_active_row(one, one, &[1], &[1.0, NAN]), row, "NaN");
    assert_names(problem.push_sparse_row(one, one, &[], &[]), row, "sparse lane");
    assert_unchanged(&problem, &framed());
}

#[test]
fn a_bad_block_is_named() {
    let (mut problem, one, block) = (sparse(), &[1.0], Place::Block(1));
    assert_names(problem.add_smooth_block(6, 1, one), block, "offset 6, but β has length 6");
    assert_names(problem.add_smooth_block(1, 1, one), block, "no basis function starts");
    assert_names(problem.add_smooth_block(4, 2, &EYE), block, "from number 2, but there are 3");
    assert_names(problem.add_smooth_block(0, usize::MAX, one), block, "its length is 1");
    assert_names(problem.add_smooth_block(0, 2, &[1.0, 0.5, 0.0, 1.0]), block, "not symmetric");
    assert_names(problem.add_smooth_block(0, 1, &[NAN]), block, "NaN");
    assert_names(problem.add_sparse_g_block((0, 3), (1, 1), one), block, "from number 3");
    assert_names(problem.add_sparse_g_block((usize::MAX, 0), (1, 1), one), block, "there are 3");
    assert_names(problem.add_sparse_g_block((0, 0), (2, 1), one), block, "must be 2 × 1");
    assert_names(problem.add_sparse_g_block((0, 0), (1, 1), &[NAN]), block, "NaN");
    assert_names(problem.add_frame_block((1, 1), one, &EYE), block, "framed lane");
    assert_unchanged(&problem, &sparse());

    let mut problem = framed();
    assert_names(problem.add_smooth_block(1, 2, &EYE), block, "ranks 1 and 2");
    assert_names(problem.add_frame_block((0, 2), one, one), block, "atom 2");
    assert_names(problem.add_frame_block((0, 1), one, &[1.0; 2]), block, "G of the frame block");
    assert_names(problem.add_frame_block((0, 1), &[1.0; 2], one), block, "W of the frame block");
    assert_names(problem.add_frame_block((1, 1), one, &[1.0, 0.0, 0.0, NAN]), block, "NaN");
    assert_names(problem.add_dense_block((0, 0), &EYE), block, "2 basis functions");
    assert_names(problem.add_dense_border(&[0.0; 16]), block, "2 basis functions");
    assert_names(problem.add_sparse_g_block((0, 0), (1, 1), one), block, "sparse lane");
    assert_unchanged(&problem, &framed());

    let lopsided = ArrowProblem::plain(&[1, 1]).unwrap().add_dense_border(&[1.0, 0.5, 0.0, 1.0]);
    assert_names(lopsided, Place::Block(0), "not symmetric");
}

#[test]
fn a_list_of_blocks_that_is_not_symmetric_is_named() {
    type Blocks<'a> = &'a [((usize, usize), &'a [f64], &'a [f64])];
    let (g, w): (&[f64], &[f64]) = (&[0.1, 0.2], &[0.6, 0.8]);
    let lists: [(Blocks, bool); 7] = [
        (&[((0, 1), g, w)], false),
        (&[((1, 0), g, w)], false),
        (&[((0, 1), g, w), ((1, 0), &[0.1, 0.2001], w)], false),
        (&[((0, 1), g, w), ((1, 0), g, w), ((1, 0), g, w)], false),
        (&[((0, 0), &[1.0, 0.5, 0.0, 1.0], &[1.0])], false),
        (&[((0, 1), g, w), ((1, 0), &[0.1, 0.2 + 1e-12], w)], true),
        (&[((0, 1), g, w), ((1, 0), &[0.2, 0.4], w), ((0, 1), g, w)], true),
    ];
    for executor in executors() {
        for (list, is_symmetric) in lists {
            let (mut sparse, mut framed) = (sparse(), framed());
            for &((a, b), g, w) in list {
                sparse.add_sparse_g_block((2 * a, 2 * b), (2 - a, 2 - b), g).unwrap();
                framed.add_frame_block((a, b), g, w).unwrap();
            }
            for outcome in [sparse, framed].map(|problem| ArrowSystem::new(&executor, &problem)) {
                match is_symmetric {
                    true => drop(outcome.unwrap()),
                    false => assert_names(outcome, Place::Block(1), "not symmetric"),
                }
            }
        }
        let mut problem = framed();
        problem.add_frame_block((0, 1), g, w).unwrap();
        problem.add_frame_block((1, 0), g, &[0.6, -0.8]).unwrap();
        assert_names(ArrowSystem::new(&executor, &problem), Place::Block(1), "entry (0, 3)");
    }
}

#[test]
fn a_huge_entry_does_not_hide_that_its_block_is_not_symmetric() {
    let block = [1e18, 0.0, 0.0, 0.0, 1.0, 0.5, 0.0, 0.0, 1.0];
    let mut sparse = ArrowProblem::sparse(&[3], 2).unwrap();
    sparse.add_sparse_g_block((0, 0), (3, 3), &block).unwrap();
    let mut plain = ArrowProblem::plain(&[3]).unwrap();
    plain.add_dense_block((0, 0), &block).unwrap();
    let mut framed = ArrowProblem::framed(&[3], &[2]).unwrap();
    framed.add_frame_block((0, 0), &block, &EYE).unwrap();
    for executor in executors() {
        assert_names(ArrowSystem::new(&executor, &framed), Place::Block(0), "entry (2, 4)");
        assert_names(ArrowSystem::new(&executor, &sparse), Place::Block(0), "entry (2, 4)");
        assert_names(ArrowSystem::new(&executor, &plain), Place::Block(0), "entry (1, 2)");
    }
}

/// Summing the hub's blocks again for each of its neighbours would take 10¹⁰ steps.
#[test]
fn an_atom_with_many_blocks_and_many_neighbours_is_checked_in_one_pass() {
    const SPOKES: usize = 100_000;
    let mut problem = ArrowProblem::plain(&vec![1; SPOKES + 1]).unwrap();
    for spoke in 1..=SPOKES {
        for (atoms, entry) in
            [((0, 0), 1.0), ((0, spoke), 1.0), ((spoke, 0), 0.5), ((spoke, 0), 0.5)]
        {
            problem.add_dense_block(atoms, &[entry]).unwrap();
        }
    }
    problem.add_dense_block((0, SPOKES), &[1.0]).unwrap();
    let outcome = ArrowSystem::new(&executors()[0], &problem);
    assert_names(outcome, Place::Block(4 * SPOKES - 3), "entry (0, 100000) is 2");
}

#[test]
fn sizes_and_sums_that_overflow_are_refused() {
    for sizes in [&[usize::MAX][..], &[1 << 30, 1 << 30], &[1, usize::MAX]] {
        let outcomes = [
            ArrowProblem::sparse(sizes, 2),
            ArrowProblem::framed(sizes, sizes),
            ArrowProblem::plain(sizes),
        ];
        assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(Error::TooLarge { .. }))));
    }
    assert!(matches!(ArrowProblem::sparse(&[0], usize::MAX), Err(Error::TooLarge { .. })));
    let uneven = ArrowProblem::framed(&[1, 1], &[1]);
    assert!(matches!(uneven, Err(Error::ShapeMismatch { expected: 2, found: 1, .. })));
    assert_names(ArrowProblem::framed(&[1, 1], &[1, 0]), Place::Index(1), "rank");

    let mut problem = sparse();
    (0..2).for_each(|_| problem.add_sparse_g_block((0, 0), (1, 1), &[f64::MAX]).unwrap());
    assert_names(ArrowSystem::new(&executors()[0], &problem), Place::Block(2), "NaN");
}

#[test]
fn bad_arguments_of_a_system_are_refused_and_it_still_works() {
    let (ridges, holed) = (Ridges::default(), [0.0, 0.0, NAN, 0.0, 0.0, 0.0]);
    let is_short = |error| matches!(error, Error::ShapeMismatch { expected: 6, found: 5, .. });
    assert!(is_short(sparse().set_beta_gradient(&[0.0; 5]).unwrap_err()));
    assert_names(sparse().set_beta_gradient(&holed), Place::Index(2), "NaN");
    for executor in executors() {
        let mut system = ArrowSystem::new(&executor, &sparse()).unwrap();
        let before = solve(&system, [0.0; 2], &Method::Direct);
        for bad in [-1.0, NAN, f64::INFINITY] {
            let mut errors =
                vec![system.solve(ridges, &Method::Pcg(Pcg::new().tolerance(bad))).unwrap_err()];
            for ridges in [Ridges::new(bad, 0.0), Ridges::new(0.0, bad)] {
                errors.push(system.schur_diagonal(ridges).unwrap_err());
                errors.push(system.solve_with_ladder(ridges, &Method::Direct).unwrap_err());
                errors.extend(
                    every_method().map(|method| system.solve(ridges, &method).unwrap_err()),
                );
            }
            assert!(errors.iter().all(|error| matches!(error, Error::InvalidArgument { .. })));
        }
        let from = |start: &[f64]| system.solve(ridges, &Method::Pcg(Pcg::new().warm_start(start)));
        assert!(is_short(from(&[0.0; 5]).unwrap_err()));
        assert_names(from(&holed), Place::Index(2), "NaN");
        assert!(is_short(system.schur_mul(ridges, &[0.0; 5]).unwrap_err()));
        assert_names(system.schur_mul(ridges, &holed), Place::Index(2), "NaN");
        assert!(is_short(system.set_gradients(&[0.0], &[0.0; 5]).unwrap_err()));
        assert!(matches!(
            system.set_gradients(&[0.0; 0], &[0.0; 6]),
            Err(Error::ShapeMismatch { .. })
        ));
        assert_names(system.set_gradients(&[0.0], &holed), Place::Index(2), "NaN");
        assert_names(system.set_gradients(&[NAN], &[0.0; 6]), Place::Index(0), "NaN");
        assert_eq!(solve(&system, [0.0; 2], &Method::Direct), before);
    }
}

#[test]
fn a_solution_that_overflows_is_an_error() {
    let mut problem = ArrowProblem::plain(&[1]).unwrap();
    problem.add_dense_border(&[1e-20]).unwrap();
    problem.set_beta_gradient(&[1e300]).unwrap();
    for executor in executors() {
        let system = ArrowSystem::new(&executor, &problem).unwrap();
        for method in every_method() {
            let outcome = system.solve(Ridges::default(), &method);
            assert!(matches!(outcome, Err(Error::NonFinite { place: None, .. })), "{outcome:?}");
        }
    }
}
