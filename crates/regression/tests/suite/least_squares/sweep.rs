//! Random fits against the plain normal equations with a column of ones.

use super::{fits, parameters};
use gramlin_cpu_reference as reference;
use gramlin_regression::faer::Mat;
use gramlin_regression::{LeastSquares, Penalty};
use gramlin_testkit::{Rng, assert_close, assert_close_vector, column, expect, for_all};
use proptest::prelude::*;

fn check((n, p): (usize, usize), has_intercept: bool, kind: usize, seed: u64) {
    let mut rng = Rng::new(seed);
    let (x, y, mut weights) = (rng.matrix(n, p), rng.vector(n), rng.weights(n));
    weights.iter_mut().step_by(7).for_each(|weight| *weight = 0.0);
    let (diagonal, root) = (rng.weights(p), rng.matrix(p / 2, p));
    let matrix = match kind {
        0 => Mat::zeros(p, p),
        1 => Mat::<f64>::identity(p, p) * 0.7,
        2 => Mat::from_fn(p, p, |i, j| if i == j { diagonal[j] } else { 0.0 }),
        _ => reference::gram(root.as_ref(), &vec![1.0; p / 2]),
    };
    let (diagonal, full) = (Penalty::Diagonal(&diagonal), Penalty::Matrix(matrix.as_ref()));
    let penalty = [Penalty::None, Penalty::Ridge(0.7), diagonal, full][kind];

    let order = p + usize::from(has_intercept);
    let whole = Mat::from_fn(n, order, |i, j| if j < p { x[(i, j)] } else { 1.0 });
    let gram = reference::gram(whole.as_ref(), &weights);
    let added = Mat::from_fn(order, order, |i, j| if i.max(j) < p { matrix[(i, j)] } else { 0.0 });
    let hessian = &gram + added;
    let inverse = reference::inverse(hessian.as_ref()).unwrap();
    let rhs = reference::xt_diag_y(whole.as_ref(), &weights, column(&y));
    let expected = reference::mul(inverse.as_ref(), rhs.col_as_slice(0));
    let fitted = reference::mul(whole.as_ref(), &expected);
    let squares: f64 = (0..n).map(|i| weights[i] * (y[i] - fitted[i]).powi(2)).sum();
    let edf = reference::gemm(inverse.as_ref(), gram.as_ref()).diagonal().column_vector().sum();
    let dispersion = squares / ((n - n.div_ceil(7)) as f64 - edf);

    let expected = expect::solution(&hessian, column(&expected));
    let options = LeastSquares::new().weights(&weights).penalty(penalty).intercept(has_intercept);
    for fit in fits(options, &x, &y) {
        assert_close_vector(&parameters(&fit)[..order], &expected, 1e-13);
        assert_close_vector(&[fit.residual_sum_of_squares()], &[squares], 1e-10);
        assert_close_vector(&[fit.edf()], &[edf], 1e-10);
        assert_close(fit.covariance().unwrap(), expect::covariance(&inverse * dispersion), 1e-10);
        assert!(fit.refinements() <= 3, "{} passes", fit.refinements());
    }
}

#[test]
fn every_penalty_matches_the_reference() {
    let cases = (10..600_usize, 1..40_usize, any::<bool>(), 0..4_usize, any::<u64>());
    for_all(20, cases, |(spare, p, intercept, kind, seed)| {
        check((2 * p + spare, p), intercept, kind, seed);
    });
}

#[test]
fn many_blocks_of_rows_and_tiles_of_columns_match_the_reference() {
    check((13_000, 3), true, 0, 1);
    check((40, 259), true, 1, 2);
}
