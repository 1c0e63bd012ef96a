//! Small inputs whose fits are known, and a published data set.

use super::{every_way, routes, summary, terms};
use faer::{Mat, mat};
use gramlin_cpu_reference as reference;
use gramlin_regression::{Criterion, Design, Error, Executor, Ridge, RidgeForm};
use gramlin_testkit::{Rng, assert_close_vector, executors};
use std::path::PathBuf;

fn on_each_side(x: &Mat<f64>, check: impl Fn(&Design)) {
    executors().iter().for_each(|executor| check(&Design::new(executor, x).unwrap()));
}

#[test]
fn a_large_offset_costs_no_digits() {
    on_each_side(&Mat::from_fn(5, 1, |i, _| 1e9 + (i + 1) as f64), |design| {
        for ridge in routes(&Ridge::new(&[0.0, 10.0])) {
            let path = ridge.fit(design, &[3.0, 5.0, 7.0, 9.0, 11.0]).unwrap();
            assert_close_vector(&terms(&path, 0, 0), &[2.0, 1.0 - 2e9], 1e-14);
            assert_close_vector(&terms(&path, 1, 0), &[1.0, 4.0 - 1e9], 1e-14);
        }
    });
}

#[test]
fn proportional_columns_need_a_penalty() {
    let y = [1.0, 2.0, 2.0];
    for (ratio, expected) in [(1.0, [0.45, 0.45, 0.0]), (0.1, [0.811542, 0.0811542, 0.0])] {
        on_each_side(&Mat::from_fn(3, 2, |i, j| y[i] * [1.0, ratio][j]), |design| {
            for ridge in every_way(&Ridge::new(&[2.0]).intercept(false)) {
                assert_close_vector(&terms(&ridge.fit(design, &y).unwrap(), 0, 0), &expected, 1e-6);
            }
            for ridge in every_way(&Ridge::new(&[0.0]).intercept(false)) {
                let error = ridge.fit(design, &y).unwrap_err();
                assert!(matches!(error, Error::RankDeficient { column: 1, .. }), "{error}");
            }
        });
    }
}

pub fn nearly_interpolated() -> (Mat<f64>, Vec<f64>) {
    let entry =
        |i, j| 100.0 * (((7 * i * i + 3 * j * j + 5 * i * j + i + 2 * j) % 23) as f64 - 11.0);
    (Mat::from_fn(12, 40, entry), (0..12).map(|i| f64::from(i * i % 7)).collect())
}

#[test]
fn wide_data_that_nearly_interpolates_keeps_its_scores() {
    let (x, y) = nearly_interpolated();
    on_each_side(&x, |design| {
        for ridge in routes(&Ridge::new(&[1e-6])) {
            let path = ridge.fit(design, &y).unwrap();
            assert_eq!(path.form(), RidgeForm::Dual);
            assert_close_vector(&summary(&path, 0), &[12.0, 6.4674210, 4.8202520], 1e-7);
        }
    });
}

#[test]
fn the_primal_flags_the_scores_that_subtraction_loses() {
    let (x, y) = nearly_interpolated();
    on_each_side(&x, |design| {
        let path = Ridge::new(&[1e-6, 1e6]).form(RidgeForm::Primal).fit(design, &y).unwrap();
        let dual = Ridge::new(&[1e-6, 1e6]).fit(design, &y).unwrap();
        assert_close_vector(&terms(&path, 0, 0), &terms(&dual, 0, 0), 1e-8);
        for criterion in [Criterion::Gcv, Criterion::LeaveOneOut] {
            assert_eq!(path.scores(criterion, 0).unwrap()[0], None);
        }
        assert_close_vector(&summary(&path, 1), &summary(&dual, 1), 1e-8);
    });
}

#[test]
fn four_points_with_and_without_a_row_of_weight_zero() {
    let (x, y) = ([0.0, 1.0, 2.0, 5.0, -1e6], [1.0, 0.0, 3.0, 4.0, 1e9]);
    for rows in [4, 5] {
        on_each_side(&Mat::from_fn(rows, 1, |i, _| x[i]), |design| {
            for ridge in every_way(&Ridge::new(&[2.0]).weights(&[1.0, 1.0, 1.0, 1.0, 0.0][..rows]))
            {
                let path = ridge.fit(design, &y[..rows]).unwrap();
                assert_close_vector(&terms(&path, 0, 0), &[0.625, 0.75], 1e-13);
                assert_close_vector(&summary(&path, 0), &[1.875, 2.6297578, 1.6180556], 1e-7);
            }
        });
    }
}

#[test]
fn an_exact_response_gives_its_coefficients_at_the_smallest_penalties() {
    let (x, beta) = (Rng::new(2).matrix(30, 4), [1.0, -2.0, 3.0, -4.0]);
    let y = reference::mul(x.as_ref(), &beta);
    on_each_side(&x, |design| {
        for ridge in routes(&Ridge::new(&[0.0, 1e-16, 1e-8, 1.0])) {
            let path = ridge.fit(design, &y).unwrap();
            for index in 0..2 {
                assert_close_vector(path.model(index, 0).unwrap().coefficients(), &beta, 1e-13);
            }
            for criterion in [Criterion::Gcv, Criterion::LeaveOneOut] {
                let best = path.best(criterion).unwrap().unwrap();
                assert!(best.index() < 2 && (0.0..1e-25).contains(&best.score()), "{best:?}");
            }
        }
    });
}

