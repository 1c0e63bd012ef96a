//! The result of a least-squares fit.

use super::factor::Factor;
use super::problem::{Problem, shift_of};
use super::refine::Solution;
use crate::inference::{Precision, Summary};
use crate::{DesignMatrix, Executor, Family, GlmFit, Model, Result, SetAside};
use faer::Mat;
use gramlin_core::internal::invalid_argument;
use gramlin_linalg_gpu::internal::Schema;
use std::fmt;
use std::sync::Arc;

/// Fewer residual degrees of freedom than this may be only the rounding of a trace.
const LEAST_DEGREES_OF_FREEDOM: f64 = 1e-5;

/// How a least-squares fit was factored. Either way it was then refined against X.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LeastSquaresRoute {
    /// A Cholesky factorization of the Gram, which was formed where the design lies.
    NormalEquations,
    /// A blocked Householder QR decomposition of the rows, on the host.
    Qr,
    /// The largest factor was eliminated, and the other columns were factored as a [`Glm`](crate::Glm)'s
    /// are. The residuals that refine it are in working precision.
    Eliminated,
    /// Columns were dropped, and the rest was fitted as a [`Glm`](crate::Glm) is.
    Reduced,
}

/// What [`LeastSquares::fit`](crate::LeastSquares::fit) found. It holds O(p²) numbers, where the columns of
/// an eliminated factor count once each.
#[derive(Clone)]
pub struct LeastSquaresFit {
    route: LeastSquaresRoute,
    factored: Factored,
    model: Model,
    set_aside: SetAside,
    residual_squares: f64,
    passes: usize,
    rows: usize,
    total_squares: f64,
}

#[derive(Clone)]
enum Factored {
    Whole(Box<Whole>),
    Glm(Arc<GlmFit>),
}

#[derive(Clone)]
struct Whole {
    executor: Executor,
    factor: Factor,
    /// The means of the design's columns, if there is an intercept.
    means: Option<Vec<f64>>,
    weight: f64,
}

impl Whole {
    fn precision(&self) -> Precision<'_> {
        let means = self.means.as_deref().map(|means| (means, self.weight));
        Precision {
            executor: &self.executor,
            upper: self.factor.upper.as_ref(),
            basis: None,
            means,
        }
    }
}

impl LeastSquaresFit {
    pub(super) fn of_glm(fit: GlmFit, route: LeastSquaresRoute, total_squares: f64) -> Self {
        let (model, set_aside, rows) = (fit.model().clone(), fit.set_aside().clone(), fit.rows);
        let (residual_squares, passes, factored) =
            (fit.deviance(), fit.steps(), Factored::Glm(Arc::new(fit)));
        Self { route, factored, model, set_aside, residual_squares, passes, rows, total_squares }
    }

    pub(super) fn with_schema(mut self, schema: Option<Arc<Schema>>) -> Self {
        self.model.schema = schema;
        self
    }

    pub(super) fn new(
        problem: &Problem,
        route: LeastSquaresRoute,
        factor: Factor,
        solution: Solution,
    ) -> Self {
        let shift = shift_of(problem.design.local());
        let mean = |j: usize| (problem.centre[j] - shift[j]) + problem.remainders[j];
        let means = problem.has_intercept.then(|| (0..shift.len()).map(mean).collect());
        let whole = Whole {
            executor: problem.centred.executor().clone(),
            factor,
            means,
            weight: problem.weights.sum,
        };
        let (rows, total_squares) = (problem.weights.count, problem.total_squares);
        let Solution { mut coefficients, intercept, residual_squares, passes, .. } = solution;
        coefficients.push(intercept);
        Self {
            route,
            factored: Factored::Whole(Box::new(whole)),
            model: Model::new(
                (Family::Gaussian, None, problem.has_intercept, false),
                coefficients,
                None,
            ),
            set_aside: SetAside::default(),
            residual_squares,
            passes,
            rows,
            total_squares,
        }
    }

    /// What predicts, apart from the data.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The columns that [`LeastSquares::set_aside`](crate::LeastSquares::set_aside) dropped.
    pub fn set_aside(&self) -> &SetAside {
        &self.set_aside
    }

    /// β, one for each column. A dropped column's is NaN.
    pub fn coefficients(&self) -> &[f64] {
        self.model.coefficients()
    }

    /// b, which is 0 in a model without one.
    pub fn intercept(&self) -> f64 {
        self.model.intercept()
    }

    /// β, then the intercept if there is one: the order of the covariance and the standard errors.
    pub fn parameters(&self) -> &[f64] {
        self.model.parameters()
    }

    /// b + Xβ for the rows of `design` that this process holds.
    ///
    /// # Errors
    /// Those of [`Model::linear_predictor`].
    pub fn predict(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.model.linear_predictor(design)
    }

