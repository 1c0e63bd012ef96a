//! Rows shared among several processes.

use super::oracle::Problem;
use super::{routes, scores, summary, terms};
use crate::shards::on_shards;
use gramlin_regression::{Criterion, Design, Executor, Folds, RidgeForm};
use gramlin_testkit::{assert_close, assert_close_vector};

#[test]
fn shards_agree_bit_for_bit_and_match_the_whole() {
    for (columns, route) in [(4, 0), (4, 1), (30, 0)] {
        let mut problem = Problem { scales: true, ..Problem::new(1, [21, columns, 2]) };
        problem.weights[5] = 0.0;
        let ridge = problem.ridge(&[5.0, 0.5]).folds(Folds::seeded(3, 1)).keep_folds(true);
        let (ridge, x) = (&routes(&ridge)[route], &problem.x);
        let whole = ridge.fit_many(&Design::new(&Executor::cpu(), x).unwrap(), &problem.y).unwrap();
        let paths = on_shards(x, |shard, rows| {
            let own = ridge.clone().weights(&problem.weights[rows.clone()]);
            let y = problem.y.get(rows.clone(), ..);
            assert!(own.clone().form(RidgeForm::Dual).fit_many(shard, y).is_err());
            (own.fit_many(shard, y).unwrap(), rows)
        });
        let results =
            |path| (terms(path, 1, 1), summary(path, 1), scores(path, Criterion::KFold, 1));
        for (path, rows) in &paths {
            let (found, expected) = (results(path), results(&whole));
            assert_eq!(found, results(&paths[0].0));
            assert_close_vector(&found.0, &expected.0, 1e-10);
            assert_close_vector(&found.1, &expected.1, 1e-10);
            assert_close_vector(&found.2, &expected.2, 1e-10);
            let predictions = whole.out_of_fold(1).unwrap().get(rows.clone(), ..);
            assert_close(
                path.out_of_fold(1).unwrap(),
                problem.predictions(predictions, |_| 1),
                1e-10,
            );
        }
    }
}
