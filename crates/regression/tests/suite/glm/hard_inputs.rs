//! Inputs whose units, outliers or curvature defeat a plain Newton loop. The values come from closed
//! forms or from 50-digit arithmetic, and are given to ten digits.

use super::{Sample, fit, one_column};
use crate::exact;
use crate::shards::on_shards;
use faer::{Mat, mat};
use gramlin_regression::{
    CustomFamily, Design, Error, Executor, Family, Glm, LeastSquares, Penalty, RowTerms,
};
use gramlin_testkit::{Rng, assert_close_vector, column, executors, expect};

const DIGITS: f64 = 1e-9;

#[track_caller]
fn assert_fits(glm: &Glm, x: &Mat<f64>, y: &[f64], expected: &[f64]) {
    for executor in executors() {
        let found = fit(glm, &executor, x, y).unwrap();
        assert_close_vector(&found.parameters()[..expected.len()], expected, DIGITS);
    }
}

fn counting(len: usize) -> Mat<f64> {
    Mat::from_fn(len, 1, |i, _| i as f64)
}

/// A family from its link, its variance and its unit deviance.
struct Own {
    has_log_link: bool,
    variance: fn(f64) -> f64,
    deviance: fn(f64, f64) -> f64,
}

impl CustomFamily for Own {
    fn link(&self, mean: f64) -> f64 {
        if self.has_log_link { mean.ln() } else { mean }
    }
    fn mean(&self, eta: f64) -> f64 {
        if self.has_log_link { eta.exp() } else { eta }
    }
    fn terms(&self, y: f64, eta: f64) -> RowTerms {
        let mean = self.mean(eta);
        let slope = if self.has_log_link { mean } else { 1.0 };
        let share = slope / (self.variance)(mean);
        RowTerms::new((self.deviance)(y, mean), (y - mean) * share, slope * share)
    }
    fn estimates_dispersion(&self) -> bool {
        false
    }
}

fn y_ln(y: f64, mean: f64) -> f64 {
    if y > 0.0 { y * (y / mean).ln() } else { 0.0 }
}

#[test]
fn a_family_whose_curvature_exceeds_fishers_converges() {
    let own = |has_log_link, variance, deviance| {
        Glm::new(Family::custom(Own { has_log_link, variance, deviance }))
    };
    let negative_binomial =
        own(true, |m| m + m * m, |y, m| 2.0 * (y_ln(y, m) - y_ln(y + 1.0, m + 1.0)));
    assert_fits(
        &negative_binomial,
        &counting(4),
        &[2.0, 0.0, 0.0, 10.0],
        &[0.6347557711, -0.2034596843],
    );
    let tweedie = own(true, |m| m.powf(1.5), |y, m| 4.0 * (y.sqrt() - m.sqrt()).powi(2) / m.sqrt());
    assert_fits(
        &tweedie,
        &counting(5),
        &[10.0, 0.0, 0.0, 0.0, 5.0],
        &[-0.2311516399, 1.4953511119],
    );
    let gaussian = own(true, |_| 1.0, |y, m| (y - m).powi(2));
    assert_fits(&gaussian, &counting(4), &[1.0, 1.0, 10.0, 1.0], &[0.1718034306, 0.9139617132]);
    let poisson = own(false, |m| m, |y, m| 2.0 * (y_ln(y, m) - y + m));
    assert_fits(&poisson, &counting(5), &[1.0, 1.0, 1.0, 1.0, 20.0], &[2.1591418632, 0.4817162736]);
}

#[test]
fn a_light_group_keeps_its_digits_beside_a_heavy_one() {
    let (poisson, groups) = (Glm::new(Family::Poisson), one_column(&[0.0, 0.0, 1.0, 1.0]));
    for heavy in [1e7, 1e12, 1e17, 1e24] {
        let expected = [(4.0 * heavy / 3.0_f64).ln(), 3.0_f64.ln()];
        assert_fits(&poisson, &groups, &[3.0, 3.0, heavy, 7.0 * heavy], &expected);
    }
    let three = Mat::from_fn(6, 2, |i, j| f64::from(i / 2 == j + 1));
    let expected = [22.7381688575, 23.0258509299, 2.0_f64.ln()];
    assert_fits(&poisson, &three, &[1.0, 3.0, 1e10, 2e10, 3e10, 1e10], &expected);
}

#[test]
fn a_column_takes_up_any_offset() {
    let groups = one_column(&[0.0, 0.0, 1.0, 1.0]);
    for gap in [40.0, -300.0, 3000.0] {
        let offset = [0.0, 0.0, gap, gap];
        for family in [Family::Poisson, Family::Gamma] {
            let expected = [1.25_f64.ln() - gap, 4.0_f64.ln()];
            assert_fits(
                &Glm::new(family).offset(&offset),
                &groups,
                &[3.0, 5.0, 4.0, 6.0],
                &expected,
            );
        }
        let expected = [2.0 * 3.0_f64.ln() - gap, -3.0_f64.ln()];
        assert_fits(
            &Glm::new(Family::Binomial).offset(&offset),
            &groups,
            &[0.0, 0.5, 0.5, 1.0],
            &expected,
        );
    }
}

