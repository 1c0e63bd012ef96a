//! Residuals, likelihoods, robust errors and tests, against their definitions.

use super::{FIT, assert_says, columns, counts, on_cpu, with_ones};
use crate::shards::on_shards;
use faer::Mat;
use faer::linalg::solvers::DenseSolveCore;
use gramlin_cpu_reference as reference;
use gramlin_regression::{Covariance, Family, Folds, Glm, LeastSquares, Penalty};
use gramlin_testkit::blocks::{design, expanded, of_every_kind};
use gramlin_testkit::{Rng, assert_close, assert_close_vector, executors, expect};
use std::collections::BTreeMap;
use std::f64::consts::TAU;

/// Every kind of error of a Poisson fit with a ridge of 1, with the rows' `means`.
fn by_definition(
    x: &Mat<f64>,
    [y, prior, means]: [&[f64]; 3],
    [first, second]: [&[u32]; 2],
) -> [Mat<f64>; 6] {
    let (x, rows) = (with_ones(x), Vec::from_iter((0..y.len()).filter(|&row| prior[row] > 0.0)));
    let (p, weights) =
        (x.ncols(), Vec::from_iter(prior.iter().zip(means).map(|(w, mean)| w * mean)));
    let ridge = Mat::from_fn(p, p, |i, j| f64::from(i == j && i + 1 < p));
    let bread = (reference::gram(x.as_ref(), &weights) + ridge).partial_piv_lu().inverse();
    let leverage = |row: usize| weights[row] * (x.row(row) * &bread * x.row(row).transpose());
    let (n, k) = (rows.len() as f64, rows.iter().map(|&row| leverage(row)).sum::<f64>());
    let sandwich = |key: &dyn Fn(usize) -> (u32, u32), power: f64| {
        let mut sums = BTreeMap::new();
        for &row in &rows {
            let score = prior[row] * (y[row] - means[row]) / (1.0 - leverage(row)).powf(power);
            *sums.entry(key(row)).or_insert_with(|| Mat::<f64>::zeros(1, p)) +=
                x.subrows(row, 1) * score;
        }
        let meat =
            sums.values().fold(Mat::<f64>::zeros(p, p), |meat, sum| meat + sum.transpose() * sum);
        (&bread * meat * &bread, sums.len() as f64)
    };
    let by_rows = |power| sandwich(&|row| (row as u32, 0), power).0;
    let clustered = |key: &dyn Fn(usize) -> (u32, u32)| {
        let (sum, count) = sandwich(key, 0.0);
        sum * (count / (count - 1.0) * (n - 1.0) / (n - k))
    };
    let one_way = clustered(&|row| (first[row], 0));
    let two_way =
        &one_way + clustered(&|row| (second[row], 0)) - clustered(&|row| (first[row], second[row]));
    [by_rows(0.0), by_rows(0.0) * (n / (n - k)), by_rows(0.5), by_rows(1.0), one_way, two_way]
}

fn kinds<'a>(first: &'a [u32], second: &'a [u32]) -> [Covariance<'a>; 6] {
    use Covariance::*;
    [Hc0, Hc1, Hc2, Hc3, Clustered(first), TwoWay(first, second)]
}

#[test]
fn robust_errors_are_their_definitions_on_blocks_with_and_without_elimination() {
    let [cpu, device] = &executors();
    for (executor, levels, is_shifted) in
        [(cpu, 9, false), (device, 9, true), (cpu, 40, false), (cpu, 40, true)]
    {
        let (n, mut rng) = (160, Rng::new(levels as u64));
        let blocks = of_every_kind(&mut rng, n, levels);
        let (mut x, mut design) = (expanded(&blocks), design(executor, &blocks).unwrap());
        if is_shifted {
            let shift = rng.vector(x.ncols());
            (x, design) = (reference::shifted(x.as_ref(), &shift), design.shifted(&shift).unwrap());
        }
        let (y, mut prior) = (counts(&x, &mut rng), rng.weights(n));
        prior[..5].fill(0.0);
        let [first, second] = [(13, 1), (17, 200_000_000)].map(|(count, apart)| {
            Vec::from_iter((0..n).map(|_| (rng.bits() % count) as u32 * apart))
        });
        let glm = Glm::new(Family::Poisson).weights(&prior).penalty(Penalty::Ridge(1.0));
        let fit = glm.fit(&design, &y).unwrap();
        let (inference, means) =
            (glm.infer(&fit, &design, &y).unwrap(), fit.predict(&design).unwrap());
        let expected = by_definition(&x, [&y, &prior, &means], [&first, &second]);
        let scale = |j: usize| expected[4][(j, j)].max(expected[3][(j, j)]).sqrt();
        for (kind, expected) in kinds(&first, &second).into_iter().zip(&expected) {
            assert_close(
                inference.covariance(kind).unwrap(),
                expect::scaled(expected, |i, j| scale(i) * scale(j)),
                FIT,
            );
            for (j, error) in inference.standard_errors(kind).unwrap().into_iter().enumerate() {
                let variance = expected[(j, j)];
                assert!(
                    (error * error - variance).abs() <= FIT * scale(j).powi(2)
                        || error.is_nan() && variance < 0.0,
                    "{kind:?}"
                );
            }
        }
    }
}

