//! Each error names the value and its place, alike on both sides and in both forms.

use super::every_way;
use super::oracle::Problem;
use faer::Mat;
use gramlin_regression::{Criterion, Design, Folds, Ridge};
use gramlin_testkit::executors;

#[track_caller]
fn assert_refused(problem: &Problem, ridge: &Ridge, message: &str) {
    for executor in executors() {
        let design = Design::new(&executor, &problem.x).unwrap();
        for ridge in every_way(ridge) {
            assert_eq!(ridge.fit_many(&design, &problem.y).unwrap_err().to_string(), message);
        }
    }
}

fn sound() -> Problem {
    Problem::new(1, [6, 3, 2])
}

#[test]
fn a_bad_grid_is_refused() {
    for (lambdas, message) in [
        (&[][..], "invalid grid of λ: it is empty; at least one λ is needed"),
        (&[1.0, -0.5], "invalid λ at index 1: -0.5; it must not be negative"),
        (&[1.0, 2.0, f64::NAN], "NaN or infinity in the grid of λ at index 2"),
        (&[f64::INFINITY], "NaN or infinity in the grid of λ at index 0"),
    ] {
        assert_refused(&sound(), &Ridge::new(lambdas), message);
    }
}

#[test]
fn bad_weights_are_refused() {
    for (weights, message) in [
        (&[1.0; 5][..], "the number of weights is 5, but must be 6"),
        (
            &[1.0, 1.0, -2.0, 1.0, 1.0, 1.0],
            "invalid weight at index 2: -2.0; it must not be negative",
        ),
        (&[1.0, f64::NAN, 1.0, 1.0, 1.0, 1.0], "NaN or infinity in the weights at index 1"),
        (&[0.0; 6], "invalid data: no row has a positive weight; the fit needs at least one"),
    ] {
        assert_refused(&sound(), &Ridge::new(&[1.0]).weights(weights), message);
    }
}

#[test]
fn a_nan_is_named() {
    for has_intercept in [true, false] {
        let mut problem = Problem { has_intercept, ..sound() };
        (problem.weights[4], problem.x[(4, 2)]) = (1.0, f64::NAN);
        let message = "NaN or infinity in the design matrix at row 4, column 2";
        assert_refused(&problem, &problem.ridge(&[1.0]), message);
        problem.y[(4, 1)] = f64::INFINITY;
        let message = "NaN or infinity in the response at row 4, column 1";
        assert_refused(&problem, &problem.ridge(&[1.0]), message);
    }
}

#[test]
fn an_overflow_is_an_error_or_an_undefined_score() {
    let mut problem = sound();
    problem.x[(0, 0)] = 1e200;
    for executor in executors() {
        let design = Design::new(&executor, &problem.x).unwrap();
        let plain = Design::from_owned(&executor, sound().x).unwrap();
        for ridge in every_way(&Ridge::new(&[1.0])) {
            let error = ridge.fit_many(&design, &problem.y).unwrap_err();
            assert!(matches!(error, gramlin_regression::Error::NonFinite { place: None, .. }));
            let path = ridge.fit(&plain, &[1e200, 0.0, 0.0, 0.0, 0.0, 0.0]).unwrap();
            assert_eq!(path.best(Criterion::Gcv), Ok(None));
        }
    }
}

#[test]
fn bad_folds_are_refused() {
    let empty = |fold| {
        format!("invalid fold at index {fold}: it is empty; each needs a row of positive weight")
    };
    let count = |count| {
        format!(
            "invalid number of folds: {count}; it must be from 2 to the 5 rows of positive weight"
        )
    };
    for (folds, message) in [
        (Folds::given(&[0, 1]), "the number of fold labels is 2, but must be 6".to_owned()),
        (Folds::given(&[0, 2, 0, 2, 0, 2]), empty(1)),
        (Folds::given(&[0, 1, 0, 1, 0, 2]), empty(2)),
        (Folds::given(&[0, 1, 2, usize::MAX, 0, 1]), empty(3)),
        (Folds::given(&[0; 6]), count(1)),
        (Folds::seeded(0, 1), count(0)),
        (Folds::seeded(6, 1), count(6)),
    ] {
        let ridge = Ridge::new(&[1.0]).weights(&[1.0, 1.0, 1.0, 1.0, 1.0, 0.0]).folds(folds);
        assert_refused(&sound(), &ridge, &message);
    }
}

#[test]
fn wrong_shapes_and_requests_are_refused() {
    let (problem, ridge) = (sound(), Ridge::new(&[1.0]));
    for executor in executors() {
        let design = Design::new(&executor, &problem.x).unwrap();
        let narrow = Design::new(&executor, problem.x.get(.., ..2)).unwrap();
        let broken = Design::from_owned(&executor, Mat::full(1, 3, f64::NAN)).unwrap();
        let path = ridge.fit_many(&design, &problem.y).unwrap();
        let errors = [
            ridge.fit(&design, &[1.0; 5]).unwrap_err(),
            ridge.fit_many(&design, Mat::zeros(7, 1)).unwrap_err(),
            path.model(1, 0).unwrap_err(),
            path.model(0, 2).unwrap_err(),
            path.scores(Criterion::Gcv, 2).unwrap_err(),
            path.best(Criterion::KFold).unwrap_err(),
            path.out_of_fold(0).unwrap_err(),
            path.predict(&narrow, 0).unwrap_err(),
            path.predict(&broken, 0).unwrap_err(),
        ];
        let expected = [
            "the length of the response is 5, but must be 6",
            "the number of rows of the response is 7, but must be 6",
            "invalid index of λ: 1; it must be below 1",
            "invalid target: 2; it must be below 2",
            "invalid target: 2; it must be below 2",
            "invalid criterion: KFold; the fit had no folds",
            "invalid request: the fit needs `folds` and `keep_folds(true)`",
            "the number of columns of the design is 2, but must be 3",
            "NaN or infinity in the design matrix at row 0, column 0",
        ];
        assert_eq!(errors.map(|error| error.to_string()), expected);
    }
}
