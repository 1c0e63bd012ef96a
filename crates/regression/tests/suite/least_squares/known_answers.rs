//! Small fits whose answers can be worked out by hand.

use super::{fit_on, fits, parameters};
use gramlin_regression::faer::{Mat, mat};
use gramlin_regression::{Design, Executor, LeastSquares, Penalty};
use gramlin_testkit::{Rng, assert_close, assert_close_vector, device, executors, expect};

#[test]
fn a_line_has_the_textbook_statistics() {
    let (x, y) = (mat![[0.0], [1.0], [2.0], [5.0]], [1.0, 0.0, 3.0, 4.0]);
    for fit in fits(LeastSquares::new(), &x, &y) {
        assert_close_vector(&parameters(&fit), &[5.0 / 7.0, 4.0 / 7.0], 1e-15);
        let summary = [fit.residual_sum_of_squares(), fit.r_squared().unwrap(), fit.residual_df()];
        assert_close_vector(&summary, &[20.0 / 7.0, 5.0 / 7.0, 2.0], 1e-15);
        let covariance = mat![[5.0, -10.0], [-10.0, 37.5]] / 49.0;
        assert_close(fit.covariance().unwrap(), covariance, 1e-14);
        let errors = [5.0_f64.sqrt() / 7.0, 37.5_f64.sqrt() / 7.0];
        assert_close_vector(&fit.standard_errors().unwrap(), &errors, 1e-14);
        let new = Design::from_owned(&device(), mat![[2.0], [9.0]]).unwrap();
        assert_close_vector(&fit.predict(&new).unwrap(), &[2.0, 7.0], 1e-15);
    }
}

#[test]
fn a_large_offset_costs_no_digits() {
    for offset in [1e9, 1e15] {
        let x = Mat::from_fn(5, 1, |i, _| offset + [1.0, 2.0, 3.0, 4.0, 7.0][i]);
        for fit in fits(LeastSquares::new(), &x, &[3.0, 5.0, 7.0, 9.0, 15.0]) {
            assert_eq!(parameters(&fit), [2.0, 1.0 - 2.0 * offset]);
            assert!(fit.residual_sum_of_squares() < 1e-27);
        }
    }
}

#[test]
fn a_ridge_determines_proportional_columns() {
    for ratio in [1.0, 0.1] {
        let y = [1.0, 2.0, 2.0];
        let x = Mat::from_fn(3, 2, |i, j| y[i] * [1.0, ratio][j]);
        let first = 9.0 / (9.0 * (1.0 + ratio * ratio) + 2.0);
        for fit in fits(LeastSquares::new().intercept(false).penalty(Penalty::Ridge(2.0)), &x, &y) {
            assert_close_vector(&parameters(&fit), &[first, ratio * first, 0.0], 1e-15);
        }
    }
}

#[test]
fn a_row_of_weight_zero_changes_no_bit() {
    let weights = [0.0, 1.0, 1.0, 1.0, 1.0];
    let options = LeastSquares::new().weights(&weights).penalty(Penalty::Ridge(2.0));
    let fits_with = |x: f64, y: f64| {
        fits(options.clone(), &mat![[x], [0.0], [1.0], [2.0], [5.0]], &[y, 1.0, 0.0, 3.0, 4.0])
    };
    for (fit, other) in fits_with(1e300, -1e300).iter().zip(fits_with(0.3, 0.7)) {
        assert_close_vector(&parameters(fit), &[0.625, 0.75], 1e-15);
        assert_close_vector(&[fit.edf(), fit.residual_df()], &[1.875, 2.125], 1e-14);
        assert_eq!(parameters(fit), parameters(&other));
        assert_eq!(fit.covariance(), other.covariance());
    }
}

#[test]
fn a_penalised_constant_column_gets_exactly_zero() {
    let mut rng = Rng::new(1);
    let (x, y, weights) = (rng.vector(30), rng.vector(30), rng.weights(30));
    let x = Mat::from_fn(30, 2, |i, j| [1e9 + 0.1, x[i]][j]);
    for fit in fits(LeastSquares::new().weights(&weights).penalty(Penalty::Ridge(1e-20)), &x, &y) {
        assert_eq!(fit.coefficients()[0], 0.0);
        assert_close_vector(&[fit.edf()], &[2.0], 1e-14);
    }
}

#[test]
fn an_exact_fit_survives_a_vanishing_ridge() {
    let (x, beta) = (Rng::new(2).matrix(30, 4), [1.0, -2.0, 3.0, -4.0]);
    let y = gramlin_cpu_reference::mul(x.as_ref(), &beta);
    for ridge in [0.0, 1e-16] {
        for fit in fits(LeastSquares::new().penalty(Penalty::Ridge(ridge)), &x, &y) {
            // The response is rounded, and every parameter shares that error.
            let expected = expect::scaled_vector(&[1.0, -2.0, 3.0, -4.0, 0.0], |_| 4.0);
            assert_close_vector(&parameters(&fit), &expected, 1e-15);
        }
    }
}

#[test]
fn one_row_is_enough_under_a_ridge() {
    let options = LeastSquares::new().intercept(false).penalty(Penalty::Ridge(3.0));
    for fit in fits(options, &mat![[1.0, 2.0, 2.0]], &[36.0]) {
        assert_eq!(fit.coefficients(), [3.0, 6.0, 6.0]);
    }
}

#[test]
fn empty_shapes_have_the_zero_answer() {
    for fit in fits(LeastSquares::new(), &Mat::zeros(3, 0), &[1.0, 2.0, 6.0]) {
        assert_eq!((parameters(&fit), fit.dispersion()), (vec![3.0], Some(7.0)));
        assert_eq!(fit.covariance().unwrap().shape(), (1, 1));
    }
    let options = LeastSquares::new().intercept(false).penalty(Penalty::Ridge(2.0));
    for p in [0, 2] {
        for fit in fits(options.clone(), &Mat::zeros(0, p), &[]) {
            assert_eq!(parameters(&fit), vec![0.0; p + 1]);
            assert_eq!((fit.r_squared(), fit.dispersion()), (None, None));
        }
    }
}

#[test]
fn a_shift_is_part_of_the_design() {
    let (x, y) = (mat![[11.0], [12.0], [14.0]], [2.0, 4.0, 8.0]);
    for executor in executors() {
        let design = Design::new(&executor, &x).unwrap().shifted(&[10.0]).unwrap();
        for (intercept, qr) in [(false, false), (false, true), (true, false), (true, true)] {
            let options = LeastSquares::new().intercept(intercept).always_qr(qr);
            let fit = options.fit(&design, &y).unwrap();
            assert_close_vector(
                &parameters(&fit),
                &expect::scaled_vector(&[2.0, 0.0], |_| 2.0),
                1e-25,
            );
            assert_close_vector(&fit.predict(&design).unwrap(), &y, 1e-15);
        }
    }
}

#[test]
fn one_long_column_gives_its_slope() {
    for (executor, n) in [(Executor::cpu(), 2_000_000), (device(), 20_000)] {
        let x = Mat::from_fn(n, 1, |i, _| i as f64);
        let y: Vec<f64> = (0..n).map(|i| 3.0 * i as f64).collect();
        let fit = fit_on(&executor, &LeastSquares::new(), &x, &y).unwrap();
        assert_close_vector(&parameters(&fit), &expect::scaled_vector(&[3.0, 0.0], |_| 3.0), 1e-18);
    }
}
