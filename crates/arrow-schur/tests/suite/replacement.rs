//! Which problems may replace a system's values.

use crate::checks::{assert_solves, every_method, in_each_form, solve, system};
use gramlin_arrow_schur::{ArrowProblem, ArrowSystem, Method};
use gramlin_cpu_reference::{Cross, PlainArrow};
use gramlin_testkit::arrow::{Form, SaeShape, describe};
use gramlin_testkit::{device, executors};

const RIDGES: [f64; 2] = [0.25, 0.5];

fn shape() -> SaeShape {
    SaeShape { rows: 6, orders: 2..=2, active: 2..=2, channels: 3, basis: vec![2, 17, 2], seed: 1 }
}

/// One unknown in each atom, rows as (q, atom), and blocks of ones.
fn tiny(atoms: &[usize], rows: &[(usize, usize)], blocks: &[(usize, usize)]) -> ArrowProblem {
    let mut problem = ArrowProblem::plain(atoms).unwrap();
    for &(order, atom) in rows {
        let block: &[f64] = if order == 1 { &[4.0] } else { &[4.0, 0.0, 0.0, 4.0] };
        let ones = vec![1.0; order];
        problem.push_active_row(block, &ones, &[atom], &ones).unwrap();
    }
    blocks.iter().for_each(|&atoms| problem.add_dense_block(atoms, &[1.0]).unwrap());
    problem
}

#[test]
fn another_structure_is_refused_and_nothing_is_lost() {
    let (rows, blocks) = ([(1, 0), (1, 1)], [(0, 0), (1, 1)]);
    let others = [
        (ArrowProblem::sparse(&[1, 1], 1).unwrap(), "other lane"),
        (tiny(&[1, 1, 1], &rows, &blocks), "number of atoms"),
        (tiny(&[1, 2], &[], &[]), "index 1: its shape is (1, 2), but was (1, 1)"),
        (tiny(&[1, 1], &rows[..1], &blocks), "number of rows"),
        (tiny(&[1, 1], &[(1, 0), (2, 1)], &blocks), "row 1: its length is 2, but was 1"),
        (tiny(&[1, 1], &[(1, 0), (1, 0)], &blocks), "row 1: it names atom 0, which was not"),
        (
            tiny(&[1, 1], &rows, &[(0, 0), (0, 1), (1, 0), (1, 1)]),
            "block 1: the system has no such",
        ),
        (tiny(&[1, 1], &rows, &blocks[..1]), "more or fewer blocks"),
    ];
    for executor in executors() {
        let mut system = ArrowSystem::new(&executor, &tiny(&[1, 1], &rows, &blocks)).unwrap();
        let state = |system: &ArrowSystem| {
            let solutions = every_method().map(|method| solve(system, RIDGES, &method));
            (solutions, system.bytes_uploaded(), format!("{:?}", system.report()))
        };
        let before = state(&system);
        for (other, words) in &others {
            let error = system.replace_values(other).unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
        }
        assert_eq!(state(&system), before);
    }
}

#[test]
fn other_atoms_in_a_row_and_lopsided_values_are_refused_in_both_lanes() {
    let reseeded = in_each_form(&SaeShape { seed: 2, ..shape() });
    for ((plain, form), (other, _)) in in_each_form(&shape()).into_iter().zip(reseeded).take(2) {
        let mut lopsided = plain.clone();
        lopsided.blocks[0].coupling[1] += 1.0;
        for executor in executors() {
            let mut system = system(&executor, &plain, form);
            for (bad, words) in [(&other, "active in it"), (&lopsided, "not symmetric")] {
                let error = system.replace_values(&describe(bad, form).unwrap()).unwrap_err();
                assert!(error.to_string().contains(words), "{error}");
            }
            assert_solves(&solve(&system, RIDGES, &Method::Direct), &plain, RIDGES);
        }
    }
}

#[test]
fn blocks_in_another_order_are_replaced_in_place() {
    for (mut plain, form) in in_each_form(&shape()) {
        let mut system = system(&device(), &plain, form);
        let (before, gradients) =
            (system.bytes_uploaded(), system.beta_dim() + system.private_dim());
        plain.blocks.reverse();
        system.replace_values(&describe(&plain, form).unwrap()).unwrap();
        assert_eq!(system.bytes_uploaded() - before, 8 * gradients);
        assert_solves(&solve(&system, RIDGES, &Method::Direct), &plain, RIDGES);
    }
}

/// B is zero at the first step of a fit that starts from β = 0.
#[test]
fn zeros_are_values_and_not_structure() {
    let plain = shape().framed(&[3, 1, 2]);
    let mut uncoupled = plain.clone();
    for row in &mut uncoupled.rows {
        if let Cross::Active { values, .. } = &mut row.cross {
            values.fill(0.0);
        }
    }
    for executor in executors() {
        for form in [Form::ActiveAtoms, Form::DenseSlabs] {
            let mut system = system(&executor, &uncoupled, form);
            let mut replace = |next: &PlainArrow| {
                system.replace_values(&describe(next, form).unwrap()).unwrap();
                assert_solves(&solve(&system, RIDGES, &Method::Direct), next, RIDGES);
            };
            replace(&plain);
            replace(&uncoupled);
        }
        let bordered = |off: f64| {
            let mut problem = ArrowProblem::plain(&[1, 1]).unwrap();
            problem.add_dense_border(&[4.0, off, off, 2.0]).unwrap();
            problem.set_beta_gradient(&[6.0, 4.0]).unwrap();
            problem
        };
        let mut system = ArrowSystem::new(&executor, &bordered(0.0)).unwrap();
        system.replace_values(&bordered(2.0)).unwrap();
        assert_eq!(solve(&system, [0.0; 2], &Method::Direct).beta(), [-1.0; 2]);
    }
}
