//! The call to [`Glm`], between the checks of the table and the report.

use super::{Family, checks};
use crate::Dataset;
use anyhow::{Result, anyhow};
use gramlin_linalg_gpu::{Placement, Stats};
use gramlin_regression::{Design, Executor, Glm, GlmOutcome, GlmStep, Penalty};
use std::io;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// Tighter than the default, so that all ten printed digits are right.
const TOLERANCE: f64 = 1e-14;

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
    /// The largest relative change that it made to a row's linear predictor.
    pub change: f64,
    /// How often it was halved.
    pub halvings: u32,
    /// How long it took. The first includes the work before it.
    pub time: Duration,
}

impl Step {
    fn new(step: &GlmStep, time: Duration) -> Self {
        let (number, deviance) = (step.number(), step.deviance());
        Self { number, deviance, change: step.change(), halvings: step.halvings(), time }
    }
}

/// A fit that has converged.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The name of each coefficient. The intercept is last.
    pub terms: Vec<String>,
    /// One for each term.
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
    let (n, p, stats_before) = (data.y.len(), data.columns(), executor.stats());
    checks::check_ridge(model.ridge)?;
    checks::check_shape(n, p, model)?;
    checks::check_columns(data, model.ridge)?;
    checks::check_response(data, model.family)?;

    let design = Design::from_blocks(executor, data.blocks())?;
    let terms: Vec<String> = (0..p)
        .map(|j| design.column_name(j).unwrap_or_else(|| Dataset::INTERCEPT.into()))
        .collect();
    let mut glm = Glm::new(model.family.into())
        .penalty(Penalty::Ridge(model.ridge))
        .max_steps(model.max_steps)
        .tolerance(TOLERANCE);
    if let Some(weights) = &data.weights {
        glm = glm.weights(weights);
    }
    if let Some(offset) = &data.offset {
        glm = glm.offset(offset);
    }

    let (mut steps, mut reported, mut started) = (Vec::new(), Ok(()), Instant::now());
    let outcome = glm.fit_with_callback(&design, &data.y, |step| {
        let step = Step::new(step, started.elapsed());
        steps.push(step);
        (reported, started) = (on_step(&step), Instant::now());
        if reported.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    reported?;
    let fit = match outcome.map_err(|error| checks::explain(data, &terms, error))? {
        GlmOutcome::Unconverged(end) => {
            return Err(checks::not_converged(data, (&design, &terms), model.family, &end));
        }
        outcome => outcome.converged()?,
    };

    let dispersion = fit.dispersion().ok_or_else(|| {
        anyhow!(
            "too few rows: the fit passes through them all, which leaves nothing to estimate the \
             dispersion from; raise --ridge"
        )
    })?;
    Ok(Fit {
        coefficients: fit.parameters().to_vec(),
        standard_errors: fit.standard_errors()?,
        deviance: fit.deviance(),
        dispersion,
        steps,
        warning: checks::warning(&terms, fit.variance_inflation()),
        terms,
        placement: design.placement().clone(),
        stats: executor.stats().since(&stats_before),
    })
}
