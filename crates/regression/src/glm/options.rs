//! A model's options, and the way into a fit.

use super::fit::GlmFit;
use super::outcome::GlmOutcome;
use crate::data::rows::{RowValues, checked_weights};
use crate::data::{penalty, terms};
use crate::step::{GlmStep, Limits, Newton, Root, Sample, Settings, estimable};
use crate::{AsVector, DesignMatrix, Family, Link, Penalty, PenaltyTerm, Result};
use gramlin_core::internal::invalid_argument;
use gramlin_device_runtime::internal::Operand;
use gramlin_linalg_gpu::internal::{Cleared, Schema, Sharded};
use std::ops::ControlFlow;
use std::sync::Arc;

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
///
/// # How a fit ends
/// Convergence is judged on η, since under separation the deviance settles while β runs away. A step that
/// overflows or raises the penalised deviance is halved. Unless the link is the canonical one, the steps
/// are Newton's, with one more for Fisher's weights. A negative binomial's size is estimated on the host,
/// by turns with the coefficients. [`StopReason`](crate::StopReason) lists the other ends.
///
/// # Hard designs
/// It takes every design that [`LeastSquares`](crate::LeastSquares) takes, and names a dependent column by
/// the same rule. The penalty counts, so a ridge mends one. A fit whose Hessian is singular or
/// ill-conditioned, or that takes more than twelve steps, changes the coordinates that it is solved in.
/// The model stays as it is.
///
/// | Trouble | Remedy |
/// |---|---|
/// | very uneven working weights, as with an outlier or a group of huge counts | the columns are centred under those weights |
/// | other columns nearly reproduce one, as with powers of a year | its residual on them, in doubled precision, takes its place; that holds n more numbers on the host |
/// | rows far out in a tail, where a Newton step moves η by only 1 | the step is doubled, up to five times |
/// | an offset that misleads the start | it starts again from a least-squares fit of the linked responses |
///
/// # Cost
/// On the CPU, a fit of at least 32,768 rows and 384 for each column starts from the fit of a fixed
/// sixteenth of them, which saves about two steps. That start is dropped if the other rows prove unlike those.
///
/// | Design | A step, or each halving of it |
/// |---|---|
/// | on the CPU | reads X once; a halving skips the Gram |
/// | on a GPU | sends 4p numbers, gets about 3p back, waits once and allocates nothing. It reads X once up to 64 columns from compute capability 8, and otherwise twice |
/// | streamed | the same, and each streamed row crosses the bus once. So do the response, prior weights and offset, if the card has no room for them and W |
/// | on a GPU, with a custom family | runs the formulas and the solve on the host, and moves O(n + p²) numbers |
/// | on a GPU, in changed coordinates | gets the Gram back, p² numbers, and solves on the host. A replaced column adds O(n) |
/// | sharded | sums O(p²) numbers, and solves on the first process's host |
///
/// Once for each fit the host receives the last factor, with a matrix penalty the first Gram, and any response,
/// weights or offset that are on the device. Memory beyond X is at most four vectors of n entries on either
/// side, and a few matrices of order p. Under [`Executor::auto`](crate::Executor::auto), the CPU answers a
/// step that fails on the GPU, and the fit goes on from where it was.
#[derive(Clone, Debug)]
#[must_use]
pub struct Glm<'a> {
    pub(crate) settings: Settings<'a>,
    pub(crate) limits: Limits,
    terms: &'a [PenaltyTerm<'a>],
    sets_aside: bool,
}

/// What a call works on, once the options have been checked.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) settings: &'a Settings<'a>,
    pub(crate) sample: Sample<'a>,
    pub(crate) schema: Option<&'a Arc<Schema>>,
}

impl<'a> Glm<'a> {
    /// A model with an intercept, and no weights, offset or penalty.
    pub fn new(family: Family) -> Self {
        Self {
            settings: Settings::new(family),
            limits: Limits::default(),
            terms: &[],
            sets_aside: false,
        }
    }

    /// A link in place of the family's default. No step takes a mean out of its range, and an optimum on
    /// the edge of that is [`StopReason::Boundary`](crate::StopReason::Boundary).
    ///
    /// If the steps end against that edge, the responses that lie there are moved inwards by less and less,
    /// and those fits show whether the optimum is inside.
    pub fn link(self, link: Link) -> Self {
        Self { settings: Settings { link: Some(link), ..self.settings }, ..self }
    }

    /// Whether to fit what can be estimated, where aliased columns or separated rows would be an error.
    ///
    /// A column that the intercept and earlier columns reproduce is dropped. Separated rows are left out,
    /// and the rest is the fit of the others. [`GlmFit::set_aside`] lists both. A parameter with no estimate
    /// is NaN, and a row whose prediction depends on one has none. Complete separation stays an error.
    /// [`Self::start`] may then hold such a NaN, and is not used once anything is set aside.
    ///
    /// Degrees of freedom count only the other rows and columns. If a factor's reference level is separated,
    /// the intercept and all that factor's columns have no estimate, though the other rows still have
    /// predictions. A level whose responses are all at one edge is found before the first step. Other
    /// separation costs a fit that fails, and then one more.
    ///
    /// # Example
    /// ```
    /// use gramlin_regression::{Block, Design, Executor, Family, Glm};
    ///
    /// let airport = Block::factor(&[0, 0, 1, 1, 2], 3).with_reference(0);
    /// let design = Design::from_blocks(&Executor::auto()?, [airport, Block::column(&[7.0; 5])])?;
    /// let fit = Glm::new(Family::Poisson).set_aside(true).fit(&design, &[1.0, 3.0, 5.0, 7.0, 0.0])?;
    ///
    /// assert_eq!(fit.set_aside().dropped_columns(), [2]); // the constant
    /// assert_eq!(fit.set_aside().separated_rows(), [4]);
    /// assert!(fit.coefficients()[1].is_nan() && fit.predict_each(&design)?[4].is_none());
    /// # Ok::<(), gramlin_regression::Error>(())
    /// ```
    pub fn set_aside(self, sets_aside: bool) -> Self {
        Self { sets_aside, ..self }
    }

