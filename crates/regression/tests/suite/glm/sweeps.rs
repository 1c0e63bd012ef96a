//! Every family, option, width and layout against the oracle, or against the CPU.

use super::oracle::Oracle;
use super::{FAMILIES, Sample, assert_same_fit, fit};
use crate::shards::on_shards;
use faer::Mat;
use gramlin_cpu_reference as reference;
use gramlin_regression::{CustomFamily, Design, Executor, Family, Glm, Penalty, RowTerms};
use gramlin_simulator::{Card, Simulator};
use gramlin_testkit::{
    Rng, assert_close_vector, device_generations, executors, for_all, simulated,
};
use proptest::prelude::any;

#[test]
fn every_family_and_option_agrees_with_the_oracle() {
    let executors = executors();
    let cases = (0..4_usize, 0..14_usize, any::<bool>(), 0..4_u8, any::<u64>());
    for_all(40, cases, |(family, p, intercept, kind, seed)| {
        let (family, mut rng) = (&FAMILIES[family], Rng::new(!seed));
        let (sample, intercept) = (Sample::new(family, (90 + 9 * p, p), seed), intercept || p == 0);
        let diagonal = rng.weights(p);
        let singular = reference::gram(rng.matrix(p / 2, p).as_ref(), &vec![3.0; p / 2]);
        let on_diagonal =
            |entries: &[f64]| Mat::from_fn(p, p, |i, j| f64::from(i == j) * entries[i]);
        let (penalty, matrix) = match kind {
            0 => (Penalty::None, Mat::zeros(p, p)),
            1 => (Penalty::Ridge(2.0), on_diagonal(&vec![2.0; p])),
            2 => (Penalty::Diagonal(&diagonal), on_diagonal(&diagonal)),
            _ => (Penalty::Matrix(singular.as_ref()), singular.clone()),
        };
        let oracle = Oracle::new(family, &sample, intercept, matrix.as_ref());
        let glm = sample.model(family).intercept(intercept).penalty(penalty);
        for executor in &executors {
            let design = Design::new(executor, &sample.x).unwrap();
            let fit = glm.fit(&design, &sample.y).unwrap();
            oracle.assert_matches(&fit, &design, &sample.offset);
            let shrunk = fit.factor().trace_of_solve(&matrix).unwrap();
            assert_close_vector(&[fit.edf() + shrunk], &[fit.parameters().len() as f64], 1e-10);
        }
    });
}

#[test]
fn every_width_of_the_kernel_agrees_with_the_cpu() {
    let executors = executors();
    // Each is tall enough that some blocks take a second tile.
    for shape in [(2500, 1), (2400, 16), (1200, 17), (600, 64), (300, 65), (160, 131), (150, 259)] {
        let sample = Sample::new(&Family::Gaussian, shape, 2);
        let glm = sample.model(&Family::Gaussian).penalty(Penalty::Ridge(5.0));
        let [cpu, gpu] =
            executors.each_ref().map(|on| fit(&glm, on, &sample.x, &sample.y).unwrap());
        assert_same_fit(&gpu, &cpu, 1e-10);
        assert_eq!(gpu.steps(), 2, "a Gaussian's first step is exact");
    }
}

#[test]
fn past_384_columns_every_family_agrees_with_the_oracle() {
    // Some blocks take a second tile, and the last tile is ragged.
    const ROWS: usize = 157;
    for (family, p) in FAMILIES.iter().zip([385, 386, 387, 418]) {
        let sample = Sample::new(family, (ROWS, p), 9);
        let oracle =
            Oracle::new(family, &sample, true, (Mat::<f64>::identity(p, p) * 20.0).as_ref());
        let glm = sample.model(family).penalty(Penalty::Ridge(20.0));
        for executor in executors() {
            let design = Design::new(&executor, &sample.x).unwrap();
            oracle.assert_matches(&glm.fit(&design, &sample.y).unwrap(), &design, &sample.offset);
        }
    }
    let simulator = Simulator::new(Card::h100());
    let glm = Glm::new(Family::Gaussian).penalty(Penalty::Ridge(1.0));
    fit(&glm, &simulated(&simulator), &Mat::identity(2, 385), &[1.0, 2.0]).unwrap();
    assert!(simulator.launched().iter().any(|kernel| kernel == "sweep_pass_wide"));
}

#[test]
fn every_generation_of_card_agrees_with_the_cpu() {
    let sample = Sample::new(&Family::Poisson, (150, 9), 3);
    let on =
        |executor| fit(&sample.model(&Family::Poisson), &executor, &sample.x, &sample.y).unwrap();
    let expected = on(Executor::cpu());
    device_generations().into_iter().for_each(|card| assert_same_fit(&on(card), &expected, 1e-10));
}

