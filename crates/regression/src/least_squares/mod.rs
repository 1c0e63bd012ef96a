//! Weighted and penalised least squares.

mod factor;
mod fit;
mod normal;
mod problem;
mod qr;
mod rank;
mod refine;

pub use fit::{LeastSquaresFit, LeastSquaresRoute};

use crate::data::elimination::Elimination;
use crate::data::penalty;
use crate::data::rows::{RESPONSE, RowValues, checked_weights, row_values};
use crate::glm::Job;
use crate::step::{Sample, Settings, estimable};
use crate::{AsVector, DesignMatrix, Error, Family, Glm, Penalty, Result};
use gramlin_device_runtime::internal::Operand;
use gramlin_linalg_gpu::internal::{Cleared, Sharded, check_order, check_penalty};
use problem::{Problem, total_squares};
use refine::refine;
use std::ops::ControlFlow;

/// Minimises Σ wᵢ(yᵢ − b − xᵢβ)² + βᵀSβ, with a free intercept b or none.
///
/// It solves the normal equations where the design lies, and refines the solution against X with
/// residuals in twice the working precision. When they are too ill-conditioned for that, it goes
/// over to a QR decomposition, which runs on the host in memory that does not grow with n.
///
/// ```
/// use gramlin_regression::{Design, Executor, LeastSquares, faer::mat};
///
/// let x = mat![[0.0], [1.0], [2.0], [5.0]];
/// let design = Design::new(&Executor::auto()?, &x)?;
/// let fit = LeastSquares::new().weights(&[1.0, 2.0, 1.0, 0.0]).fit(&design, &[1.0, 3.0, 5.0, 0.0])?;
/// assert_eq!((fit.intercept(), fit.coefficients()), (1.0, &[2.0][..]));
/// println!("{:?}, condition {:.1e}", fit.route(), fit.condition());
/// # Ok::<(), gramlin_regression::Error>(())
/// ```
///
/// # Accuracy
/// Let κ be the [condition](crate::LeastSquaresFit::condition) of the design. The normal equations serve up to
/// κ = 10⁵, if refinement converges, and the covariance then has a relative error of about κ²ε. After a QR it
/// has about κε. [`LeastSquaresRoute`](crate::LeastSquaresRoute) lists the routes.
///
/// Both refine by Björck's corrected seminormal equations. So the coefficients tend to the exact solution
/// for the given numbers, however large the residuals, down to about ε + (κε)² of the largest, with the
/// columns scaled to one length. Above κ = 100, passes go on while a small coefficient may still be off and
/// the corrections keep halving, up to twelve.
///
/// # Dependent columns
/// Columns are dependent when changes within their rounding would make them exactly so. That is 4ε√(n + p) of
/// a centred column's length, plus, if it is not penalised, ε of its mean in every row. So x and x + 10⁹ are
/// dependent, though rounding has made them differ in the seventh digit. The error names the first column that
/// those before it reproduce, or failing that, the last with a large part in the dependence. More
/// unpenalised columns than rows are refused before X is read.
///
/// # Cost
/// A fit takes O(np² + p³) work and O(n + p²) memory; for p far above n, use [`Ridge`](crate::Ridge). A
/// well-conditioned fit reads X four times: for the means, the Gram and two passes. On a GPU the weights and
/// the response go up for each pass, unless they are device vectors, and O(p²) values come back. Only the QR
/// reads X back, and only if the host has no copy. Processes that share a design each make the R of their
/// own rows, and the first merges them.
#[derive(Clone, Debug)]
#[must_use]
pub struct LeastSquares<'a> {
    weights: Option<RowValues<'a>>,
    penalty: Penalty<'a>,
    has_intercept: bool,
    always_qr: bool,
    sets_aside: bool,
}

