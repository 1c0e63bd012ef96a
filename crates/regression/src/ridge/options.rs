//! A ridge path's options, and the checks that start a fit.

use super::estimates::Grid;
use super::sample::{Sample, Settings};
use super::validation::Problem;
use super::{RidgeForm, RidgePath, RidgeRoute};
use crate::Folds;
use crate::data::rows::{RESPONSE, RowValues, checked_weights, row_values, tame};
use crate::{AsMatrix, AsVector, DesignMatrix, Place, Result};
use faer::{ColRef, Mat};
use gramlin_core::internal::{check_len, invalid_argument, invalid_entry};
use gramlin_linalg_gpu::internal::{Cleared, Sharded, check_finite, check_finite_vector, copy_of};

/// Ridge regression: for each λ of a grid and each target, the b and β that minimise
/// Σ wᵢ(yᵢ − b − xᵢβ)² + λ‖β‖², with the scores that choose λ.
///
/// X stays where its design put it. The options can serve any number of fits.
///
/// # Example
/// ```
/// use gramlin_regression::{Criterion, Design, Executor, Ridge, faer::mat};
///
/// let x = mat![[0.0], [1.0], [2.0], [5.0]];
/// let design = Design::new(&Executor::auto()?, &x)?;
/// let path = Ridge::new(&[0.02, 2.0, 200.0]).fit(&design, &[1.0, 0.0, 3.0, 4.0])?;
///
/// let best = path.best(Criterion::LeaveOneOut)?.expect("a score is defined");
/// assert_eq!((best.lambda(), best.is_at_edge()), (2.0, false));
/// let model = path.model(best.index(), 0)?;
/// assert!((model.coefficients()[0] - 0.625).abs() < 1e-12);
/// assert!((model.predict(&design)?[0] - 0.75).abs() < 1e-12);
/// # Ok::<(), gramlin_regression::Error>(())
/// ```
///
/// # Accuracy
/// Both [forms](crate::RidgeForm) square X's condition number, but the columns' sizes do no harm in either. With μ
/// the eigenvalues of the matrix once its columns are of one size, the relative error is about ε·μₘₐₓ/(μₘᵢₙ + λ).
/// Columns are centred before either product.
///
/// | Data | Treatment |
/// |---|---|
/// | a constant column | its coefficient is 0 |
/// | repeated rows or columns | if the rest is well conditioned, their directions are dropped, and any λ above 0 keeps its digits |
/// | columns of very different sizes | small λ go through a Cholesky factor, which serves six decades of λ. The dual first keeps the large columns apart, and rotates the rows by their QR decomposition on the host |
/// | a solve that loses half its digits | the eigendecomposition takes over, unless the route was set |
/// | a primal solution that still loses that many | it is refined against X in doubled precision, with a few passes for each such λ and target |
///
/// A λ leaves the coefficients undetermined if it is 0 and the columns are dependent, as wide data's always
/// are. With nearly dependent ones, so does a λ at which refinement does not settle, or at which a solution
/// that cannot be refined would have fewer than five digits: below about 10⁻¹¹·μₘₐₓ. The rest of the path is
/// unharmed. A target that varies by less than 10⁻¹³⁰, once weighted, is refused, since its scores would
/// underflow. So is a column whose squares underflow, in the primal form.
///
/// # Cost
/// X is read in bounded blocks. Beyond it a fit holds a few matrices of the form's order, the coefficients, and
/// a few values for each row and target. On a GPU those cross the bus, and the steps between the products and
/// factorizations run on the host. Rows of a wide design that do not fit on the card are streamed once for
/// each slab of columns. A fold costs about as much as a fit without scores, and no bit of its model depends
/// on the rows held out.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ridge<'a> {
    lambdas: RowValues<'a>,
    weights: Option<RowValues<'a>>,
    folds: Option<Folds<'a>>,
    keeps_folds: bool,
    settings: Settings,
}

impl<'a> Ridge<'a> {
    /// A path over `lambdas`, in any order, with a free intercept, weights of 1 and no scaling.
    pub fn new(lambdas: &'a (impl AsVector + ?Sized)) -> Self {
        let settings = Settings { has_intercept: true, scales: false, form: None, route: None };
        let lambdas = RowValues::new(lambdas);
        Self { lambdas, weights: None, folds: None, keeps_folds: false, settings }
    }

    /// Prior weights, one for each row and none negative. A row of weight 0 is as if absent.
    pub fn weights(self, weights: &'a (impl AsVector + ?Sized)) -> Self {
        Self { weights: Some(RowValues::new(weights)), ..self }
    }

    /// Whether to fit an intercept, which is never penalised. The default is to.
    pub fn intercept(self, has_intercept: bool) -> Self {
        Self { settings: Settings { has_intercept, ..self.settings }, ..self }
    }

    /// Whether the penalty applies to columns scaled to a weighted mean square of 1, about their
    /// means if there is an intercept. Coefficients come back in the columns' own units.
    pub fn scale(self, scales: bool) -> Self {
        Self { settings: Settings { scales, ..self.settings }, ..self }
    }

    /// Adds K-fold cross-validation. Each fold's fit centres and scales its own rows.
    pub fn folds(self, folds: Folds<'a>) -> Self {
        Self { folds: Some(folds), ..self }
    }

    /// Whether to keep the [out-of-fold predictions](RidgePath::out_of_fold) and
    /// [each fold's models](RidgePath::fold_model). They take n, and p for each fold, values for
    /// each λ and target, so the default is not to.
    pub fn keep_folds(self, keeps_folds: bool) -> Self {
        Self { keeps_folds, ..self }
    }

