//! Input that is refused, with the same error on both sides.

use super::{FAMILIES, Sample, fit, one_column};
use faer::{Mat, mat};
use gramlin_regression::{Error, Family, Glm, Penalty};
use gramlin_testkit::executors;

const X: [f64; 3] = [1.0, 2.0, 4.0];
const Y: [f64; 3] = [1.0, 0.5, 0.25];

#[track_caller]
fn refusal(glm: &Glm, x: &Mat<f64>, y: &[f64]) -> Error {
    let [cpu, device] = executors().map(|executor| fit(glm, &executor, x, y).unwrap_err());
    assert_eq!(cpu, device);
    cpu
}

#[track_caller]
fn assert_refused(glm: Glm, x: &[f64], y: &[f64], expected: &str) {
    let message = refusal(&glm, &one_column(x), y).to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}

fn poisson<'a>() -> Glm<'a> {
    Glm::new(Family::Poisson)
}

#[test]
fn a_response_outside_the_range_is_named() {
    let cases = [
        (Family::Poisson, -1.0, "response at index 1: -1.0; it must be 0 or more"),
        (Family::Binomial, 1.5, "response at index 1: 1.5; it must be from 0 to 1"),
        (Family::Gamma, 0.0, "response at index 1: 0.0; it must be positive"),
        (Family::Gaussian, f64::NAN, "the response at index 1"),
        (Family::Poisson, f64::INFINITY, "the response at index 1"),
    ];
    for (family, y, expected) in cases {
        assert_refused(Glm::new(family), &X, &[1.0, y, 1.0], expected);
    }
}

#[test]
fn bad_entries_are_named() {
    const NAN: [f64; 3] = [1.0, 1.0, f64::NAN];
    assert_refused(poisson().weights(&[1.0, -2.0, 1.0]), &X, &Y, "weight at index 1: -2.0");
    assert_refused(poisson().weights(&NAN), &X, &Y, "the weights at index 2");
    assert_refused(poisson().offset(&NAN), &X, &Y, "the offset at index 2");
    assert_refused(poisson().start(&NAN[1..]), &X, &Y, "the starting values at index 1");
    for intercept in [true, false] {
        let glm = poisson().intercept(intercept).weights(&[1.0, 0.0, 1.0]);
        assert_refused(glm, &NAN, &Y, "the design matrix at row 2, column 0");
    }
}

#[test]
fn wrong_lengths_are_named() {
    assert_refused(poisson(), &X, &Y[..2], "the response is 2, but must be 3");
    assert_refused(poisson().weights(&[1.0]), &X, &Y, "weights is 1, but must be 3");
    assert_refused(poisson().offset(&[1.0]), &X, &Y, "offset is 1, but must be 3");
    assert_refused(poisson().start(&[1.0]), &X, &Y, "starting values is 1, but must be 2");
    assert_refused(poisson().penalty(Penalty::Diagonal(&X)), &X, &Y, "is 3, but must be 1");
}

#[test]
fn bad_settings_are_named() {
    assert_refused(poisson().penalty(Penalty::Ridge(-1.0)), &X, &Y, "ridge: -1.0");
    assert_refused(poisson().tolerance(f64::NAN), &X, &Y, "tolerance: NaN");
    assert_refused(poisson().weights(&[0.0; 3]), &X, &Y, "no row has a positive weight");
    let negative = mat![[-100.0]];
    assert_refused(poisson().penalty(Penalty::Matrix(negative.as_ref())), &X, &Y, "semidefinite");
}

#[test]
fn overflow_at_the_start_is_an_error() {
    assert_refused(poisson().start(&[0.0, 800.0]), &X, &Y, "at the start");
    assert_refused(Glm::new(Family::Gaussian), &X, &[1e200, -1e200, 0.0], "at the start");
    assert_refused(poisson(), &[1e200, 2e200, 4e200], &Y, "NaN or infinity in the Gram");
}

#[test]
fn a_dependent_column_is_named() {
    for family in &FAMILIES {
        let mut sample = Sample::new(family, (200, 4), 1);
        let x = sample.x.clone();
        for weight in [0.0, 0.1, 0.7] {
            (0..200).for_each(|i| sample.x[(i, 2)] = weight * (x[(i, 0)] - x[(i, 1)]) + 5.0);
            let error = refusal(&sample.model(family), &sample.x, &sample.y);
            assert!(matches!(error, Error::RankDeficient { column: 2, .. }), "{error}");
        }
    }
}
