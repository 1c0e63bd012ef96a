//! Whole fits, with an intercept and a ridge.

use super::{Answer, rows_for};
use crate::doctor::answer::Definite;
use anyhow::Result;
use gramlin_cpu_reference as reference;
use gramlin_regression::faer::Mat;
use gramlin_regression::{
    Criterion, Design, Executor, Family, Glm, LeastSquares, Link, Penalty, Ridge, RidgeRoute,
};
use gramlin_testkit::{Rng, blocks, column};

const RIDGE: f64 = 20.0;

/// A row's deviance, score and Fisher's weight, from its response and its η.
type Terms = fn(f64, f64) -> [f64; 3];

const GAUSSIAN: Terms = |y, eta| [(y - eta).powi(2), y - eta, 1.0];

struct Sample {
    /// Its last column is the intercept's.
    x: Mat<f64>,
    /// Between 0 and 1, which suits every family.
    y: Vec<f64>,
    prior: Vec<f64>,
}

/// What the plain reference makes of a fit's parameters.
struct Review {
    parameters: Answer,
    deviance: Answer,
    hessian: Definite,
}

impl Sample {
    fn new(rows: usize, columns: usize) -> Self {
        let mut rng = Rng::new(columns as u64);
        let x =
            Mat::from_fn(rows, columns + 1, |_, j| if j < columns { rng.signed() } else { 1.0 });
        let y = (0..rows).map(|i| 0.4 + 0.2 * x[(i, 0)] + 0.15 * rng.signed()).collect();
        Self { x, y, prior: rng.weights(rows) }
    }

    fn design(&self, exec: &Executor) -> Result<Design<'_>> {
        Ok(Design::new(exec, self.x.subcols(0, self.x.ncols() - 1))?)
    }

    /// One plain step of Fisher scoring leaves the optimum where it is, and moves any other point.
    fn review(&self, terms: Terms, parameters: Vec<f64>, deviance: f64) -> Review {
        let (x, etas) = (self.x.as_ref(), reference::mul(self.x.as_ref(), &parameters));
        let [deviances, scores, weights] = [0, 1, 2].map(|term| -> Vec<f64> {
            (0..x.nrows()).map(|i| self.prior[i] * terms(self.y[i], etas[i])[term]).collect()
        });
        let mut hessian = reference::gram(x, &weights);
        let mut gradient = reference::transpose_mul(x, &scores);
        for j in 0..x.ncols() - 1 {
            hessian[(j, j)] += RIDGE;
            gradient[j] -= RIDGE * parameters[j];
        }
        let hessian = Definite::new(hessian, x.nrows());
        let next = column(&parameters) + hessian.solve(column(&gradient));
        let pearson: f64 = scores.iter().zip(&weights).map(|(s, w)| s * s / w).sum();
        Review {
            parameters: hessian.solution("the parameters", parameters, next, pearson.sqrt()),
            deviance: hessian.positive("the deviance", deviance, vec![deviances.iter().sum()]),
            hessian,
        }
    }
}

pub fn least_squares(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let sample = Sample::new(rows_for(columns), columns);
    let options = LeastSquares::new().weights(&sample.prior).penalty(Penalty::Ridge(RIDGE));
    let fit = options.fit(&sample.design(exec)?, &sample.y)?;
    let parameters = [fit.coefficients(), &[fit.intercept()]].concat();
    let review = sample.review(GAUSSIAN, parameters, fit.residual_sum_of_squares());
    Ok(vec![review.parameters, review.deviance])
}

/// With more columns than its 50 rows, it takes the dual form.
pub fn ridge_path(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    let sample @ Sample { x, y, prior } = &Sample::new(50, columns);
    let ridge = Ridge::new(&[1.0, RIDGE]).weights(prior).route(RidgeRoute::Eigen);
    let path = ridge.fit(&sample.design(exec)?, y)?;
    let (model, score) = (path.model(1, 0)?, path.scores(Criterion::LeaveOneOut, 0)?[1]);
    let parameters = [model.coefficients(), &[model.intercept()]].concat();
    let fitted = reference::mul(x.as_ref(), &parameters);
    let Review { parameters, hessian, .. } = sample.review(GAUSSIAN, parameters, 0.0);
    let h = reference::leverages(hessian.matrix.as_ref(), x.as_ref()).unwrap_or_default();
    let left_out = |i: usize| prior[i] * ((y[i] - fitted[i]) / (1.0 - prior[i] * h[i])).powi(2);
    let plain = (0..y.len()).map(left_out).sum::<f64>() / prior.iter().sum::<f64>();
    let score = score.unwrap_or(f64::NAN);
    Ok(vec![parameters, hessian.positive("the leave-one-out error", score, vec![plain])])
}

