//! A family of the user's own.

/// A distribution and a link, as functions of one row. It is fitted by Newton's method, with
/// the curvature from a difference of scores, and by Fisher scoring where that is not definite.
///
/// ```
/// use gramlin_regression::{CustomFamily, Design, Executor, Family, Glm, RowTerms, faer::mat};
///
/// /// Normal errors around a mean of exp(η).
/// struct GaussianLog;
///
/// impl CustomFamily for GaussianLog {
///     fn link(&self, mean: f64) -> f64 {
///         mean.ln()
///     }
///     fn mean(&self, eta: f64) -> f64 {
///         eta.exp()
///     }
///     fn terms(&self, y: f64, eta: f64) -> RowTerms {
///         let mean = eta.exp();
///         RowTerms::new((y - mean).powi(2), (y - mean) * mean, mean * mean)
///     }
///     fn estimates_dispersion(&self) -> bool {
///         true
///     }
/// }
///
/// let x = mat![[0.0], [1.0], [2.0]];
/// let design = Design::new(&Executor::auto()?, &x)?;
/// let fit = Glm::new(Family::custom(GaussianLog)).fit(&design, &[1.0, 2.0, 4.0])?;
/// assert!((fit.coefficients()[0] - 2.0_f64.ln()).abs() < 1e-9);
/// # Ok::<(), gramlin_regression::Error>(())
/// ```
pub trait CustomFamily: Send + Sync {
    /// The η that gives this mean. It is infinite for a response that can be separated.
    fn link(&self, mean: f64) -> f64;

    /// The mean at η.
    fn mean(&self, eta: f64) -> f64;

    /// What a row with a prior weight of 1 adds to the fit. Where η is not allowed, return a NaN
    /// deviance, and the step is halved.
    fn terms(&self, y: f64, eta: f64) -> RowTerms;

    /// Whether the covariance is scaled by Pearson's dispersion, and not by 1.
    fn estimates_dispersion(&self) -> bool;

    /// Whether a finite `y` is a possible response. By default all are.
    fn allows(&self, y: f64) -> bool {
        y.is_finite()
    }
}

/// One row's share of a fit, from [`CustomFamily::terms`].
#[derive(Clone, Copy, Debug)]
pub struct RowTerms {
    pub(super) deviance: f64,
    pub(super) score: f64,
    pub(super) weight: f64,
}

impl RowTerms {
    /// With V the variance function and μ′ = dμ/dη: the unit deviance, the score (y − μ)·μ′/V and
    /// the working weight μ′²/V, which must not be negative.
    #[inline]
    pub fn new(deviance: f64, score: f64, weight: f64) -> Self {
        Self { deviance, score, weight }
    }
}