    /// S = Σ λⱼSⱼ, in place of [`Self::penalty`]. Two terms have the same columns, or none in common.
    /// [`GlmFit::penalty_terms`] tells what each did.
    ///
    /// If any term is a matrix, their sum is a matrix of order p. Otherwise it is a diagonal.
    pub fn penalty_terms(self, terms: &'a [PenaltyTerm<'a>]) -> Self {
        Self { terms, ..self.penalty(Penalty::None) }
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
    ///
    /// From a factor of about 10⁶, the fit moves to coordinates in which the heavy part of S is diagonal.
    /// [`GlmFit::factor`](crate::GlmFit::factor) keeps those, so its solves and traces keep their digits too.
    pub fn penalty(self, penalty: Penalty<'a>) -> Self {
        Self { settings: Settings { penalty, ..self.settings }, terms: &[], ..self }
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
    /// Under an identity, inverse or square-root link, and in a custom fit, where η may have units, the size of the null model's residuals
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
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) for a family's parameter that is out of
    ///   range, and [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a bad [`PenaltyTerm`].
    /// - When memory runs out or the device fails.
    ///
    /// # Example
    /// ```
    /// use gramlin_regression::{Design, Executor, Family, Glm, GlmOutcome, StopReason, faer::mat};
    /// use std::ops::ControlFlow;
    ///
    /// let x = mat![[1.0], [2.0], [3.0], [4.0]];
    /// let design = Design::new(&Executor::auto()?, &x)?;
    /// let glm = Glm::new(Family::Binomial);
    /// let outcome = glm.fit_with_callback(&design, &[0.0, 0.0, 1.0, 1.0], |step| {
    ///     println!("{}: deviance {}", step.number(), step.deviance());
    ///     ControlFlow::Continue(())
    /// })?;
    /// assert!(matches!(outcome, GlmOutcome::Unconverged(end) if end.reason() == StopReason::Separation));
    /// # Ok::<(), gramlin_regression::Error>(())
    /// ```
    pub fn fit_with_callback(
        &self,
        design: &impl DesignMatrix,
        response: &(impl AsVector + ?Sized),
        mut on_step: impl FnMut(&GlmStep) -> ControlFlow<()>,
    ) -> Result<GlmOutcome> {
        let design = Sharded::of(design);
        let call = ("Glm::fit", &[][..]);
        design.agree(
            self.with_job(call, design, &response.operand(), |job| self.outcome(job, &mut on_step)),
        )
    }

    /// Checks the options and the weights, and that all processes make the same `call` with the same
    /// `options` of its own.
    pub(crate) fn with_job<R>(
        &self,
        (call, options): (&'static str, &[f64]),
        design: Sharded,
        response: &Operand<f64>,
        work: impl FnOnce(Job) -> Result<R>,
    ) -> Result<R> {
        let (Limits { max_steps, tolerance }, p) = (self.limits, design.local().ncols());
        if !(0.0..f64::INFINITY).contains(&tolerance) {
            let reason = format!("{tolerance:?}; it must be finite and not negative");
            return Err(invalid_argument("tolerance", reason));
        }
        let sum = (!self.terms.is_empty()).then(|| terms::sum(design, self.terms)).transpose()?;
        let roots: Vec<Root> = self.terms.iter().map(Root::new).collect::<Result<_>>()?;
        let penalty = sum.as_ref().map_or(self.settings.penalty, |sum| sum.borrowed());
        let mut start = self.settings.start.clone();
        if let Some(given) = start.as_ref().filter(|_| self.sets_aside)
            && given.operand().to_host()?.iter().any(|value| value.is_nan())
        {
            start = None;
        }
        let settings = &Settings { penalty, terms: &roots, start, ..self.settings.clone() };
        let (digest, own) = (
            settings.digest(p)?,
            [max_steps as f64, tolerance, self.sets_aside.into(), roots.len() as f64],
        );
        design.check_same(call, || {
            [&digest[..], &own, options, &penalty::entries(&penalty, p)].concat()
        })?;
        let prior = &checked_weights(design, settings.weights.as_ref())?;
        let cleared = Cleared::if_needed(design.local(), &prior.values)?;
        let sample =
            Sample { design: design.over(Cleared::or(&cleared, design.local())), prior, response };
        work(Job { settings, sample, schema: design.local().schema() })
    }

    pub(crate) fn outcome(
        &self,
        job: Job,
        on_step: &mut dyn FnMut(&GlmStep) -> ControlFlow<()>,
    ) -> Result<GlmOutcome> {
        let (newton, schema) =
            (&mut Newton::new(self.limits, on_step), job.schema.map(Arc::as_ref));
        Ok(match estimable::fit(newton, (job.settings, self.sets_aside), job.sample, schema)? {
            Ok(reduced) => {
                GlmOutcome::Converged(GlmFit::new(job.settings, reduced, job.schema.cloned()))
            }
            Err(end) => GlmOutcome::Unconverged(end),
        })
    }
}
