//! Every form, route and side against the definition, and so against each other.

use super::oracle::Problem;
use super::{every_way, scores, summary, terms};
use faer::Mat;
use gramlin_regression::{Criterion, Design, Executor, Ridge, RidgeForm, RidgePath, RidgeRoute};
use gramlin_testkit::{assert_close, assert_close_vector, device, executors, for_all};
use proptest::prelude::any;

const LAMBDAS: [f64; 4] = [3.0, 0.05, 100.0, 0.05];

/// Each agrees with the definition to a tenth of the 1e-8 that they must keep among themselves.
const TOLERANCE: f64 = 1e-9;

pub fn check(problem: &Problem, design: &Design, paths: &[RidgePath]) {
    let (weights, rows) = (&problem.weights, (0..problem.x.nrows()).collect::<Vec<_>>());
    let count = weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
    for (index, &lambda) in paths[0].lambdas().iter().enumerate() {
        let (expected, edf) = (problem.solve(weights, weights, lambda), problem.edf(lambda));
        let fitted = problem.fitted(expected.as_ref());
        let left_out = problem.out_of_fold(&rows, false, lambda);
        for path in paths {
            assert_close_vector(&[path.edf()[index].unwrap()], &[edf], TOLERANCE);
            for target in 0..path.targets() {
                let found = &terms(path, index, target)[..expected.nrows()];
                assert_close_vector(found, &problem.terms(&expected, lambda, target), TOLERANCE);
                let gcv = count * problem.squares(&fitted, target) / (count - edf).powi(2);
                let found = [Criterion::Gcv, Criterion::LeaveOneOut]
                    .map(|criterion| scores(path, criterion, target)[index]);
                assert_close_vector(
                    &found,
                    &[gcv, problem.mean_square(&left_out, target)],
                    TOLERANCE,
                );
            }
        }
        assert_close(
            paths[0].predict(design, index).unwrap(),
            problem.predictions(fitted.as_ref(), |target| target),
            TOLERANCE,
        );
        let first = paths[0].model(index, 0).unwrap().predict(design).unwrap();
        assert_close_vector(&first, &problem.predictions(fitted.subcols(0, 1), |_| 0), TOLERANCE);
    }
}

#[test]
fn every_way_matches_the_definition_and_brute_force_leave_one_out() {
    let executors = executors();
    let cases = (any::<u64>(), 5..24_usize, 1..24_usize, 1..4_usize, any::<[bool; 4]>());
    for_all(
        24,
        cases,
        |(seed, rows, columns, targets, [has_intercept, scales, skips, by_rows])| {
            let mut problem =
                Problem { has_intercept, scales, ..Problem::new(seed, [rows, columns, targets]) };
            problem.weights = problem.without(|row| skips && row % 4 == 0);
            let transposed = problem.x.transpose().to_owned();
            let x = if by_rows { transposed.transpose() } else { problem.x.as_ref() };
            for executor in &executors {
                let design = Design::new(executor, x).unwrap();
                let fit = |ridge: Ridge| ridge.fit_many(&design, &problem.y).unwrap();
                let paths: Vec<_> =
                    every_way(&problem.ridge(&LAMBDAS)).into_iter().map(fit).collect();
                check(&problem, &design, &paths);
            }
        },
    );
}

#[test]
fn primal_dual_cpu_and_device_agree_over_several_blocks() {
    for shape in [[1700, 37, 2], [130, 150, 2], [60, 600, 1]] {
        let problem = Problem { scales: true, ..Problem::new(3, shape) };
        let fit = |executor: &Executor, ridge: Ridge| {
            ridge.fit_many(&Design::new(executor, &problem.x).unwrap(), &problem.y).unwrap()
        };
        let ridge = problem.ridge(&[1.0, 30.0, 1000.0]).route(RidgeRoute::Eigen);
        let plain = fit(&Executor::cpu(), ridge.clone());
        let mut others = vec![fit(&device(), ridge.clone())];
        others.push(fit(&Executor::cpu(), ridge.clone().route(RidgeRoute::Solve)));
        if plain.form() == RidgeForm::Dual {
            others.push(fit(&Executor::cpu(), ridge.form(RidgeForm::Primal)));
        }
        for (other, index) in others.iter().flat_map(|other| [0, 1, 2].map(|index| (other, index)))
        {
            assert_close_vector(&terms(other, index, 0), &terms(&plain, index, 0), 1e-8);
            assert_close_vector(&summary(other, index), &summary(&plain, index), 1e-8);
        }
    }
}

#[test]
fn shape_chooses_the_form_and_cost_the_route() {
    let many: Vec<f64> = (1..=30).map(f64::from).collect();
    let chosen = |rows, columns, lambdas: &[f64]| {
        let problem = Problem::new(1, [rows, columns, 1]);
        let design = Design::new(&Executor::cpu(), &problem.x).unwrap();
        let path = Ridge::new(lambdas).fit_many(&design, &problem.y).unwrap();
        (path.form(), path.route())
    };
    assert_eq!(chosen(12, 10, &many), (RidgeForm::Primal, RidgeRoute::Eigen));
    assert_eq!(chosen(12, 10, &many[..2]), (RidgeForm::Primal, RidgeRoute::Solve));
    assert_eq!(chosen(11, 10, &many), (RidgeForm::Dual, RidgeRoute::Eigen));
    assert_eq!(chosen(5, 10, &many[..5]), (RidgeForm::Dual, RidgeRoute::Solve));
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    for shape in [[5000, 20, 2], [250, 600, 1]] {
        let problem = Problem::new(4, shape);
        let [one, three] = [1, 3].map(|threads| {
            let cpu = gramlin_linalg_gpu::DeviceChoice::Cpu;
            let executor = Executor::builder().device(cpu).threads(threads).build().unwrap();
            let design = Design::new(&executor, &problem.x).unwrap();
            let path = problem.ridge(&[1.0]).fit_many(&design, &problem.y).unwrap();
            terms(&path, 0, 0)
        });
        assert_eq!(one, three);
    }
}

#[test]
fn a_shift_is_part_of_the_design() {
    for (shape, has_intercept) in [([14, 4, 1], true), ([14, 4, 1], false), ([6, 9, 1], false)] {
        let problem = Problem { has_intercept, ..Problem::new(5, shape) };
        let stored = Mat::from_fn(shape[0], shape[1], |i, j| problem.x[(i, j)] + j as f64);
        let shift: Vec<f64> = (0..shape[1]).map(|j| j as f64).collect();
        for executor in executors() {
            let design = Design::new(&executor, &stored).unwrap().shifted(&shift).unwrap();
            check(
                &problem,
                &design,
                &[problem.ridge(&LAMBDAS).fit_many(&design, &problem.y).unwrap()],
            );
        }
    }
}
