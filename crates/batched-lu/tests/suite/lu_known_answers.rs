//! Small LU systems whose answers can be worked out on paper. Matrices are column-major.

use crate::lu_entry_points::{check_on, check_solve_inplace, solver};
use crate::lu_oracle::{Case, assert_bits, conventions, failures};
use gramlin_batched_lu::{CooperativeLUpp, Executor, Layout};
use gramlin_cpu_reference::{LuFailure, PlainLu};
use gramlin_testkit::{assert_close_vector, executors};

fn plain(order: usize) -> PlainLu<f64> {
    PlainLu::new(order, Layout::ColMajor)
}

/// The pivots and the solution of one system that succeeds, or why it fails.
fn solve(
    exec: &Executor,
    plain: PlainLu<f64>,
    a: &[f64],
    b: &[f64],
) -> Result<(Vec<i32>, Vec<f64>), LuFailure> {
    let case = Case::copies(plain, 1, a, b);
    check_on(std::slice::from_ref(exec), &case);
    let oracle = case.oracle();
    let (_, pivots, x) = check_solve_inplace(exec, &oracle);
    oracle.failures.first().map_or(Ok((pivots, x)), |&(_, why)| Err(why))
}

#[test]
fn a_zero_in_the_corner_is_singular_only_if_the_whole_column_is_zero() {
    for exec in executors() {
        let solve = |a: [f64; 4]| solve(&exec, plain(2), &a, &[4.0, 9.0]);
        assert_eq!(solve([0.0, 0.0, 3.0, 5.0]), Err(LuFailure::Singular(0)));
        assert_eq!(solve([0.0, 3.0, 2.0, 0.0]), Ok((vec![1, 0], vec![3.0, 2.0])));
    }
}

#[test]
fn a_tie_after_a_swap_goes_to_the_lowest_position() {
    // The rows are (0, 1, 0), (0, 1, 1) and (1, 0, 0). The first swap puts row 0 below row 1.
    let a = [0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 1.0, 0.0];
    for exec in executors() {
        let found = solve(&exec, plain(3), &a, &[2.0, 5.0, 1.0]);
        assert_eq!(found, Ok((vec![2, 1, 0], vec![1.0, 2.0, 3.0])));
    }
}

#[test]
fn one_order_of_rows_in_three_notations() {
    // The rows are (2, 5, 2), (1, 2.5, 3.5) and (4, 2, 2).
    let (a, b) = ([2.0, 1.0, 4.0, 5.0, 2.5, 2.0, 2.0, 3.5, 2.0], [18.0, 16.5, 14.0]);
    for exec in executors() {
        for (logical, pivots, factors) in [
            (false, [2, 0, 1], [4.0, 0.5, 0.25, 2.0, 4.0, 0.5, 2.0, 1.0, 2.5]),
            (true, [1, 2, 0], [0.5, 0.25, 4.0, 4.0, 0.5, 2.0, 1.0, 2.5, 2.0]),
        ] {
            let case = Case::copies(PlainLu { logical, ..plain(3) }, 1, &a, &b);
            let expected = (factors.to_vec(), pivots.to_vec(), vec![1.0, 2.0, 3.0]);
            assert_eq!(check_solve_inplace(&exec, &case.oracle()), expected);
            let lu = solver(&exec, &case);
            assert_eq!(lu.pivots_to_lapack(&pivots).unwrap(), [3, 3, 3]);
            assert_eq!(lu.pivots_from_lapack(&[3, 3, 3]).unwrap(), pivots);
        }
    }
}

#[test]
fn the_row_major_layout_solves_with_the_transpose() {
    for exec in executors() {
        let found =
            solve(&exec, PlainLu::new(2, Layout::RowMajor), &[0.0, 4.0, 2.0, 0.0], &[4.0, 12.0]);
        assert_eq!(found, Ok((vec![1, 0], vec![6.0, 1.0])));
    }
}

