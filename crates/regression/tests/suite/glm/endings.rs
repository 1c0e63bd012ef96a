//! Halving, separation, the step limit and the callback.

use super::{Sample, fit, one_column};
use faer::{Mat, mat};
use gramlin_regression::{
    Design, Error, Executor, Family, Glm, GlmOutcome, GlmStep, Penalty, StopReason,
};
use gramlin_testkit::{Rng, assert_close_vector, executors, expect};
use std::ops::ControlFlow;

fn run(glm: &Glm, executor: &Executor, x: &Mat<f64>, y: &[f64]) -> (GlmOutcome, Vec<GlmStep>) {
    let mut steps = Vec::new();
    let outcome = glm.fit_with_callback(&Design::new(executor, x).unwrap(), y, |step| {
        steps.push(step.clone());
        ControlFlow::Continue(())
    });
    (outcome.unwrap(), steps)
}

fn reason(glm: &Glm, executor: &Executor, x: &Mat<f64>, y: &[f64]) -> Option<StopReason> {
    match run(glm, executor, x, y).0 {
        GlmOutcome::Unconverged(end) => Some(end.reason()),
        _ => None,
    }
}

#[track_caller]
fn assert_separated_soon(glm: &Glm, executor: &Executor, x: &Mat<f64>, y: &[f64]) {
    match run(glm, executor, x, y).0 {
        GlmOutcome::Unconverged(end) if end.reason() == StopReason::Separation => {
            assert!(end.steps() <= 40, "{glm:?}: {end:?}");
        }
        outcome => panic!("{glm:?}: {outcome:?}"),
    }
}

#[test]
fn separation_is_reported() {
    let cases = [
        (Family::Binomial, [1.0, 2.0, 3.0, 4.0], [0.0, 0.0, 1.0, 1.0]),
        (Family::Binomial, [-1.0, 0.0, 0.0, 1.0], [0.0, 0.0, 1.0, 1.0]),
        (Family::Binomial, [0.0, 0.0, 1.0, 1.0], [0.0, 1.0, 1.0, 1.0]),
        (Family::Binomial, [1.0, 2.0, 3.0, 5.0], [1.0; 4]),
        (Family::Poisson, [1.0, 1.0, 0.0, 0.0], [0.0, 0.0, 2.0, 3.0]),
        (Family::Poisson, [1.0, 2.0, 3.0, 5.0], [0.0; 4]),
    ];
    for executor in &executors() {
        for (family, x, y) in &cases {
            let glm = Glm::new(family.clone()).max_steps(5000);
            assert_separated_soon(&glm, executor, &one_column(x), y);
        }
        let error =
            fit(&Glm::new(Family::Poisson), executor, &one_column(&cases[4].1), &cases[4].2);
        let error = error.unwrap_err();
        assert!(
            matches!(error, Error::NoConvergence { .. })
                && error.to_string().contains("separation")
        );
    }
}

#[test]
fn a_rare_level_that_separates_is_found_among_many_rows() {
    let [cpu, device] = executors();
    for (family, edge) in [(Family::Poisson, 0.0), (Family::Binomial, 0.0), (Family::Binomial, 1.0)]
    {
        for (n, executor) in [(40, &device), (100, &cpu), (700, &cpu), (5000, &cpu)] {
            let mut sample = Sample::new(&family, (n, 3), n as u64);
            (0..n).for_each(|row| sample.x[(row, 1)] = f64::from(row < 2));
            sample.y[..2].fill(edge);
            let with = |glm: Glm| reason(&glm, executor, &sample.x, &sample.y);
            let glm = sample.model(&family);
            for variant in [
                glm.clone(),
                glm.clone().intercept(false),
                glm.clone().penalty(Penalty::Diagonal(&[1.0, 0.0, 1.0])),
            ] {
                assert_separated_soon(&variant, executor, &sample.x, &sample.y);
            }
            assert_eq!(with(glm.penalty(Penalty::Ridge(1e-3))), None);
        }
    }
}

#[test]
fn one_predictor_separates_exactly_when_the_classes_do_not_overlap() {
    let (glm, cpu, mut rng) = (Glm::new(Family::Binomial), Executor::cpu(), Rng::new(1));
    for case in 0..600 {
        // Few distinct values make ties, and so quasi-complete separation.
        let (levels, scale) = ([3.0, 8.0, 1e3][case % 3], 10_f64.powi(case as i32 % 7 * 3 - 9));
        let draw = |_| {
            let x = (levels * rng.signed()).round() / levels;
            (scale * (x + 5.0), f64::from(x + 0.3 * rng.signed() > 0.0))
        };
        let (x, y): (Vec<f64>, Vec<f64>) = (0..6 + case % 40).map(draw).unzip();
        let class =
            |label: f64| x.iter().zip(&y).filter(move |row| *row.1 == label).map(|row| *row.0);
        let overlap = class(0.0).any(|low| class(1.0).any(|high| high < low));
        match overlap {
            true => assert_eq!(reason(&glm, &cpu, &one_column(&x), &y), None, "{x:?} {y:?}"),
            false => assert_separated_soon(&glm, &cpu, &one_column(&x), &y),
        }
    }
}

