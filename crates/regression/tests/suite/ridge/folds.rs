//! K-fold cross-validation.

use super::oracle::Problem;
use super::{every_way, scores};
use gramlin_regression::{Criterion, Design, Executor, Folds, RidgeModel, RidgePath};
use gramlin_testkit::{assert_close_vector, executors, for_all};
use proptest::prelude::any;

const LAMBDAS: [f64; 3] = [10.0, 0.1, 1.0];

#[test]
fn folds_match_fits_that_centre_and_scale_their_own_rows() {
    let executors = executors();
    let cases = (any::<u64>(), 10..24_usize, 1..20_usize, 2..5_usize, any::<[bool; 2]>());
    for_all(8, cases, |(seed, rows, columns, count, [has_intercept, scales])| {
        let mut problem =
            Problem { has_intercept, scales, ..Problem::new(seed, [rows, columns, 2]) };
        problem.weights[1] = 0.0;
        let ridge = problem.ridge(&LAMBDAS).folds(Folds::seeded(count, seed)).keep_folds(true);
        for (executor, ways) in executors.iter().zip([every_way(&ridge), vec![ridge.clone()]]) {
            let design = Design::new(executor, &problem.x).unwrap();
            for ridge in ways {
                let path = ridge.fit_many(&design, &problem.y).unwrap();
                for (index, lambda) in LAMBDAS.into_iter().enumerate() {
                    let expected = problem.out_of_fold(path.folds().unwrap(), true, lambda);
                    for target in 0..2 {
                        let found = path.out_of_fold(target).unwrap().to_owned();
                        assert_close_vector(
                            found.col_as_slice(index),
                            &problem.predictions(expected.subcols(target, 1), |_| target),
                            1e-9,
                        );
                        let score = scores(&path, Criterion::KFold, target)[index];
                        assert_close_vector(
                            &[score],
                            &[problem.mean_square(&expected, target)],
                            1e-9,
                        );
                    }
                }
            }
        }
    });
}

#[test]
fn a_fold_for_each_row_is_leave_one_out() {
    let (problem, labels) = (Problem::new(2, [9, 3, 1]), Vec::from_iter(0..9));
    for executor in executors() {
        let ridge = problem.ridge(&LAMBDAS).folds(Folds::given(&labels));
        let path =
            ridge.fit_many(&Design::new(&executor, &problem.x).unwrap(), &problem.y).unwrap();
        let [folded, exact] =
            [Criterion::KFold, Criterion::LeaveOneOut].map(|c| scores(&path, c, 0));
        assert_close_vector(&folded, &exact, 1e-10);
    }
}

#[test]
fn held_out_rows_change_no_bit_of_their_folds_model() {
    let bits = |model: RidgeModel| {
        Vec::from_iter(model.coefficients().iter().chain([&model.intercept()]).map(|x| x.to_bits()))
    };
    for shape in [[45, 9, 2], [12, 20, 2]] {
        let problem = Problem { scales: true, ..Problem::new(3, shape) };
        let (mut changed, labels) = (problem.clone(), Vec::from_iter((0..shape[0]).map(|i| i % 3)));
        for row in (0..shape[0]).step_by(3) {
            changed.x.row_mut(row).iter_mut().for_each(|x| *x = 7.0 - 300.0 * *x);
            (changed.y[(row, 1)], changed.weights[row]) = (1e5, 40.0);
        }
        for executor in executors() {
            let [before, after] = [&problem, &changed].map(|problem| -> Vec<RidgePath> {
                let design = Design::new(&executor, &problem.x).unwrap();
                let ridge = problem.ridge(&LAMBDAS).folds(Folds::given(&labels)).keep_folds(true);
                super::routes(&ridge)
                    .map(|ridge| ridge.fit_many(&design, &problem.y).unwrap())
                    .into()
            });
            for (before, after) in before.iter().zip(&after) {
                for index in 0..LAMBDAS.len() {
                    let of = |path: &RidgePath, fold| {
                        bits(path.fold_model(fold, index, 1).unwrap().unwrap())
                    };
                    assert_eq!(of(before, 0), of(after, 0));
                    assert_ne!(of(before, 1), of(after, 1));
                }
            }
        }
    }
}

#[test]
fn seeded_folds_are_balanced_repeatable_and_blind_to_rows_of_weight_zero() {
    let labels = |rows, seed, is_skipped: fn(usize) -> bool| {
        let mut problem = Problem::new(4, [rows, 2, 1]);
        problem.weights = problem.without(is_skipped);
        let design = Design::new(&Executor::cpu(), &problem.x).unwrap();
        let path =
            problem.ridge(&[1.0]).folds(Folds::seeded(4, seed)).fit_many(&design, &problem.y);
        let labels = path.unwrap().folds().unwrap().to_vec();
        Vec::from_iter((0..rows).filter(|&row| !is_skipped(row)).map(|row| labels[row]))
    };
    let plain = labels(22, 7, |_| false);
    let size = |fold| plain.iter().filter(|&&label| label == fold).count();
    assert_eq!([0, 1, 2, 3].map(size), [6, 6, 5, 5]);
    assert_eq!(plain, labels(44, 7, |row| row % 2 == 1));
    assert_ne!(plain, labels(22, 8, |_| false));
}

#[test]
fn a_fold_that_loses_rank_leaves_its_score_undefined() {
    let mut problem = Problem::new(5, [12, 3, 1]);
    let labels = Vec::from_iter((0..12).map(|row| row % 3));
    (0..12).for_each(|row| problem.x[(row, 2)] *= f64::from(labels[row] == 1));
    for executor in executors() {
        let design = Design::new(&executor, &problem.x).unwrap();
        let fit = |lambdas| {
            let ridge = problem.ridge(lambdas).folds(Folds::given(&labels)).keep_folds(true);
            ridge.fit_many(&design, &problem.y).unwrap()
        };
        let (path, expected) = (fit(&[1.0, 0.0]), problem.out_of_fold(&labels, true, 1.0));
        let best = path.best(Criterion::KFold).unwrap().unwrap();
        assert_close_vector(
            &[best.lambda(), best.score()],
            &[1.0, problem.mean_square(&expected, 0)],
            1e-10,
        );
        assert_eq!(path.scores(Criterion::KFold, 0).unwrap()[1], None);
        assert_eq!(
            [0, 1].map(|fold| path.fold_model(fold, 1, 0).unwrap().is_some()),
            [true, false]
        );
        assert_eq!(
            [0, 1].map(|row| path.out_of_fold(0).unwrap()[(row, 1)].is_nan()),
            [false, true]
        );
        assert_eq!(fit(&[0.0]).best(Criterion::KFold), Ok(None));
    }
}