#[test]
fn clusters_may_span_shards() {
    let mut rng = Rng::new(1);
    let x = rng.matrix(21, 2);
    let (y, [first, second]) =
        (counts(&x, &mut rng), [4, 7].map(|count| Vec::from_iter((0..21).map(|row| row % count))));
    let glm = Glm::new(Family::Poisson).penalty(Penalty::Ridge(1.0));
    let means = glm.fit(&on_cpu(&x), &y).unwrap().predict(&on_cpu(&x)).unwrap();
    let expected = by_definition(&x, [&y, &[1.0; 21], &means], [&first, &second]);
    on_shards(&x, |shard, rows| {
        let y = &y[rows.clone()];
        let fit = glm.fit(shard, y).unwrap();
        let inference = glm.infer(&fit, shard, y).unwrap();
        for (kind, wanted) in kinds(&first[rows.clone()], &second[rows]).into_iter().zip(&expected)
        {
            let scale = |j: usize| expected[3][(j, j)].sqrt();
            assert_close(
                inference.covariance(kind).unwrap(),
                expect::scaled(wanted, |i, j| scale(i) * scale(j)),
                FIT,
            );
        }
    });
}

#[test]
fn robust_errors_keep_their_digits_beside_powers_of_a_year() {
    let years = Vec::from_iter((0..40).map(f64::from));
    let powers = |origin: f64| Mat::from_fn(40, 3, |i, j| (origin + years[i]).powi(j as i32 + 1));
    let (y, glm) = (counts(&Mat::zeros(40, 1), &mut Rng::new(2)), Glm::new(Family::Poisson));
    let clusters = Vec::from_iter((0..40).map(|row| row / 5));
    let [near, far] = [0.0, 1990.0].map(|origin| {
        let x = powers(origin);
        let (design, fit) = (on_cpu(&x), glm.fit(&on_cpu(&x), &y).unwrap());
        let inference = glm.infer(&fit, &design, &y).unwrap();
        [Covariance::Hc3, Covariance::Clustered(&clusters)]
            .map(|kind| inference.standard_errors(kind).unwrap()[2])
    });
    assert_close_vector(&far, &near, FIT);
}

