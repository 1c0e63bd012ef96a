//! Ill-conditioned fits whose exact answers are known.

use super::{fit_on, fits, parameters, powers};
use gramlin_regression::faer::{Mat, mat};
use gramlin_regression::{Executor, LeastSquares, LeastSquaresRoute, Penalty};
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

/// Whole numbers need no rounding, so only the stopping rule limits the error. It allows 64ε of the
/// smallest term, or of 10⁴ε of the largest, which is 2·10¹⁴ at degree 11.
const POLYNOMIAL_TOLERANCE: f64 = 64.0 * f64::EPSILON * (1e4 * f64::EPSILON * 2e14);

#[test]
fn either_route_reaches_the_exact_solution_whatever_the_residuals() {
    use LeastSquaresRoute::{NormalEquations, Qr};
    for (degree, route) in [(2, NormalEquations), (6, NormalEquations), (9, Qr), (11, Qr)] {
        for noise in [0.0, 1e6] {
            let (x, y, exact) = polynomial(degree, noise);
            for executor in executors() {
                let fit = fit_on(&executor, &LeastSquares::new(), &x, &y).unwrap();
                assert_eq!(fit.route(), route, "{fit:?}");
                assert_close_vector(&parameters(&fit), &exact, POLYNOMIAL_TOLERANCE);
            }
        }
    }
}

/// Each order of the rows rounds the factor differently, as another CPU would.
#[test]
fn the_small_coefficients_settle_however_the_factor_is_rounded() {
    for noise in [0.0, 1e6] {
        let (x, y, exact) = polynomial(11, noise);
        for (first, stride) in (0..21).flat_map(|first| [1, 2, 5, 8].map(|by| (first, by))) {
            let row = |i: usize| (first + stride * i) % 21;
            let x = Mat::from_fn(21, 11, |i, j| x[(row(i), j)]);
            let y: Vec<f64> = (0..21).map(|i| y[row(i)]).collect();
            let fit = fit_on(&Executor::cpu(), &LeastSquares::new(), &x, &y).unwrap();
            assert_close_vector(&parameters(&fit), &exact, POLYNOMIAL_TOLERANCE);
        }
    }
}

#[test]
fn tiny_and_zero_coefficients_cost_a_well_conditioned_fit_no_pass() {
    let mut rng = Rng::new(4);
    let x = Mat::from_fn(200, 4, |_, _| (1024.0 * rng.signed()).round());
    for small in [1.0, 1e-12, 0.0] {
        let y = gramlin_cpu_reference::mul(x.as_ref(), &[1.0, small, -3.0, 0.0]);
        for fit in fits(LeastSquares::new(), &x, &y) {
            let from_zero = fit.route() == LeastSquaresRoute::NormalEquations;
            assert_eq!(fit.refinements(), 1 + usize::from(from_zero), "{fit:?}");
        }
    }
}

#[test]
fn the_condition_is_estimated_and_ignores_units() {
    for gap in [1e-2, 1e-4, 1e-8, 1e-12] {
        let x = mat![[1e-100, 1e100], [0.0, gap * 1e100], [0.0, 0.0]];
        for fit in fits(LeastSquares::new().intercept(false), &x, &[2.0, gap, 1.0]) {
            assert_close_vector(&[fit.condition()], &[2.0 / gap], 1e-3);
            let limit = 1e-15 + (2.0 / gap * f64::EPSILON).powi(2);
            assert_close_vector(fit.coefficients(), &[1e100, 1e-100], limit);
        }
    }
}

#[test]
fn a_stiff_weight_acts_as_a_constraint() {
    let (x, y) = (mat![[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]], [1.0, 2.0, 5.0]);
    for fit in fits(LeastSquares::new().intercept(false).weights(&[1.0, 1.0, 1e22]), &x, &y) {
        assert_eq!(fit.route(), LeastSquaresRoute::Qr);
        assert_close_vector(fit.coefficients(), &[2.0, 3.0], 1e-14);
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
        // Refinement's limit is (κε)² of each rounding, and there is one for each parameter.
        let limit = 4.0 * (fit.condition() * f64::EPSILON).powi(2);
        assert_close_vector(&parameters(fit), &[slope, slope, slope, common.intercept()], limit);
        assert_close_vector(&[fit.edf()], &[2.0], 1e-8);
    }
}
