//! Every family under every link.

use super::{FIT, assert_says, columns, counts, on_cpu, proportions, with_ones};
use gramlin_cpu_reference as reference;
use gramlin_regression::Family::*;
use gramlin_regression::{Design, Family, Glm, GlmOutcome, Link, StopReason};
use gramlin_testkit::{Rng, assert_close, assert_close_vector, executors, expect};
use std::f64::consts::{SQRT_2, TAU};
use std::ops::ControlFlow;

const LINKS: [Link; 7] = [
    Link::Identity,
    Link::Log,
    Link::Logit,
    Link::Probit,
    Link::CLogLog,
    Link::Inverse,
    Link::Sqrt,
];

/// μ and dμ/dη.
pub fn mean(link: Link, eta: f64) -> (f64, f64) {
    match link {
        Link::Identity => (eta, 1.0),
        Link::Log => (eta.exp(), eta.exp()),
        Link::Logit => (1.0 / (1.0 + (-eta).exp()), 0.25 / (0.5 * eta).cosh().powi(2)),
        Link::Probit => (0.5 * libm::erfc(-eta / SQRT_2), (-0.5 * eta * eta).exp() / TAU.sqrt()),
        Link::CLogLog => (1.0 - (-eta.exp()).exp(), (eta - eta.exp()).exp()),
        Link::Inverse => (1.0 / eta, -1.0 / (eta * eta)),
        _ => (eta * eta, 2.0 * eta),
    }
}

pub fn variance(family: &Family, mean: f64) -> f64 {
    match *family {
        Gaussian => 1.0,
        Binomial | QuasiBinomial => mean * (1.0 - mean),
        Poisson | QuasiPoisson => mean,
        Gamma => mean * mean,
        InverseGaussian => mean.powi(3),
        Tweedie(power) => mean.powf(power),
        NegativeBinomial(Some(size)) => mean + mean * mean / size,
        _ => unreachable!(),
    }
}

#[test]
fn every_pair_solves_its_score_equations_with_fishers_covariance() {
    let families = [
        Gaussian,
        Binomial,
        QuasiPoisson,
        Gamma,
        InverseGaussian,
        Tweedie(1.3),
        NegativeBinomial(Some(2.5)),
    ];
    let (mut rng, executors) = (Rng::new(1), executors());
    let (x, prior) = (rng.matrix(60, 3), rng.weights(60));
    let (y, whole) = (proportions(&x, &mut rng), with_ones(&x));
    for (executor, family, link) in executors
        .iter()
        .flat_map(|on| families.iter().flat_map(move |family| LINKS.map(|link| (on, family, link))))
    {
        let fit = Glm::new(family.clone())
            .link(link)
            .weights(&prior)
            .fit(&Design::new(executor, &x).unwrap(), &y)
            .unwrap();
        let (mut scores, mut weights, mut pearson, mut deviance) =
            (Vec::new(), Vec::new(), 0.0, 0.0);
        for (row, eta) in reference::mul(whole.as_ref(), fit.parameters()).into_iter().enumerate() {
            let ((mean, slope), y) = (mean(link, eta), y[row]);
            let share = prior[row] / variance(family, mean);
            scores.push(share * (y - mean) * slope);
            weights.push(share * slope * slope);
            pearson += share * (y - mean).powi(2);
            // Simpson's rule for 2∫(y − t)/V(t), whose error here is below 10⁻⁹.
            let (step, height) = ((y - mean) / 400.0, |t: f64| (y - t) / variance(family, t));
            let terms = (0..400).map(|k| {
                f64::from(if k == 0 { 1 } else { 2 + 2 * (k % 2) })
                    * height(mean + f64::from(k) * step)
            });
            deviance += prior[row] * 2.0 * step / 3.0 * terms.sum::<f64>();
        }
        let (hessian, slopes) = (
            reference::gram(whole.as_ref(), &weights),
            reference::transpose_mul(whole.as_ref(), &scores),
        );
        assert!(
            (0..4).all(|j| slopes[j].abs() <= FIT * hessian[(j, j)]),
            "{family} {link}: {slopes:?}"
        );
        let dispersion =
            if matches!(family, Binomial | NegativeBinomial(_)) { 1.0 } else { pearson / 56.0 };
        assert_close_vector(
            &[fit.deviance(), fit.dispersion().unwrap()],
            &[deviance, dispersion],
            FIT,
        );
        assert_close(
            fit.covariance().unwrap(),
            expect::spd_solve(&hessian, faer::Mat::<f64>::identity(4, 4) * dispersion),
            FIT,
        );
    }
}

