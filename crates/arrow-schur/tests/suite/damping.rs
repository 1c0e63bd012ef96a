//! Damping by λ times the diagonal, and by given diagonals.

use crate::checks::*;
use crate::residuals::{assert_predicts, formed, free_part, ragged};
use gramlin_arrow_schur::{
    ArrowProblem, ArrowSystem, Damping, Error, LadderOutcome, Method, Outcome, Place, Ridges,
};
use gramlin_cpu_reference::PlainResiduals;
use gramlin_testkit::arrow::{Form, SaeShape};
use gramlin_testkit::{Rng, assert_close_vector, column, device, executors, expect};

const RIDGES: [f64; 2] = [0.25, 0.5];

fn shape() -> SaeShape {
    SaeShape { rows: 9, orders: 0..=3, active: 0..=2, channels: 3, basis: vec![3, 1, 2], seed: 5 }
}

#[test]
fn every_method_solves_the_damped_system_in_both_lanes() {
    let ridges = Ridges::new(RIDGES[0], RIDGES[1]);
    for (plain, form) in in_each_form(&shape()).into_iter().take(2) {
        let (bare, private_dim) = (plain.whole([0.0; 2]), plain.row_gradients().len());
        let gradient = [plain.row_gradients(), plain.beta_gradient.clone()].concat();
        let given = Rng::new(1).weights(gradient.len());
        let clamped = (0..given.len()).map(|at| 0.3 * bare[(at, at)].clamp(1.0, 2.0)).collect();
        let (rows, beta) = given.split_at(private_dim);
        for (damping, added) in [
            (Damping::clamped(0.3, 1.0, 2.0), clamped),
            (Damping::diagonals(rows, beta), given.clone()),
        ] {
            let mut whole = plain.whole(RIDGES);
            added.iter().enumerate().for_each(|(at, entry)| whole[(at, at)] += entry);
            let expected = expect::spd_solve(&whole, -column(&gradient));
            for executor in executors() {
                let system = system(&executor, &plain, form);
                for method in every_method() {
                    let outcome = system.solve(damping.ridges(ridges), &method).unwrap();
                    let step = outcome.into_solution().unwrap();
                    assert_close_vector(&[step.t(), step.beta()].concat(), &expected, 1e-12);
                }
            }
        }
    }
}

#[test]
fn given_diagonals_skip_what_is_held() {
    let plain = PlainResiduals { held_rows: vec![2], held_atoms: vec![0], ..ragged().generate(1) };
    let ((mut whole, gradient), given) = (plain.normal_equations(), Rng::new(1).weights(14 + 30));
    plain
        .free()
        .into_iter()
        .enumerate()
        .for_each(|(at, unknown)| whole[(at, at)] += given[unknown]);
    for executor in executors() {
        let damping = Damping::diagonals(&given[..14], &given[14..]);
        let step = formed(&executor, &plain)
            .solve(damping, &Method::Direct)
            .unwrap()
            .into_solution()
            .unwrap();
        assert_close_vector(
            &free_part(&step, &plain),
            &expect::spd_solve(&whole, -column(&gradient)),
            1e-12,
        );
        assert_predicts(&step, &plain);
    }
}

#[test]
fn scaled_damping_uploads_no_more_than_a_ridge() {
    let executor = device();
    let system = system(&executor, &shape().sparse(), Form::Sparse);
    for method in every_method() {
        let [_, ridge, scaled] =
            [Ridges::new(1.0, 1.0).into(), Damping::default(), Damping::scaled(0.1)].map(
                |damping| {
                    let before = executor.stats();
                    assert!(matches!(system.solve(damping, &method), Ok(Outcome::Solved(_))));
                    executor.stats().since(&before).bytes_to_device
                },
            );
        assert_eq!(ridge, scaled);
    }
}

#[test]
fn the_ladder_climbs_from_the_damped_blocks() {
    // λ·|least| leaves the row at −0.05, which the rung that adds 0.1 mends.
    let mut problem = ArrowProblem::plain(&[1]).unwrap();
    problem.push_dense_row(&[-3.05], &[1.0], &[0.0]).unwrap();
    problem.add_dense_border(&[1.0]).unwrap();
    for executor in executors() {
        let (system, damping) =
            (ArrowSystem::new(&executor, &problem).unwrap(), Damping::clamped(1.5, 2.0, 9.0));
        for method in every_method() {
            let outcome = system.solve(damping, &method).unwrap();
            let Outcome::RowNotPositiveDefinite { mending_ridge, .. } = outcome else {
                panic!("{outcome:?}")
            };
            assert_close_vector(&[mending_ridge], &[0.05], 1e-13);
            let climbed = system.solve_with_ladder(damping, &method).unwrap();
            assert!(
                matches!(climbed, LadderOutcome::Held { rung: 8, attempts: 2, .. }),
                "{climbed:?}"
            );
            assert_close_vector(climbed.into_solution().unwrap().t(), &[-20.0], 1e-13);
        }
    }
}

#[test]
fn bad_damping_is_refused() {
    let mut problem = ArrowProblem::plain(&[2]).unwrap();
    problem.push_dense_row(&[1e300], &[1.0], &[]).unwrap();
    for executor in executors() {
        let system = ArrowSystem::new(&executor, &problem).unwrap();
        let refusal = |damping: Damping| system.solve(damping, &Method::Direct).unwrap_err();
        for damping in [
            Damping::scaled(-1.0),
            Damping::scaled(f64::NAN),
            Damping::clamped(1.0, -1.0, 1.0),
            Damping::clamped(1.0, 2.0, 1.0),
            Damping::clamped(1.0, 2.0, f64::NAN),
            Damping::scaled(1.0).ridges(Ridges::new(-1.0, 0.0)),
        ] {
            assert!(matches!(refusal(damping), Error::InvalidArgument { .. }), "{damping:?}");
        }
        assert!(matches!(
            refusal(Damping::clamped(1e10, 0.0, f64::INFINITY)),
            Error::NonFinite { .. }
        ));
        assert!(matches!(refusal(Damping::diagonals(&[1.0], &[1.0])), Error::ShapeMismatch { .. }));
        assert!(matches!(
            refusal(Damping::diagonals(&[f64::NAN], &[1.0; 2])),
            Error::NonFinite { .. }
        ));
        let negative = refusal(Damping::diagonals(&[1.0], &[1.0, -1.0]));
        assert!(matches!(negative, Error::InvalidEntry { place: Place::Index(1), .. }));
    }
}