#[test]
fn the_threshold_and_the_floor_are_inclusive() {
    for exec in executors() {
        let first_pivot = |relative_pivot_threshold, singular_floor| {
            let plain = PlainLu { relative_pivot_threshold, singular_floor, ..plain(2) };
            solve(&exec, plain, &[1.0, -4.0, 64.0, 0.0], &[1.0; 2]).map(|(pivots, _)| pivots[0])
        };
        assert_eq!(first_pivot(0.25, 1.0), Ok(0));
        assert_eq!(first_pivot(0.25_f64.next_up(), 1.0), Ok(1));
        assert_eq!(first_pivot(0.25, 1_f64.next_up()), Ok(1));
        assert_eq!(first_pivot(0.25, 4.0), Ok(1));
        assert_eq!(first_pivot(0.25, 4_f64.next_up()), Err(LuFailure::Singular(0)));
    }
}

#[test]
fn the_default_floor_is_the_smallest_normal_number() {
    let a = [f64::MIN_POSITIVE, f64::MIN_POSITIVE.next_down()];
    let narrow = [f32::MIN_POSITIVE, f32::MIN_POSITIVE.next_down()];
    for exec in executors() {
        let (mut x, mut y) = ([0.0; 2], [0.0; 2]);
        let statuses = [
            CooperativeLUpp::new(&exec, 1, Layout::ColMajor).solve_once(&a, &a, &mut x),
            CooperativeLUpp::new(&exec, 1, Layout::ColMajor).solve_once(&narrow, &narrow, &mut y),
        ];
        for status in statuses {
            assert_eq!(failures(status.unwrap()), [(1, LuFailure::Singular(0))]);
        }
        assert_eq!((x[0], y[0]), (1.0, 1.0));
    }
}

#[test]
fn a_zero_keeps_its_sign_whatever_the_padding() {
    // Every true update adds −0 to the last unknown. One more that added +0 would lose its sign.
    for exec in executors() {
        for n in [1, 2, 5, 7, 9, 17, 33] {
            let identity: Vec<_> = (0..n * n).map(|at| f64::from(at % (n + 1) == 0)).collect();
            let mut b = vec![0.0; n];
            b[n - 1] = -0.0;
            let (_, x) = solve(&exec, plain(n), &identity, &b).unwrap();
            assert_bits(&x, &b, n);
        }
    }
}

#[test]
fn three_right_hand_sides_alone_and_in_a_batch() {
    for exec in executors() {
        for (plain, systems) in conventions(2).into_iter().flat_map(|p| [(p, 1), (p, 5)]) {
            let case = Case::copies(
                plain,
                systems,
                &[2.0, 1.0, 1.0, 2.0],
                &[6.0, 9.0, 9.0, 12.0, 12.0, 15.0],
            );
            let (_, _, x) = check_solve_inplace(&exec, &case.oracle());
            assert_close_vector(&x, &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0].repeat(systems), 1e-15);
        }
    }
}

#[test]
fn order_zero_and_an_empty_batch_have_the_empty_answer() {
    for exec in executors() {
        for (n, layout) in [
            (0, Layout::ColMajor),
            (0, Layout::RowMajor),
            (3, Layout::ColMajor),
            (200, Layout::RowMajor),
        ] {
            let lu = CooperativeLUpp::<f64>::new(&exec, n, layout);
            let (mut a, mut pivots, b, mut x) = ([0.0; 0], [0; 0], [0.0; 0], [0.0; 0]);
            for status in [
                lu.factorize(&mut a, &mut pivots),
                lu.substitute(&a, &pivots, &b, &mut x),
                lu.substitute_inplace(&a, &pivots, &mut x),
                lu.substitute_canonical(&a, &pivots, 0..n, &mut x),
                lu.solve(&mut a, &mut pivots, &b, &mut x),
                lu.solve_inplace(&mut a, &mut pivots, &mut x),
                lu.solve_once(&a, &b, &mut x),
            ] {
                assert!(status.unwrap().is_ok());
            }
        }
        assert_eq!(exec.stats().launches, 0);
    }
}
