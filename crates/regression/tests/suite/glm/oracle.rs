//! Textbook IRLS on a design with a column of ones.

use super::{Sample, estimates};
use faer::{Mat, MatRef};
use gramlin_cpu_reference as reference;
use gramlin_regression::{Design, Family, GlmFit};
use gramlin_testkit::{assert_close, assert_close_vector, column, expect};

const MAX_STEPS: usize = 25;
/// Newton's method squares its error, so after a step this short only rounding is left.
const LAST_STEP: f64 = 1e-10;

pub struct Oracle {
    parameters: Vec<f64>,
    means: Vec<f64>,
    weights: Vec<f64>,
    leverages: Vec<f64>,
    covariance: Mat<f64>,
    /// The deviance, the edf, Pearson's dispersion and ln det H.
    scalars: [f64; 4],
}

/// μ, dμ/dη, the variance and the unit deviance.
fn row(family: &Family, y: f64, eta: f64) -> [f64; 4] {
    let y_ln = |y: f64, mean: f64| if y > 0.0 { y * (y / mean).ln() } else { 0.0 };
    let (mean, odds) = (eta.exp(), 1.0 / (1.0 + (-eta).exp()));
    match family {
        Family::Gaussian => [eta, 1.0, 1.0, (y - eta).powi(2)],
        Family::Poisson => [mean, mean, mean, 2.0 * (y_ln(y, mean) - y + mean)],
        Family::Gamma => [mean, mean, mean * mean, 2.0 * ((y - mean) / mean - (y / mean).ln())],
        Family::Binomial => {
            let variance = odds * (1.0 - odds);
            [odds, variance, variance, 2.0 * (y_ln(y, odds) + y_ln(1.0 - y, 1.0 - odds))]
        }
        other => panic!("the oracle has no formulas for {other:?}"),
    }
}

impl Oracle {
    pub fn new(family: &Family, sample: &Sample, intercept: bool, penalty: MatRef<f64>) -> Self {
        let Sample { y, weights: prior, offset, .. } = sample;
        let ((n, p), order) = (sample.x.shape(), sample.x.ncols() + usize::from(intercept));
        let x = Mat::from_fn(n, order, |i, j| if j < p { sample.x[(i, j)] } else { 1.0 });
        let s = Mat::from_fn(order, order, |i, j| if i.max(j) < p { penalty[(i, j)] } else { 0.0 });
        let x = x.as_ref();
        // Fisher scoring need not converge for a gamma, so its steps weigh rows by y/μ as well.
        let at = |parameters: &[f64], is_newton: bool| {
            let products = reference::mul(x, parameters);
            let rows: Vec<_> = (0..n).map(|i| row(family, y[i], products[i] + offset[i])).collect();
            let (mut weights, mut working) = (vec![0.0; n], vec![0.0; n]);
            for (i, &[mean, slope, variance, _]) in rows.iter().enumerate() {
                let fisher = prior[i] * slope * slope / variance;
                weights[i] = if is_newton { fisher * y[i] / mean } else { fisher };
                working[i] = weights[i] * products[i] + fisher * (y[i] - mean) / slope;
            }
            let rhs = reference::transpose_mul(x, &working);
            (reference::gram(x, &weights) + &s, rhs, rows, weights)
        };
        let mut parameters = vec![0.0; order];
        for _ in 0..MAX_STEPS {
            let (hessian, rhs, ..) = at(&parameters, matches!(family, Family::Gamma));
            let solution = reference::spd_solve(hessian.as_ref(), column(&rhs)).unwrap();
            let step = (&solution - column(&parameters)).norm_max();
            parameters = solution.col_as_slice(0).to_vec();
            if step <= LAST_STEP {
                break;
            }
        }

        let (hessian, _, rows, weights) = at(&parameters, false);
        let unweighted = reference::leverages(hessian.as_ref(), x).unwrap();
        let leverages: Vec<f64> = (0..n).map(|i| weights[i] * unweighted[i]).collect();
        let edf: f64 = leverages.iter().sum();
        let deviance = (0..n).map(|i| prior[i] * rows[i][3]).sum();
        let pearson: f64 =
            (0..n).map(|i| prior[i] * (y[i] - rows[i][0]).powi(2) / rows[i][2]).sum();
        let pearson = pearson / (prior.iter().filter(|&&weight| weight > 0.0).count() as f64 - edf);
        let scale = if matches!(family, Family::Gaussian | Family::Gamma) { pearson } else { 1.0 };
        let covariance = reference::inverse(hessian.as_ref()).unwrap() * scale;
        let scalars = [deviance, edf, pearson, reference::log_det(hessian.as_ref()).unwrap()];
        let means = rows.iter().map(|row| row[0]).collect();
        Self { parameters, means, weights, leverages, covariance, scalars }
    }

    #[track_caller]
    pub fn assert_matches(&self, fit: &GlmFit, design: &Design, offset: &[f64]) {
        const TOLERANCE: f64 = 1e-8;
        assert_close_vector(
            fit.parameters(),
            &estimates(&self.parameters, &self.covariance),
            TOLERANCE,
        );
        assert_close(fit.covariance().unwrap(), expect::covariance(&self.covariance), TOLERANCE);
        assert_close_vector(&fit.weights().to_vec().unwrap(), &self.weights, TOLERANCE);
        assert_close_vector(&fit.leverages(design).unwrap(), &self.leverages, TOLERANCE);
        assert_close_vector(
            &fit.predict_with_offset(design, offset).unwrap(),
            &self.means,
            TOLERANCE,
        );
        let scalars = [fit.deviance(), fit.edf(), fit.pearson_dispersion().unwrap(), fit.log_det()];
        for (found, expected) in scalars.into_iter().zip(self.scalars) {
            assert_close_vector(&[found], &[expected], TOLERANCE);
        }
    }
}