#[test]
fn an_undefined_score_never_wins() {
    // The last column belongs to one row, which no fit without a penalty can do without.
    let mut x = Rng::new(2).matrix(30, 4);
    (0..30).for_each(|i| x[(i, 3)] = f64::from(i == 7));
    let y = reference::mul(x.as_ref(), &[1.0, -2.0, 3.0, -4.0]);
    on_each_side(&x, |design| {
        let ridge = Ridge::new(&[0.0, 1e-16, 1e-4, 1.0]);
        for ridge in routes(&ridge).into_iter().chain([ridge.clone().form(RidgeForm::Dual)]) {
            let path = ridge.fit(design, &y).unwrap();
            assert_eq!(path.scores(Criterion::LeaveOneOut, 0).unwrap()[..2], [None, None]);
            let best = path.best(Criterion::LeaveOneOut).unwrap().unwrap();
            assert!(best.index() >= 2 && best.is_at_edge(), "{best:?}");
        }
    });
    // With as many terms as rows, no degrees of freedom are left.
    on_each_side(&Rng::new(3).matrix(5, 4), |design| {
        for ridge in every_way(&Ridge::new(&[0.0])) {
            let path = ridge.fit(design, &y[..5]).unwrap();
            assert_close_vector(
                &path.model(0, 0).unwrap().predict(design).unwrap(),
                &y[..5],
                1e-10,
            );
            assert_eq!(path.best(Criterion::Gcv), Ok(None));
            assert_eq!(path.best(Criterion::LeaveOneOut), Ok(None));
        }
    });
}

#[test]
fn one_row_and_two_targets() {
    on_each_side(&mat![[1.0, 2.0, 2.0]], |design| {
        for ridge in every_way(&Ridge::new(&[1.0, 3.0]).intercept(false)) {
            let path = ridge.fit_many(design, mat![[10.0, 36.0]]).unwrap();
            assert_close_vector(&terms(&path, 0, 0), &[1.0, 2.0, 2.0, 0.0], 1e-13);
            assert_close_vector(&terms(&path, 1, 1), &[3.0, 6.0, 6.0, 0.0], 1e-13);
        }
    });
}

#[test]
fn each_target_has_its_own_best_and_the_edge_is_flagged() {
    let mut rng = Rng::new(6);
    let x = rng.matrix(40, 10);
    let y = Mat::from_fn(40, 2, |i, j| x[(i, 0)] + [1e-9, 1.0][j] * rng.signed());
    on_each_side(&x, |design| {
        let path = Ridge::new(&[1e6, 1e-6, 3.0]).fit_many(design, &y).unwrap();
        let best =
            [0, 1].map(|target| path.best_for_target(Criterion::Gcv, target).unwrap().unwrap());
        assert_eq!(best.map(|best| (best.index(), best.is_at_edge())), [(1, true), (2, false)]);

        let [first, second] = [0, 1].map(|target| super::scores(&path, Criterion::Gcv, target));
        let means = [0, 1, 2].map(|index| (first[index] + second[index]) / 2.0);
        let shared = path.best(Criterion::Gcv).unwrap().unwrap();
        assert_eq!(
            [shared.score(); 2],
            [means[shared.index()], means.into_iter().fold(9.0, f64::min)]
        );

        let tied = Ridge::new(&[1.0, 5.0, 2.0]).fit(design, &[7.0; 40]).unwrap();
        assert_eq!(tied.best(Criterion::LeaveOneOut).unwrap().unwrap().lambda(), 5.0);
    });
}

#[test]
fn two_million_rows_of_one_column() {
    let x = Mat::from_fn(2_000_000, 1, |i, _| (i % 1000) as f64);
    let y: Vec<f64> = x.col(0).iter().map(|x| 3.0 * x).collect();
    let path = Ridge::new(&[0.0]).fit(&Design::new(&Executor::cpu(), &x).unwrap(), &y).unwrap();
    assert_close_vector(path.model(0, 0).unwrap().coefficients(), &[3.0], 1e-12);
}

#[test]
#[ignore = "needs GRAMLIN_REFERENCE_DATA"]
fn reference_data_tecator_matches_the_values_from_an_svd() {
    let folder = std::env::var_os("GRAMLIN_REFERENCE_DATA").expect("GRAMLIN_REFERENCE_DATA is set");
    let text = std::fs::read_to_string(PathBuf::from(folder).join("tecator/tecator.csv")).unwrap();
    let fat = text.lines().next().unwrap().split(',').position(|name| name == "\"fat\"").unwrap();
    let parse = |line: &str| line.split(',').map(|field| field.parse().unwrap()).collect();
    let rows: Vec<Vec<f64>> = text.lines().skip(1).take(215).map(parse).collect();
    let y: Vec<f64> = rows.iter().map(|row| row[fat]).collect();
    on_each_side(&Mat::from_fn(215, 100, |i, j| rows[i][j]), |design| {
        for ridge in every_way(&Ridge::new(&[1e-6, 1e-3])) {
            let path = ridge.fit(design, &y).unwrap();
            assert_close_vector(&summary(&path, 0), &[35.813155, 3.4651767, 5.2895276], 1e-6);
            assert_close_vector(&summary(&path, 1), &[11.826837, 7.3141308, 7.8282873], 1e-6);
        }
    });
}
