//! Constant and repeated columns and rows, columns of very different sizes, and empty shapes.

use super::known_answers::nearly_interpolated;
use super::oracle::Problem;
use super::sweeps::check;
use super::{every_way, routes, scores, summary, terms};
use faer::Mat;
use gramlin_regression::{Criterion, Design, Error, Ridge, RidgeRoute};
use gramlin_testkit::{assert_close_vector, executors};

/// `x` with one more column.
fn extended(x: &Mat<f64>, entry: impl Fn(usize) -> f64) -> Mat<f64> {
    let p = x.ncols();
    Mat::from_fn(x.nrows(), p + 1, |i, j| if j < p { x[(i, j)] } else { entry(i) })
}

#[test]
fn a_constant_column_changes_nothing_until_the_penalty_is_zero() {
    for (shape, scales) in [([20, 3, 1], false), ([20, 3, 1], true), ([6, 9, 1], true)] {
        let problem = Problem { scales, ..Problem::new(1, shape) };
        let wider = extended(&problem.x, |_| 0.1);
        for executor in executors() {
            let [plain, wider] = [&problem.x, &wider].map(|x| Design::new(&executor, x).unwrap());
            for ridge in routes(&problem.ridge(&[1e-30, 1.0])) {
                let [plain, wider] =
                    [&plain, &wider].map(|x| ridge.fit_many(x, &problem.y).unwrap());
                for index in 0..2 {
                    let mut found = terms(&wider, index, 0);
                    assert_eq!(found.remove(shape[1]), 0.0);
                    assert_close_vector(&found, &terms(&plain, index, 0), 1e-12);
                    assert_close_vector(&summary(&wider, index), &summary(&plain, index), 1e-10);
                }
            }
            let error = problem.ridge(&[0.0]).fit_many(&wider, &problem.y).unwrap_err();
            let named = if shape[0] > shape[1] { shape[1]..=shape[1] } else { 0..=shape[0] - 1 };
            assert!(
                matches!(error, Error::RankDeficient { column, .. } if named.contains(&column))
            );
        }
    }
}

#[test]
fn a_repeated_column_shares_its_coefficient_however_small_the_penalty() {
    let problem = Problem::new(2, [25, 4, 1]);
    let wider = extended(&problem.x, |i| problem.x[(i, 1)]);
    let mut expected =
        problem.solve(&problem.weights, &problem.weights, 0.0).col_as_slice(0).to_vec();
    expected[1] /= 2.0;
    expected.insert(4, expected[1]);
    for executor in executors() {
        let design = Design::new(&executor, &wider).unwrap();
        for lambda in [1e-100, 1e-13, 1e-10] {
            let path = problem.ridge(&[lambda]).fit_many(&design, &problem.y).unwrap();
            assert_close_vector(&terms(&path, 0, 0), &expected, 1e-9);
            assert_close_vector(&[path.edf()[0].unwrap()], &[5.0], 1e-9);
        }
    }
}

#[test]
fn a_repeated_row_of_wide_data_acts_as_a_weight() {
    let (x, mut y) = nearly_interpolated();
    let longer = Mat::from_fn(13, 40, |i, j| x[(i % 12, j)]);
    let (mut weights, repeated) = (vec![1.0; 12], [&y[..], &[y[0] + 2.0]].concat());
    (weights[0], y[0]) = (2.0, y[0] + 1.0);
    for executor in executors() {
        let [design, longer] = [&x, &longer].map(|x| Design::new(&executor, x).unwrap());
        for lambdas in [[1e-12], [1e-6], [1e-3], [1e5]] {
            let expected = Ridge::new(&lambdas).weights(&weights).fit(&design, &y).unwrap();
            let found = Ridge::new(&lambdas).fit(&longer, &repeated).unwrap();
            assert_close_vector(&terms(&found, 0, 0), &terms(&expected, 0, 0), 1e-9);
            assert_close_vector(&[found.edf()[0].unwrap()], &[expected.edf()[0].unwrap()], 1e-9);
        }
    }
}

#[test]
fn columns_of_very_different_sizes_keep_their_digits() {
    let mut problem = Problem::new(3, [30, 6, 1]);
    let sizes = [1.0, 1e8, 1e-4, 1e3, 1e-2, 1e6];
    problem.x = Mat::from_fn(30, 6, |i, j| (problem.x[(i, j)] + problem.x[(i, 0)]) * sizes[j]);
    let lambdas: Vec<f64> = [0.0].into_iter().chain((-5..10).map(|k| 100_f64.powi(k))).collect();
    for executor in executors() {
        let design = Design::new(&executor, &problem.x).unwrap();
        let path = problem.ridge(&lambdas).fit_many(&design, &problem.y).unwrap();
        assert_eq!(path.route(), RidgeRoute::Eigen);
        check(&problem, &design, &[path]);
    }
}

#[test]
fn scaling_takes_a_large_column_down_to_the_others() {
    let mut problem = Problem::new(4, [8, 20, 1]);
    problem.x.col_mut(3).iter_mut().for_each(|entry| *entry *= 1e10);
    for executor in executors() {
        let design = Design::new(&executor, &problem.x).unwrap();
        let scaled = Problem { scales: true, ..problem.clone() };
        check(&scaled, &design, &[scaled.ridge(&[1.0]).fit_many(&design, &scaled.y).unwrap()]);
    }
}

#[test]
fn with_no_columns_the_fit_is_the_mean() {
    let (x, y) = (Mat::zeros(4, 0), [1.0, 2.0, 3.0, 6.0]);
    for executor in executors() {
        for ridge in every_way(&Ridge::new(&[1.0])) {
            let path = ridge.fit(&Design::new(&executor, &x).unwrap(), &y).unwrap();
            assert_eq!(terms(&path, 0, 0), [3.0]);
            assert_close_vector(&summary(&path, 0), &[1.0, 56.0 / 9.0, 56.0 / 9.0], 1e-14);
        }
        let constant = Design::from_owned(&executor, Mat::ones(4, 1)).unwrap();
        let path = Ridge::new(&[1.0]).fit(&constant, &y).unwrap();
        assert_close_vector(&scores(&path, Criterion::LeaveOneOut, 0), &[56.0 / 9.0], 1e-14);
    }
}

#[test]
fn no_rows_one_row_and_no_targets_have_the_zero_or_empty_answer() {
    let x = Problem::new(5, [3, 2, 1]).x;
    for executor in executors() {
        let design = |rows| Design::new(&executor, x.get(..rows, ..)).unwrap();
        let free = Ridge::new(&[2.0]).intercept(false).scale(true);
        for (ridge, rows, intercept) in [
            (free.clone(), 0, 0.0),
            (free.weights(&[0.0; 3]), 3, 0.0),
            (Ridge::new(&[2.0]), 1, 5.0),
        ] {
            for ridge in every_way(&ridge) {
                let path = ridge.fit(&design(rows), &[5.0; 3][..rows]).unwrap();
                assert_eq!(terms(&path, 0, 0), [0.0, 0.0, intercept]);
                assert_eq!(path.best(Criterion::Gcv), Ok(None));
                assert_eq!(path.best(Criterion::LeaveOneOut), Ok(None));
            }
        }
        for ridge in every_way(&Ridge::new(&[2.0])) {
            let path = ridge.fit_many(&design(3), Mat::zeros(3, 0)).unwrap();
            assert_eq!((path.targets(), path.best(Criterion::Gcv)), (0, Ok(None)));
            assert_eq!(path.predict(&design(2), 0).unwrap().shape(), (2, 0));
        }
    }
}
