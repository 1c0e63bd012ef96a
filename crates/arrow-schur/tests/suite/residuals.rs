//! Systems that are formed from residual blocks.

use crate::checks::every_method;
use gramlin_arrow_schur::internal::routes;
use gramlin_arrow_schur::{
    ArrowProblem, ArrowSystem, Damping, DeviceChoice, Error, Executor, Method, Pcg, Place,
    ResidualProblem, Solution,
};
use gramlin_cpu_reference::{PlainResiduals, mul};
use gramlin_testkit::arrow::{BundleShape, describe_residuals};
use gramlin_testkit::{assert_close_vector, column, device, executors, expect, for_all};
use proptest::collection::vec;
use proptest::prelude::*;

/// Rows and atoms of one size each.
pub fn uniform([rows, order]: [usize; 2], [atoms, size]: [usize; 2], window: usize) -> BundleShape {
    BundleShape {
        rows: vec![order; rows],
        atoms: vec![size; atoms],
        views: 4,
        window,
        links: 0,
        seed: 3,
    }
}

/// A long chain of atoms, whose S is factored as a sparse matrix.
pub fn chain() -> BundleShape {
    BundleShape { atoms: (0..45).map(|atom| 2 + atom % 4).collect(), ..uniform([45, 2], [0, 0], 3) }
}

pub fn ragged() -> BundleShape {
    let (rows, atoms) = (vec![3, 0, 1, 5, 2, 3], vec![4, 0, 19, 1, 6]);
    BundleShape { rows, atoms, views: 3, window: 5, links: 12, seed: 1 }
}

pub fn formed(executor: &Executor, plain: &PlainResiduals) -> ArrowSystem {
    ArrowSystem::from_residuals(executor, &describe_residuals(plain).unwrap()).unwrap()
}

#[track_caller]
pub fn undamped(system: &ArrowSystem, method: &Method) -> Solution {
    system.solve(Damping::default(), method).unwrap().into_solution().unwrap()
}

/// The step's entries that are not held, after checking that the others are 0.
#[track_caller]
pub fn free_part(solution: &Solution, plain: &PlainResiduals) -> Vec<f64> {
    let (step, free) = ([solution.t(), solution.beta()].concat(), plain.free());
    assert_eq!(step.len(), plain.row_sizes.iter().chain(&plain.atom_sizes).sum());
    assert!((0..step.len()).all(|at| free.contains(&at) || step[at] == 0.0));
    free.into_iter().map(|at| step[at]).collect()
}

/// Compares the step's decrease of ½‖r + Jx‖² with the predicted one.
#[track_caller]
pub fn assert_predicts(solution: &Solution, plain: &PlainResiduals) {
    let (residuals, moved) =
        (plain.residuals(), mul(plain.jacobian().as_ref(), &free_part(solution, plain)));
    let before: f64 = residuals.iter().map(|r| r * r / 2.0).sum();
    let after: f64 = residuals.iter().zip(moved).map(|(r, by)| (r + by).powi(2) / 2.0).sum();
    let expected = expect::scaled_vector(&[before - after], |_| before);
    assert_close_vector(&[solution.predicted_decrease()], &expected, 1e-12);
}

#[track_caller]
fn assert_minimizes(system: &ArrowSystem, plain: &PlainResiduals, methods: &[Method]) {
    let (whole, gradient) = plain.normal_equations();
    let expected = expect::spd_solve(&whole, -column(&gradient));
    for method in methods {
        let solution = undamped(system, method);
        assert_close_vector(&free_part(&solution, plain), &expected, 1e-12);
        assert_predicts(&solution, plain);
        if let Some(found) = solution.log_det() {
            assert_close_vector(&[found], &expect::log_det(&whole), 1e-10);
        }
    }
}

