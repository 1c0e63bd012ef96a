//! `spd_solve`, on the CPU and on the device.

use crate::spd_matrices::{barely_definite, definite_kinds, diagonal, with_condition};
use gramlin_cpu_reference::{RATIO_LIMIT, solve_ratio};
use gramlin_linalg_gpu::faer::{Mat, MatRef, Scale, mat};
use gramlin_linalg_gpu::{Error, Executor, Place, Result, spd_solve};
use gramlin_testkit::{Rng, assert_close, device, device_generations, executors, expect, for_all};
use proptest::prelude::*;

/// One order for each factor kernel, and one for cuSOLVER.
const ROUTE_ORDERS: [usize; 4] = [3, 40, 70, 130];

fn solve_ones(exec: &Executor, a: &Mat<f64>) -> Result<Mat<f64>> {
    spd_solve(exec, a.as_ref(), Mat::ones(a.nrows(), 1).as_ref())
}

/// The error, which must be the same on every executor.
#[track_caller]
fn common_error(execs: &[Executor], solve: impl Fn(&Executor) -> Result<Mat<f64>>) -> Error {
    let error = solve(&execs[0]).unwrap_err();
    for exec in &execs[1..] {
        assert_eq!(solve(exec).unwrap_err(), error);
    }
    error
}

#[track_caller]
fn failed_pivot(execs: &[Executor], a: &Mat<f64>) -> usize {
    match common_error(execs, |exec| solve_ones(exec, a)) {
        Error::NotPositiveDefinite { pivot, .. } => pivot,
        error => panic!("{error}"),
    }
}

/// The identity, but for a pivot of exactly `pivot` against a diagonal entry near 1.
fn with_pivot_at(order: usize, index: usize, pivot: f64) -> Mat<f64> {
    let mut a = Mat::identity(order, order);
    (a[(index, 0)], a[(0, index)], a[(index, index)]) = (1.0, 1.0, 1.0 + pivot);
    a
}

#[test]
fn agrees_with_the_reference() {
    let execs = executors();
    for_all(24, (1..150_usize, 1..12_usize, any::<u64>()), |(order, count, seed)| {
        let mut rng = Rng::new(seed);
        let (a, b) = (with_condition(&mut rng, order, 1e3), rng.matrix(order, count));
        let expected = expect::spd_solve(&a, &b);
        for exec in &execs {
            assert_close(spd_solve(exec, a.as_ref(), b.as_ref()).unwrap(), &expected, 1e-14);
        }
    });
}

#[test]
fn every_card_solves_at_the_edges_of_each_route() {
    let mut rng = Rng::new(1);
    let execs = device_generations();
    for order in [16, 17, 32, 33, 64, 65, 127, 128, 129] {
        let (a, b) = (with_condition(&mut rng, order, 1e3), rng.matrix(order, 2));
        let expected = expect::spd_solve(&a, &b);
        for exec in &execs {
            assert_close(spd_solve(exec, a.as_ref(), b.as_ref()).unwrap(), &expected, 1e-14);
        }
    }
}

#[test]
fn meets_lapacks_ratio_for_each_kind() {
    let mut rng = Rng::new(2);
    let execs = executors();
    for order in [1, 2, 3, 5, 10, 50, 128, 129] {
        for (kind, a) in definite_kinds(&mut rng, order) {
            let b = &a * rng.matrix(order, 2);
            for exec in &execs {
                let x = spd_solve(exec, a.as_ref(), b.as_ref()).unwrap();
                let ratio = solve_ratio(a.as_ref(), x.as_ref(), b.as_ref());
                assert!(ratio < RATIO_LIMIT, "{kind}, order {order}: {ratio}");
            }
        }
    }
}

#[test]
fn a_barely_definite_matrix_is_solved_well_or_refused() {
    let mut rng = Rng::new(3);
    for exec in executors() {
        let mut solved = 0;
        for order in [2, 3, 5, 10, 50, 128, 129] {
            let a = barely_definite(&mut rng, order);
            let b = &a * rng.matrix(order, 2);
            match spd_solve(&exec, a.as_ref(), b.as_ref()) {
                Ok(x) => {
                    assert!(solve_ratio(a.as_ref(), x.as_ref(), b.as_ref()) < RATIO_LIMIT);
                    solved += 1;
                }
                Err(error) => {
                    assert!(matches!(error, Error::NotPositiveDefinite { .. }), "{error}")
                }
            }
        }
        assert!(solved > 0);
    }
}

