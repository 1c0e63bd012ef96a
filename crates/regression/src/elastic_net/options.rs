//! An elastic net's options, and their checks.

use super::path::{ElasticNetPath, PathPoint};
use super::walk::{Grid, Net};
use crate::{AsVector, DesignMatrix, Folds, Glm, Penalty, Place, Result};
use gramlin_core::internal::{check_len, invalid_argument, invalid_entry, too_large};
use gramlin_linalg_gpu::internal::{Sharded, check_order};
use std::ops::ControlFlow;

const MOST_LAMBDAS: usize = 1 << 20;

/// Adds λ·Σ fⱼ(α|βⱼ| + (1 − α)βⱼ²) to the deviance of a [`Glm`], for a path of λ. Columns are not rescaled.
///
/// Each fit starts from the last. A step reads X once for the gradient, and descends by coordinates on a Gram
/// that is formed anew only when the weights have moved. A Gaussian path reads X for one Gram.
///
/// The descent is that of Friedman, Hastie and Tibshirani (2010), and runs on the host. glmnet and glum divide
/// the deviance by 2n, so a lasso's λ here is 2n times theirs. To standardise a lasso, give each column's
/// standard deviation as its fⱼ. No factor is eliminated, so all columns count towards the limit of 46,340.
///
/// ```
/// use gramlin_regression::{Design, ElasticNet, Executor, Family, Glm, faer::mat};
///
/// let x = mat![[0.0, 1.0], [1.0, 0.0], [2.0, 0.0], [3.0, 1.0]];
/// let design = Design::new(&Executor::auto()?, &x)?;
/// let path = ElasticNet::new(Glm::new(Family::Gaussian)).lambdas(&[5.0]).fit(&design, &[0.0, 2.0, 4.0, 6.0])?;
/// let beta = path.points()[0].model().coefficients();
/// assert!((beta[0] - 1.5).abs() < 1e-12 && beta[1] == 0.0);
/// # Ok::<(), gramlin_regression::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct ElasticNet<'a> {
    glm: Glm<'a>,
    l1_ratio: f64,
    factors: Option<&'a [f64]>,
    grid: Grid<'a>,
    folds: Option<Folds<'a>>,
}

impl<'a> ElasticNet<'a> {
    /// A lasso of 100 λ, with the model's family, link, intercept, weights, offset and any ridge or diagonal
    /// penalty. Its tolerance bounds the weighted root mean square of a step in η, and its limit of steps holds
    /// for each λ. Its start is not used, and nothing is set aside.
    pub fn new(glm: Glm<'a>) -> Self {
        Self {
            glm,
            l1_ratio: 1.0,
            factors: None,
            grid: Grid::Spaced { count: 100, ratio: None },
            folds: None,
        }
    }

    /// α, from 0 for a ridge to 1 for the lasso, which is the default.
    pub fn l1_ratio(self, l1_ratio: f64) -> Self {
        Self { l1_ratio, ..self }
    }

    /// fⱼ for each column, 0 or more. A column with 0 is always in the model. The default is 1.
    pub fn penalty_factors(self, factors: &'a [f64]) -> Self {
        Self { factors: Some(factors), ..self }
    }

    /// Positive λ, in any order. The path has them from the largest down.
    pub fn lambdas(self, lambdas: &'a [f64]) -> Self {
        Self { grid: Grid::Given(lambdas), ..self }
    }

    /// `count` λ, evenly spaced in their logarithms, from the least at which every penalised coefficient is 0,
    /// down to `ratio` times that. The default is 100 and 10⁻⁴, or 10⁻² with no more rows than columns.
    pub fn grid(self, count: usize, ratio: f64) -> Self {
        Self { grid: Grid::Spaced { count, ratio: Some(ratio) }, ..self }
    }

    /// Also scores each λ across these folds. A fold's penalty is scaled by its share of the weight. Where a
    /// size is estimated, every score uses that of the whole data's last fit.
    pub fn folds(self, folds: Folds<'a>) -> Self {
        Self { folds: Some(folds), ..self }
    }

