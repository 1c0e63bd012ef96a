//! Fits with known answers.

use crate::{dataset, fit};
use gramlin_examples::irls::Family::{Binomial, Gaussian, Poisson};
use gramlin_examples::irls::{Model, generate, true_coefficients};
use gramlin_linalg_gpu::Executor;
use gramlin_testkit::{assert_close_vector, device, executors, expect};

#[track_caller]
fn assert_fit(table: &str, model: Model, coefficients: &[f64], variances: &[f64]) {
    let errors: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
    for executor in executors() {
        let fit = fit(&executor, &dataset(table), model.clone()).unwrap();
        assert_close_vector(&fit.coefficients, coefficients, 1e-12);
        assert_close_vector(&fit.standard_errors, &errors, 1e-12);
    }
}

#[test]
fn poisson_on_two_groups_gives_the_log_of_their_means() {
    let (coefficients, variances) = ([3.0_f64.ln(), 2.0_f64.ln()], [1. / 6. + 1. / 12., 1. / 6.]);
    assert_fit("y,x|0,0|2,0|4,0|5,1|7,1", Model::new(Poisson, 0.0), &coefficients, &variances);
}

#[test]
fn binomial_on_two_groups_gives_the_log_odds_ratio() {
    let table = "y,x|1,0|0,0|0,0|1,1|1,1|1,1|0,1";
    let (coefficients, variances) = ([6.0_f64.ln(), 0.5_f64.ln()], [1.5 + 4. / 3., 1.5]);
    assert_fit(table, Model::new(Binomial, 0.0), &coefficients, &variances);
}

#[test]
fn gaussian_errors_are_scaled_by_the_dispersion() {
    // Sxx = 14, Sxy = 10 and Syy = 10.
    let dispersion = (10. - 100. / 14.) / 2.;
    let variances = [dispersion / 14., dispersion * (1. / 4. + 4. / 14.)];
    assert_fit("y,x|1,0|0,1|3,2|4,5", Model::new(Gaussian, 0.0), &[5. / 7., 4. / 7.], &variances);
}

#[test]
fn the_ridge_spares_the_intercept() {
    // The residual sum of squares is 2.96875, and the fit has 1.875 degrees of freedom.
    let dispersion = 2.96875 / (4. - 1.875);
    let variances = [dispersion / 16., dispersion * (1. / 4. + 4. / 16.)];
    assert_fit("y,x|1,0|0,1|3,2|4,5", Model::new(Gaussian, 2.0), &[0.625, 0.75], &variances);
}

#[test]
fn an_intercept_alone_is_the_link_of_the_mean() {
    assert_fit("y|1|2|6", Model::new(Poisson, 0.0), &[3.0_f64.ln()], &[1. / 9.]);
}

#[test]
fn large_offsets_cost_no_digits() {
    let offset_x = dataset("y,x|3,1000000001|5,1000000002|7,1000000003|9,1000000004|11,1000000005");
    let offset_y = dataset("y,x|1000000000001,0|1000000000000,1|1000000000003,2|1000000000004,5");
    for executor in executors() {
        let of = |data| fit(&executor, data, Model::new(Gaussian, 0.0)).unwrap().coefficients;
        assert_close_vector(&of(&offset_x), &[2.0, 1.0 - 2e9], 1e-14);
        assert_close_vector(&of(&offset_y), &[5. / 7., 1e12 + 4. / 7.], 1e-14);
    }
}

#[test]
fn a_step_that_overshoots_is_halved() {
    let data = dataset(&format!("y,x|1000,1{}", "|1,0".repeat(999)));
    let fit = fit(&Executor::cpu(), &data, Model::new(Poisson, 0.0)).unwrap();
    assert!(fit.steps[0].halvings > 0);
    assert!(fit.steps.is_sorted_by(|earlier, later| later.deviance <= earlier.deviance + 1e-9));
    // The intercept is an η, which the stopping rule holds relative to 1 + |η|.
    let expected = expect::scaled_vector(&[1000.0_f64.ln(), 0.0], |_| 1.0);
    assert_close_vector(&fit.coefficients, &expected, 1e-12);
}

#[test]
fn a_ridge_gives_separated_constant_and_equal_columns_an_answer() {
    let data = dataset("y,x,same,flat|0,-1,-1,0.1|1,1,1,0.1");
    let beta = fit(&Executor::cpu(), &data, Model::new(Binomial, 0.5)).unwrap().coefficients;
    // At the minimum the score of x, 2/(1 + e^(β₀ + β₁)), balances 0.5·β₀.
    let slope = 4.0 / (1.0 + (beta[0] + beta[1]).exp());
    assert_close_vector(&beta, &expect::scaled_vector(&[slope, slope, 0.0, 0.0], |_| 1.0), 1e-12);
}

#[test]
fn near_collinearity_is_fitted_with_a_warning() {
    let data = dataset("y,a,b|1,1,1.00002|3,2,2|2,3,2.99998|5,4,4|4,5,5.00002");
    let fit = fit(&Executor::cpu(), &data, Model::new(Gaussian, 0.0)).unwrap();
    assert!(fit.warning.unwrap().contains("nearly collinear"));
}

#[test]
fn generated_data_gives_back_its_coefficients() {
    for family in [Poisson, Binomial, Gaussian] {
        let data = generate(20_000, 6, &family).unwrap();
        assert_eq!(data, generate(20_000, 6, &family).unwrap());
        let fit = fit(&Executor::cpu(), &data, Model::new(family.clone(), 0.0)).unwrap();
        for (j, truth) in true_coefficients(6).into_iter().enumerate() {
            assert!((fit.coefficients[j] - truth).abs() < 4.0 * fit.standard_errors[j], "{family}");
        }
        assert!((fit.dispersion - 1.0).abs() < 0.05 && fit.warning.is_none());
    }
}

#[test]
fn the_device_agrees_with_the_cpu() {
    for family in [Poisson, Binomial, Gaussian] {
        let data = generate(301, 7, &family).unwrap();
        let [cpu, gpu] =
            executors().map(|on| fit(&on, &data, Model::new(family.clone(), 0.25)).unwrap());
        assert!(gpu.placement.is_on_gpu() && !cpu.placement.is_on_gpu());
        assert_close_vector(&gpu.coefficients, &cpu.coefficients, 1e-10);
        assert_close_vector(&gpu.standard_errors, &cpu.standard_errors, 1e-10);
        assert_close_vector(&[gpu.deviance], &[cpu.deviance], 1e-12);
    }
}

#[test]
fn the_design_is_uploaded_once() {
    let (n, p) = (1000, 32);
    let data = generate(n, p + 1, &Poisson).unwrap();
    let fit = fit(&device(), &data, Model::new(Poisson, 0.0)).unwrap();
    // Beside X, the weights go up to centre it, and then the response. No step sends a row's worth.
    let (steps, sent) = (fit.steps.len(), fit.stats.bytes_to_device as usize);
    let long_operands = 8 * n * (p + 2);
    assert!((long_operands..long_operands + 8 * 8 * p * steps).contains(&sent), "{sent}");
    assert!(fit.stats.bytes_to_host as usize <= 8 * (steps * 8 * p + 2 * p * p));
}