#[test]
fn scale_does_not_matter() {
    let mut rng = Rng::new(4);
    let execs = executors();
    for order in ROUTE_ORDERS {
        let a = with_condition(&mut rng, order, 2.0);
        let x = Scale(0.01) * rng.matrix(order, 1);
        let expected = expect::solution(&a, &x);
        // The first is subnormal, so its reciprocal overflows and the right-hand side keeps 12 digits.
        for scale in [1e-309, 1.7e308] {
            let (a, b) = (Scale(scale) * &a, Scale(scale) * (&a * &x));
            for exec in &execs {
                assert_close(spd_solve(exec, a.as_ref(), b.as_ref()).unwrap(), &expected, 1e-11);
            }
        }
        // The pivot rule is relative to each column's own size.
        let sizes: Vec<f64> = (0..order).map(|i| if i % 2 == 0 { 1e150 } else { 1e-150 }).collect();
        let sizes = diagonal(&sizes);
        let (a, b) = (&sizes * &a * &sizes, &sizes * (&a * &x));
        for exec in &execs {
            assert_close(
                &sizes * spd_solve(exec, a.as_ref(), b.as_ref()).unwrap(),
                &expected,
                1e-14,
            );
        }
    }
}

#[test]
fn names_the_pivot_that_fails() {
    let mut rng = Rng::new(5);
    let execs = executors();
    assert_eq!(failed_pivot(&execs, &diagonal(&[9.0, -1.0, 4.0])), 1);
    assert_eq!(failed_pivot(&execs, &mat![[4.0, 6.0], [6.0, 9.0]]), 1);
    assert_eq!(failed_pivot(&execs, &mat![[1e-300, 1e300], [1e300, 1.0]]), 1);
    for order in [1, 2, 5, 50, 128, 129] {
        // A tiny entry would look like a lost pivot if the factorization stopped without its root.
        for size in [1.0, 1e-30] {
            let mut entries = vec![size; order];
            entries[order - 1] = 0.0;
            assert_eq!(failed_pivot(&execs, &diagonal(&entries)), order - 1);
        }

        let a = with_condition(&mut rng, order, 2.0);
        for zeroed in [0..1, order - 1..order, order / 2..order] {
            let kept = |i| if zeroed.contains(&i) { 0.0 } else { 1.0 };
            let a = Mat::from_fn(order, order, |i, j| kept(i) * kept(j) * a[(i, j)]);
            assert_eq!(failed_pivot(&execs, &a), zeroed.start);
        }
    }
}

#[test]
fn a_pivot_lost_in_rounding_fails() {
    let execs = executors();
    for order in ROUTE_ORDERS {
        let edge = 4.0 * order as f64 * f64::EPSILON;
        assert_eq!(failed_pivot(&execs, &with_pivot_at(order, order - 1, 0.9 * edge)), order - 1);
        for exec in &execs {
            solve_ones(exec, &with_pivot_at(order, order - 1, 1.1 * edge)).unwrap();
        }
    }
}

#[test]
fn a_tiny_pivot_is_named_before_a_later_negative_one() {
    let execs = executors();
    for (order, tiny) in [(3, 1), (40, 20), (130, 1), (300, 270)] {
        let mut a = with_pivot_at(order, tiny, f64::EPSILON);
        a[(order - 1, order - 1)] = -1.0;
        assert_eq!(failed_pivot(&execs, &a), tiny);
    }
}

#[test]
fn names_an_entry_that_is_not_finite() {
    let execs = executors();
    for order in [3, 40, 600] {
        let last = order - 1;
        for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
            for (row, column) in [(0, 0), (last, last), (last, 1), (1, last)] {
                let mut a = diagonal(&vec![5.0; order]);
                a[(row, column)] = bad;
                let error = common_error(&execs, |exec| solve_ones(exec, &a));
                let expected = Some(Place::Entry(row, column));
                assert!(
                    matches!(error, Error::NonFinite { place, .. } if place == expected),
                    "{error}"
                );
            }
        }
    }
    let (a, b) = (diagonal(&[1.0, 1.0]), mat![[1.0, 2.0, 3.0], [4.0, 5.0, f64::NAN]]);
    let error = common_error(&execs, |exec| spd_solve(exec, a.as_ref(), b.as_ref()));
    assert_eq!(error.to_string(), "NaN or infinity in the right-hand sides at row 1, column 2");
}

#[test]
fn a_solution_that_overflows_is_an_error() {
    let execs = executors();
    for order in ROUTE_ORDERS {
        let (a, b) = (diagonal(&vec![1e-300; order]), Mat::full(order, 2, 1e10));
        let error = common_error(&execs, |exec| spd_solve(exec, a.as_ref(), b.as_ref()));
        assert_eq!(error.to_string(), "NaN or infinity in the solution");
    }
}