    /// Fits the path to `response`, which has an entry for each local row.
    ///
    /// # Errors
    /// - Those of [`Glm::fit`] for the data, and for the model of the columns that are not penalised.
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) or
    ///   [`Error::InvalidEntry`](crate::Error::InvalidEntry) for an option out of range, or a matrix penalty.
    /// - [`Error::TooLarge`](crate::Error::TooLarge) past the limit of a Gram, which counts every column.
    /// - [`Error::NoConvergence`](crate::Error::NoConvergence) if the fit at some λ does not converge.
    pub fn fit(
        &self,
        design: &impl DesignMatrix,
        response: &(impl AsVector + ?Sized),
    ) -> Result<ElasticNetPath> {
        self.fit_with_callback(design, response, |_, _| ControlFlow::Continue(()))
    }

    /// [`Self::fit`] with a callback that sees each fit, and the fold that it left out, if any. If it stops
    /// the path, the result has the whole data's fits so far, and no scores.
    ///
    /// # Errors
    /// As [`Self::fit`].
    pub fn fit_with_callback(
        &self,
        design: &impl DesignMatrix,
        response: &(impl AsVector + ?Sized),
        mut on_point: impl FnMut(&PathPoint, Option<usize>) -> ControlFlow<()>,
    ) -> Result<ElasticNetPath> {
        let design = Sharded::of(design);
        design.agree(self.checked(design.local().ncols()).and_then(|net| {
            let folds = self.folds.map_or([-1.0; 3], Folds::shared_options);
            let options = [&[net.l1_ratio][..], &folds, &net.factors, &self.grid.digest()].concat();
            self.glm.with_job(("ElasticNet::fit", &options), design, &response.operand(), |job| {
                if matches!(job.settings.penalty, Penalty::Matrix(_)) {
                    return Err(invalid_argument(
                        "penalty",
                        "beside an elastic net it must be a ridge or a diagonal",
                    ));
                }
                net.path(job, self.grid, self.folds, &mut on_point)
            })
        }))
    }

    fn checked(&self, columns: usize) -> Result<Net> {
        check_order("the number of columns of an elastic net", columns)?;
        if !(0.0..=1.0).contains(&self.l1_ratio) {
            return Err(invalid_argument(
                "l1_ratio",
                format!("{:?}; it must be from 0 to 1", self.l1_ratio),
            ));
        }
        let check_each = |what: &'static str, values: &[f64], least: f64, allowed: &str| {
            let bad = values.iter().position(|value| !(least..f64::INFINITY).contains(value));
            bad.map_or(Ok(()), |at| {
                Err(invalid_entry(
                    what,
                    Place::Index(at),
                    format!("{:?}; it must be finite and {allowed}", values[at]),
                ))
            })
        };
        let count = match self.grid {
            Grid::Given(lambdas) => {
                check_each("λ", lambdas, f64::MIN_POSITIVE, "positive").map(|()| lambdas.len())?
            }
            Grid::Spaced { ratio: Some(ratio), .. } if !(ratio > 0.0 && ratio <= 1.0) => {
                return Err(invalid_argument(
                    "grid",
                    format!("its ratio is {ratio:?}; it must be above 0 and at most 1"),
                ));
            }
            Grid::Spaced { count, .. } => count,
        };
        match count {
            0 => return Err(invalid_argument("grid", "it has no λ")),
            1..=MOST_LAMBDAS => {}
            _ => return Err(too_large("the number of λ", MOST_LAMBDAS)),
        }
        let factors = self.factors.map_or_else(|| vec![1.0; columns], <[f64]>::to_vec);
        check_len("the number of penalty factors", columns, factors.len())?;
        check_each("penalty factor", &factors, 0.0, "not negative")?;
        Ok(Net { l1_ratio: self.l1_ratio, factors, limits: self.glm.limits })
    }
}
