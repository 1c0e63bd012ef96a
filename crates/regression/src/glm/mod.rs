//! Generalised linear models, by Newton's method on a design that stays where it is.

mod basis;
mod factored;
mod family;
mod fit;
mod formulas;
mod newton;
mod outcome;
mod pass;
mod penalty;
mod problem;
mod separation;
mod system;

pub use family::{CustomFamily, Family, RowTerms};
pub use fit::GlmFit;
pub use outcome::{GlmOutcome, GlmStep, StopReason, Unconverged};

use crate::rows::RowValues;
use crate::{AsVector, DesignMatrix, Penalty, Result};
use gramlin_core::internal::invalid_argument;
use newton::Newton;
use problem::Problem;
use std::ops::ControlFlow;
use system::Evaluator;

/// Minimises the deviance of η = b + Xβ + offset, plus βᵀSβ.
///
/// On a GPU a step reads X twice, moves O(p) bytes and waits once. The host checks the response,
/// the weights and the offset once for each fit.
///
/// ```
/// use gramlin_regression::{Design, Executor, Family, Glm, faer::mat};
///
/// let x = mat![[0.0], [0.0], [0.0], [1.0], [1.0]];
/// let design = Design::new(&Executor::auto()?, &x)?;
/// let fit = Glm::new(Family::Poisson).fit(&design, &[0.0, 2.0, 4.0, 5.0, 7.0])?;
///
/// // The groups' means are 2 and 6.
/// assert!((fit.coefficients()[0] - 3.0_f64.ln()).abs() < 1e-9);
/// assert!((fit.standard_errors()?[0] - 0.5).abs() < 1e-9);
/// # Ok::<(), gramlin_regression::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Glm<'a> {
    family: Family,
    intercept: bool,
    weights: Option<RowValues<'a>>,
    offset: Option<RowValues<'a>>,
    start: Option<RowValues<'a>>,
    penalty: Penalty<'a>,
    max_steps: usize,
    tolerance: f64,
}

impl<'a> Glm<'a> {
    /// A model with an intercept, and no weights, offset or penalty.
    pub fn new(family: Family) -> Self {
        Self {
            family,
            intercept: true,
            weights: None,
            offset: None,
            start: None,
            penalty: Penalty::None,
            max_steps: 100,
            tolerance: 1e-10,
        }
    }

    /// Whether there is an intercept. It is never penalised, and is not a column of X.
    pub fn intercept(self, intercept: bool) -> Self {
        Self { intercept, ..self }
    }

    /// Prior weights, 0 or more, that multiply the rows' deviances. A row of weight 0 changes
    /// nothing and is not counted.
    pub fn weights(self, weights: &'a (impl AsVector + ?Sized)) -> Self {
        Self { weights: Some(RowValues::new(weights)), ..self }
    }

    /// A known term of each row's linear predictor, such as the log of its exposure.
    pub fn offset(self, offset: &'a (impl AsVector + ?Sized)) -> Self {
        Self { offset: Some(RowValues::new(offset)), ..self }
    }

    /// S, of order p. A matrix must be positive semidefinite. It may outweigh the data by any
    /// factor, and what is then only the rounding of its entries counts as 0.
    pub fn penalty(self, penalty: Penalty<'a>) -> Self {
        Self { penalty, ..self }
    }

    /// Where to start: β, then the intercept if there is one, as in [`GlmFit::parameters`]. The
    /// default is the model with only an intercept.
    pub fn start(self, parameters: &'a (impl AsVector + ?Sized)) -> Self {
        Self { start: Some(RowValues::new(parameters)), ..self }
    }

    /// The number of steps after which the fit gives up. The default is 100.
    pub fn max_steps(self, max_steps: usize) -> Self {
        Self { max_steps, ..self }
    }

    /// The fit has converged when another step would change no row's η by more than this times
    /// 1 + |η|, or by only rounding. The default is 10⁻¹⁰. However large it is, the last step taken
    /// must have been within 10⁻⁴.
    ///
    /// In a Gaussian or custom fit, where η may have units, the size of the null model's residuals
    /// takes the place of the 1.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Fits the model to `response`, which has an entry for each local row.
    ///
    /// # Errors
    /// Those of [`Self::fit_with_callback`], and
    /// [`Error::NoConvergence`](crate::Error::NoConvergence) for every [`StopReason`]. Its message
    /// says which: separation, say, or running out of steps.
    pub fn fit(
        &self,
        design: &impl DesignMatrix,
        response: &(impl AsVector + ?Sized),
    ) -> Result<GlmFit> {
        self.fit_with_callback(design, response, |_| ControlFlow::Continue(()))?.converged()
    }

    /// [`Self::fit`] with a callback that sees each step and can stop the fit. If the fit does not
    /// converge, the outcome says why and where it was.
    ///
    /// # Errors
    /// - [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) for a vector or a penalty of the
    ///   wrong size.
    /// - [`Error::NonFinite`](crate::Error::NonFinite), which names the operand and the entry, or
    ///   else an overflow at the start.
    /// - [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a negative weight or a response
    ///   outside the family's range.
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) for a negative penalty or
    ///   tolerance, an indefinite penalty that breaks the fit, or an intercept with no row of
    ///   positive weight.
    /// - [`Error::RankDeficient`](crate::Error::RankDeficient) if a column's variance inflation
    ///   passes 10¹², so that neither the data nor the penalty determines its coefficient.
    /// - When memory runs out or the device fails.
    pub fn fit_with_callback(
        &self,
        design: &impl DesignMatrix,
        response: &(impl AsVector + ?Sized),
        on_step: impl FnMut(&GlmStep) -> ControlFlow<()>,
    ) -> Result<GlmOutcome> {
        let fit = || {
            if !(0.0..f64::INFINITY).contains(&self.tolerance) {
                let reason = format!("{:?}; it must be finite and not negative", self.tolerance);
                return Err(invalid_argument("tolerance", reason));
            }
            let response = response.operand();
            let problem = Problem::new(self, design, &response)?;
            Newton { options: self, evaluator: Evaluator::new(design, &problem) }.run(on_step)
        };
        design.agree(fit())
    }
}