#[test]
fn a_far_row_keeps_its_digits_under_probit_and_cloglog() {
    let (x, y) = (
        columns(&[&[0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 9.0, -60.0]]),
        [0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0],
    );
    for (executor, link) in
        executors().iter().flat_map(|on| [(on, Link::Probit), (on, Link::CLogLog)])
    {
        let design = Design::new(executor, &x).unwrap();
        let means =
            Glm::new(Binomial).link(link).fit(&design, &y).unwrap().predict(&design).unwrap();
        assert_close_vector(&[means[0], means[3], means[6]], &[1.0 / 3.0, 2.0 / 3.0, 1.0], FIT);
        assert!(means[7] > 0.0 || link == Link::Probit);
    }
}

#[test]
fn an_estimated_size_is_the_likeliest_and_is_infinite_without_overdispersion() {
    let mut rng = Rng::new(2);
    let x = rng.matrix(150, 2);
    let (y, design) = (counts(&x, &mut rng), on_cpu(&x));
    let likelihood = |size: f64| {
        let glm = Glm::new(NegativeBinomial(Some(size)));
        let fit = glm.fit(&design, &y).unwrap();
        let term = |(&y, mean): (&f64, f64)| {
            let ways = libm::lgamma(y + size) - libm::lgamma(size) - libm::lgamma(y + 1.0);
            ways + y * (mean / (mean + size)).ln() + size * (size / (mean + size)).ln()
        };
        let direct: f64 = y.iter().zip(fit.predict(&design).unwrap()).map(term).sum();
        assert_close_vector(
            &[glm.infer(&fit, &design, &y).unwrap().log_likelihood().unwrap().unwrap()],
            &[direct],
            FIT,
        );
        direct
    };
    likelihood(2e4);
    let glm = Glm::new(NegativeBinomial(None));
    for executor in executors() {
        let fit = glm.fit(&Design::new(&executor, &x).unwrap(), &y).unwrap();
        let &NegativeBinomial(Some(size)) = fit.model().family() else { panic!("{fit:?}") };
        let [below, at, above] = [0.9999, 1.0, 1.0001].map(|share| likelihood(share * size));
        assert!(at > below && at > above, "{size}");
        assert_close_vector(
            &[glm.infer(&fit, &design, &y).unwrap().aic().unwrap().unwrap()],
            &[8.0 - 2.0 * at],
            FIT,
        );
    }
    let even = Vec::from_iter((0..150).map(|row| f64::from(3 + row % 2)));
    let fit = glm.fit(&design, &even).unwrap();
    assert!(matches!(fit.model().family(), NegativeBinomial(Some(f64::INFINITY))));
    assert_eq!(fit.parameters(), Glm::new(Poisson).fit(&design, &even).unwrap().parameters());
}

#[test]
fn one_large_count_in_a_level_of_its_own_does_not_hide_overdispersion() {
    let y = [0, 0, 0, 1, 0, 25, 3, 0, 12, 0, 40, 2, 0, 0, 7, 18, 0, 1, 0, 30, 5000].map(f64::from);
    let x = columns(&[&y.map(|y| f64::from(y == 5000.0))]);
    let fit = Glm::new(NegativeBinomial(None)).fit(&on_cpu(&x), &y).unwrap();
    assert!(matches!(fit.model().family(), NegativeBinomial(Some(0.2..0.25))), "{fit:?}");
}

