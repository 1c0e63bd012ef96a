//! `LeastSquares`.

mod accuracy;
mod bad_input;
mod known_answers;
mod nist;
mod placement;
mod rank;
mod sharded;
mod sweep;

use gramlin_regression::faer::Mat;
use gramlin_regression::{Design, Executor, LeastSquares, LeastSquaresFit, Result};
use gramlin_testkit::executors;

fn fit_on(
    executor: &Executor,
    options: &LeastSquares,
    x: &Mat<f64>,
    y: &[f64],
) -> Result<LeastSquaresFit> {
    options.fit(&Design::new(executor, x)?, y)
}

/// The outcome on each executor, by the route that it picks and by QR.
fn outcomes(options: LeastSquares, x: &Mat<f64>, y: &[f64]) -> Vec<Result<LeastSquaresFit>> {
    let by_route =
        |executor| [false, true].map(|qr| fit_on(&executor, &options.clone().always_qr(qr), x, y));
    executors().into_iter().flat_map(by_route).collect()
}

fn fits(options: LeastSquares, x: &Mat<f64>, y: &[f64]) -> Vec<LeastSquaresFit> {
    outcomes(options, x, y).into_iter().map(Result::unwrap).collect()
}

/// The coefficients, then the intercept.
fn parameters(fit: &LeastSquaresFit) -> Vec<f64> {
    [fit.coefficients(), &[fit.intercept()]].concat()
}

/// Columns x, x², …, each the last times x.
fn powers(x: &[f64], degree: usize) -> Mat<f64> {
    Mat::from_fn(x.len(), degree, |i, j| (0..j).fold(x[i], |power, _| power * x[i]))
}