    /// Overrides the choice by shape, which is the dual unless the rows of positive weight
    /// outnumber the coefficients and intercept.
    pub fn form(self, form: RidgeForm) -> Self {
        Self { settings: Settings { form: Some(form), ..self.settings }, ..self }
    }

    /// Overrides the choice by cost.
    pub fn route(self, route: RidgeRoute) -> Self {
        Self { settings: Settings { route: Some(route), ..self.settings }, ..self }
    }

    /// Fits one target.
    ///
    /// # Errors
    /// - [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless the response, the weights
    ///   and the fold labels have one value for each row.
    /// - [`Error::NonFinite`](crate::Error::NonFinite), which names the entry, or else an overflow.
    /// - [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a negative λ or weight, or an
    ///   empty fold.
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) for an empty grid, too few or
    ///   too many folds, an intercept with no row of positive weight, or a column to be scaled
    ///   whose weighted norm is below 10⁻¹³⁰ but not 0.
    /// - [`Error::RankDeficient`](crate::Error::RankDeficient), with a column, if no λ determines
    ///   the coefficients: the columns are dependent, and each λ is 0 or lost in rounding. If only
    ///   some are, the path has [no fit](RidgePath::edf) at those.
    /// - When memory runs out or the device fails.
    pub fn fit(
        &self,
        design: &impl DesignMatrix,
        response: &(impl AsVector + ?Sized),
    ) -> Result<RidgePath> {
        let (design, response) = (Sharded::of(design), response.operand());
        design.agree(self.path(design, 1, |weights| {
            copy_of(ColRef::from_slice(&row_values(RESPONSE, weights, &response)?).as_mat())
        }))
    }

    /// Fits a target for each column of `response`. They share all the work on X.
    ///
    /// # Errors
    /// As [`Self::fit`].
    pub fn fit_many(
        &self,
        design: &impl DesignMatrix,
        response: impl AsMatrix,
    ) -> Result<RidgePath> {
        let design = Sharded::of(design);
        design.agree(copy_of(response).and_then(|mut y| {
            self.path(design, y.ncols(), |weights| {
                check_len("the number of rows of the response", weights.len(), y.nrows())?;
                (0..y.ncols())
                    .take_while(|_| !weights.is_empty())
                    .for_each(|j| tame(y.col_as_slice_mut(j), weights));
                check_finite(RESPONSE[1], y.as_ref()).map(|()| y)
            })
        }))
    }

    /// `response` gives the checked `targets`, from the weights.
    fn path(
        &self,
        design: Sharded,
        targets: usize,
        response: impl FnOnce(&[f64]) -> Result<Mat<f64>>,
    ) -> Result<RidgePath> {
        let lambdas = self.checked_lambdas()?;
        design.check_same("Ridge::fit", || self.shared_options(&lambdas, targets))?;
        let weights = &checked_weights(design, self.weights.as_ref())?;
        let (response, cleared) =
            (response(&weights.values)?, Cleared::if_needed(design.local(), &weights.values)?);
        let (response, design) =
            (response.as_ref(), design.over(Cleared::or(&cleared, design.local())));
        let folds = self.folds.map(|folds| folds.assign(design, weights)).transpose()?;

        let mut places: Vec<usize> = (0..lambdas.len()).collect();
        places.sort_by(|&a, &b| lambdas[a].total_cmp(&lambdas[b]));
        let ascending: Vec<f64> = places.iter().map(|&place| lambdas[place]).collect();
        let grid =
            Grid { ascending: &ascending, places: &places, len: places.len(), is_scored: true };
        let estimates = Sample::new(design, response, weights, self.settings)?.fit(design, grid)?;

        // K-fold must not prefer a λ that has no model.
        let fitted = places.iter().filter(|&&place| estimates.models.are_fitted[place]);
        let (ascending, places): (Vec<_>, Vec<_>) =
            fitted.map(|&place| (lambdas[place], place)).unzip();
        if places.is_empty() {
            return Err(estimates.dependence());
        }
        let grid = Grid { ascending: &ascending, places: &places, is_scored: false, ..grid };
        let problem = Problem { response, weights, grid, settings: self.settings };
        let validation = folds.map(|folds| problem.validate(design, folds, self.keeps_folds));
        let mut validation = validation.transpose()?;
        if let (Some(validation), Some(cleared)) = (&mut validation, &cleared) {
            validation.forget(&cleared.rows);
        }
        Ok(RidgePath { estimates, validation, lambdas })
    }

    /// What every process that shares the design must ask for alike.
    fn shared_options(&self, lambdas: &[f64], targets: usize) -> Vec<f64> {
        let Settings { has_intercept, scales, form, route } = self.settings;
        let choices = [form.map(|form| form as u8), route.map(|route| route as u8)];
        let choices = choices.map(|choice| choice.map_or(-1.0, f64::from));
        let folds = self.folds.map_or([-1.0; 3], Folds::shared_options);
        [&[has_intercept.into(), scales.into(), targets as f64], &choices[..], &folds, lambdas]
            .concat()
    }

    fn checked_lambdas(&self) -> Result<Vec<f64>> {
        let lambdas = self.lambdas.operand().to_host()?.into_owned();
        if lambdas.is_empty() {
            return Err(invalid_argument("grid of λ", "it is empty; at least one λ is needed"));
        }
        check_finite_vector("the grid of λ", &lambdas)?;
        let Some(index) = lambdas.iter().position(|&lambda| lambda < 0.0) else {
            return Ok(lambdas);
        };
        let reason = format!("{:?}; it must not be negative", lambdas[index]);
        Err(invalid_entry("λ", Place::Index(index), reason))
    }
}
