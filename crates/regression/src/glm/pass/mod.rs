//! One pass over this process's rows at trial parameters: the weights, the deviance, the gradient
//! and the intercept's border of the Hessian. On a GPU the Gram and the solve are queued behind it.

mod composed;
mod cpu;
mod gpu;
mod lines;
mod plan;
mod totals;

pub(super) use totals::{Scalars, Totals};

use super::formulas::Formula;
use super::problem::Problem;
use crate::{DeviceVector, Result};
use faer::Mat;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::{Call, ExecutorInternals, device_vector_on_host};
use gramlin_linalg_gpu::ResidentGram;
use gramlin_linalg_gpu::internal::{OnDevice, OnHost, run_on};
use std::cell::RefCell;
use std::ops::Range;

/// Parameters to try. Vectors of parameters end with the intercept, which is 0 if there is none.
#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    pub(super) formula: Formula<'a>,
    pub(super) parameters: &'a [f64],
    /// The step that led here.
    pub(super) step: &'a [f64],
    /// The penalty times the coefficients. Only [`Sequel::Solve`] uses it.
    pub(super) pull: &'a [f64],
}

/// What a pass on a GPU goes on to do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sequel {
    Solve,
    DownloadGram,
    DownloadGramAndWeights,
}

/// How far a pass got with the Hessian.
pub(super) enum Hessian {
    /// The CPU leaves the Gram until the trial is known to be worth it.
    Unformed,
    Gram(Mat<f64>),
    /// The Newton system, and its solution unless it is singular or not finite.
    Solved(ResidentGram, Option<Vec<f64>>),
}

/// Makes the passes of one fit, and holds the working weights of the latest.
pub(super) struct Passes<'a> {
    problem: &'a Problem<'a>,
    /// Made at the first pass on a GPU.
    resident: Option<gpu::Resident>,
    /// Empty until the host needs it.
    weights: Vec<f64>,
    are_weights_on_host: bool,
}

impl<'a> Passes<'a> {
    pub(super) fn new(problem: &'a Problem<'a>) -> Self {
        Self { problem, resident: None, weights: Vec::new(), are_weights_on_host: false }
    }

    pub(super) fn run(&mut self, trial: Trial, sequel: Sequel) -> Result<(Totals, Hessian)> {
        let Self { problem, resident, weights, are_weights_on_host } = self;
        let (design, formula) = (&problem.design, trial.formula.on_device());
        *are_weights_on_host = true;
        if formula.is_none() && design.placement().is_on_gpu() {
            let totals = composed::pass(problem, trial, sized(weights, design.nrows())?)?;
            return Ok((totals, Hessian::Unformed));
        }
        // Either twin may write them, and the CPU's runs after the GPU's has failed.
        let weights = RefCell::new(weights);
        let on_host = |x: OnHost| {
            let (threads, mut weights) = (design.executor().threads(), weights.borrow_mut());
            let totals =
                cpu::pass(threads, x, problem, trial, sized(&mut weights, design.nrows())?)?;
            Ok((totals, Hessian::Unformed))
        };
        let on_device = |call: &Call, x: OnDevice| {
            let mut weights = weights.borrow_mut();
            let to_host = match sequel {
                Sequel::DownloadGramAndWeights => Some(sized(&mut weights, design.nrows())?),
                _ => None,
            };
            let resident = match resident {
                Some(resident) => resident,
                None => resident.insert(gpu::Resident::upload(call, problem)?),
            };
            gpu::Job { call, x, problem, resident, trial }.run(sequel, to_host)
        };
        let (totals, hessian) = run_on(design, "glm", on_host, on_device)?;
        *are_weights_on_host =
            matches!(hessian, Hessian::Unformed) || sequel == Sequel::DownloadGramAndWeights;
        Ok((totals, hessian))
    }

    /// The Gram that the latest pass left [`Hessian::Unformed`].
    pub(super) fn gram(&self) -> Result<Mat<f64>> {
        self.problem.design.gram(&self.weights)
    }

    /// The working weights of the latest pass, which was at `trial`.
    pub(super) fn into_weights(mut self, trial: Trial) -> Result<DeviceVector> {
        if !self.are_weights_on_host {
            if let Some(weights) = self.resident.as_mut().and_then(gpu::Resident::take_weights) {
                return Ok(weights);
            }
            self.run(trial, Sequel::DownloadGramAndWeights)?;
        }
        Ok(device_vector_on_host(self.weights))
    }
}

fn sized(vector: &mut Vec<f64>, len: usize) -> Result<&mut [f64]> {
    if vector.len() != len {
        *vector = zeroed_vec(len)?;
    }
    Ok(vector)
}

impl Trial<'_> {
    fn columns(&self) -> usize {
        self.parameters.len() - 1
    }

    /// Applies the family to `rows` on the host. `scores` comes in as Xβ and `weights` as X times
    /// the step. `between` is called once a row.
    #[inline(always)]
    fn weigh(
        &self,
        problem: &Problem,
        rows: Range<usize>,
        [scores, weights]: [&mut [f64]; 2],
        mut between: impl FnMut(),
    ) -> Scalars {
        let (intercept, intercept_step) =
            (self.parameters[self.columns()], self.step[self.columns()]);
        let mut sums = Scalars::default();
        // A NaN is passed over, as on the device; the deviance shows it.
        let raise = |most: &mut f64, value: f64| *most = if value > *most { value } else { *most };
        for (row, (score, weight)) in rows.zip(scores.iter_mut().zip(weights)) {
            between();
            let (y, prior, offset) = problem.data.row(row);
            if prior == 0.0 {
                (*score, *weight) = (0.0, 0.0);
                continue;
            }
            let (eta, moved) = (*score + intercept + offset, *weight + intercept_step);
            let terms = self.formula.terms(y, eta);
            (*score, *weight) = (prior * terms.score, prior * terms.weight);
            sums.deviance += prior * terms.deviance;
            sums.pearson += prior * terms.pearson;
            sums.score += *score;
            sums.weight += *weight;
            raise(&mut sums.change, moved.abs() / (problem.unit + eta.abs()));
            raise(&mut sums.longest, moved.abs());
            let is_to_edge = self.formula.edge(y) * moved > 0.0;
            raise(&mut sums.against, if is_to_edge { 0.0 } else { moved.abs() });
        }
        sums
    }
}
