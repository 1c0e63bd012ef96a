//! More right-hand sides and covariances from a kept factor.

use crate::checks::*;
use crate::residuals::{chain, formed, free_part, ragged, uniform};
use faer::Mat;
use gramlin_arrow_schur::{
    ArrowFactor, ArrowProblem, ArrowSystem, Damping, Error, Method, Place, Ridges, Unknown,
};
use gramlin_cpu_reference::{PlainResiduals, inverse};
use gramlin_testkit::arrow::{Form, SaeShape};
use gramlin_testkit::{Rng, assert_close_vector, column, executors, expect};

/// `places` has each unknown's entries in `whole`, or `None` for those that are held.
#[track_caller]
fn assert_covariances(
    factor: &ArrowFactor,
    whole: &Mat<f64>,
    chosen: &[Unknown],
    places: &[Vec<Option<usize>>],
) {
    let inverse = inverse(whole.as_ref()).unwrap();
    // As for a solution, with each column of the identity as the right-hand side.
    let reach = |i: usize| {
        (0..whole.nrows()).map(|j| inverse[(i, j)].abs() * whole[(j, j)].sqrt()).sum::<f64>()
    };
    let check = |found: &[f64], places: &[Option<usize>]| {
        let pairs: Vec<_> = places.iter().flat_map(|i| places.iter().map(|j| i.zip(*j))).collect();
        let values: Vec<_> = pairs.iter().map(|pair| pair.map_or(0.0, |at| inverse[at])).collect();
        let expected = expect::scaled_vector(&values, |at| {
            pairs[at].map_or(0.0, |(i, j)| reach(i) * reach(j))
        });
        assert_close_vector(found, &expected, 1e-13);
    };
    check(&factor.covariance(chosen).unwrap(), &places.concat());
    let marginals = factor.marginal_covariances(chosen).unwrap();
    assert_eq!(marginals.len(), places.len());
    marginals.iter().zip(places).for_each(|(found, places)| check(found, places));
}

#[test]
fn a_dense_and_a_sparse_factor_solve_again_and_give_covariances() {
    use Unknown::{Atom, Row};
    let chosen = [Row(3), Atom(4), Atom(0), Row(2), Row(1), Atom(2), Row(0), Row(3)];
    for shape in [ragged(), chain()] {
        let plain = PlainResiduals { held_rows: vec![2], held_atoms: vec![0], ..shape.generate(1) };
        let ((mut whole, _), free) = (plain.normal_equations(), plain.free());
        (0..free.len()).for_each(|at| whole[(at, at)] *= 1.5);
        let places = chosen.map(|unknown| {
            let range = match unknown {
                Row(row) => plain.row_range(row),
                Atom(atom) => plain.atom_range(atom),
            };
            range.map(|at| free.binary_search(&at).ok()).collect()
        });
        for executor in executors() {
            let system = formed(&executor, &plain);
            let factor = system.factor(Damping::scaled(0.5)).unwrap();
            assert_close_vector(&[factor.log_det()], &expect::log_det(&whole), 1e-10);
            let gradient = Rng::new(2).vector(system.private_dim() + system.beta_dim());
            let (rows, beta) = gradient.split_at(system.private_dim());
            let rhs: Vec<_> = free.iter().map(|&at| -gradient[at]).collect();
            let step = factor.solve(rows, beta).unwrap();
            assert_close_vector(
                &free_part(&step, &plain),
                &expect::spd_solve(&whole, column(&rhs)),
                1e-12,
            );
            assert_covariances(&factor, &whole, &chosen, &places);
        }
    }
}

#[test]
fn the_sparse_lane_has_covariances_for_an_atom_of_several_tiles() {
    let shape = SaeShape {
        rows: 6,
        orders: 2..=2,
        active: 1..=2,
        channels: 4,
        basis: vec![2, 35],
        seed: 5,
    };
    let plain = shape.sparse();
    let places = [(20..160).map(Some).collect(), (2..4).map(Some).collect()];
    for executor in executors() {
        let system = system(&executor, &plain, Form::Sparse);
        let factor = system.factor(Ridges::new(0.25, 0.5)).unwrap();
        assert_covariances(
            &factor,
            &plain.whole([0.25, 0.5]),
            &[Unknown::Atom(1), Unknown::Row(1)],
            &places,
        );
    }
}

