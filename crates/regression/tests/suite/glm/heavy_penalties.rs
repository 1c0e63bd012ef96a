//! Matrix penalties that dwarf the data, as a REML loop makes them. In the limit the fit is the
//! unpenalised one on their null space.

use super::{FAMILIES, Sample, assert_same_fit, fit};
use crate::shards::on_shards;
use faer::Mat;
use gramlin_regression::{Design, Error, Executor, Family, Glm, Penalty};
use gramlin_testkit::{assert_close, assert_close_vector, column, executors, expect};

/// DᵀD for the second differences of p coefficients. Its null space is the straight lines.
fn roughness(p: usize) -> Mat<f64> {
    let entry = |i: usize, j: usize| *[1.0, -2.0, 1.0].get(j.wrapping_sub(i)).unwrap_or(&0.0);
    let differences = Mat::from_fn(p - 2, p, entry);
    differences.transpose() * &differences
}

fn lines(p: usize) -> Mat<f64> {
    Mat::from_fn(p, 2, |i, j| if j == 0 { 1.0 } else { i as f64 })
}

#[test]
fn the_fit_tends_to_that_on_the_null_space() {
    let [cpu, device] = executors();
    for (family, (p, executor)) in
        FAMILIES.iter().zip([(60, &cpu), (7, &device), (25, &cpu), (4, &device)])
    {
        let (sample, lines) = (Sample::new(family, (150, p), 1), lines(p));
        let (glm, reduced) = (sample.model(family), &sample.x * &lines);
        let reduced = Design::new(&cpu, &reduced).unwrap();
        let limit = glm.fit(&reduced, &sample.y).unwrap();
        let coefficients = &lines * column(limit.coefficients());
        let covariance = &lines * limit.covariance().unwrap().get(..2, ..2) * lines.transpose();
        let design = Design::new(executor, &sample.x).unwrap();
        let rough: Vec<f64> = (0..=p).map(|j| 0.1 * (j % 2) as f64).collect();

        // Multiplying by these rounds, which leaves the matrix indefinite or of full rank.
        let log_dets = [1.1e18, 0.7e20 / 3.0, 1e200 / 7.0].map(|lambda: f64| {
            let matrix = roughness(p) * lambda;
            let glm = glm.clone().penalty(Penalty::Matrix(matrix.as_ref()));
            let found = glm.fit(&design, &sample.y).unwrap();
            assert_close_vector(found.coefficients(), coefficients.col_as_slice(0), 1e-8);
            assert_close(
                found.covariance().unwrap().get(..p, ..p),
                expect::covariance(&covariance),
                1e-8,
            );
            let errors =
                [&found, &limit].map(|fit| *fit.standard_errors().unwrap().last().unwrap());
            assert_close_vector(&[found.edf(), errors[0]], &[3.0, errors[1]], 1e-8);
            assert_same_fit(&glm.start(&rough).fit(&design, &sample.y).unwrap(), &found, 1e-8);
            let leverages = found.leverages(&design).unwrap();
            assert_close_vector(&leverages, &limit.leverages(&reduced).unwrap(), 1e-6);
            assert_close_vector(
                &[found.factor().log_det()
                    + found.weights().to_vec().unwrap().iter().sum::<f64>().ln()],
                &[found.log_det()],
                1e-8,
            );
            found.log_det() - (p - 2) as f64 * lambda.ln()
        });
        assert_close_vector(&log_dets, &[log_dets[0]; 3], 1e-8);
    }
}

#[test]
fn every_weight_gives_the_fit_of_the_same_penalty_made_diagonal() {
    // With β = Tγ, the second differences are all of γ but its first two entries. The last three
    // columns have a light penalty of their own.
    let (p, q) = (12, 9);
    let t = Mat::from_fn(p, p, |i, j| match j {
        _ if i >= q || j >= q => f64::from(i == j),
        0 => 1.0,
        _ => (i + 1).saturating_sub(j) as f64,
    });
    let (sample, cpu) = (Sample::new(&Family::Poisson, (200, p), 2), Executor::cpu());
    let glm = sample.model(&Family::Poisson);
    for lambda in (0..24).map(|power| 1.3 * 10_f64.powi(power)) {
        let diagonal: Vec<f64> = [&[0.0; 2][..], &[lambda; 7], &[2.0; 3]].concat();
        let expected = glm.clone().penalty(Penalty::Diagonal(&diagonal));
        let expected = fit(&expected, &cpu, &(&sample.x * &t), &sample.y).unwrap();
        let mut matrix = Mat::<f64>::identity(p, p) * 2.0;
        matrix.get_mut(..q, ..q).copy_from(roughness(q) * lambda);
        let found = glm.clone().penalty(Penalty::Matrix(matrix.as_ref()));
        let found = fit(&found, &cpu, &sample.x, &sample.y).unwrap();
        let coefficients = &t * column(expected.coefficients());
        assert_close_vector(found.coefficients(), coefficients.col_as_slice(0), 1e-8);
        assert_close_vector(&[found.edf()], &[expected.edf()], 1e-8);
        assert_close_vector(&[found.log_det()], &[expected.log_det()], 1e-8);
    }
}

#[test]
fn a_null_space_that_repeats_the_intercept_is_still_refused() {
    let mut sample = Sample::new(&Family::Poisson, (80, 5), 3);
    // Each row sums to 1, as a B-spline basis does.
    (0..80).for_each(|i| sample.x[(i, 4)] = 1.0 - sample.x.get(i, ..4).sum());
    for (lambda, executor) in [1e3, 1e9, 1e14, 1e20].into_iter().zip(executors().iter().cycle()) {
        let matrix = roughness(5) * lambda;
        let glm = sample.model(&Family::Poisson).penalty(Penalty::Matrix(matrix.as_ref()));
        let refusal = fit(&glm, executor, &sample.x, &sample.y);
        assert!(matches!(refusal, Err(Error::RankDeficient { .. })), "{lambda}: {refusal:?}");
        let found = fit(&glm.intercept(false), executor, &sample.x, &sample.y).unwrap();
        assert!((2.0 - 1e-8..3.0).contains(&found.edf()), "{lambda}: {}", found.edf());
    }
}

#[test]
fn shared_rows_agree_on_a_heavy_penalty() {
    let (sample, matrix) = (Sample::new(&Family::Poisson, (21, 4), 4), roughness(4) * 1.1e17);
    let glm = || Glm::new(Family::Poisson).penalty(Penalty::Matrix(matrix.as_ref()));
    let expected = fit(&glm(), &Executor::cpu(), &sample.x, &sample.y).unwrap();
    let shares = on_shards(&sample.x, |shard, rows| glm().fit(shard, &sample.y[rows]).unwrap());
    assert_same_fit(&shares[0], &expected, 1e-9);
    shares.iter().for_each(|fit| assert_same_fit(fit, &shares[0], 0.0));
}
