//! Columns of very different sizes, against an oracle in higher precision.

use crate::exact;
use faer::{Mat, mat};
use gramlin_regression::{Criterion, Design, Error, Folds, Ridge, RidgeForm, RidgeRoute};
use gramlin_testkit::{Rng, assert_close_vector, executors, expect};

/// A route is taken only where it keeps eight or nine digits.
const DIGITS: f64 = 1e-7;

/// Each slope is held to its own size, or to what would move the fit as much as a typical slope does.
#[track_caller]
fn assert_exact(ridge: Ridge, x: &Mat<f64>, y: &[f64], lambdas: &[f64]) {
    for executor in executors() {
        let path = ridge.fit(&Design::new(&executor, x).unwrap(), y).unwrap();
        for (index, &lambda) in lambdas.iter().enumerate() {
            let exact = exact::ridge(x.as_ref(), y, &vec![1.0; y.len()], lambda);
            let (slopes, reach) = (&exact.parameters[..x.ncols()], |j: usize| {
                (x.col(j).squared_norm_l2() + lambda).sqrt()
            });
            let largest =
                (0..slopes.len()).map(|j| (slopes[j] * reach(j)).abs()).fold(0.0, f64::max);
            let expected = expect::scaled_vector(slopes, |j| 0.01 * largest / reach(j));
            assert_close_vector(path.model(index, 0).unwrap().coefficients(), &expected, DIGITS);
            assert_close_vector(&[path.edf()[index].unwrap()], &[exact.edf], DIGITS);
        }
    }
}

#[test]
fn a_large_column_does_not_hide_the_others_from_the_dual() {
    for s in [1.0, 1e4, 1e7, 1e8, 1e12, 1e18, 1e60] {
        for route in [RidgeRoute::Solve, RidgeRoute::Eigen] {
            let ridge = || Ridge::new(&[1.0]).form(RidgeForm::Dual).route(route);
            assert_exact(
                ridge(),
                &mat![[s, 1.0], [2.0 * s, 0.0], [4.0 * s, 1.0]],
                &[1.0, 3.0, 2.0],
                &[1.0],
            );
            assert_exact(
                ridge(),
                &mat![[1.0, 0.0, s], [0.0, 1.0, 2.0 * s], [2.0, 1.0, 4.0 * s]],
                &[1.0, 5.0, 2.0],
                &[1.0],
            );
        }
    }
    let x = mat![[1e12, 1.0], [2e12, 0.0], [4e12, 1.0]];
    let exact = exact::ridge(x.as_ref(), &[1.0, 3.0, 2.0], &[1.0; 3], 1.0);
    assert_close_vector(&[exact.parameters[1], exact.edf], &[-0.6521739130, 2.3913043478], 1e-10);
}

fn wide(seed: u64, scale: impl Fn(usize) -> f64) -> (Mat<f64>, Vec<f64>) {
    let mut rng = Rng::new(seed);
    let x = rng.matrix(12, 20);
    (Mat::from_fn(12, 20, |i, j| x[(i, j)] * scale(j)), rng.vector(12))
}

#[test]
fn a_wide_path_is_right_whatever_the_columns_sizes() {
    let lambdas: Vec<f64> = (-2..12).map(|power| 10_f64.powi(3 * power)).collect();
    let patterns: [fn(usize) -> f64; 4] = [
        |j| if j == 7 { 1e18 } else { 1.0 },
        |j| [1.0, 1e6, 1.0, 1e13, 1.0][j % 5],
        |j| 2_f64.powi(2 * j as i32),
        |j| if j < 9 { 1e9 } else { 1e-2 },
    ];
    for (seed, pattern) in (0..).zip(patterns) {
        let (x, y) = wide(seed, pattern);
        let lambdas = &lambdas[if seed == 2 { 1 } else { 0 }..];
        assert_exact(Ridge::new(lambdas), &x, &y, lambdas);
    }
}