#[test]
fn every_layout_gives_the_same_fit() {
    for p in [3, 12, 21] {
        let (sample, cpu) = (Sample::new(&Family::Poisson, (1203, p), 4), Executor::cpu());
        let glm = sample.model(&Family::Poisson);
        let expected = fit(&glm, &cpu, &sample.x, &sample.y).unwrap();
        let transposed = sample.x.transpose().to_owned();
        let reversed = sample.x.as_ref().reverse_rows_and_cols().to_owned();
        for x in [transposed.transpose(), reversed.as_ref().reverse_rows_and_cols()] {
            let found = glm.fit(&Design::new(&cpu, x).unwrap(), &sample.y).unwrap();
            assert_same_fit(&found, &expected, 1e-11);
        }
    }
}

#[test]
fn the_bits_do_not_depend_on_the_threads() {
    let sample = Sample::new(&Family::Binomial, (20_000, 5), 5);
    let [one, three] = [1, 3].map(|count| {
        let executor =
            Executor::builder().device(gramlin_linalg_gpu::DeviceChoice::Cpu).threads(count);
        fit(&sample.model(&Family::Binomial), &executor.build().unwrap(), &sample.x, &sample.y)
            .unwrap()
    });
    assert_same_fit(&one, &three, 0.0);
}

#[test]
fn a_row_of_weight_zero_changes_no_bit() {
    for (family, executor) in FAMILIES.iter().zip(executors().iter().cycle()) {
        let mut sample = Sample::new(family, (60, 3), 6);
        let expected = fit(&sample.model(family), executor, &sample.x, &sample.y).unwrap();
        (sample.x[(3, 1)], sample.y[3], sample.offset[10]) = (1e200, 1.0, 1e300);
        let found = fit(&sample.model(family), executor, &sample.x, &sample.y).unwrap();
        assert_same_fit(&found, &expected, 0.0);
    }
}

/// The gamma family as a user would write it, so that it is fitted by Fisher scoring.
struct OwnGamma;

impl CustomFamily for OwnGamma {
    fn link(&self, mean: f64) -> f64 {
        mean.ln()
    }
    fn mean(&self, eta: f64) -> f64 {
        eta.exp()
    }
    fn terms(&self, y: f64, eta: f64) -> RowTerms {
        let ratio = y / eta.exp();
        RowTerms::new(2.0 * (ratio - 1.0 - ratio.ln()), ratio - 1.0, 1.0)
    }
    fn estimates_dispersion(&self) -> bool {
        true
    }
    fn allows(&self, y: f64) -> bool {
        y > 0.0
    }
}

#[test]
fn a_custom_family_is_fitted_on_either_side() {
    let (sample, own) = (Sample::new(&Family::Gamma, (120, 4), 7), Family::custom(OwnGamma));
    let oracle = Oracle::new(&Family::Gamma, &sample, true, Mat::zeros(4, 4).as_ref());
    for executor in executors() {
        let design = Design::new(&executor, &sample.x).unwrap();
        // From the second start the first trials overflow.
        for glm in [sample.model(&own), sample.model(&own).start(&[0.0, 0.0, 0.0, 0.0, -9.0])] {
            let fit = glm.max_steps(1000).fit(&design, &sample.y).unwrap();
            oracle.assert_matches(&fit, &design, &sample.offset);
        }
        let refusal = Glm::new(own.clone()).fit(&design, &[0.0; 120]).unwrap_err().to_string();
        assert!(refusal.contains("response at index 0"), "{refusal}");
    }
}

#[test]
fn shared_rows_give_every_process_the_same_fit() {
    for family in FAMILIES.iter().chain([&Family::custom(OwnGamma)]) {
        let like = if matches!(family, Family::Custom(_)) { &Family::Gamma } else { family };
        let (sample, penalty) = (Sample::new(like, (21, 2), 8), Penalty::Ridge(1.0));
        let design = Design::new(&Executor::cpu(), &sample.x).unwrap();
        let expected = sample.model(family).penalty(penalty).fit(&design, &sample.y).unwrap();
        let shares = on_shards(&sample.x, |shard, rows| {
            let glm = Glm::new(family.clone()).penalty(penalty);
            let glm =
                glm.weights(&sample.weights[rows.clone()]).offset(&sample.offset[rows.clone()]);
            let fit = glm.fit(shard, &sample.y[rows]).unwrap();
            (fit.leverages(shard).unwrap(), fit)
        });
        assert_same_fit(&shares[0].1, &expected, 1e-9);
        shares.iter().for_each(|(_, fit)| assert_same_fit(fit, &shares[0].1, 0.0));
        let leverages: Vec<f64> = shares.into_iter().flat_map(|share| share.0).collect();
        assert_close_vector(&leverages, &expected.leverages(&design).unwrap(), 1e-9);
    }
}
