//! Ill-conditioned fits whose exact answers are known.

use super::{assert_each_close, fit_on, fits, parameters, powers};
use gramlin_regression::faer::{Mat, mat};
use gramlin_regression::{LeastSquares, LeastSquaresRoute, Penalty};
use gramlin_testkit::{Rng, assert_close_vector, executors};

/// A polynomial at 0 to 20 with coefficients ±1, in whole numbers. The residuals are a difference
/// of the next order, so they are orthogonal to every column.
pub(super) fn polynomial(degree: usize, noise: f64) -> (Mat<f64>, Vec<f64>, Vec<f64>) {
    let x = powers(&(0..=20).map(f64::from).collect::<Vec<_>>(), degree);
    let exact: Vec<f64> = (0..=degree).map(|j| [1.0, -1.0][j % 2]).collect();
    let mut y = gramlin_cpu_reference::mul(x.as_ref(), &exact[..degree]);
    let mut binomial = 1.0;
    for (i, y) in y.iter_mut().enumerate() {
        *y += exact[degree] + noise * binomial;
        binomial = binomial * (i as f64 - degree as f64 - 1.0) / (i + 1) as f64;
    }
    (x, y, exact)
}

#[test]
fn either_route_reaches_the_exact_solution_whatever_the_residuals() {
    use LeastSquaresRoute::{NormalEquations, Qr};
    for (degree, route) in [(2, NormalEquations), (6, NormalEquations), (9, Qr), (11, Qr)] {
        for noise in [0.0, 1e6] {
            let (x, y, exact) = polynomial(degree, noise);
            for executor in executors() {
                let fit = fit_on(&executor, &LeastSquares::new(), &x, &y).unwrap();
                assert_eq!(fit.route(), route, "{fit:?}");
                assert_each_close(&parameters(&fit), &exact, 1e-11);
            }
        }
    }
}

#[test]
fn the_condition_is_estimated_and_ignores_units() {
    for gap in [1e-2, 1e-4, 1e-8, 1e-12] {
        let x = mat![[1e-100, 1e100], [0.0, gap * 1e100], [0.0, 0.0]];
        for fit in fits(LeastSquares::new().intercept(false), &x, &[2.0, gap, 1.0]) {
            assert_each_close(&[fit.condition()], &[2.0 / gap], 1e-3);
            let limit = 1e-15 + (2.0 / gap * f64::EPSILON).powi(2);
            assert_each_close(fit.coefficients(), &[1e100, 1e-100], limit);
        }
    }
}

#[test]
fn a_stiff_weight_acts_as_a_constraint() {
    let (x, y) = (mat![[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]], [1.0, 2.0, 5.0]);
    for fit in fits(LeastSquares::new().intercept(false).weights(&[1.0, 1.0, 1e22]), &x, &y) {
        assert_eq!(fit.route(), LeastSquaresRoute::Qr);
        assert_each_close(fit.coefficients(), &[2.0, 3.0], 1e-14);
    }
}

#[test]
fn a_huge_difference_penalty_leaves_its_null_space_free() {
    let mut rng = Rng::new(3);
    let (x, y) = (rng.matrix(40, 3), rng.vector(40));
    let sums = Mat::from_fn(40, 1, |i, _| x.row(i).sum());
    let penalty = mat![[1.0, -1.0, 0.0], [-1.0, 2.0, -1.0], [0.0, -1.0, 1.0]] * 1e20;
    let smooth = fits(LeastSquares::new().penalty(Penalty::Matrix(penalty.as_ref())), &x, &y);
    for (fit, common) in smooth.iter().zip(fits(LeastSquares::new(), &sums, &y)) {
        let slope = common.coefficients()[0];
        assert_close_vector(&parameters(fit), &[slope, slope, slope, common.intercept()], 1e-12);
        assert_each_close(&[fit.edf()], &[2.0], 1e-8);
    }
}
