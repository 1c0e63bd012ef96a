//! Rows shared among several processes.

use super::{accuracy::polynomial, fit_on, parameters};
use crate::shards::on_shards;
use gramlin_regression::{Executor, LeastSquares, Penalty};
use gramlin_testkit::{Rng, assert_close, assert_close_vector, column, expect};

#[test]
fn shards_agree_bit_for_bit_and_match_the_whole() {
    let weights = &Rng::new(12).weights(21);
    for (degree, ridge, weights) in
        [(4, 0.5, weights), (10, 0.0, weights), (10, 0.5, &vec![1.0; 21])]
    {
        let (x, y, _) = &polynomial(degree, 1e3);
        let options = LeastSquares::new().penalty(Penalty::Ridge(ridge));
        let whole = fit_on(&Executor::cpu(), &options.clone().weights(weights), x, y).unwrap();

        // Rounding the coefficients leaves κε²‖y‖·√(H⁻¹)ⱼⱼ in each, on top of what the stopping rule allows.
        let (tolerance, errors) = (64.0 * f64::EPSILON, whole.standard_errors().unwrap());
        let size = column(y).norm_l2() / whole.dispersion().unwrap().sqrt();
        let floor = whole.condition() * f64::EPSILON.powi(2) * size;
        let expected =
            expect::scaled_vector(&parameters(&whole), |j| floor * errors[j] / tolerance);

        let fits = on_shards(x, |shard, rows| {
            options.clone().weights(&weights[rows.clone()]).fit(shard, &y[rows]).unwrap()
        });
        for fit in &fits {
            assert_eq!((parameters(fit), fit.edf()), (parameters(&fits[0]), fits[0].edf()));
            assert_eq!(fit.route(), whole.route());
            assert_close_vector(&parameters(fit), &expected, tolerance);
            assert_close(
                fit.covariance().unwrap(),
                expect::covariance(whole.covariance().unwrap()),
                1e-7,
            );
        }
    }
}
