//! `spd_solve_or_qr`, on the CPU and on the device.

use crate::placed::{Placed, arrangements};
use crate::spd_matrices::{diagonal, with_condition};
use gramlin_cpu_reference::{RATIO_LIMIT, solve_ratio};
use gramlin_linalg_gpu::faer::{Mat, Scale, mat};
use gramlin_linalg_gpu::{Error, Executor, SolveRoute, spd_solve, spd_solve_or_qr};
use gramlin_testkit::{Rng, assert_close, assert_same_bits, executors, for_all};
use proptest::prelude::*;

/// Exactly symmetric, with these eigenvalues.
fn with_spectrum(rng: &mut Rng, values: &[f64]) -> Mat<f64> {
    let q = rng.matrix(values.len(), values.len()).qr().compute_Q();
    let a = &q * diagonal(values) * q.transpose();
    Mat::from_fn(a.nrows(), a.nrows(), |i, j| a[(i.max(j), i.min(j))])
}

/// −1, 2, −3 and so on for `rank` entries, and then zeros.
fn alternating(order: usize, rank: usize) -> Vec<f64> {
    (1..=order).map(|k| f64::from(k <= rank) * k as f64 * (-1.0_f64).powi(k as i32)).collect()
}

#[test]
fn solves_an_indefinite_system_and_says_so() {
    let execs = executors();
    let order = prop_oneof![3 => 1..50_usize, 1 => 129..135_usize];
    for_all(20, (order, 0..4_usize, arrangements(), any::<u64>()), |(order, count, at, seed)| {
        let mut rng = Rng::new(seed);
        let (a, b) =
            (with_spectrum(&mut rng, &alternating(order, order)), rng.matrix(order, count));
        for exec in &execs {
            let Err(Error::NotPositiveDefinite { pivot: failed, .. }) = spd_solve(exec, &a, &b)
            else {
                panic!("nothing falls back unless asked");
            };
            let [placed_a, placed_b] = [&a, &b].map(|matrix| Placed::one(&execs[1], at, matrix));
            let (x, route) = spd_solve_or_qr(exec, placed_a.view(), placed_b.view()).unwrap();
            assert!(matches!(route, SolveRoute::PivotedQr { pivot, .. } if pivot == failed));
            assert!(solve_ratio(a.as_ref(), x.as_ref(), b.as_ref()) < RATIO_LIMIT);
        }
    });
}

#[test]
fn a_definite_system_takes_the_usual_route() {
    let mut rng = Rng::new(1);
    for exec in executors() {
        for order in [0, 7] {
            let (a, b) = (with_condition(&mut rng, order, 1e3), rng.matrix(order, 2));
            let (x, route) = spd_solve_or_qr(&exec, &a, &b).unwrap();
            assert_eq!(route, SolveRoute::Cholesky);
            assert_same_bits(x, spd_solve(&exec, &a, &b).unwrap());
        }
    }
}

#[track_caller]
fn rank_found(exec: &Executor, a: &Mat<f64>) -> usize {
    // A right-hand side in the range changes nothing: the solution is still not unique.
    match spd_solve_or_qr(exec, a, a.get(.., ..1)) {
        Err(Error::Singular { pivot, .. }) => pivot,
        outcome => panic!("{outcome:?}"),
    }
}

#[test]
fn a_singular_matrix_stays_an_error() {
    let mut rng = Rng::new(2);
    for exec in executors() {
        assert_eq!(rank_found(&exec, &Mat::zeros(3, 3)), 0);
        assert_eq!(rank_found(&exec, &Mat::ones(5, 5)), 1);
        assert_eq!(rank_found(&exec, &diagonal(&[1.0, 0.0, -1.0])), 2);
        assert_eq!(rank_found(&exec, &mat![[4.0, 6.0], [6.0, 9.0]]), 1);
        let x = mat![[1.0, 0.1], [2.0, 0.2], [2.0, 0.2]];
        assert_eq!(rank_found(&exec, &(x.transpose() * &x)), 1);
        for (order, rank) in [(10, 9), (40, 20), (130, 129)] {
            assert_eq!(
                rank_found(&exec, &with_spectrum(&mut rng, &alternating(order, rank))),
                rank
            );
        }
    }
}

#[test]
fn dependent_columns_never_get_a_solution_from_the_fallback() {
    let exec = Executor::cpu();
    for_all(300, (2..30_usize, any::<u64>()), |(order, seed)| {
        let mut rng = Rng::new(seed);
        let x = rng.matrix(60, order - 1) * rng.matrix(order - 1, order);
        let gram = x.transpose() * &x;
        // Negated, so that no pivot of rounding noise can pass for positive.
        assert!(rank_found(&exec, &-gram) < order);
    });
}

#[test]
fn scale_does_not_make_a_matrix_singular() {
    let mut rng = Rng::new(3);
    let (a, x) = (with_spectrum(&mut rng, &alternating(6, 6)), Scale(0.01) * rng.matrix(6, 1));
    for exec in executors() {
        for sizes in [[1e-154; 6], [1e153; 6], [1e150, 1e-150, 1.0, 1e150, 1e-20, 1e9]] {
            let sizes = diagonal(&sizes);
            let (scaled, b) = (&sizes * &a * &sizes, &sizes * (&a * &x));
            assert_close(&sizes * spd_solve_or_qr(&exec, scaled, b).unwrap().0, &x, 1e-10);
        }
        let saddle = mat![[0.0, 1e-200], [1e-200, 0.0]];
        let (x, _) = spd_solve_or_qr(&exec, saddle, mat![[1e-200], [2e-200]]).unwrap();
        assert_close(x, mat![[2.0], [1.0]], 1e-14);
    }
}

#[test]
fn bad_input_does_not_fall_back() {
    let (indefinite, ones) = (mat![[-1.0, 0.0], [0.0, 1.0]], Mat::ones(2, 1));
    let cases = [
        (mat![[-1.0, 0.0], [3.0, 1.0]], ones.clone()),
        (mat![[-1.0, f64::NAN], [0.0, 1.0]], ones),
        (indefinite.clone(), mat![[1.0], [f64::INFINITY]]),
        (indefinite, Mat::ones(3, 1)),
    ];
    for exec in executors() {
        for (a, b) in &cases {
            let error = spd_solve(&exec, a, b).unwrap_err();
            assert!(!matches!(error, Error::NotPositiveDefinite { .. }), "{error}");
            assert_eq!(spd_solve_or_qr(&exec, a, b).unwrap_err(), error);
        }
        let error = spd_solve_or_qr(&exec, mat![[-1e-300]], mat![[1e10]]).unwrap_err();
        assert_eq!(error.to_string(), "NaN or infinity in the solution");
    }
}
