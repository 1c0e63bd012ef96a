//! Generalised linear models, by Newton's method on a design that stays where it is.

mod fit;
mod outcome;

pub use fit::GlmFit;
pub use outcome::GlmOutcome;

use crate::data::penalty;
use crate::data::rank::explain;
use crate::data::rows::{RowValues, checked_weights};
use crate::step::{self, GlmStep, Limits, Settings};
use crate::{AsVector, DesignMatrix, Family, Penalty, Result};
use gramlin_core::internal::invalid_argument;
use gramlin_device_runtime::internal::Operand;
use gramlin_linalg_gpu::internal::{Cleared, Sharded};
use std::ops::ControlFlow;

/// Minimises the deviance of η = b + Xβ + offset, plus βᵀSβ.
///
/// On a GPU a step moves O(p) bytes and waits once, and up to 64 columns it reads X once. The host checks the response,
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
    settings: Settings<'a>,
    limits: Limits,
}

impl<'a> Glm<'a> {
    /// A model with an intercept, and no weights, offset or penalty.
    pub fn new(family: Family) -> Self {
        Self { settings: Settings::new(family), limits: Limits::default() }
    }

    /// Whether there is an intercept. It is never penalised, and is not a column of X.
    pub fn intercept(self, intercept: bool) -> Self {
        Self { settings: Settings { has_intercept: intercept, ..self.settings }, ..self }
    }

    /// Prior weights, 0 or more, that multiply the rows' deviances. A row of weight 0 is as if
    /// absent, whatever it holds.
    pub fn weights(self, weights: &'a (impl AsVector + ?Sized)) -> Self {
        Self {
            settings: Settings { weights: Some(RowValues::new(weights)), ..self.settings },
            ..self
        }
    }

    /// A known term of each row's linear predictor, such as the log of its exposure.
    pub fn offset(self, offset: &'a (impl AsVector + ?Sized)) -> Self {
        Self {
            settings: Settings { offset: Some(RowValues::new(offset)), ..self.settings },
            ..self
        }
    }

    /// S, of order p. A matrix must be positive semidefinite. It may outweigh the data by any
    /// factor, and what is then only the rounding of its entries counts as 0.
    pub fn penalty(self, penalty: Penalty<'a>) -> Self {
        Self { settings: Settings { penalty, ..self.settings }, ..self }
    }

    /// Where to start: β, then the intercept if there is one, as in [`GlmFit::parameters`]. The
    /// default is the model with only an intercept, or for many rows on the CPU, a fit of a sixteenth
    /// of them.
    pub fn start(self, parameters: &'a (impl AsVector + ?Sized)) -> Self {
        Self {
            settings: Settings { start: Some(RowValues::new(parameters)), ..self.settings },
            ..self
        }
    }

    /// The number of steps after which the fit gives up. The default is 100.
    pub fn max_steps(self, max_steps: usize) -> Self {
        Self { limits: Limits { max_steps, ..self.limits }, ..self }
    }

    /// The fit has converged when another step would change no row's η by more than this times
    /// 1 + |η|, or by only rounding. The default is 10⁻¹⁰. However large it is, the last step taken
    /// must have been within 10⁻⁴.
    ///
    /// In a Gaussian or custom fit, where η may have units, the size of the null model's residuals
    /// takes the place of the 1.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { limits: Limits { tolerance, ..self.limits }, ..self }
    }

    /// Fits the model to `response`, which has an entry for each local row.
    ///
    /// # Errors
    /// Those of [`Self::fit_with_callback`], and
    /// [`Error::NoConvergence`](crate::Error::NoConvergence) for every [`StopReason`](crate::StopReason).
    /// Its message says which: separation, say, or running out of steps.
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
    ///   tolerance, a penalty that is not positive semidefinite, an intercept with no row of positive
    ///   weight, or a column or response whose weighted norm is below 10⁻¹³⁰ but not 0.
    /// - [`Error::RankDeficient`](crate::Error::RankDeficient), with a column that the earlier ones
    ///   and the intercept reproduce up to rounding, unless the penalty determines its coefficient.
    /// - When memory runs out or the device fails.
    pub fn fit_with_callback(
        &self,
        design: &impl DesignMatrix,
        response: &(impl AsVector + ?Sized),
        mut on_step: impl FnMut(&GlmStep) -> ControlFlow<()>,
    ) -> Result<GlmOutcome> {
        let design = Sharded::of(design);
        design.agree(self.outcome(design, &response.operand(), &mut on_step))
    }

    fn outcome(
        &self,
        design: Sharded,
        response: &Operand<f64>,
        on_step: &mut dyn FnMut(&GlmStep) -> ControlFlow<()>,
    ) -> Result<GlmOutcome> {
        let (settings, Limits { max_steps, tolerance }, p) =
            (&self.settings, self.limits, design.local().ncols());
        if !(0.0..f64::INFINITY).contains(&tolerance) {
            let reason = format!("{tolerance:?}; it must be finite and not negative");
            return Err(invalid_argument("tolerance", reason));
        }
        let digest = settings.digest(p)?;
        design.check_same("Glm::fit", || {
            [&digest[..], &[max_steps as f64, tolerance], &penalty::entries(&settings.penalty, p)]
                .concat()
        })?;
        let prior = checked_weights(design, settings.weights.as_ref())?;
        let (rows, cleared) = (prior.count, Cleared::if_needed(design.local(), &prior.values)?);
        let (schema, design) =
            (design.local().schema().cloned(), design.over(Cleared::or(&cleared, design.local())));
        let outcome =
            step::fit(settings, (design, prior.borrowed(), response), self.limits, on_step);
        Ok(match outcome.map_err(|error| explain(design, &prior.values, error))? {
            Ok(optimum) => GlmOutcome::Converged(GlmFit::new(settings, rows, optimum, schema)),
            Err(end) => GlmOutcome::Unconverged(end),
        })
    }
}
