//! A λ that does not determine the coefficients, and columns too small to tell from constant ones.

use super::oracle::Problem;
use super::{every_way, routes, scores, summary, terms};
use crate::shards::on_shards;
use faer::Mat;
use gramlin_regression::{Criterion, Design, Error, Executor, Folds, Ridge, RidgePath};
use gramlin_testkit::{Rng, assert_close_vector, executors};

const CRITERIA: [Criterion; 3] = [Criterion::Gcv, Criterion::LeaveOneOut, Criterion::KFold];

/// `path` is over (2, 0, 0.5), and `rest` over (2, 0.5).
#[track_caller]
fn assert_only_zero_is_missing(path: &RidgePath, rest: &RidgePath) {
    assert_eq!(path.edf()[1], None);
    assert!(matches!(path.model(1, 0), Err(Error::RankDeficient { .. })));
    for criterion in CRITERIA {
        let found = path.scores(criterion, 0).unwrap();
        assert_eq!(found[1], None);
        let found = [found[0].unwrap(), found[2].unwrap()];
        assert_close_vector(&found, &scores(rest, criterion, 0), 1e-9);
        assert_ne!(path.best(criterion).unwrap().unwrap().index(), 1);
    }
    assert_close_vector(&terms(path, 2, 0), &terms(rest, 1, 0), 1e-9);
    assert_close_vector(&summary(path, 0), &summary(rest, 0), 1e-9);
}

#[test]
fn an_undetermined_penalty_leaves_the_rest_of_the_path() {
    for columns in [4, 30] {
        let mut problem = Problem::new(1, [21, columns, 1]);
        (0..21).for_each(|i| problem.x[(i, 2)] = 3.0 * problem.x[(i, 0)]);
        let [whole, rest] = [&[2.0, 0.0, 0.5][..], &[2.0, 0.5]]
            .map(|lambdas| problem.ridge(lambdas).folds(Folds::seeded(2, 1)));
        let rest =
            rest.fit_many(&Design::new(&Executor::cpu(), &problem.x).unwrap(), &problem.y).unwrap();
        for executor in executors() {
            let design = Design::new(&executor, &problem.x).unwrap();
            for ridge in every_way(&whole) {
                let path = ridge.fit_many(&design, &problem.y).unwrap();
                assert_only_zero_is_missing(&path, &rest);
                let error = path.predict(&design, 1).unwrap_err();
                assert!(columns > 4 || matches!(error, Error::RankDeficient { column: 2, .. }));
            }
        }
        on_shards(&problem.x, |shard, rows| {
            let own = whole.clone().weights(&problem.weights[rows.clone()]);
            assert_only_zero_is_missing(
                &own.fit_many(shard, problem.y.get(rows, ..)).unwrap(),
                &rest,
            );
        });
    }
}

/// Their sums repeat a few values, so the errors of rounding add up and do not cancel.
#[test]
fn indicators_of_every_level_need_a_penalty_however_many_rows_there_are() {
    let mut fitted = Vec::new();
    for (rows, seed) in
        [300, 3_000, 30_000, 300_000].into_iter().flat_map(|n| (0..6).map(move |s| (n, s)))
    {
        let (y, levels) = (Rng::new(seed).vector(rows), 2 + seed as usize);
        let level = |i: usize| (y[i].abs().powi(2) * levels as f64) as usize % levels;
        // The other column is of the indicators' size, or far larger.
        for size in [1.0, 1e4] {
            let other = |i: usize| size * (i % 7) as f64 / 4.0;
            let entry = |i, j| if j < levels { f64::from(level(i) == j) } else { other(i) };
            let x = Mat::from_fn(rows, levels + 1, entry);
            for executor in executors().into_iter().take(if rows > 3_000 { 1 } else { 2 }) {
                let design = Design::new(&executor, &x).unwrap();
                for ridge in routes(&Ridge::new(&[0.0])) {
                    match ridge.fit(&design, &y) {
                        Err(Error::RankDeficient { column, .. }) if column < levels => {}
                        outcome => {
                            fitted.push((rows, seed, size, outcome.map(|path| path.route())))
                        }
                    }
                }
            }
        }
    }
    assert_eq!(fitted, []);
}

#[test]
fn a_column_whose_squares_underflow_is_not_scaled_as_a_constant() {
    let mut problem = Problem { scales: true, ..Problem::new(2, [9, 3, 1]) };
    problem.x.col_mut(0).fill(0.3);
    problem.x.col_mut(1).iter_mut().for_each(|entry| *entry *= 1e-170);
    for executor in executors() {
        let design = Design::new(&executor, &problem.x).unwrap();
        for ridge in every_way(&problem.ridge(&[1.0])) {
            let error = ridge.fit_many(&design, &problem.y).unwrap_err().to_string();
            assert!(error.contains("column 1 of the design is so small"), "{error}");
        }
    }
}

#[test]
fn a_target_whose_squares_underflow_is_refused_and_a_constant_one_is_not() {
    let mut problem = Problem::new(2, [9, 3, 3]);
    problem.y.col_mut(0).fill(0.3);
    problem.y.col_mut(2).iter_mut().for_each(|entry| *entry *= 1e-170);
    for executor in executors() {
        let design = Design::new(&executor, &problem.x).unwrap();
        let error = problem.ridge(&[1.0]).fit_many(&design, &problem.y).unwrap_err().to_string();
        assert!(error.contains("target 2 of the response is so small"), "{error}");
    }
}