pub fn on_blocks(exec: &Executor, levels: usize) -> Result<Vec<Answer>> {
    let (mut rng, rows) = (Rng::new(1), rows_for(levels));
    let columns = blocks::of_every_kind(&mut rng, rows, levels);
    let x =
        blocks::expanded(&[&columns[..], &[blocks::Columns::Dense(Mat::ones(rows, 1))]].concat());
    let sample = Sample { x, y: rng.weights(rows), prior: rng.weights(rows) };
    let options = Glm::new(Family::Gaussian).weights(&sample.prior).penalty(Penalty::Ridge(RIDGE));
    let fit = options.tolerance(1e-14).fit(&blocks::design(exec, &columns)?, &sample.y)?;
    let review = sample.review(GAUSSIAN, fit.parameters().to_vec(), fit.deviance());
    Ok(vec![review.parameters, review.deviance, review.hessian.log_det(fit.log_det())])
}

pub fn gaussian(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    glm(exec, columns, Glm::new(Family::Gaussian), GAUSSIAN)
}

pub fn binomial(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    glm(exec, columns, Glm::new(Family::Binomial), |y, eta| {
        let mean = 1.0 / (1.0 + (-eta).exp());
        let deviance = 2.0 * (y * (y / mean).ln() + (1.0 - y) * ((1.0 - y) / (1.0 - mean)).ln());
        [deviance, y - mean, mean * (1.0 - mean)]
    })
}

pub fn poisson(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    glm(exec, columns, Glm::new(Family::Poisson), |y, eta| {
        [2.0 * (y * (y.ln() - eta) - y + eta.exp()), y - eta.exp(), eta.exp()]
    })
}

pub fn gamma(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    glm(exec, columns, Glm::new(Family::Gamma), |y, eta| {
        let excess = y / eta.exp() - 1.0;
        [2.0 * (excess - excess.ln_1p()), excess, 1.0]
    })
}

pub fn tweedie(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    glm(exec, columns, Glm::new(Family::Tweedie(1.5)), |y, eta| {
        let root = (0.5 * eta).exp();
        [4.0 * (y.sqrt() - root).powi(2) / root, y / root - root, root]
    })
}

pub fn negative_binomial(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    glm(exec, columns, Glm::new(Family::NegativeBinomial(Some(1.0))), |y, eta| {
        let (mean, share) = (eta.exp(), 1.0 / (1.0 + eta.exp()));
        [
            2.0 * (y * (y.ln() - eta) - (1.0 + y) * ((1.0 + y) * share).ln()),
            (y - mean) * share,
            mean * share,
        ]
    })
}

pub fn cloglog(exec: &Executor, columns: usize) -> Result<Vec<Answer>> {
    glm(exec, columns, Glm::new(Family::Binomial).link(Link::CLogLog), |y, eta| {
        let (rate, mean) = (eta.exp(), -(-eta.exp()).exp_m1());
        let deviance = 2.0 * (y * (y / mean).ln() + (1.0 - y) * ((1.0 - y).ln() + rate));
        [deviance, (y - mean) * rate / mean, rate * rate * (1.0 - mean) / mean]
    })
}

/// The fit goes on until only rounding is left, which is all that the bounds allow for.
fn glm(exec: &Executor, columns: usize, model: Glm, terms: Terms) -> Result<Vec<Answer>> {
    let sample = Sample::new(rows_for(columns), columns);
    let options = model.weights(&sample.prior).penalty(Penalty::Ridge(RIDGE));
    let fit = options.tolerance(1e-14).fit(&sample.design(exec)?, &sample.y)?;
    let review = sample.review(terms, fit.parameters().to_vec(), fit.deviance());
    Ok(vec![review.parameters, review.deviance, review.hessian.log_det(fit.log_det())])
}
