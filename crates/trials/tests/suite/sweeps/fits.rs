//! Least squares, ridge paths and generalised linear models.

use super::{definite, matrix, positive};
use gramlin_linalg_gpu::DeviceVector;
use gramlin_regression::{
    Block, Covariance, Criterion, CustomFamily, Design, ElasticNet, Executor, Family, Folds, Glm,
    LeastSquares, Penalty, Result, Ridge, RidgeRoute, RowTerms,
};
use gramlin_simulator::Card;
use gramlin_testkit::{Answer, Sweep};

const ROWS: usize = 8;
const LAMBDAS: [f64; 2] = [0.5, 2.0];

fn design(exec: &Executor) -> Result<Design<'static>> {
    Design::from_owned(exec, matrix(ROWS, 2))
}

fn wide(exec: &Executor) -> Result<Design<'static>> {
    Design::from_owned(exec, matrix(3, 4))
}

fn ridge_path(ridge: Ridge, design: &Design) -> Result<impl Answer + use<>> {
    let path = ridge.fit(design, &positive(design.nrows()))?;
    let scores: Vec<f64> =
        path.scores(Criterion::LeaveOneOut, 0)?.iter().flatten().copied().collect();
    Ok((scores, path.model(0, 0)?.coefficients().to_vec()))
}

/// The Gaussian family, by formulas that run on the host.
struct Squares;

impl CustomFamily for Squares {
    fn link(&self, mean: f64) -> f64 {
        mean
    }

    fn mean(&self, eta: f64) -> f64 {
        eta
    }

    fn terms(&self, y: f64, eta: f64) -> RowTerms {
        RowTerms::new((y - eta).powi(2), y - eta, 1.0)
    }

    fn estimates_dispersion(&self) -> bool {
        true
    }
}

fn glm(options: &Glm, design: &Design) -> Result<impl Answer + use<>> {
    let fit = options.fit(design, &positive(ROWS))?;
    Ok((fit.parameters().to_vec(), (fit.standard_errors()?, fit.log_det())))
}

table![
    least_squares = Sweep::on_host().run(|exec, trial| {
        let (design, y, s) = (design(exec)?, positive(ROWS), definite(2));
        let options = LeastSquares::new().weights(&y).penalty(Penalty::Matrix(s.as_ref()));
        trial.attempt(|| {
            let fit = options.fit(&design, &y)?;
            Ok((fit.predict(&design)?, fit.standard_errors()?))
        })
    }),
    least_squares_by_qr_from_the_device = Sweep::on_device().run(|exec, trial| {
        let (design, y) = (design(exec)?, DeviceVector::from_slice(exec, &positive(ROWS))?);
        trial.attempt(|| {
            Ok(LeastSquares::new().always_qr(true).fit(&design, &y)?.coefficients().to_vec())
        })
    }),
    primal_ridge_by_eigenvectors = Sweep::on_host().run(|exec, trial| {
        let design = design(exec)?;
        trial.attempt(|| {
            ridge_path(Ridge::new(&LAMBDAS).route(RidgeRoute::Eigen).scale(true), &design)
        })
    }),
    primal_ridge_by_solves = Sweep::on_host().run(|exec, trial| {
        let design = design(exec)?;
        trial.attempt(|| ridge_path(Ridge::new(&[0.5]).route(RidgeRoute::Solve), &design))
    }),
    dual_ridge_by_eigenvectors = Sweep::on_host().run(|exec, trial| {
        let design = wide(exec)?;
        trial.attempt(|| {
            ridge_path(Ridge::new(&LAMBDAS).route(RidgeRoute::Eigen).scale(true), &design)
        })
    }),
    ridge_with_folds_and_targets = Sweep::on_host().skipping_repeats().run(|exec, trial| {
        let design = design(exec)?;
        let ridge = Ridge::new(&[0.5]).intercept(false).folds(Folds::seeded(2, 1)).keep_folds(true);
        trial.attempt(|| Ok(ridge.fit_many(&design, matrix(ROWS, 3))?.out_of_fold(1)?.to_owned()))
    }),
    ridge_predictions = Sweep::on_host().run(|exec, trial| {
        let path = Ridge::new(&LAMBDAS).fit(&design(&Executor::cpu())?, &positive(ROWS))?;
        let design = design(exec)?;
        trial.attempt(|| Ok((path.predict(&design, 1)?, path.model(0, 0)?.predict(&design)?)))
    }),
    poisson_fit = Sweep::on_host().skipping_repeats().run(|exec, trial| {
        let (design, values) = (design(exec)?, positive(ROWS));
        trial.attempt(|| glm(&Glm::new(Family::Poisson).weights(&values).offset(&values), &design))
    }),
    gaussian_fit_by_cublas = Sweep::on_host().card(Card::t4()).run(|exec, trial| {
        let (design, s) = (design(exec)?, definite(2));
        trial.attempt(|| {
            glm(&Glm::new(Family::Gaussian).penalty(Penalty::Matrix(s.as_ref())), &design)
        })
    }),
    fit_that_eliminates_a_factor = Sweep::on_host().skipping_repeats().run(|exec, trial| {
        let (codes, x) = (Vec::from_iter(0..ROWS as u32), positive(ROWS));
        let design = Design::from_blocks(exec, [Block::factor(&codes, 32), Block::column(&x)])?;
        trial.attempt(|| glm(&Glm::new(Family::Gaussian).penalty(Penalty::Ridge(1.0)), &design))
    }),
    custom_fit = Sweep::on_host().skipping_repeats().run(|exec, trial| {
        let design = design(exec)?;
        trial.attempt(|| glm(&Glm::new(Family::custom(Squares)).intercept(false), &design))
    }),
    lasso = Sweep::on_host().skipping_repeats().run(|exec, trial| {
        let (design, y) = (design(exec)?, positive(ROWS));
        let net = ElasticNet::new(Glm::new(Family::Gaussian)).lambdas(&[0.01]);
        trial.attempt(|| Ok(net.fit(&design, &y)?.points()[0].model().parameters().to_vec()))
    }),
    robust_errors = Sweep::on_host().skipping_repeats().run(|exec, trial| {
        let (design, y, glm) = (design(exec)?, positive(ROWS), Glm::new(Family::Gaussian));
        let fit = glm.fit(&design, &y)?;
        trial.attempt(|| glm.infer(&fit, &design, &y)?.standard_errors(Covariance::Hc1))
    }),
    glm_leverages_and_predictions = Sweep::on_device().run(|exec, trial| {
        let (design, y) = (design(exec)?, positive(ROWS));
        let fit = Glm::new(Family::Gaussian).fit(&design, &y)?;
        trial.attempt(|| Ok((fit.leverages(&design)?, fit.predict_with_offset(&design, &y)?)))
    }),
];