#[test]
fn a_cubic_in_the_year_is_fitted() {
    let x = Mat::from_fn(10, 3, |i, j| (2015.0 + i as f64).powi(j as i32 + 1));
    let y = [12.0, 15.0, 14.0, 19.0, 23.0, 22.0, 27.0, 25.0, 31.0, 30.0];
    let poisson = Glm::new(Family::Poisson);
    assert_fits(&poisson, &x, &y, &[-2943.159619, 1.464806426, -2.429956232e-4, 1971058.510]);

    // The same model in centred years is well conditioned.
    let centred = Mat::from_fn(10, 3, |i, j| (i as f64 - 4.0).powi(j as i32 + 1));
    for executor in executors() {
        let [raw, centred] = [&x, &centred].map(|x| Design::new(&executor, x).unwrap());
        let [found, expected] = [&raw, &centred].map(|design| poisson.fit(design, &y).unwrap());
        assert_close_vector(
            &found.leverages(&raw).unwrap(),
            &expected.leverages(&centred).unwrap(),
            1e-8,
        );
        assert_close_vector(
            &[found.deviance(), found.log_det()],
            &[expected.deviance(), expected.log_det()],
            DIGITS,
        );
        let weights = expected.weights().to_vec().unwrap();
        let variances = exact::ridge(x.as_ref(), &y, &weights, 0.0).variances;
        let errors: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
        assert_close_vector(&found.standard_errors().unwrap()[..3], &errors, 1e-8);
        let inverse = found.factor().inverse().unwrap();
        assert_close_vector(&[0, 1, 2].map(|j| inverse[(j, j)]), &variances, 1e-8);
        assert!(found.variance_inflation().iter().all(|&factor| factor > 1e11));
    }
}

#[test]
fn it_takes_the_designs_that_least_squares_takes() {
    let mut rng = Rng::new(1);
    let mut taken = 0;
    for case in 0..60 {
        let (n, p, origin) = (12 + case, 2 + case % 7, [0.0, 3.0, 100.0, 2000.0][case % 4]);
        let t: Vec<f64> = (0..n).map(|_| origin + rng.unit()).collect();
        let (x, y) = (Mat::from_fn(n, p, |i, j| t[i].powi(j as i32 + 1)), rng.vector(n));
        let executor = &executors()[usize::from(case % 11 == 0)];
        let design = Design::new(executor, &x).unwrap();
        let found = Glm::new(Family::Gaussian).fit(&design, &y);
        let Ok(expected) = LeastSquares::new().fit(&design, &y) else {
            assert!(matches!(found, Ok(_) | Err(Error::RankDeficient { .. })), "{case}: {found:?}");
            continue;
        };
        let errors = expected.standard_errors().unwrap();
        // Refinement leaves least squares within (κε)² of the exact solution.
        let tolerance = 1e-8 + 10.0 * (expected.condition() * f64::EPSILON).powi(2);
        let expected = expect::scaled_vector(expected.coefficients(), |j| errors[j]);
        assert_close_vector(found.unwrap().coefficients(), &expected, tolerance);
        let counts: Vec<f64> = y.iter().map(|y| (3.0 * y + 4.0).round()).collect();
        Glm::new(Family::Poisson).fit(&design, &counts).unwrap();
        taken += 1;
    }
    assert!((30..60).contains(&taken), "{taken}");
}

#[test]
fn a_light_ridge_determines_large_dependent_columns() {
    let x =
        mat![[1.0, 2.0, 3.0], [2.0, 1.0, 3.0], [3.0, 5.0, 8.0], [5.0, 2.0, 7.0], [4.0, 4.0, 8.0]]
            * 1e6;
    let y = [1.0, 3.0, 2.0, 5.0, 4.0];
    let glm = Glm::new(Family::Poisson).penalty(Penalty::Ridge(1.0));
    assert_fits(
        &glm,
        &x,
        &y,
        &[2.43621112031e-7, -1.68487359747e-7, 7.51337522837e-8, 0.306224028962],
    );
    for executor in executors() {
        assert_close_vector(&[fit(&glm, &executor, &x, &y).unwrap().edf()], &[3.0], DIGITS);
    }
}

#[test]
fn an_outlier_is_not_separation() {
    for outlier in [1e7, 999_999_999.0, 1e15, 9.96921e36] {
        let x = one_column(&[0.0, 1.0, 2.0, 3.0, outlier]);
        let (binomial, y) = (Glm::new(Family::Binomial), [0.0, 1.0, 0.0, 1.0, 1.0]);
        assert_fits(&binomial, &x, &y, &[0.9081842626, -1.3622763938]);
        assert_fits(&binomial.penalty(Penalty::Ridge(1.0)), &x, &y, &[0.4528752639]);
        assert_fits(&Glm::new(Family::Poisson), &x, &[4.0, 2.0, 3.0, 1.0, 0.0], &[-0.3297546675]);
    }
}

