//! The call to [`Glm`], between the checks of the table and the report.

use super::{Family, checks};
use crate::Dataset;
use anyhow::{Context, Result, ensure};
use gramlin_linalg_gpu::{Placement, Stats};
use gramlin_regression::{
    Covariance, Design, ElasticNet, Executor, Glm, GlmFit, GlmOutcome, GlmStep, Link, Penalty,
    SetAside,
};
use std::io;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

/// Tighter than the default, so that all ten printed digits are right.
const TOLERANCE: f64 = 1e-14;

/// The kind of standard errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errors {
    /// The roots of the diagonal of dispersion · (XᵀWX + penalty)⁻¹.
    ModelBased,
    /// HC1.
    Robust,
    /// By the data's groups.
    Clustered,
}

/// What to fit: β minimises the deviance, plus `ridge` times the sum of the squared slopes, plus `lasso`
/// times the sum of their sizes.
#[derive(Clone, Debug)]
pub struct Model {
    /// The distribution of the response.
    pub family: Family,
    /// `None` for the family's default.
    pub link: Option<Link>,
    /// It leaves no standard errors, unless it is 0.
    pub lasso: f64,
    /// How the standard errors are estimated.
    pub errors: Errors,
    /// The penalty on the slopes, in the columns' own units.
    pub ridge: f64,
    /// The number of steps after which the fit fails.
    pub max_steps: usize,
}

impl Model {
    /// A model with a limit of 100 steps.
    pub fn new(family: Family, ridge: f64) -> Self {
        Self { family, link: None, ridge, lasso: 0.0, errors: Errors::ModelBased, max_steps: 100 }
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

/// A fit that has converged. A figure that it does not have is NaN.
#[derive(Clone, Debug)]
pub struct Fit {
    /// With any size that was estimated.
    pub family: Family,
    /// The link's name.
    pub link: String,
    /// The name of each coefficient. The intercept is last.
    pub terms: Vec<String>,
    /// One for each term.
    pub coefficients: Vec<f64>,
    /// Likewise.
    pub standard_errors: Vec<f64>,
    /// Of each term's Wald test.
    pub p_values: Vec<f64>,
    /// The aliased columns and the separated rows.
    pub set_aside: SetAside,
    /// The deviance, without the penalty.
    pub deviance: f64,
    /// Estimated, or 1, as the family has it.
    pub dispersion: f64,
    /// The null deviance, the log-likelihood, AIC and BIC.
    pub comparisons: [f64; 4],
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
    model: &Model,
    on_step: impl FnMut(&Step) -> io::Result<()>,
) -> Result<Fit> {
    let stats_before = executor.stats();
    checks::check_strength("ridge", model.ridge)?;
    checks::check_strength("lasso", model.lasso)?;
    ensure!(
        model.lasso == 0.0 || model.errors == Errors::ModelBased,
        "a lasso has no standard errors, so it takes neither --robust nor --cluster"
    );
    checks::check_columns(data, model.ridge)?;
    checks::check_response(data, &model.family)?;

    let design = Design::from_blocks(executor, data.blocks())?;
    let terms: Vec<String> = (0..data.columns())
        .map(|j| design.column_name(j).unwrap_or_else(|| Dataset::INTERCEPT.into()))
        .collect();
    let mut glm = Glm::new(model.family.clone())
        .set_aside(true)
        .penalty(Penalty::Ridge(model.ridge))
        .max_steps(model.max_steps)
        .tolerance(TOLERANCE);
    if let Some(link) = model.link {
        glm = glm.link(link);
    }
    if let Some(weights) = &data.weights {
        glm = glm.weights(weights);
    }
    if let Some(offset) = &data.offset {
        glm = glm.offset(offset);
    }

    let explain = |error| checks::explain(data, &terms, error);
    let fit = if model.lasso > 0.0 {
        let path =
            ElasticNet::new(glm).lambdas(&[model.lasso]).fit(&design, &data.y).map_err(explain)?;
        Fit::new(path.points()[0].model(), path.points()[0].deviance(), &design)
    } else {
        let (fit, steps) = converge(&glm, (&design, &data.y), on_step, explain)?;
        Fit { steps, ..infer(&glm, &fit, (&design, data), model.errors)? }
    };
    Ok(Fit { stats: executor.stats().since(&stats_before), ..fit })
}

impl Fit {
    /// With only what every fit has.
    fn new(model: &gramlin_regression::Model, deviance: f64, design: &Design) -> Self {
        let unknown = vec![f64::NAN; model.parameters().len()];
        Self {
            family: model.family().clone(),
            link: model.link().map(|link| link.to_string()).unwrap_or_default(),
            terms: model.names(),
            coefficients: model.parameters().to_vec(),
            standard_errors: unknown.clone(),
            p_values: unknown,
            set_aside: SetAside::default(),
            deviance,
            dispersion: f64::NAN,
            comparisons: [f64::NAN; 4],
            steps: Vec::new(),
            warning: None,
            placement: design.placement().clone(),
            stats: Stats::default(),
        }
    }
}

fn converge(
    glm: &Glm,
    (design, y): (&Design, &[f64]),
    mut on_step: impl FnMut(&Step) -> io::Result<()>,
    explain: impl Fn(gramlin_regression::Error) -> anyhow::Error,
) -> Result<(GlmFit, Vec<Step>)> {
    let (mut steps, mut reported, mut started) = (Vec::new(), Ok(()), Instant::now());
    let outcome = glm.fit_with_callback(design, y, |step| {
        let step = Step::new(step, started.elapsed());
        steps.push(step);
        (reported, started) = (on_step(&step), Instant::now());
        if reported.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    reported?;
    match outcome.map_err(explain)? {
        GlmOutcome::Unconverged(end) => Err(checks::not_converged(&end)),
        outcome => Ok((outcome.converged()?, steps)),
    }
}

fn infer(
    glm: &Glm,
    fit: &GlmFit,
    (design, data): (&Design, &Dataset),
    errors: Errors,
) -> Result<Fit> {
    let dispersion = fit.dispersion().context(
        "too few rows: the fit passes through them all, which leaves nothing to estimate the dispersion from; \
         use fewer columns, or raise --ridge",
    )?;
    let clusters = Vec::from_iter(
        data.groups.iter().flat_map(|groups| &groups.of_rows).map(|&group| group as u32),
    );
    let inference = glm.infer(fit, design, &data.y)?;
    let summary = match errors {
        Errors::ModelBased => fit.summary()?,
        Errors::Robust => inference.summary(Covariance::Hc1)?,
        Errors::Clustered => inference.summary(Covariance::Clustered(&clusters))?,
    };
    let comparisons = [
        inference.null_deviance().ok(),
        inference.log_likelihood()?,
        inference.aic()?,
        inference.bic()?,
    ];
    Ok(Fit {
        standard_errors: summary.terms().iter().map(|term| term.standard_error).collect(),
        p_values: summary.terms().iter().map(|term| term.p_value).collect(),
        set_aside: fit.set_aside().clone(),
        dispersion,
        comparisons: comparisons.map(|value| value.unwrap_or(f64::NAN)),
        warning: checks::warning(&fit.model().names(), fit.variance_inflation()),
        ..Fit::new(fit.model(), fit.deviance(), design)
    })
}
