//! Shapes that reach each of the device's kernels, and each edge of their windows and batches.

use crate::checks::{assert_back_substituted, assert_schur_mul};
use gramlin_arrow_schur::{ArrowSystem, Executor, Method, Outcome, Pcg, Preconditioner, Ridges};
use gramlin_cpu_reference::PlainArrow;
use gramlin_testkit::arrow::{Form, SaeShape, describe};
use gramlin_testkit::{
    Rng, Scaled, assert_close_vector, column, device, device_generations, expect,
};
use std::ops::RangeInclusive;

const RIDGES: [f64; 2] = [0.25, 0.5];

fn shape(rows: usize, orders: RangeInclusive<usize>, channels: usize, basis: &[usize]) -> SaeShape {
    SaeShape { rows, orders, active: 0..=4, channels, basis: basis.into(), seed: 7 }
}

/// Conjugate gradients bound only the norm of their error, so a small entry gets a typical one's.
fn iterate(beta: &[f64]) -> Scaled {
    let typical = column(beta).norm_l2() / (beta.len() as f64).sqrt();
    expect::scaled_vector(beta, |_| typical)
}

/// The product against the oracle, and then two iterations against the CPU's, which they follow
/// only if the right-hand side and the preconditioner are the same.
#[track_caller]
fn check(executor: &Executor, plain: &PlainArrow, form: Form) {
    let (problem, ridges) = (describe(plain, form).unwrap(), Ridges::new(RIDGES[0], RIDGES[1]));
    let system = ArrowSystem::new(executor, &problem).unwrap();
    let twin = ArrowSystem::new(&Executor::cpu(), &problem).unwrap();
    let x = Rng::new(1).vector(plain.beta_dim());
    assert_schur_mul(&system.schur_mul(ridges, &x).unwrap(), plain, RIDGES, &x);
    let [found, expected] = [&system, &twin].map(|system| system.schur_diagonal(ridges).unwrap());
    assert_close_vector(&found, &expected, 1e-11);
    for preconditioner in [Preconditioner::ScalarJacobi, Preconditioner::BlockJacobi] {
        let method = Method::Pcg(Pcg::new().preconditioner(preconditioner).max_iterations(2));
        let [found, expected] =
            [&system, &twin].map(|system| match system.solve(ridges, &method) {
                Ok(Outcome::Solved(solution) | Outcome::Unconverged(solution)) => solution,
                other => panic!("{other:?}"),
            });
        assert_close_vector(found.beta(), &iterate(expected.beta()), 1e-10);
        assert_back_substituted(&found, plain, RIDGES);
    }
}

#[test]
fn rows_that_fit_a_warp() {
    for channels in [1, 2, 33, 64] {
        check(&device(), &shape(40, 0..=4, channels, &[8, 8, 3, 8, 1]).sparse(), Form::Sparse);
    }
}

#[test]
fn rows_that_are_taller_or_wider_than_a_warp_holds() {
    for (orders, channels) in [(0..=5, 6), (1..=3, 65), (0..=9, 130), (31..=35, 3)] {
        check(&device(), &shape(9, orders, channels, &[2, 3, 1]).sparse(), Form::Sparse);
    }
}

#[test]
fn atoms_of_many_sizes() {
    // At 3 channels some patches span them all and others one. At 5 every one spans one.
    for (channels, basis) in [(3, &[16, 0, 9, 37, 11][..]), (5, &[16, 9, 37, 7]), (2, &[1; 12])] {
        check(&device(), &shape(30, 0..=3, channels, basis).sparse(), Form::Sparse);
    }
}

#[test]
fn frames_of_many_ranks() {
    let plain = shape(14, 0..=6, 70, &[3, 17, 1, 2, 9, 1]).framed(&[1, 3, 70, 33, 5, 1]);
    check(&device(), &plain, Form::ActiveAtoms);
    check(&device(), &shape(5, 32..=34, 2, &[1, 1]).framed(&[1, 2]), Form::ActiveAtoms);
}

#[test]
fn one_atom_that_every_row_uses() {
    let shape = SaeShape { active: 1..=1, ..shape(330, 1..=2, 6, &[6]) };
    check(&device(), &shape.sparse(), Form::Sparse);
    check(&device(), &shape.framed(&[3]), Form::ActiveAtoms);
}

#[test]
fn more_patches_than_the_card_takes_at_once() {
    let basis = [&[16][..], &[1; 6]].concat();
    check(&device(), &shape(6, 1..=2, 64, &basis).sparse(), Form::Sparse);
}

#[test]
fn no_rows_no_coupling_and_no_border() {
    let shapes = [
        shape(0, 1..=1, 4, &[2, 3]),
        shape(5, 0..=0, 4, &[2, 3]),
        SaeShape { active: 0..=0, ..shape(5, 1..=3, 4, &[2, 3]) },
        shape(5, 1..=3, 1, &[]),
    ];
    for shape in shapes {
        check(&device(), &shape.sparse(), Form::Sparse);
        check(&device(), &shape.with_identity_frames(), Form::ActiveAtoms);
    }
}

#[test]
fn every_generation_of_card() {
    let shape = shape(12, 0..=4, 10, &[4, 5, 6]);
    for executor in device_generations() {
        check(&executor, &shape.sparse(), Form::Sparse);
        check(&executor, &shape.framed(&[2, 10, 3]), Form::ActiveAtoms);
    }
}

#[test]
#[ignore = "full size, for a real GPU"]
fn the_size_of_the_benchmark() {
    let shape = SaeShape { active: 4..=4, ..shape(100_000, 4..=4, 64, &[8; 256]) };
    let plain = shape.sparse();
    let (problem, ridges) = (describe(&plain, Form::Sparse).unwrap(), Ridges::new(0.25, 0.5));
    let method = Method::Pcg(Pcg::new().tolerance(1e-11).max_iterations(1000));
    let [found, expected] = [device(), Executor::cpu()].map(|executor| {
        let system = ArrowSystem::new(&executor, &problem).unwrap();
        system.solve(ridges, &method).unwrap().into_solution().unwrap()
    });
    assert_close_vector(found.beta(), &iterate(expected.beta()), 1e-7);
    assert_back_substituted(&found, &plain, RIDGES);
}