#[test]
fn small_problems_match_the_oracle() {
    let executors = executors();
    let sizes = || vec(0..6_usize, 1..6);
    let shapes = (sizes(), sizes(), 0..4_usize, 0..8_usize, any::<u64>());
    for_all(16, (shapes, any::<[bool; 2]>()), |((rows, atoms, views, links, seed), holds)| {
        let mut plain = BundleShape { rows, atoms, views, window: 5, links, seed }.generate(seed);
        plain.held_rows.extend(holds[0].then_some(plain.row_sizes.len() / 2));
        plain.held_atoms.extend(holds[1].then_some(plain.atom_sizes.len() / 2));
        for executor in &executors {
            assert_minimizes(&formed(executor, &plain), &plain, &every_method()[1..]);
        }
    });
}

#[test]
fn each_size_with_code_of_its_own_matches_the_oracle_with_and_without_a_formed_s() {
    for (order, size) in [(3, 9_usize), (9, 3), (3, 6), (5, 18)] {
        for (rows, atoms, forms_s) in [(4, 9, false), (16, 2, true)] {
            let plain = uniform([rows * size.div_ceil(9), order], [atoms, size], atoms).generate(1);
            let system = formed(&Executor::cpu(), &plain);
            assert!(
                order == 9 || routes(&system).unwrap() == [false, forms_s],
                "{order} {size} {rows}"
            );
            assert_minimizes(&system, &plain, &every_method());
        }
    }
}

#[test]
fn a_chain_is_factored_as_a_sparse_matrix() {
    let plain = chain().generate(1);
    for executor in executors() {
        let system = formed(&executor, &plain);
        assert!(routes(&system).unwrap()[0]);
        assert_minimizes(&system, &plain, &[Method::Direct]);
    }
}