#[test]
fn a_failed_pivot_names_its_atom_and_holding_that_mends_it() {
    // Dense within one panel, dense across panels, and sparse.
    for (shape, atom) in [(ragged(), 2), (uniform([60, 1], [12, 9], 12), 11), (chain(), 17)] {
        let mut plain = PlainResiduals { held_atoms: vec![0], ..shape.generate(1) };
        plain.blocks.retain(|block| !block.atoms.contains(&atom));
        for executor in executors() {
            let error = formed(&executor, &plain).factor(Damping::default()).unwrap_err();
            assert!(
                matches!(error, Error::InvalidEntry { place, .. } if place == Place::Index(atom)),
                "{error}"
            );
        }
        plain.held_atoms.push(atom);
        assert!(formed(&executors()[0], &plain).factor(Damping::default()).is_ok());
    }
}

#[test]
fn a_pivot_that_is_only_the_rounding_of_c_fails_in_a_sparse_factor_too() {
    let mut problem = ArrowProblem::plain(&[1; 200]).unwrap();
    for atom in 0..200 {
        problem.add_dense_block((atom, atom), &[1.0]).unwrap();
    }
    problem.push_active_row(&[1.0 + 64.0 * f64::EPSILON], &[1.0], &[77], &[1.0]).unwrap();
    for executor in executors() {
        let system = ArrowSystem::new(&executor, &problem).unwrap();
        let error = system.factor(Damping::default()).unwrap_err();
        assert!(matches!(error, Error::InvalidEntry { place: Place::Index(77), .. }), "{error}");
        assert!(
            system.solve(Damping::scaled(1e-6), &Method::Direct).unwrap().into_solution().is_ok()
        );
    }
}

#[test]
fn a_covariance_that_would_be_mostly_rounding_is_refused() {
    let mut problem = ArrowProblem::plain(&[1; 3]).unwrap();
    for atom in 0..3 {
        problem.add_dense_block((atom, atom), &[1.0]).unwrap();
    }
    problem.push_active_row(&[1.0 + 300.0 * f64::EPSILON], &[1.0], &[1], &[1.0]).unwrap();
    for executor in executors() {
        let system = ArrowSystem::new(&executor, &problem).unwrap();
        let error =
            system.factor(Damping::default()).unwrap().covariance(&[Unknown::Atom(1)]).unwrap_err();
        assert!(matches!(error, Error::InvalidEntry { place: Place::Index(1), .. }), "{error}");
    }
}

#[test]
fn bad_input_is_named() {
    let mut problem = ArrowProblem::plain(&[1]).unwrap();
    problem.push_dense_row(&[-1.0], &[1.0], &[0.0]).unwrap();
    for executor in executors() {
        let system = ArrowSystem::new(&executor, &problem).unwrap();
        let error = system.factor(Damping::default()).unwrap_err();
        assert!(matches!(error, Error::InvalidEntry { place: Place::Row(0), .. }), "{error}");
        let factor = system.factor(Ridges::new(2.0, 1.0)).unwrap();
        assert!(matches!(factor.solve(&[1.0; 2], &[1.0]), Err(Error::ShapeMismatch { .. })));
        assert!(matches!(factor.solve(&[1.0], &[f64::NAN]), Err(Error::NonFinite { .. })));
        for unknown in [Unknown::Atom(1), Unknown::Row(1)] {
            let error = factor.covariance(&[Unknown::Atom(0), unknown]).unwrap_err();
            assert!(matches!(error, Error::InvalidEntry { place: Place::Index(1), .. }), "{error}");
        }
        assert!(factor.covariance(&[]).unwrap().is_empty());
    }
}