#[test]
fn a_fit_that_has_an_optimum_is_not_called_separated_when_it_is_cut_short() {
    let outlier = ([0.0, 1.0, 1.0, 1.0, 1e6], [0.0, 0.0, 1.0, 1.0, 1.0], 0.0);
    let light_ridge = ([-2.0, -1.0, 1.0, 2.0, 3.0], [0.0, 0.0, 1.0, 1.0, 1.0], 1e-20);
    for executor in executors() {
        for (x, y, ridge) in [outlier, light_ridge] {
            let glm = Glm::new(Family::Binomial).intercept(false).penalty(Penalty::Ridge(ridge));
            let after =
                |steps| reason(&glm.clone().max_steps(steps), &executor, &one_column(&x), &y);
            assert_eq!((after(5), after(100)), (Some(StopReason::StepLimit), None), "{x:?}");
        }
    }
}

#[test]
fn rows_that_are_fitted_all_but_exactly_are_not_separation() {
    let glm = Glm::new(Family::Binomial);
    for executor in executors() {
        for outlier in [1e3, 1e6, 1e10] {
            let x = one_column(&[0.0, 0.0, 0.0, 1.0, 1.0, 1.0, outlier]);
            let fit =
                fit(&glm.clone().intercept(false), &executor, &x, &[0., 0., 1., 0., 1., 1., 1.]);
            assert_close_vector(fit.unwrap().coefficients(), &[2.0_f64.ln()], 1e-9);
        }
    }
}

#[test]
fn a_step_that_overflows_or_overshoots_is_halved() {
    let x = mat![[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
    let poisson = Glm::new(Family::Poisson).intercept(false);
    let cases = [
        (poisson.clone(), [1e6, 3e6, 5.0], [2e6_f64.ln(), 5.0_f64.ln()]),
        (poisson.start(&[-300.0, 0.0]), [1.0, 3.0, 5.0], [2.0_f64.ln(), 5.0_f64.ln()]),
        (Glm::new(Family::Gamma).intercept(false), [1e-9, 3e-9, 1.0], [2e-9_f64.ln(), 0.0]),
        (
            Glm::new(Family::Binomial).intercept(false).start(&[20.0, 0.0]),
            [0.0, 0.5, 0.5],
            [-3.0_f64.ln(), 0.0],
        ),
    ];
    for executor in executors() {
        for (glm, y, expected) in &cases {
            let (outcome, steps) = run(glm, &executor, &x, y);
            assert!(steps[0].halvings() > 0, "{glm:?}");
            assert!(steps.is_sorted_by(|a, b| b.deviance() <= a.deviance() * (1.0 + 1e-12)));
            // Each coefficient is an η, which the stopping rule holds relative to 1 + |η|.
            let expected = expect::scaled_vector(expected, |_| 1.0);
            assert_close_vector(outcome.converged().unwrap().coefficients(), &expected, 1e-9);
        }
    }
}

#[test]
fn running_out_of_steps_is_reported() {
    let sample = Sample::new(&Family::Poisson, (100, 3), 1);
    for executor in executors() {
        for max_steps in [0, 2] {
            let glm = sample.model(&Family::Poisson).max_steps(max_steps);
            let (outcome, steps) = run(&glm, &executor, &sample.x, &sample.y);
            let GlmOutcome::Unconverged(end) = outcome else { panic!("{outcome:?}") };
            assert_eq!(
                (end.reason(), end.steps(), steps.len()),
                (StopReason::StepLimit, max_steps, max_steps)
            );
            assert!(matches!(
                fit(&glm, &executor, &sample.x, &sample.y),
                Err(Error::NoConvergence { .. })
            ));
        }
    }
}

#[test]
fn a_start_whose_weights_vanish_is_not_blamed_on_the_columns() {
    let glm = Glm::new(Family::Binomial).start(&[0.0, 1000.0]);
    for executor in executors() {
        let found = reason(&glm, &executor, &one_column(&[1.0, 2.0, 3.0]), &[0.0, 1.0, 0.0]);
        assert_eq!(found, Some(StopReason::Singular));
    }
}

#[test]
fn the_callback_sees_each_step_and_can_stop_the_fit() {
    let sample = Sample::new(&Family::Binomial, (100, 3), 2);
    let glm = sample.model(&Family::Binomial);
    for executor in executors() {
        let (outcome, steps) = run(&glm, &executor, &sample.x, &sample.y);
        let (fit, last) = (outcome.converged().unwrap(), steps.last().unwrap());
        assert!(steps.iter().map(GlmStep::number).eq(1..=fit.steps()));
        assert_eq!((last.coefficients(), last.intercept()), (fit.coefficients(), fit.intercept()));

        let stop = |step: &GlmStep| match step.number() {
            2 => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        let outcome =
            glm.fit_with_callback(&Design::new(&executor, &sample.x).unwrap(), &sample.y, stop);
        let Ok(GlmOutcome::Unconverged(end)) = outcome else { panic!("{outcome:?}") };
        assert_eq!((end.reason(), end.steps()), (StopReason::Callback, 2));
        assert_eq!(
            (end.coefficients(), end.deviance()),
            (steps[1].coefficients(), steps[1].deviance())
        );
    }
}