#[test]
fn names_the_first_entry_that_is_not_symmetric() {
    let execs = executors();
    for scale in [1e-300, 1.0, 1e300] {
        let mut a = diagonal(&[scale; 50]);
        for entry in [(19, 20), (45, 18), (18, 49), (36, 35)] {
            a[entry] = 2e-8 * scale;
        }
        let error = common_error(&execs, |exec| solve_ones(exec, &a));
        assert!(matches!(error, Error::NotSymmetric { row: 45, column: 18, .. }), "{error}");
    }
}

#[test]
fn within_rounding_the_lower_triangle_is_used() {
    let mut rng = Rng::new(6);
    for exec in executors() {
        for order in ROUTE_ORDERS {
            let a = with_condition(&mut rng, order, 2.0);
            let nudged =
                Mat::from_fn(order, order, |i, j| a[(i, j)] + if i < j { 1e-9 } else { 0.0 });
            assert_eq!(solve_ones(&exec, &nudged), solve_ones(&exec, &a));
        }
    }
}

#[test]
fn takes_any_layout() {
    let (a, b) = (mat![[2.0, 1.0], [1.0, 2.0]], mat![[6.0, 9.0, 12.0], [9.0, 12.0, 15.0]]);
    let row_major = b.transpose().to_owned();
    let reversed = b.reverse_rows_and_cols().to_owned();
    let padded = Mat::from_fn(4, 5, |i, j| match (i, j) {
        (1..3, 1..4) => b[(i - 1, j - 1)],
        _ => f64::NAN,
    });
    let views = [
        b.as_ref(),
        row_major.transpose(),
        reversed.reverse_rows_and_cols(),
        padded.get(1..3, 1..4),
    ];
    for exec in executors() {
        for b in views {
            for a in [a.as_ref(), a.transpose(), a.reverse_rows_and_cols()] {
                let x = spd_solve(&exec, a, b).unwrap();
                assert_close(x, mat![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], 1e-14);
            }
        }
    }
}

#[test]
fn wrong_and_excessive_shapes_are_errors() {
    let execs = executors();
    let ones = |rows, columns| MatRef::from_repeated_ref(&1.0, rows, columns);
    let error = common_error(&execs, |exec| spd_solve(exec, ones(2, 3), ones(2, 1)));
    assert!(matches!(error, Error::ShapeMismatch { expected: 2, found: 3, .. }), "{error}");
    let error = common_error(&execs, |exec| spd_solve(exec, ones(2, 2), ones(5, 1)));
    assert!(matches!(error, Error::ShapeMismatch { expected: 2, found: 5, .. }), "{error}");
    let error = common_error(&execs, |exec| spd_solve(exec, ones(46_341, 46_341), ones(46_341, 1)));
    assert!(matches!(error, Error::TooLarge { limit: 46_340, .. }), "{error}");
    let error = common_error(&execs, |exec| spd_solve(exec, ones(1, 1), ones(1, usize::MAX)));
    assert!(matches!(error, Error::TooLarge { .. }), "{error}");
}

#[test]
fn empty_shapes_give_the_empty_answer() {
    for exec in executors() {
        for (order, count) in [(0, 0), (0, 3), (0, usize::MAX), (3, 0), (130, 0)] {
            let (a, b) =
                (Mat::identity(order, order), MatRef::from_repeated_ref(&0.0, order, count));
            assert_eq!(spd_solve(&exec, a.as_ref(), b).unwrap().shape(), (order, count));
        }
    }
}

fn check_quarters(exec: &Executor, order: usize, count: usize) {
    let b = Mat::from_fn(order, count, |i, j| (j * order + i) as f64);
    let x = spd_solve(exec, diagonal(&vec![4.0; order]).as_ref(), b.as_ref()).unwrap();
    assert_close(x, Scale(0.25) * b, 1e-15);
}

#[test]
fn many_right_hand_sides_and_a_large_order() {
    check_quarters(&Executor::cpu(), 3, 600_000);
    check_quarters(&device(), 3, 7_000);
    for exec in executors() {
        check_quarters(&exec, 1_200, 2);
    }
}

#[test]
fn scratch_does_not_grow_with_the_right_hand_sides() {
    let exec = device();
    check_quarters(&exec, 129, 8_200);
    let before = exec.stats().device_bytes;
    check_quarters(&exec, 129, 17_000);
    assert_eq!(exec.stats().device_bytes, before);
}

#[test]
#[ignore = "too slow for the simulator"]
fn full_sizes_on_the_device() {
    check_quarters(&device(), 3, 600_000);
    check_quarters(&device(), 128, 70_000);
    check_quarters(&device(), 3_000, 3_000);
}