#[test]
fn an_optimum_on_the_edge_of_the_range_is_reported_with_its_coefficients() {
    let groups = columns(&[&[0.0, 0.0, 0.0, 0.0, 1.0, 1.0]]);
    for (family, link, y, expected) in [
        (Binomial, Link::Log, [0.0, 1.0, 0.0, 0.0, 1.0, 1.0], [4_f64.ln(), -4_f64.ln()]),
        (Binomial, Link::Identity, [0.0, 1.0, 0.0, 0.0, 1.0, 1.0], [0.75, 0.25]),
        (Poisson, Link::Identity, [3.0, 5.0, 2.0, 6.0, 0.0, 0.0], [-4.0, 4.0]),
        (Poisson, Link::Sqrt, [3.0, 5.0, 2.0, 6.0, 0.0, 0.0], [-2.0, 2.0]),
    ] {
        for executor in executors() {
            let (glm, design) =
                (Glm::new(family.clone()).link(link), Design::new(&executor, &groups).unwrap());
            let outcome =
                glm.fit_with_callback(&design, &y, |_| ControlFlow::Continue(())).unwrap();
            let GlmOutcome::Unconverged(end) = &outcome else {
                panic!("{family} {link}: {outcome:?}")
            };
            assert_eq!(end.reason(), StopReason::Boundary, "{family} {link}");
            // The last barrier is 10⁻⁸, and a square root halves its digits.
            assert_close_vector(&[end.coefficients()[0], end.intercept()], &expected, 2e-4);
            assert_says(outcome.converged(), "edge of its range");
        }
    }
}

#[test]
fn an_optimum_inside_the_range_is_found_though_steps_leave_it() {
    for seed in 0..40 {
        let mut rng = Rng::new(seed);
        let x = rng.matrix(80, 2);
        let y =
            Vec::from_iter(x.col(0).iter().map(|x| (-(1.3 + x) * rng.open_unit().ln()).round()));
        let (design, glm) = (on_cpu(&x), Glm::new(Poisson).link(Link::Identity));
        let (parameters, is_inside) =
            match glm.fit_with_callback(&design, &y, |_| ControlFlow::Continue(())).unwrap() {
                GlmOutcome::Unconverged(end) if end.reason() == StopReason::Boundary => {
                    ([end.coefficients(), &[end.intercept()]].concat(), false)
                }
                outcome => (outcome.converged().unwrap().parameters().to_vec(), true),
            };
        let means = reference::mul(with_ones(&x).as_ref(), &parameters);
        let least = means.iter().copied().fold(f64::INFINITY, f64::min);
        assert!(least > 0.0 && is_inside == (least > 1e-5), "seed {seed}: {least}");
        // Scaling every mean is always allowed, so at the optimum they sum to the responses.
        assert_close_vector(&[means.iter().sum()], &[y.iter().sum::<f64>()], 1e-6);
    }
}

#[test]
fn bad_parameters_responses_and_predictions_are_refused() {
    let x = columns(&[&[0.0, 1.0, 2.0]]);
    let fit = |family| Glm::new(family).fit(&on_cpu(&x), &[0.0, 2.0, 1.0]);
    for power in [0.5, -1.0, f64::NAN, f64::INFINITY] {
        assert_says(fit(Tweedie(power)), "Tweedie power");
    }
    assert_says(fit(NegativeBinomial(Some(0.0))), "must be positive");
    assert_says(fit(InverseGaussian), "index 0");
    assert_says("tweedie".parse::<Family>(), "tweedie:POWER");
    assert_says("cauchit".parse::<Link>(), "cloglog");
    assert_eq!(
        "Negative-Binomial:2.5".parse::<Family>().unwrap().to_string(),
        "negative-binomial:2.5"
    );

    let fit = Glm::new(Poisson).link(Link::Identity).fit(&on_cpu(&x), &[1.0, 2.0, 3.0]).unwrap();
    assert_says(
        fit.predict(&on_cpu(&columns(&[&[0.0, -5.0]]))),
        "row 1: its mean would be outside",
    );
}