#[test]
fn many_copies_of_a_large_column_do_not_hide_the_others() {
    let (mut x, y) = wide(5, |j| if j < 14 { 1e9 } else { 1.0 });
    (1..14).for_each(|j| (0..12).for_each(|i| x[(i, j)] = x[(i, 0)]));
    assert_exact(Ridge::new(&[0.1]), &x, &y, &[0.1]);
}

#[test]
fn wide_folds_and_leave_one_out_errors_see_past_a_timestamp() {
    let (mut x, y) = wide(6, |_| 1.0);
    (0..12).for_each(|i| x[(i, 3)] = 1.7e18 + 3.6e12 * (i * i) as f64);
    let (lambdas, labels): (_, Vec<usize>) = ([1e-4, 0.1, 10.0], (0..12).map(|i| i % 3).collect());
    let error = |lambda: f64, group: &dyn Fn(usize) -> usize| {
        let square = |row: usize| {
            let weights: Vec<f64> = (0..12).map(|i| f64::from(group(i) != group(row))).collect();
            // With the row as the origin, the intercept is its prediction.
            let moved = Mat::from_fn(12, 20, |i, j| x[(i, j)] - x[(row, j)]);
            (y[row] - exact::ridge(moved.as_ref(), &y, &weights, lambda).parameters[20]).powi(2)
        };
        (0..12).map(square).sum::<f64>() / 12.0
    };
    for executor in executors() {
        let path = Ridge::new(&lambdas)
            .folds(Folds::given(&labels))
            .fit(&Design::new(&executor, &x).unwrap(), &y)
            .unwrap();
        let scores = |criterion| {
            path.scores(criterion, 0)
                .unwrap()
                .iter()
                .map(|score| score.unwrap())
                .collect::<Vec<_>>()
        };
        assert_close_vector(
            &scores(Criterion::KFold),
            &lambdas.map(|lambda| error(lambda, &|i| i % 3)),
            DIGITS,
        );
        assert_close_vector(
            &scores(Criterion::LeaveOneOut),
            &lambdas.map(|lambda| error(lambda, &|i| i)),
            DIGITS,
        );
    }
}

#[test]
fn copies_of_a_column_share_its_slope_or_are_refused() {
    let y = [1.0, 3.0, 2.0, 5.0];
    let alike = mat![[1.0, 1.0], [2.0, 2.0], [3.0, 3.0], [5.0, 5.0]];
    let beside_a_large_one =
        Mat::from_fn(4, 3, |i, j| if j < 2 { alike[(i, j)] } else { [3e9, 0.0, 1e9, 0.0][i] });
    for executor in executors() {
        for (x, route) in [(&alike, RidgeRoute::Solve), (&beside_a_large_one, RidgeRoute::Eigen)] {
            for lambda in (8..17).map(|power| 10_f64.powi(-power)) {
                let lambdas = [lambda];
                let ridge = Ridge::new(&lambdas).route(route).form(RidgeForm::Primal);
                match ridge.fit(&Design::new(&executor, x).unwrap(), &y) {
                    Err(Error::RankDeficient { column: 1, .. }) if lambda < 1e-12 => {}
                    path => {
                        let exact = exact::ridge(x.as_ref(), &y, &[1.0; 4], lambda);
                        let model = path.unwrap().model(0, 0).unwrap();
                        assert_close_vector(
                            model.coefficients(),
                            &exact.parameters[..x.ncols()],
                            DIGITS,
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn a_column_whose_squares_underflow_is_refused() {
    for executor in executors() {
        let x = mat![[0.0], [1.0], [2.0], [3.0]] * 1e-155;
        let refusal =
            Ridge::new(&[1.0]).fit(&Design::new(&executor, &x).unwrap(), &[1.0, 2.0, 5.0, 8.0]);
        assert!(refusal.unwrap_err().to_string().contains("column 0 of the design is so small"));
    }
}
