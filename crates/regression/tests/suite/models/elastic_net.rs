//! Paths, judged by their optimality conditions.

use super::families::{mean, variance};
use super::{FIT, assert_says, counts, on_cpu, proportions, with_ones};
use crate::shards::on_shards;
use faer::Mat;
use gramlin_cpu_reference as reference;
use gramlin_regression::Family::*;
use gramlin_regression::{Design, ElasticNet, ElasticNetPath, Folds, Glm, Link, Penalty};
use gramlin_testkit::blocks::{design, expanded, of_every_kind};
use gramlin_testkit::{Rng, assert_close_vector, executors};
use std::ops::ControlFlow;

/// A step of 10⁻¹⁰ in η leaves a slope of about that times the column's weighted norm and the weights'.
#[track_caller]
fn assert_optimal(
    path: &ElasticNetPath,
    x: &Mat<f64>,
    [y, prior]: [&[f64]; 2],
    (l1_ratio, factors): (f64, &[f64]),
) {
    let whole = with_ones(x);
    for point in path.points() {
        let (model, mut scores, mut weights) = (point.model(), Vec::new(), Vec::new());
        for (row, eta) in reference::mul(whole.as_ref(), model.parameters()).into_iter().enumerate()
        {
            let (mean, slope) = mean(model.link().unwrap(), eta);
            let share = prior[row] * slope / variance(model.family(), mean);
            scores.push(2.0 * share * (y[row] - mean));
            weights.push(share * slope);
        }
        let (slopes, hessian) = (
            reference::transpose_mul(whole.as_ref(), &scores),
            reference::gram(whole.as_ref(), &weights),
        );
        for (j, (&beta, factor)) in
            model.parameters().iter().zip(factors.iter().chain([&0.0])).enumerate()
        {
            let (bound, slope) = (
                point.lambda() * factor * l1_ratio,
                slopes[j] - 2.0 * point.lambda() * factor * (1.0 - l1_ratio) * beta,
            );
            let excess = if beta == 0.0 {
                slope.abs() - bound
            } else {
                (slope - bound.copysign(beta)).abs()
            };
            let scale = (hessian[(j, j)] * hessian[(x.ncols(), x.ncols())]).sqrt();
            assert!(
                excess <= FIT * scale,
                "{model:?} at λ = {}: column {j} is off by {excess:e}",
                point.lambda()
            );
        }
    }
}

