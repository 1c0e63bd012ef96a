//! Runs the public entry points on a case, and holds each to the oracle.

use crate::lu_matrices::Float;
use crate::lu_oracle::{Case, Oracle, assert_bits, failures, plain_failure};
use gramlin_batched_lu::{CooperativeLUpp, Executor, RowInterchange, SingleLu};

fn interchange<T>(case: &Case<T>) -> RowInterchange {
    if case.plain.logical { RowInterchange::Logical } else { RowInterchange::Physical }
}

pub fn solver<T: Float>(exec: &Executor, case: &Case<T>) -> CooperativeLUpp<T> {
    let plain = case.plain;
    let lu = CooperativeLUpp::new(exec, plain.order, plain.layout)
        .row_interchange(interchange(case))
        .relative_pivot_threshold(plain.relative_pivot_threshold)
        .singular_floor(plain.singular_floor)
        .refuse_noise_pivots(plain.refuse_noise_pivots)
        .right_hand_sides(case.rhs_count);
    match case.rows_per_thread {
        Some(rows) => lu.rows_per_thread(rows),
        None => lu,
    }
}

/// What an output holds before a call.
pub fn stale<T: Float>(len: usize) -> Vec<T> {
    vec![T::nearest(77.0); len]
}

/// The factors, the pivots and the solutions of `solve_inplace`, once they are checked.
#[track_caller]
pub fn check_solve_inplace<T: Float>(
    exec: &Executor,
    oracle: &Oracle<T>,
) -> (Vec<T>, Vec<i32>, Vec<T>) {
    let (case, what) = (oracle.case, format!("solve_inplace on {exec:?}"));
    let (mut a, mut pivots, mut x) =
        (case.a.clone(), vec![-1; oracle.pivots.len()], case.b.clone());
    let status = solver(exec, case).solve_inplace(&mut a, &mut pivots, &mut x).expect(&what);
    oracle.assert_factors(&a, &pivots, &what);
    oracle.assert_solutions(&x, failures(status), &what);
    (a, pivots, x)
}

/// One entry point for each task that a back end has.
#[track_caller]
pub fn check_each_task<T: Float>(exec: &Executor, oracle: &Oracle<T>) {
    let (case, what) = (oracle.case, |entry| format!("{entry} on {exec:?}"));
    let (lu, (factors, pivots, _)) = (solver(exec, case), check_solve_inplace(exec, oracle));

    let mut x = stale(case.b.len());
    let status = lu.substitute(&factors, &pivots, &case.b, &mut x).unwrap();
    oracle.assert_solutions(&x, failures(status), &what("substitute"));

    let mut x = stale(case.b.len());
    let status = lu.solve_once(&case.a, &case.b, &mut x).unwrap();
    oracle.assert_solutions(&x, failures(status), &what("solve_once"));
}

/// All agree with the oracle, and so with each other.
#[track_caller]
fn check_every_entry_point<T: Float>(exec: &Executor, oracle: &Oracle<T>) {
    check_each_task(exec, oracle);
    let (case, what) = (oracle.case, |entry| format!("{entry} on {exec:?}"));
    let (lu, n) = (solver(exec, case), case.plain.order);

    let (mut a, mut pivots) = (case.a.clone(), vec![-1; oracle.pivots.len()]);
    let mut x = stale(case.b.len());
    let status = lu.solve(&mut a, &mut pivots, &case.b, &mut x).unwrap();
    oracle.assert_factors(&a, &pivots, &what("solve"));
    oracle.assert_solutions(&x, failures(status), &what("solve"));

    let (mut a, mut pivots) = (case.a.clone(), vec![-1; oracle.pivots.len()]);
    let status = lu.factorize(&mut a, &mut pivots).unwrap();
    oracle.assert_factors(&a, &pivots, &what("factorize"));
    assert_eq!(failures(status), oracle.factor_failures(), "{}, {case:?}", what("factorize"));

    let (mut x, factors) = (case.b.clone(), a.clone());
    let status = lu.substitute_inplace(&a, &pivots, &mut x).unwrap();
    oracle.assert_solutions(&x, failures(status), &what("substitute_inplace"));

    let columns = n / 2..n.min(n / 2 + 2);
    let canonical = case.with_canonical(columns.clone());
    let mut x = stale(canonical.b.len());
    let status = lu.substitute_canonical(&a, &pivots, columns, &mut x).unwrap();
    canonical.oracle().assert_solutions(&x, failures(status), &what("substitute_canonical"));
    assert_bits(&a, &factors, "the factors after substitutions");
}

/// Each system by itself, with no executor.
#[track_caller]
fn check_alone<T: Float>(oracle: &Oracle<T>) {
    let (case, plain) = (oracle.case, oracle.case.plain);
    let lu = SingleLu::new(plain.order, plain.layout)
        .row_interchange(interchange(case))
        .relative_pivot_threshold(plain.relative_pivot_threshold)
        .singular_floor(plain.singular_floor)
        .refuse_noise_pivots(plain.refuse_noise_pivots)
        .right_hand_sides(case.rhs_count);
    let (mut factors, mut pivots, mut x, mut failed) = (vec![], vec![], vec![], vec![]);
    for system in 0..case.systems {
        let [mut a, mut b] = [&case.a, &case.b].map(|all| case.part(all, system).to_vec());
        let (mut rows, mut again) = (vec![-1; plain.order], b.clone());
        let outcome = lu.solve_inplace(&mut a, &mut rows, &mut b).unwrap();
        assert_eq!(lu.substitute_inplace(&a, &rows, &mut again).unwrap(), outcome);
        assert_bits(&again, &b, format_args!("system {system} alone of {case:?}"));
        failed.extend(outcome.err().map(|why| (system, plain_failure(why))));
        factors.extend(a);
        pivots.extend(rows);
        x.extend(b);
    }
    oracle.assert_factors(&factors, &pivots, "alone");
    oracle.assert_solutions(&x, failed, "alone");
}

/// [`check_every_entry_point`] on each executor, and the solver for one system.
#[track_caller]
pub fn check_on<T: Float>(executors: &[Executor], case: &Case<T>) {
    let oracle = case.oracle();
    check_alone(&oracle);
    for exec in executors {
        check_every_entry_point(exec, &oracle);
    }
}
