//! The result of a least-squares fit.

use super::factor::{Factor, column_norms, whiten};
use super::problem::{Problem, shift_of};
use super::refine::Solution;
use crate::predict::linear_predictor;
use crate::{DesignMatrix, Executor, Result};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat};
use gramlin_core::internal::{invalid_argument, non_finite};
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::internal::{is_worth_threads, mirror_lower, with_parallelism, zeros};
use std::fmt;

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
}

/// What [`LeastSquares::fit`](crate::LeastSquares::fit) found. It holds O(p²) numbers, on the host.
#[derive(Clone)]
pub struct LeastSquaresFit {
    executor: Executor,
    route: LeastSquaresRoute,
    factor: Factor,
    solution: Solution,
    /// The means of the design's columns, if there is an intercept.
    means: Option<Vec<f64>>,
    rows: usize,
    weight: f64,
    total_squares: f64,
}

impl LeastSquaresFit {
    pub(super) fn new(
        problem: &Problem<impl DesignMatrix>,
        route: LeastSquaresRoute,
        factor: Factor,
        solution: Solution,
    ) -> Self {
        let shift = shift_of(problem.design.local());
        let mean = |j: usize| (problem.centre[j] - shift[j]) + problem.remainders[j];
        Self {
            executor: problem.centred.executor().clone(),
            route,
            factor,
            solution,
            means: problem.has_intercept.then(|| (0..shift.len()).map(mean).collect()),
            rows: problem.weights.count,
            weight: problem.weights.sum,
            total_squares: problem.total_squares,
        }
    }

    /// β, one for each column.
    pub fn coefficients(&self) -> &[f64] {
        &self.solution.coefficients
    }

    /// b, which is 0 in a model without one.
    pub fn intercept(&self) -> f64 {
        self.solution.intercept
    }

    /// b + Xβ for the rows of `design` that this process holds.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless it has p columns, and those of
    /// [`Design::mul`](crate::Design::mul).
    pub fn predict(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        linear_predictor(design, self.coefficients(), self.intercept())
    }

    /// Which factorization gave the answer.
    pub fn route(&self) -> LeastSquaresRoute {
        self.route
    }

    /// An estimate of the 2-norm condition number of the weighted and centred design, with the
    /// penalty's root below it and its columns scaled to one length. The Gram's is its square.
    pub fn condition(&self) -> f64 {
        self.factor.condition
    }

    /// How many times the route went back to X for the residuals of a solution.
    pub fn refinements(&self) -> usize {
        self.solution.passes
    }

    /// Σ wᵢ(yᵢ − b − xᵢβ)², without the penalty.
    pub fn residual_sum_of_squares(&self) -> f64 {
        self.solution.residual_squares
    }

    /// The share of the response's weighted sum of squares that the fit explains: about its mean,
    /// or with no intercept, about 0. It is `None` when that sum is 0.
    pub fn r_squared(&self) -> Option<f64> {
        (self.total_squares > 0.0)
            .then(|| 1.0 - self.solution.residual_squares / self.total_squares)
    }

    /// The effective degrees of freedom: the trace of the hat matrix, which counts the intercept.
    pub fn edf(&self) -> f64 {
        self.factor.degrees_of_freedom + f64::from(self.means.is_some())
    }

    /// The number of rows of positive weight, less [`Self::edf`].
    pub fn residual_df(&self) -> f64 {
        (self.rows as f64 - self.edf()).max(0.0)
    }

    /// σ², the residual sum of squares over its degrees of freedom, or `None` if it has none.
    pub fn dispersion(&self) -> Option<f64> {
        let freedom = self.residual_df();
        (freedom > LEAST_DEGREES_OF_FREEDOM).then(|| self.solution.residual_squares / freedom)
    }

    /// σ²(XᵀWX + S)⁻¹, exactly symmetric, with any intercept last. Each call takes O(p³) work.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) when there is no
    /// [`Self::dispersion`], [`Error::NonFinite`](crate::Error::NonFinite) for an overflow, and when
    /// memory runs out.
    pub fn covariance(&self) -> Result<Mat<f64>> {
        let root = self.covariance_root()?;
        let mut covariance = zeros(root.ncols(), root.ncols())?;
        let is_large = is_worth_threads((root.ncols() as f64).powi(3));
        with_parallelism(self.executor.threads(), is_large, |par| {
            matmul(covariance.as_mut(), Accum::Replace, root.transpose(), &root, 1.0, par);
        });
        mirror_lower(covariance.as_mut());
        if covariance.is_all_finite() { Ok(covariance) } else { Err(overflow()) }
    }

    /// The roots of the diagonal of [`Self::covariance`], with any intercept's last.
    ///
    /// # Errors
    /// As [`Self::covariance`].
    pub fn standard_errors(&self) -> Result<Vec<f64>> {
        let errors = column_norms(self.covariance_root()?.as_ref());
        if errors.iter().all(|error| error.is_finite()) { Ok(errors) } else { Err(overflow()) }
    }

    /// Z with ZᵀZ the covariance. The intercept is the mean response, which is independent of β,
    /// less the columns' means times β.
    fn covariance_root(&self) -> Result<Mat<f64>> {
        let reason = "it has no residual degrees of freedom, so its variance cannot be estimated";
        let sigma = self.dispersion().ok_or_else(|| invalid_argument("fit", reason))?.sqrt();
        let p = self.coefficients().len();
        let order = p + usize::from(self.means.is_some());
        let mut root = zeros(order, order)?;
        (0..p).for_each(|j| root[(j, j)] = sigma);
        if let Some(means) = &self.means {
            (0..p).for_each(|j| root[(j, p)] = -sigma * means[j]);
            root[(p, p)] = sigma / self.weight.sqrt();
        }
        whiten(&self.executor, self.factor.upper.as_ref(), root.get_mut(..p, ..));
        Ok(root)
    }
}

fn overflow() -> crate::Error {
    non_finite("the covariance", None)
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
