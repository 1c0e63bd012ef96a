//! What the user hears of the steps.

use crate::Error;
use gramlin_core::internal::no_convergence_because;

/// A Newton step that has been taken, as the callback of
/// [`Glm::fit_with_callback`](crate::Glm::fit_with_callback) sees it.
#[derive(Clone, Debug)]
pub struct GlmStep {
    pub(super) number: usize,
    pub(super) deviance: f64,
    pub(super) change: f64,
    pub(super) halvings: u32,
    /// The coefficients, then the intercept.
    pub(super) parameters: Vec<f64>,
}

impl GlmStep {
    /// Its number, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// The deviance after it, without the penalty.
    pub fn deviance(&self) -> f64 {
        self.deviance
    }

    /// The largest relative change that it made to a row's linear predictor, as
    /// [`Glm::tolerance`](crate::Glm::tolerance) defines it.
    pub fn change(&self) -> f64 {
        self.change
    }

    /// How often it was halved.
    pub fn halvings(&self) -> u32 {
        self.halvings
    }

    /// The p coefficients after it.
    pub fn coefficients(&self) -> &[f64] {
        &self.parameters[..self.parameters.len() - 1]
    }

    /// The intercept after it, or 0 if there is none.
    pub fn intercept(&self) -> f64 {
        self.parameters[self.parameters.len() - 1]
    }
}

/// Why a fit ended short of its optimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// A direction was found that costs no penalty, takes some rows towards the edge of the family's
    /// range where their responses lie, and moves no other row. So there is no optimum.
    /// That direction is checked on every row, so a far outlier is not taken for it. Under a positive definite
    /// penalty it can only be the intercept's. Use [`Glm::set_aside`](crate::Glm::set_aside), a penalty or fewer columns.
    Separation,
    /// It was still moving after [`Glm::max_steps`](crate::Glm::max_steps).
    /// Allow more steps, or give a better start.
    StepLimit,
    /// The columns are independent, but not under the working weights, as when a start is so poor
    /// that these vanish.
    Singular,
    /// No fraction of the Newton step lowered the penalised deviance.
    /// Check a custom family's derivatives.
    Stalled,
    /// The callback asked it to stop.
    Callback,
    /// The optimum has a mean at an end of its range, which this link reaches at a finite η. The
    /// coefficients are that optimum's, to about 10⁻⁴ or better, and standard errors do not apply.
    /// The family's default link has no such end.
    Boundary,
}

/// Where a fit was when it stopped. It has no covariance, which would mean nothing there.
#[derive(Clone, Debug)]
pub struct Unconverged {
    pub(super) reason: StopReason,
    pub(super) separated_rows: Vec<usize>,
    /// What the error says beside the reason.
    pub(super) detail: String,
    pub(super) steps: usize,
    pub(super) deviance: f64,
    /// The coefficients, then the intercept.
    pub(super) parameters: Vec<f64>,
}

impl Unconverged {
    pub(super) fn new(
        reason: StopReason,
        steps: usize,
        deviance: f64,
        parameters: Vec<f64>,
    ) -> Self {
        Self {
            reason,
            separated_rows: Vec::new(),
            detail: String::new(),
            steps,
            deviance,
            parameters,
        }
    }

    pub(crate) fn into_error(self) -> Error {
        let what = match self.reason {
            StopReason::Separation => "separation makes a coefficient infinite, so the fit",
            StopReason::StepLimit => "it ran out of steps, so the fit",
            StopReason::Singular => "the working weights made the columns dependent, so the fit",
            StopReason::Stalled => "no step lowered the deviance, so the fit",
            StopReason::Callback => "the callback stopped it, so the fit",
            StopReason::Boundary => "the optimum has a mean on the edge of its range, so the fit",
        };
        no_convergence_because(what, self.detail)
    }

    /// After [`StopReason::Separation`], the local rows that are known to be separated, ascending.
    pub fn separated_rows(&self) -> &[usize] {
        &self.separated_rows
    }
    /// Why it stopped.
    pub fn reason(&self) -> StopReason {
        self.reason
    }

    /// The number of steps taken.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The deviance, without the penalty.
    pub fn deviance(&self) -> f64 {
        self.deviance
    }

    /// The p coefficients.
    pub fn coefficients(&self) -> &[f64] {
        &self.parameters[..self.parameters.len() - 1]
    }

    /// The intercept, or 0 if there is none.
    pub fn intercept(&self) -> f64 {
        self.parameters[self.parameters.len() - 1]
    }
}
