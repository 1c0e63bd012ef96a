//! The Newton loop. X is placed once; each step sends two vectors and gets one back.

use super::Family;
use super::centring::Centring;
use super::checks::{self, Inflation};
use super::state::State;
use crate::Dataset;
use anyhow::{Context, Result, ensure};
use gramlin_linalg_gpu::{Design, Error, Executor, Penalty, PinnedVector, Placement, Stats};
use std::io;
use std::time::{Duration, Instant};

/// The fit has converged once a step moves no row's linear predictor by more than this, relatively.
/// A test on the deviance would not do: under separation it settles while β runs away.
const TOLERANCE: f64 = 1e-8;

/// What to fit: β minimises the deviance plus `ridge` times the sum of the squared slopes.
#[derive(Clone, Copy, Debug)]
pub struct Model {
    /// The distribution of the response.
    pub family: Family,
    /// The penalty on the slopes, in the columns' own units.
    pub ridge: f64,
    /// The number of steps after which the fit fails.
    pub max_steps: usize,
}

impl Model {
    /// A model with a limit of 100 steps.
    pub fn new(family: Family, ridge: f64) -> Self {
        Self { family, ridge, max_steps: 100 }
    }
}

/// One Newton step.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Its number, from 1.
    pub number: usize,
    /// The deviance after it, without the penalty.
    pub deviance: f64,
    /// The largest relative change that the full step makes to a row's linear predictor.
    pub change: f64,
    /// How often it was halved.
    pub halvings: u32,
    /// How long it took.
    pub time: Duration,
}

/// A fit that has converged.
#[derive(Clone, Debug)]
pub struct Fit {
    /// One for each of the dataset's terms, so the intercept is last.
    pub coefficients: Vec<f64>,
    /// The roots of the diagonal of dispersion · (XᵀWX + penalty)⁻¹.
    pub standard_errors: Vec<f64>,
    /// The deviance, without the penalty.
    pub deviance: f64,
    /// Estimated for the Gaussian family, and otherwise 1.
    pub dispersion: f64,
    /// The steps taken.
    pub steps: Vec<Step>,
    /// A reason to distrust the last digits.
    pub warning: Option<String>,
    /// Where it ran, and why.
    pub placement: Placement,
    /// What it asked of the GPU.
    pub stats: Stats,
}

/// Fits `model`, and calls `on_step` after each step. Anything short of convergence is an error.
pub fn fit(
    executor: &Executor,
    data: &Dataset,
    model: Model,
    mut on_step: impl FnMut(&Step) -> io::Result<()>,
) -> Result<Fit> {
    let ((n, p), stats_before) = (data.x().shape(), executor.stats());
    checks::check_ridge(model.ridge)?;
    checks::check_shape(n, p, model)?;
    let centring = Centring::of(data);
    checks::check_columns(data, &centring, model.ridge)?;
    let mut state = State::start(data, model)?;

    // The shift is applied inside each product, so X is centred with no copy and no lost digits.
    let design = Design::new(executor, data.x())?.shifted(&centring.shift)?;
    // Made after the design, these are pinned if that went to the GPU.
    let mut weights = PinnedVector::zeros(executor, n)?;
    let mut residuals = PinnedVector::zeros(executor, n)?;
    let mut penalty = vec![model.ridge; p];
    penalty[p - 1] = 0.0;

    let mut steps = Vec::<Step>::new();
    let (inverse, inflation) = loop {
        let started = Instant::now();
        state.reweigh(&mut weights, &mut residuals);
        let failed =
            |why| checks::not_converged(data, model, &centring, &state.beta, &weights, why);
        // The first weights are all equal, so a singular matrix is then the columns' own fault.
        let singular = |column| match steps.len() {
            0 => checks::collinear(data, column),
            _ => failed("the weights made the columns collinear"),
        };

        let gram = design.resident_gram(&weights).context("cannot form XᵀWX")?;
        let factor = match gram.factor(&Penalty::Diagonal(&penalty)) {
            Err(Error::NotPositiveDefinite { pivot, .. }) => return Err(singular(pivot)),
            factor => factor?,
        };
        let converged = steps.last().is_some_and(|step| step.change <= TOLERANCE);
        if steps.is_empty() || converged {
            // Rounding in a long sum can lift a pivot that should be 0 over the factor's own test.
            let inverse = factor.inverse()?;
            let inflation = Inflation::new(gram.to_mat()?.as_ref(), &penalty, inverse.as_ref());
            if let Some(column) = inflation.collinear_column() {
                return Err(singular(column));
            }
            if converged {
                break (inverse, inflation);
            }
        }
        if steps.len() == model.max_steps {
            return Err(failed(&format!("it was still moving after {} steps", steps.len())));
        }

        let mut gradient = design.transpose_mul(&residuals)?;
        (0..p).for_each(|j| gradient[j] -= penalty[j] * state.beta[j]);
        let beta_step = factor.solve(&gradient)?;
        let eta_step = design.mul(&beta_step)?;

        let change = state.relative_change(&eta_step);
        let halvings = state.advance(&beta_step, &eta_step);
        let (number, deviance) = (steps.len() + 1, state.deviance);
        let step = Step { number, deviance, change, halvings, time: started.elapsed() };
        on_step(&step)?;
        steps.push(step);
    };

    let dispersion = state.dispersion(inverse.as_ref())?;
    let (mut coefficients, variances) = centring.undo(&state.beta, inverse.as_ref());
    coefficients[p - 1] += state.origin;
    let standard_errors: Vec<f64> =
        variances.iter().map(|v| v.sqrt() * dispersion.sqrt()).collect();
    let finite = coefficients.iter().chain(&standard_errors).all(|value| value.is_finite());
    ensure!(finite, "the estimates overflow; rescale the columns");
    Ok(Fit {
        coefficients,
        standard_errors,
        deviance: state.deviance,
        dispersion,
        steps,
        warning: inflation.warning(data),
        placement: design.placement().clone(),
        stats: executor.stats().since(&stats_before),
    })
}
