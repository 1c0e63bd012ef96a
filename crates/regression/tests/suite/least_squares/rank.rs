//! Designs that do not determine their coefficients.

use super::outcomes;
use gramlin_regression::faer::Mat;
use gramlin_regression::{Error, LeastSquares, Penalty};
use gramlin_testkit::Rng;

#[track_caller]
fn assert_names(options: LeastSquares, x: &Mat<f64>, expected: usize) {
    for outcome in outcomes(options, x, &Rng::new(4).vector(x.nrows())) {
        let is_named =
            matches!(outcome, Err(Error::RankDeficient { column, .. }) if column == expected);
        assert!(is_named, "{outcome:?} does not name column {expected}");
    }
}

#[test]
fn proportional_columns_are_refused() {
    for ratio in [1.0, 0.1, 0.0, 1e-90] {
        let x = Mat::from_fn(3, 2, |i, j| [1.0, 2.0, 2.0][i] * [1.0, ratio][j]);
        assert_names(LeastSquares::new().intercept(false), &x, 1);
    }
}

#[test]
fn the_column_that_completes_a_dependence_is_named() {
    let random = Rng::new(5).matrix(300, 20);
    let with = |column: usize, entry: &dyn Fn(usize) -> f64| {
        Mat::from_fn(300, 20, |i, j| if j == column { entry(i) } else { random[(i, j)] })
    };
    let combination = with(17, &|i| 0.3 * random[(i, 2)] - 1e3 * random[(i, 9)] + 7.0);
    assert_names(LeastSquares::new(), &combination, 17);
    assert_names(LeastSquares::new(), &with(4, &|_| 0.1), 4);
    // Rounding leaves this copy only four digits, so its Gram looks healthy.
    assert_names(LeastSquares::new(), &with(6, &|i| random[(i, 1)] + 1e13), 6);
    // Here the rounded column comes first, so no pivot is small for its own column.
    assert_names(LeastSquares::new(), &with(1, &|i| random[(i, 6)] + 1e9), 1);
}

#[test]
fn indicators_of_every_level_repeat_the_intercept() {
    let x = Mat::from_fn(1000, 3, |i, j| f64::from(i * i % 7 % 3 == j));
    assert_names(LeastSquares::new(), &x, 2);
    assert!(
        outcomes(LeastSquares::new().intercept(false), &x, &[1.0; 1000]).iter().all(Result::is_ok)
    );
}

#[test]
fn only_rows_of_positive_weight_give_rank() {
    let x = Rng::new(6).matrix(6, 4);
    assert_names(LeastSquares::new().weights(&[1.0, 0.0, 2.0, 0.0, 0.0, 3.0]), &x, 2);
    assert_names(LeastSquares::new().intercept(false).weights(&[0.0; 6]), &x, 0);
    assert_names(LeastSquares::new(), &Rng::new(7).matrix(3, 9), 2);
}

#[test]
fn a_penalty_helps_only_where_it_bites() {
    let column = Rng::new(8).matrix(10, 2);
    let x = Mat::from_fn(10, 3, |i, j| column[(i, j / 2)]);
    assert_names(LeastSquares::new().penalty(Penalty::Diagonal(&[0.0, 0.0, 1.0])), &x, 1);
    let root = [0.3, 0.3, 0.7];
    let blind = Mat::from_fn(3, 3, |i, j| root[i] * root[j]);
    assert_names(LeastSquares::new().penalty(Penalty::Matrix(blind.as_ref())), &x, 1);
}