#[test]
fn a_step_that_stops_early_still_predicts_its_decrease() {
    let plain = ragged().generate(1);
    for executor in executors() {
        let system = formed(&executor, &plain);
        let start = vec![1e-3; system.beta_dim()];
        for pcg in [Pcg::new().tolerance(0.3), Pcg::new().tolerance(0.3).warm_start(start)] {
            let outcome = system.solve(Damping::scaled(0.1), &Method::Pcg(pcg)).unwrap();
            assert_predicts(&outcome.into_solution().unwrap(), &plain);
        }
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let pcg = Method::Pcg(Pcg::new());
    for (shape, expected_routes) in [
        (uniform([3000, 3], [70, 9], 70), [false, false]),
        (uniform([4000, 3], [120, 9], 5), [true, true]),
    ] {
        let problem = describe_residuals(&shape.generate(1)).unwrap();
        let [one, three] = [1, 3].map(|threads| {
            let executor = Executor::builder().device(DeviceChoice::Cpu).threads(threads).build();
            let system = ArrowSystem::from_residuals(&executor.unwrap(), &problem).unwrap();
            assert_eq!(routes(&system).unwrap(), expected_routes);
            let direct = undamped(&system, &Method::Direct);
            // Conjugate gradients share no factorization with it, and accept its answer at once.
            let check = Pcg::new().tolerance(1e-12).warm_start(direct.beta());
            assert_eq!(
                undamped(&system, &Method::Pcg(check)).convergence().unwrap().iterations(),
                0
            );
            [direct, undamped(&system, &pcg)]
        });
        assert_eq!(one, three);
    }
}

#[test]
fn new_values_are_formed_in_place() {
    let [first, second] =
        [1, 2].map(|values| PlainResiduals { held_atoms: vec![3], ..ragged().generate(values) });
    for executor in executors() {
        let mut system = formed(&executor, &first);
        system
            .set_gradients(&vec![1.0; system.private_dim()], &vec![1.0; system.beta_dim()])
            .unwrap();
        system.replace_residuals(&describe_residuals(&second).unwrap()).unwrap();
        assert_minimizes(&system, &second, &[Method::Direct]);
        assert_eq!(
            undamped(&system, &Method::Direct),
            undamped(&formed(&executor, &second), &Method::Direct)
        );
    }
}

#[test]
fn only_the_values_and_the_gradients_go_up_again() {
    let (executor, plain) = (device(), uniform([20, 3], [4, 9], 4).generate(1));
    let problem = describe_residuals(&plain).unwrap();
    let mut system = ArrowSystem::from_residuals(&executor, &problem).unwrap();
    let before = executor.stats();
    system.replace_residuals(&problem).unwrap();
    let moved = executor.stats().since(&before);
    let lens = plain
        .blocks
        .iter()
        .map(|b| b.residual.len() + b.row_jacobian.len() + b.atom_jacobians.len());
    let gradients = system.private_dim() + system.beta_dim();
    assert_eq!(moved.bytes_to_device as usize, 8 * (lens.sum::<usize>() + gradients));
    assert_eq!(moved.bytes_to_host as usize, 8 * (20 * 9 + 4 * 81 + gradients));
    assert_eq!(moved.device_allocations, 0);
}

#[test]
fn products_with_s_keep_the_places_of_held_atoms() {
    let plain = PlainResiduals { held_atoms: vec![0], ..ragged().generate(1) };
    for executor in executors() {
        let system = formed(&executor, &plain);
        let diagonal = system.schur_diagonal(Damping::default()).unwrap();
        let unit: Vec<_> = (0..30).map(|at| f64::from(at < 4 || at == 9)).collect();
        let product = system.schur_mul(Damping::default(), &unit).unwrap();
        assert_eq!((&diagonal[..4], &product[..4]), (&[0.0; 4][..], &[0.0; 4][..]));
        assert_close_vector(&product[9..10], &diagonal[9..10], 1e-13);
    }
}

#[test]
fn bad_input_is_named_and_changes_nothing() {
    let place = |outcome: Result<(), Error>| match outcome {
        Err(Error::InvalidEntry { place, .. } | Error::NonFinite { place: Some(place), .. }) => {
            place
        }
        other => panic!("{other:?}"),
    };
    assert_eq!(place(ResidualProblem::new(&[1, 1025], &[]).map(drop)), Place::Row(1));
    assert!(matches!(ResidualProblem::new(&[], &[usize::MAX; 2]), Err(Error::TooLarge { .. })));
    let plain = ragged().generate(1);
    for executor in executors() {
        let mut problem = describe_residuals(&plain).unwrap();
        let mut system = ArrowSystem::from_residuals(&executor, &problem).unwrap();
        let (expected, next) =
            (undamped(&system, &Method::Direct), Place::Block(problem.nblocks()));
        assert_eq!(place(problem.push_block(1, Some(6), &[]).map(drop)), next);
        assert_eq!(place(problem.push_block(1, None, &[0, 5]).map(drop)), next);
        assert!(matches!(problem.push_block(usize::MAX, None, &[0]), Err(Error::TooLarge { .. })));
        assert!(problem.hold_atom(5).is_err() && problem.hold_row(6).is_err());
        system.replace_residuals(&problem).unwrap();

        for bad in [f64::NAN, f64::INFINITY, -1e200] {
            let mut spoilt = problem.clone();
            let outcome = spoilt.evaluate(&executor, |index, block| {
                if index == 4 || index == 9 {
                    block.residual[1] = bad;
                }
            });
            assert_eq!(matches!(outcome, Err(Error::NonFinite { .. })), !bad.is_finite());
            assert_eq!(place(outcome), Place::Block(4));
            assert_eq!(place(system.replace_residuals(&spoilt)), Place::Block(4));
        }
        let mut longer = problem.clone();
        longer.push_block(1, None, &[0]).unwrap();
        let unevaluated = ArrowSystem::from_residuals(&executor, &longer);
        assert!(matches!(unevaluated, Err(Error::InvalidArgument { .. })));
        let mut other = plain.clone();
        other.blocks.swap(0, 5);
        assert_eq!(
            place(system.replace_residuals(&describe_residuals(&other).unwrap())),
            Place::Block(0)
        );
        problem.hold_atom(2).unwrap();
        assert_eq!(place(system.replace_residuals(&problem)), Place::Index(2));
        let operands = ArrowProblem::plain(&[1]).unwrap();
        assert!(matches!(system.replace_values(&operands), Err(Error::InvalidArgument { .. })));
        let mut from_operands = ArrowSystem::new(&executor, &operands).unwrap();
        assert!(matches!(
            from_operands.replace_residuals(&problem),
            Err(Error::InvalidArgument { .. })
        ));
        assert_eq!(undamped(&system, &Method::Direct), expected);
    }
}
