//! Each fault gives the same error on every executor and route.

use super::{fits, outcomes};
use gramlin_regression::faer::{Mat, mat};
use gramlin_regression::{Design, Executor, LeastSquares, Penalty};

const Y: [f64; 3] = [1.0, 2.0, 4.0];

fn line() -> Mat<f64> {
    mat![[1.0], [2.0], [3.0]]
}

#[track_caller]
fn assert_fails(options: LeastSquares, x: &Mat<f64>, y: &[f64], expected: &str) {
    for outcome in outcomes(options, x, y) {
        let message = outcome.expect_err(expected).to_string();
        assert!(message.contains(expected), "{message:?} lacks {expected:?}");
    }
}

#[test]
fn vectors_are_checked() {
    let (x, plain) = (&line(), LeastSquares::new);
    assert_fails(plain(), x, &Y[..2], "the length of the response is 2, but must be 3");
    assert_fails(plain(), x, &[1.0, f64::NAN, 2.0], "in the response at index 1");
    assert_fails(plain().weights(&[1.0; 4]), x, &Y, "the number of weights is 4, but must be 3");
    assert_fails(plain().weights(&[1.0, 1.0, -0.5]), x, &Y, "weight at index 2: -0.5");
    assert_fails(plain().weights(&[f64::INFINITY; 3]), x, &Y, "in the weights at index 0");
    assert_fails(plain().weights(&[0.0; 3]), x, &Y, "no row has a positive weight");
    assert_fails(plain(), &Mat::zeros(0, 1), &[], "no row has a positive weight");
}

#[test]
fn the_first_bad_entry_of_the_design_is_named() {
    let x = mat![[1.0, f64::INFINITY], [f64::NAN, 1.0], [3.0, 2.0]];
    for (intercept, weights) in
        [(true, [1.0, 2.0, 1.0]), (true, [1.0, 1.0, 2.0]), (false, [1.0; 3])]
    {
        let options = LeastSquares::new().intercept(intercept).weights(&weights);
        assert_fails(options, &x, &Y, "in the design matrix at row 0, column 1");
    }
}

#[test]
fn penalties_are_checked() {
    let with = |penalty| LeastSquares::new().penalty(penalty);
    assert_fails(with(Penalty::Ridge(-1.0)), &line(), &Y, "invalid ridge: -1.0");
    assert_fails(with(Penalty::Diagonal(&[1.0; 2])), &line(), &Y, "is 2, but must be 1");
    let negative = mat![[-5.0]];
    assert_fails(
        with(Penalty::Matrix(negative.as_ref())),
        &line(),
        &Y,
        "not positive semidefinite",
    );
}

#[test]
fn scales_whose_squares_leave_the_range_are_refused() {
    let plain = LeastSquares::new;
    assert_fails(plain(), &(line() * 1e-170), &Y, "column 0 of the design is so small");
    assert_fails(plain(), &line(), &Y.map(|y| y * 1e-170), "the response is so small");
    assert_fails(plain().weights(&[1e-300; 3]), &line(), &Y, "the weights' sum is so small");
    assert_fails(plain(), &(line() * 1e170), &Y, "NaN or infinity in the Gram matrix");
    assert_fails(plain(), &line(), &Y.map(|y| y * 1e170), "in the total sum of squares");
    assert_fails(plain().weights(&[1e308; 3]), &line(), &Y, "in the sum of the weights");
}

#[test]
fn a_fit_refuses_what_it_cannot_give() {
    for fit in fits(LeastSquares::new(), &mat![[1.0], [2.0]], &[1.0, 3.0]) {
        assert_eq!(fit.dispersion(), None);
        assert!(fit.standard_errors().unwrap_err().to_string().contains("no residual degrees"));
        let wide = Design::from_owned(&Executor::cpu(), Mat::zeros(1, 2)).unwrap();
        assert!(fit.predict(&wide).unwrap_err().to_string().contains("is 2, but must be 1"));
    }
}