#[test]
fn separation_is_found_beside_an_outlier_and_under_a_ridge_only_along_the_intercept() {
    let x = mat![[0.0, 0.0], [1.0, 0.0], [2.0, 0.0], [3.0, 0.0], [1e9, 0.0], [1.0, 1.0]];
    let is_separation = |error: Error| error.to_string().contains("separation");
    for executor in executors() {
        let (glm, y) = (Glm::new(Family::Binomial), [0.0, 1.0, 0.0, 1.0, 1.0, 0.0]);
        assert!(is_separation(fit(&glm, &executor, &x, &y).unwrap_err()));
        for ridge in [1e-30, 1.0] {
            let glm = glm.clone().penalty(Penalty::Ridge(ridge));
            assert!(fit(&glm, &executor, &x, &y).unwrap().coefficients()[1] < 0.0);
            assert!(is_separation(fit(&glm, &executor, &x, &[1.0; 6]).unwrap_err()));
        }
    }
}

#[test]
fn the_trace_with_a_heavy_penalty_is_its_rank() {
    let x = mat![
        [1.0, 0.0, 0.0],
        [0.0, 1.0, 0.0],
        [0.0, 0.0, 1.0],
        [1.0, 1.0, 0.0],
        [0.0, 0.0, 0.0],
        [0.0, 1.0, 2.0]
    ];
    let d = column(&[3.0, -7.0, 4.0]);
    for executor in executors() {
        for k in [47, 53, 60, 200] {
            let penalty = d * d.transpose() * 2_f64.powi(k);
            let glm = Glm::new(Family::Poisson).penalty(Penalty::Matrix(penalty.as_ref()));
            let found = fit(&glm, &executor, &x, &[1.0, 3.0, 2.0, 5.0, 4.0, 6.0]).unwrap();
            assert_close_vector(
                &[found.factor().trace_of_solve(&penalty).unwrap()],
                &[1.0],
                DIGITS,
            );
        }
    }
}

#[test]
fn what_double_precision_cannot_hold_is_refused_by_its_cause() {
    let (y, tiny) = ([1.0, 2.0, 5.0, 8.0], |scale: f64| counting(4) * scale);
    for executor in executors() {
        let message = |x: &Mat<f64>, y: &[f64]| {
            fit(&Glm::new(Family::Gaussian), &executor, x, y).unwrap_err().to_string()
        };
        assert!(message(&counting(4), &y.map(|y| y * 1e-162)).contains("the response is so small"));
        for scale in [1e-155, 1e-200] {
            assert!(message(&tiny(scale), &y).contains("column 0 of the design is so small"));
        }
    }
}

#[test]
fn a_fit_with_an_offset_predicts_only_with_one_or_as_a_rate() {
    let (x, claims) = (one_column(&[0.0, 0.0, 1.0, 1.0]), [3.0, 5.0, 10.0, 14.0]);
    let log_years = [1.0, 3.0, 2.0, 2.0].map(f64::ln);
    for executor in executors() {
        let design = Design::new(&executor, &x).unwrap();
        let fit = Glm::new(Family::Poisson).offset(&log_years).fit(&design, &claims).unwrap();
        let message = fit.predict(&design).unwrap_err().to_string();
        assert!(
            message.contains("predict_with_offset") && message.contains("predict_rate"),
            "{message}"
        );
        assert!(fit.predict_each(&design).is_err());
        assert_close_vector(&fit.predict_rate(&design).unwrap(), &[2.0, 2.0, 6.0, 6.0], DIGITS);
        assert_close_vector(
            &fit.predict_with_offset(&design, &log_years).unwrap(),
            &[2.0, 6.0, 12.0, 12.0],
            DIGITS,
        );
        let each = fit
            .predict_each_with_offset(&design, &[0.0, f64::NAN, f64::NEG_INFINITY, 0.0])
            .unwrap();
        assert!(each.iter().map(Option::is_some).eq([true, false, false, true]));
    }
}

#[test]
fn shared_rows_take_the_careful_route_together() {
    let mut sample = Sample::new(&Family::Poisson, (21, 3), 5);
    sample.x = Mat::from_fn(21, 3, |i, j| (2000.0 + i as f64).powi(j as i32 + 1));
    let glm = || Glm::new(Family::Poisson);
    let expected = fit(&glm(), &Executor::cpu(), &sample.x, &sample.y).unwrap();
    let shares = on_shards(&sample.x, |shard, rows| glm().fit(shard, &sample.y[rows]).unwrap());
    super::assert_same_fit(&shares[0], &expected, 1e-8);
    shares.iter().for_each(|fit| super::assert_same_fit(fit, &shares[0], 0.0));

    (0..21).for_each(|i| sample.x[(i, 2)] = f64::from(sample.y[i] == 0.0));
    let errors = on_shards(&sample.x, |shard, rows| glm().fit(shard, &sample.y[rows]).unwrap_err());
    assert!(errors.iter().all(|error| error.to_string().contains("separation")), "{errors:?}");
}