#[test]
fn every_family_meets_the_conditions_along_its_default_grid() {
    let models = [
        (Gaussian, Link::Identity),
        (Poisson, Link::Log),
        (Binomial, Link::Probit),
        (Binomial, Link::Logit),
        (Gamma, Link::Inverse),
        (InverseGaussian, Link::Log),
        (Tweedie(1.5), Link::Log),
        (NegativeBinomial(None), Link::Log),
    ];
    let executors = executors();
    for (seed, (family, link)) in models.into_iter().enumerate() {
        let mut rng = Rng::new(seed as u64);
        let blocks = of_every_kind(&mut rng, 120, 6);
        let (x, prior) = (expanded(&blocks), rng.weights(120));
        let y = if matches!(family, Poisson | NegativeBinomial(_)) {
            counts(&x, &mut rng)
        } else {
            proportions(&x, &mut rng)
        };
        let (l1_ratio, factors) = (
            [1.0, 0.4][seed % 2],
            Vec::from_iter((0..x.ncols()).map(|j| ((j + 1) % (3 + 20 * (seed % 2))) as f64)),
        );
        let net = ElasticNet::new(Glm::new(family).link(link).weights(&prior))
            .l1_ratio(l1_ratio)
            .penalty_factors(&factors);
        for (executor, count) in executors.iter().zip([25, 2]).take(1 + usize::from(seed < 2)) {
            let path =
                net.clone().grid(count, 1e-3).fit(&design(executor, &blocks).unwrap(), &y).unwrap();
            assert_optimal(&path, &x, [&y, &prior], (l1_ratio, &factors));
            let in_model = |at: usize| {
                path.points()[at]
                    .model()
                    .coefficients()
                    .iter()
                    .zip(&factors)
                    .filter(|each| *each.0 != 0.0 && *each.1 > 0.0)
                    .count()
            };
            assert!(
                path.points().len() == count && in_model(0) == 0 && in_model(1) > 0,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn wide_equal_and_nearly_equal_columns_meet_them_too() {
    for (n, p, family) in
        [(15, 40, Gaussian), (30, 45, Poisson), (80, 9, Gaussian), (80, 9, Binomial)]
    {
        let mut rng = Rng::new(p as u64);
        let noise = rng.matrix(n, p);
        let x = Mat::from_fn(n, p, |i, j| {
            noise[(i, j - j % 3)] + [0.0, 0.0, 1e-4][j % 3] * noise[(i, j)]
        });
        let y = proportions(&x, &mut rng);
        let path = ElasticNet::new(Glm::new(family)).grid(20, 1e-6).fit(&on_cpu(&x), &y).unwrap();
        assert_optimal(&path, &x, [&y, &vec![1.0; n]], (1.0, &vec![1.0; p]));
    }
}

#[test]
fn a_deviance_that_is_far_from_convex_meets_them_too() {
    for seed in 0..60 {
        let mut rng = Rng::new(seed);
        let x = rng.matrix(50, 2);
        let y = Vec::from_iter(
            x.col(0).iter().map(|x| (1.0 + x + rng.signed() + rng.signed() + rng.signed()).exp()),
        );
        let path = ElasticNet::new(Glm::new(InverseGaussian))
            .lambdas(&[1e-3])
            .fit(&on_cpu(&x), &y)
            .unwrap();
        assert_optimal(&path, &x, [&y, &[1.0; 50]], (1.0, &[1.0; 2]));
    }
}

#[test]
fn a_ridge_path_is_the_glms_with_its_folds_whatever_the_shards() {
    let mut rng = Rng::new(3);
    let (x, offset) = (rng.matrix(21, 3), rng.vector(21));
    let (y, folds) = (counts(&x, &mut rng), Folds::seeded(3, 1));
    let glm = |lambda: f64| Glm::new(Poisson).offset(&offset).penalty(Penalty::Ridge(lambda));
    let paths = on_shards(&x, |shard, rows| {
        let glm = Glm::new(Poisson).offset(&offset[rows.clone()]).penalty(Penalty::Ridge(1.0));
        ElasticNet::new(glm)
            .l1_ratio(0.0)
            .lambdas(&[2.0, 50.0])
            .folds(folds)
            .fit(shard, &y[rows])
            .unwrap()
    });
    for path in &paths {
        for (point, lambda) in path.points().iter().zip([51.0, 3.0]) {
            let (fit, scores) = (
                glm(lambda).fit(&on_cpu(&x), &y).unwrap(),
                glm(lambda * 2.0 / 3.0).cross_validate(&on_cpu(&x), &y, folds).unwrap(),
            );
            assert_close_vector(point.model().parameters(), fit.parameters(), 100.0 * FIT);
            assert_close_vector(&[point.deviance()], &[fit.deviance()], FIT);
            assert_close_vector(point.validation().unwrap().by_fold(), scores.by_fold(), FIT);
        }
        assert_eq!(
            path.points()[1].model().parameters(),
            paths[0].points()[1].model().parameters()
        );
        assert!(path.within_one_error().unwrap().lambda() >= path.best().unwrap().lambda());
    }
}

#[test]
fn the_callback_stops_a_path_and_bad_options_are_refused() {
    let x = Rng::new(4).matrix(6, 2);
    let (design, y, net) =
        (Design::new(&executors()[0], &x).unwrap(), [1.0, 0.0, 3.0, 2.0, 2.0, 5.0], || {
            ElasticNet::new(Glm::new(Poisson))
        });
    let mut seen = 0;
    let path = net().folds(Folds::seeded(2, 0)).fit_with_callback(&design, &y, |_, _| {
        seen += 1;
        if seen == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert!(path.is_ok_and(|path| path.points().len() == 3 && path.best().is_none()));

    assert_says(net().lambdas(&[1.0, 0.0]).fit(&design, &y), "λ at index 1");
    assert_says(net().lambdas(&[]).fit(&design, &y), "no λ");
    assert_says(net().l1_ratio(1.5).fit(&design, &y), "from 0 to 1");
    assert_says(net().grid(usize::MAX, 0.1).fit(&design, &y), "too large");
    assert_says(net().penalty_factors(&[1.0]).fit(&design, &y), "penalty factors");
    assert_says(net().penalty_factors(&[1.0, f64::NAN]).fit(&design, &y), "index 1");
    assert_says(net().fit(&design, &[0.0; 6]), "separation");
    let (groups, identity) =
        (Mat::from_fn(6, 1, |i, _| f64::from(i > 3)), Glm::new(Poisson).link(Link::Identity));
    assert_says(
        ElasticNet::new(identity)
            .lambdas(&[0.1])
            .fit(&on_cpu(&groups), &[3.0, 5.0, 2.0, 6.0, 0.0, 0.0]),
        "edge of its range",
    );
}