impl Default for LeastSquares<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> LeastSquares<'a> {
    /// Ordinary least squares with an intercept.
    pub fn new() -> Self {
        Self {
            weights: None,
            penalty: Penalty::None,
            has_intercept: true,
            always_qr: false,
            sets_aside: false,
        }
    }

    /// A weight ≥ 0 for each row. A row of weight 0 is as if absent, whatever it holds.
    pub fn weights(self, weights: &'a (impl AsVector + ?Sized)) -> Self {
        Self { weights: Some(RowValues::new(weights)), ..self }
    }

    /// S, over the p coefficients. The intercept is never penalised.
    pub fn penalty(self, penalty: Penalty<'a>) -> Self {
        Self { penalty, ..self }
    }

    /// Whether there is an intercept, which is not a column of X. By default there is.
    pub fn intercept(self, has_intercept: bool) -> Self {
        Self { has_intercept, ..self }
    }

    /// Whether to skip the normal equations. The coefficients gain nothing by it, but the
    /// covariance then loses digits to the condition number and not to its square.
    pub fn always_qr(self, always_qr: bool) -> Self {
        Self { always_qr, ..self }
    }

    /// Whether to drop each column that the intercept and earlier columns reproduce, as
    /// [`Glm::set_aside`] does. Otherwise such a column is an error.
    pub fn set_aside(self, sets_aside: bool) -> Self {
        Self { sets_aside, ..self }
    }

    /// Fits `response`, which has a value for each row.
    ///
    /// # Errors
    /// - [`Error::RankDeficient`](crate::Error::RankDeficient), with a column that the others and
    ///   the intercept reproduce up to rounding, unless the penalty determines its coefficient.
    /// - [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless there is a response and a
    ///   weight for each row, and [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a negative
    ///   weight.
    /// - [`Error::NonFinite`](crate::Error::NonFinite), with the entry, or for a sum of squares that
    ///   overflows.
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) for an intercept with no row of
    ///   positive weight, a column or response whose weighted norm is below 10⁻¹³⁰ but not 0, and a
    ///   penalty that is not positive semidefinite.
    /// - Those of a bad [`Penalty`], of memory, and of the device.
    pub fn fit(
        &self,
        design: &impl DesignMatrix,
        response: &(impl AsVector + ?Sized),
    ) -> Result<LeastSquaresFit> {
        let design = Sharded::of(design);
        design.agree(self.fit_operand(design, &response.operand()))
    }

    fn fit_operand(&self, design: Sharded, y: &Operand<f64>) -> Result<LeastSquaresFit> {
        let p = design.local().ncols();
        check_penalty(&self.penalty, p)?;
        design.check_same("LeastSquares::fit", || {
            let switches = [self.has_intercept, self.always_qr, self.sets_aside].map(f64::from);
            [&switches[..], &penalty::entries(&self.penalty, p)].concat()
        })?;
        let weights = checked_weights(design, self.weights.as_ref())?;
        let cleared = Cleared::if_needed(design.local(), &weights.values)?;
        let (schema, local) = (design.local().schema(), Cleared::or(&cleared, design.local()));
        let settings = &Settings {
            penalty: self.penalty,
            has_intercept: self.has_intercept,
            ..Settings::new(Family::Gaussian)
        };
        let job = Job {
            settings,
            sample: Sample { design: design.over(local), prior: &weights, response: y },
            schema,
        };
        if self.always_qr {
            check_order("the number of columns of a QR decomposition", p)?;
        } else if Elimination::of(local, &self.penalty, self.has_intercept)?.is_some() {
            return self.by_steps(job, LeastSquaresRoute::Eliminated);
        }
        match self.solve(job.sample) {
            Ok(fit) => Ok(fit.with_schema(schema.cloned())),
            Err(Error::RankDeficient { .. }) if self.sets_aside => {
                self.by_steps(job, LeastSquaresRoute::Reduced)
            }
            Err(error) => {
                Err(estimable::advise(settings, job.sample, schema.map(|schema| &**schema), error))
            }
        }
    }

    /// As a Gaussian GLM, whose steps refine each other.
    fn by_steps(&self, job: Job, route: LeastSquaresRoute) -> Result<LeastSquaresFit> {
        let glm = Glm::new(Family::Gaussian).set_aside(self.sets_aside);
        let fit = glm.outcome(job, &mut |_| ControlFlow::Continue(()))?.converged()?;
        let Sample { design, prior, response } = job.sample;
        let y = row_values(RESPONSE, &prior.values, response)?;
        let level = if self.has_intercept { design.mean(prior, &y)? } else { 0.0 };
        Ok(LeastSquaresFit::of_glm(fit, route, total_squares(design, prior, &y, level)?))
    }

    fn solve(&self, Sample { design, prior, response }: Sample) -> Result<LeastSquaresFit> {
        let problem = &Problem::new(self, design, prior.borrowed(), response)?;
        if !self.always_qr
            && let Some(factor) = normal::factor(problem)?
        {
            let solution = refine(problem, &factor)?;
            if solution.has_converged {
                let route = LeastSquaresRoute::NormalEquations;
                return Ok(LeastSquaresFit::new(problem, route, factor, solution));
            }
        }
        tracing::debug!(forced = self.always_qr, "least squares goes over to a QR on the host");
        let factor = qr::factor(problem)?;
        let solution = refine(problem, &factor)?;
        Ok(LeastSquaresFit::new(problem, LeastSquaresRoute::Qr, factor, solution))
    }
}