    /// [`Self::predict`], with `None` for each such row.
    ///
    /// # Errors
    /// The others of [`Self::predict`].
    pub fn predict_each(&self, design: &impl DesignMatrix) -> Result<Vec<Option<f64>>> {
        self.model.predict_each(design)
    }

    /// Which factorization gave the answer.
    pub fn route(&self) -> LeastSquaresRoute {
        self.route
    }

    /// An estimate of the 2-norm condition number of the weighted and centred design, with the
    /// penalty's root below it and its columns scaled to one length. The Gram's is its square.
    pub fn condition(&self) -> f64 {
        match &self.factored {
            Factored::Whole(whole) => whole.factor.condition,
            Factored::Glm(fit) => {
                fit.variance_inflation().iter().copied().fold(1.0, f64::max).sqrt()
            }
        }
    }

    /// How many times the route went back to X for the residuals of a solution.
    pub fn refinements(&self) -> usize {
        self.passes
    }

    /// Σ wᵢ(yᵢ − b − xᵢβ)², without the penalty.
    pub fn residual_sum_of_squares(&self) -> f64 {
        self.residual_squares
    }

    /// The share of the response's weighted sum of squares that the fit explains: about its mean,
    /// or with no intercept, about 0. It is `None` when that sum is 0.
    pub fn r_squared(&self) -> Option<f64> {
        (self.total_squares > 0.0).then(|| 1.0 - self.residual_squares / self.total_squares)
    }

    /// The effective degrees of freedom: the trace of the hat matrix, which counts the intercept.
    pub fn edf(&self) -> f64 {
        match &self.factored {
            Factored::Whole(whole) => {
                whole.factor.degrees_of_freedom + f64::from(whole.means.is_some())
            }
            Factored::Glm(fit) => fit.edf(),
        }
    }

    /// The number of rows of positive weight, less [`Self::edf`].
    pub fn residual_df(&self) -> f64 {
        (self.rows as f64 - self.edf()).max(0.0)
    }

    /// σ², the residual sum of squares over its degrees of freedom, or `None` if it has none.
    pub fn dispersion(&self) -> Option<f64> {
        let freedom = self.residual_df();
        (freedom > LEAST_DEGREES_OF_FREEDOM).then(|| self.residual_squares / freedom)
    }

    /// σ²(XᵀWX + S)⁻¹, exactly symmetric, with any intercept last. Each call takes O(p³) work.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) when there is no
    /// [`Self::dispersion`], [`Error::NonFinite`](crate::Error::NonFinite) for an overflow, and when
    /// memory runs out.
    pub fn covariance(&self) -> Result<Mat<f64>> {
        match &self.factored {
            Factored::Whole(whole) => whole.precision().covariance(self.known_dispersion()?),
            Factored::Glm(fit) => fit.covariance(),
        }
    }

    /// The roots of the diagonal of [`Self::covariance`], with any intercept's last.
    ///
    /// # Errors
    /// As [`Self::covariance`].
    pub fn standard_errors(&self) -> Result<Vec<f64>> {
        match &self.factored {
            Factored::Whole(whole) => whole.precision().standard_errors(self.known_dispersion()?),
            Factored::Glm(fit) => fit.standard_errors(),
        }
    }

    /// Each term's estimate, standard error, t test and interval, which is also how the fit prints. For
    /// robust errors, fit a Gaussian [`Glm`](crate::Glm).
    ///
    /// # Errors
    /// As [`Self::covariance`].
    pub fn summary(&self) -> Result<Summary> {
        Ok(self.summary_with(self.standard_errors()?))
    }

    fn summary_with(&self, errors: Vec<f64>) -> Summary {
        let mut notes = vec![format!(
            "residual sum of squares {:.6} on {:.0} degrees of freedom",
            self.residual_squares,
            self.residual_df()
        )];
        notes.extend(self.r_squared().map(|share| format!("R² {share:.6}")));
        Summary::new(self.model.names(), self.model.parameters(), errors, self.residual_df(), notes)
    }

    fn known_dispersion(&self) -> Result<f64> {
        let reason = "it has no residual degrees of freedom, so its variance cannot be estimated";
        self.dispersion().ok_or_else(|| invalid_argument("fit", reason))
    }
}

impl fmt::Display for LeastSquaresFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = self
            .standard_errors()
            .unwrap_or_else(|_| vec![f64::NAN; self.model.parameters().len()]);
        self.summary_with(errors).fmt(f)
    }
}

impl fmt::Debug for LeastSquaresFit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LeastSquaresFit")
            .field("coefficients", &self.coefficients())
            .field("intercept", &self.intercept())
            .field("residual_sum_of_squares", &self.residual_sum_of_squares())
            .field("route", &self.route)
            .field("condition", &self.condition())
            .finish_non_exhaustive()
    }
}