#[test]
fn two_groups_of_counts_have_their_closed_forms() {
    let (x, y) = (columns(&[&[0.0, 0.0, 1.0, 1.0, f64::NAN]]), [1.0, 3.0, 4.0, 8.0, -1.0]);
    let (offset, prior) = ([0.0, 0.0, 0.0, 2_f64.ln(), 0.0], [1.0, 1.0, 1.0, 1.0, 0.0]);
    let (glm, design) = (Glm::new(Family::Poisson).offset(&offset).weights(&prior), on_cpu(&x));
    let fit = glm.fit(&design, &y).unwrap();
    let inference = glm.infer(&fit, &design, &y).unwrap();
    let near = |found: &[f64], expected: &[f64]| {
        assert_close_vector(found, &expect::scaled_vector(expected, |_| 1.0), FIT)
    };
    assert!(inference.fitted()[4].is_nan());
    near(&inference.fitted()[..4], &[2.0, 2.0, 4.0, 8.0]);
    near(&inference.response_residuals()[..4], &[-1.0, 1.0, 0.0, 0.0]);
    near(&inference.pearson_residuals()[..2], &[-0.5_f64.sqrt(), 0.5_f64.sqrt()]);
    let deviance = |y: f64, mean: f64| 2.0 * (y * (y / mean).ln() - y + mean);
    near(
        &inference.deviance_residuals()[..2],
        &[-deviance(1.0, 2.0).sqrt(), deviance(3.0, 2.0).sqrt()],
    );
    near(
        &[inference.null_deviance().unwrap()],
        &[deviance(1.0, 3.2) + deviance(3.0, 3.2) + deviance(4.0, 3.2) + deviance(8.0, 6.4)],
    );
    let likelihood = 36.0 * 2_f64.ln() - 16.0 - (6.0_f64 * 24.0 * 40_320.0).ln();
    let criteria = [inference.log_likelihood(), inference.aic(), inference.bic()]
        .map(|value| value.unwrap().unwrap());
    near(&criteria, &[likelihood, 4.0 - 2.0 * likelihood, 2.0 * 4_f64.ln() - 2.0 * likelihood]);

    let new = columns(&[&[0.0, 1.0]]);
    near(&fit.linear_predictor_errors(&on_cpu(&new)).unwrap(), &[0.5, 12_f64.sqrt().recip()]);
    near(
        &fit.prediction_errors(&on_cpu(&new), Some(&[0.0, 3_f64.ln()])).unwrap(),
        &[1.0, 12_f64.sqrt()],
    );
    assert_says(fit.prediction_errors(&on_cpu(&new), None), "had an offset");

    let (summary, z) = (fit.summary().unwrap(), 2_f64.ln() * 3_f64.sqrt());
    let test = inference.wald_test(&[0], Covariance::ModelBased).unwrap();
    let p = libm::erfc(z / 2_f64.sqrt());
    near(
        &[summary.terms()[0].statistic, summary.terms()[0].p_value, test.statistic, test.p_value],
        &[z, p, z * z, p],
    );
    near(
        &summary.intervals(0.95).unwrap()[1],
        &[-0.5, 0.5].map(|reach| 2_f64.ln() + 1.959_963_984_540_054 * reach),
    );
    let text = inference.summary(Covariance::Hc0).unwrap().to_string();
    assert!(
        ["(intercept)", "0.693147", "poisson family, log link", "AIC", "HC0"]
            .iter()
            .all(|part| text.contains(part)),
        "{text}"
    );

    assert_says(glm.infer(&fit, &design, &[1.0, 3.0, 4.0, 9.0, 0.0]), "not made from");
    assert_says(inference.standard_errors(Covariance::Clustered(&[7, 7, 7, 7, 1])), "at least two");
    assert_says(inference.standard_errors(Covariance::Clustered(&[1, 2])), "cluster labels");
    assert_says(
        inference.wald_test(&[0, 1], Covariance::Clustered(&[0, 1, 0, 1, 0])),
        "than clusters",
    );
    assert_says(inference.wald_test(&[0, 0], Covariance::Hc0), "listed once");
}

#[test]
fn an_estimated_dispersion_gives_t_tests_and_counts_as_a_parameter() {
    let (x, y) = (columns(&[&[0.0, 1.0, 2.0]]), [0.0, 2.0, 1.0]);
    let (glm, design) = (Glm::new(Family::Gaussian), on_cpu(&x));
    let (fit, squares) =
        (glm.fit(&design, &y).unwrap(), LeastSquares::new().fit(&design, &y).unwrap());
    // t is 1/√3, with one degree of freedom.
    let p_values =
        [fit.summary(), squares.summary()].map(|summary| summary.unwrap().terms()[0].p_value);
    assert_close_vector(&p_values, &[2.0 / 3.0; 2], FIT);
    assert!(
        squares.to_string().contains("0.866025") && fit.to_string().contains("0.866025"),
        "{squares}\n{fit}"
    );
    let aic = glm.infer(&fit, &design, &y).unwrap().aic().unwrap().unwrap();
    assert_close_vector(&[aic], &[3.0 * ((TAU * 0.5).ln() + 1.0) + 6.0], FIT);
}

#[test]
fn cross_validation_scores_each_fold_by_the_others() {
    let (x, y) = (Mat::zeros(4, 0), [1.0, 3.0, 4.0, 8.0]);
    let scores = Glm::new(Family::Gaussian)
        .cross_validate(&on_cpu(&x), &y, Folds::given(&[0, 0, 1, 1]))
        .unwrap();
    assert_close_vector(scores.by_fold(), &[17.0, 20.0], FIT);
    assert_close_vector(&[scores.deviance(), scores.standard_error()], &[18.5, 1.5], FIT);
}
