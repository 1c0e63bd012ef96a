//! LU systems that fail among ones that do not.

use crate::lu_entry_points::{check_each_task, check_on, check_solve_inplace, solver, stale};
use crate::lu_matrices::{Entries, Float};
use crate::lu_oracle::{Case, assert_bits, conventions, failures};
use gramlin_batched_lu::Layout;
use gramlin_cpu_reference::{LuFailure, PlainLu};
use gramlin_testkit::executors;

#[test]
fn a_singular_system_leaves_its_neighbours_bits_alone() {
    for exec in executors() {
        for (systems, bad) in [(1, 0), (3, 1), (1000, 617)] {
            let regular =
                Case::random(PlainLu::new(2, Layout::ColMajor), systems, 1, &[Entries::Uniform]);
            let mut case = regular.clone();
            case.matrix_mut(bad).copy_from_slice(&[1.0, 2.0, 2.0, 4.0]);
            let oracle = case.oracle();
            assert_eq!(oracle.failures, [(bad, LuFailure::Singular(1))]);
            let (_, _, mut expected) = check_solve_inplace(&exec, &regular.oracle());
            expected[2 * bad..][..2].fill(f64::NAN);
            assert_bits(&check_solve_inplace(&exec, &oracle).2, &expected, systems);
        }
    }
}

/// Every second system is spoilt, each in a way of its own.
fn check_spoilt_neighbours<T: Float>(orders: &[usize]) {
    use LuFailure::{NonFiniteMatrix, NonFiniteSolution, Singular};
    let executors = executors();
    for (index, &n) in orders.iter().enumerate() {
        let mut case = Case::random(conventions::<T>(n)[index % 4], 13, 2, &[Entries::Uniform]);
        case.matrix_mut(1)[n / 2 * n..][..n].fill(T::nearest(-0.0));
        case.matrix_mut(3)[n - 1] = T::nearest(f64::INFINITY);
        case.matrix_mut(5)[n * n - n] = T::nearest(f64::NAN);
        case.matrix_mut(7).fill(T::nearest(f64::NAN));
        case.b[9 * 2 * n + n] = T::nearest(f64::NEG_INFINITY);
        // Finite operands, of which the solution overflows.
        let root = T::nearest(T::MIN_POSITIVE.into().sqrt());
        case.matrix_mut(11).iter_mut().for_each(|entry| *entry = *entry * root);
        case.b[11 * 2 * n] = T::nearest(1.0) / T::MIN_POSITIVE;
        let expected = [
            (1, Singular(n / 2)),
            (3, NonFiniteMatrix(0)),
            (5, NonFiniteMatrix(n - 1)),
            (7, NonFiniteMatrix(0)),
            (9, NonFiniteSolution),
            (11, NonFiniteSolution),
        ];
        let oracle = case.oracle();
        assert_eq!(oracle.failures, expected, "{case:?}");
        executors.iter().for_each(|exec| check_each_task(exec, &oracle));
    }
}

#[test]
fn each_failure_has_its_own_status_and_spares_its_neighbours() {
    check_spoilt_neighbours::<f64>(&[1, 2, 4, 6, 9, 12, 17, 25, 33, 50]);
    check_spoilt_neighbours::<f32>(&[3, 7, 10, 19, 35]);
}

#[test]
fn a_nan_or_an_infinity_anywhere_is_reported() {
    let executors = executors();
    for (n, rows_per_thread) in [(3, None), (5, Some(2)), (11, None)] {
        for (special, plain) in [f64::NAN, f64::INFINITY].into_iter().zip(conventions(n)) {
            let plain = PlainLu { relative_pivot_threshold: 0.1, ..plain };
            let mut case = Case::random(plain, n * n, 1, &[Entries::Uniform, Entries::SignedZeros]);
            case.rows_per_thread = rows_per_thread;
            (0..n * n).for_each(|system| case.matrix_mut(system)[system] = special);
            let reported = case.oracle().failures;
            let reported =
                reported.iter().filter(|(_, why)| matches!(why, LuFailure::NonFiniteMatrix(_)));
            assert_eq!(reported.count(), n * n, "{case:?}");
            check_on(&executors, &case);
        }
    }
}

#[test]
fn pivots_that_are_no_permutation_fail_only_their_system() {
    let executors = executors();
    for (index, n) in [2, 3, 8, 12, 19, 33, 50, 70].into_iter().enumerate() {
        let case = Case::random(conventions::<f64>(n)[index % 4], 8, 1, &[Entries::Uniform]);
        let mut oracle = case.oracle();
        let (repeated, wrapped) = (oracle.pivots[0], oracle.pivots[3 * n - 1] + 256);
        for (system, bad) in
            [(0, repeated), (2, wrapped), (3, -1), (4, n as i32), (6, i32::MIN), (7, i32::MAX)]
        {
            oracle.pivots[system * n + n - 1] = bad;
            oracle.x[system * n..][..n].fill(f64::NAN);
            oracle.failures.push((system, LuFailure::InvalidPivots));
        }
        for exec in &executors {
            let mut x = stale(case.b.len());
            let status =
                solver(exec, &case).substitute(&oracle.factors, &oracle.pivots, &case.b, &mut x);
            oracle.assert_solutions(&x, failures(status.unwrap()), &format!("{exec:?}"));
        }
    }
}
