//! What predicts.

use super::predictor::{Predictor, Probes};
use super::set_aside::{SetAside, name_of};
use crate::data::rows::{OFFSET, finite_values};
use crate::family::Formula;
use crate::{AsVector, DesignMatrix, Family, Link, Result};
use gramlin_core::internal::{check_len, invalid_argument};
use gramlin_linalg_gpu::internal::{Kind, Operations, Schema};
use std::fmt;
use std::sync::Arc;

/// A family, a link, the columns' names and levels, and the coefficients. It holds no row of the data.
///
/// With the `serde` feature it saves and loads to the same bits, in any format, and every later release
/// loads it. One with a [`Family::Custom`] refuses to save.
///
/// # Example
/// ```
/// use gramlin_regression::{Design, Executor, Family, Glm, Model, faer::mat};
///
/// let (exec, old, new) = (Executor::auto()?, mat![[0.0], [1.0], [2.0]], mat![[3.0]]);
/// let fit = Glm::new(Family::Poisson).fit(&Design::new(&exec, &old)?, &[1.0, 2.0, 4.0])?;
/// let model: Model = fit.into_model();
/// assert!((model.predict(&Design::new(&exec, &new)?)?[0] - 8.0).abs() < 1e-8);
/// # Ok::<(), gramlin_regression::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    pub(super) family: Family,
    /// `None` for the family's default.
    pub(super) link: Option<Link>,
    pub(super) has_intercept: bool,
    pub(super) has_offset: bool,
    /// The coefficients, then the intercept or 0. One that has no estimate is NaN.
    pub(super) estimates: Vec<f64>,
    /// If any has none: finite parameters that fit as well as any, and the rows for which that is enough.
    pub(super) unknown: Option<(Vec<f64>, Probes)>,
    pub(crate) schema: Option<Arc<Schema>>,
}

impl Model {
    /// The `estimates` end with the intercept or 0.
    pub(crate) fn new(
        (family, link, has_intercept, has_offset): (Family, Option<Link>, bool, bool),
        estimates: Vec<f64>,
        schema: Option<Arc<Schema>>,
    ) -> Self {
        Self { family, link, has_intercept, has_offset, estimates, unknown: None, schema }
    }

    pub(crate) fn with_unknown(self, set_aside: &SetAside, probes: Option<Probes>) -> Self {
        let unknown = probes.map(|probes| (self.estimates.clone(), probes));
        Self { estimates: set_aside.blank(self.estimates), unknown, ..self }
    }

    /// With any size that was estimated.
    pub fn family(&self) -> &Family {
        &self.family
    }

    /// `None` for a custom family.
    pub fn link(&self) -> Option<Link> {
        if let Formula::BuiltIn(pair) = self.formula() { Some(pair.link) } else { None }
    }

    /// β, one for each column. One that has no estimate is NaN.
    pub fn coefficients(&self) -> &[f64] {
        &self.estimates[..self.estimates.len() - 1]
    }

    /// The intercept, or 0 if there is none. It is NaN if it has no estimate.
    pub fn intercept(&self) -> f64 {
        self.estimates[self.estimates.len() - 1]
    }

    /// β, then the intercept if there is one.
    pub fn parameters(&self) -> &[f64] {
        if self.has_intercept { &self.estimates } else { self.coefficients() }
    }

    /// One for each parameter, such as `carrier[UA]`, `column 3` or `(intercept)`.
    pub fn names(&self) -> Vec<String> {
        let of_columns = (0..self.coefficients().len()).map(|j| name_of(self.schema.as_deref(), j));
        of_columns.chain(self.has_intercept.then(|| "(intercept)".to_owned())).collect()
    }

    /// The labels of the factor of this name, by code. New rows must use the same codes.
    pub fn levels(&self, factor: &str) -> Option<&[String]> {
        let factors =
            self.schema.as_ref()?.terms().iter().filter(|term| term.kind != Kind::Numbers);
        let mut named = factors
            .flat_map(|term| &term.parts)
            .filter(|part| part.name.as_deref() == Some(factor));
        named.find(|part| !part.labels.is_empty()).map(|part| &*part.labels)
    }

    /// η = b + Xβ for the local rows of any design, with no offset.
    ///
    /// # Errors
    /// - [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless it has p columns, and
    ///   [`Error::InvalidArgument`](crate::Error::InvalidArgument) if their names or levels are not the fit's.
    /// - [`Error::NonFinite`](crate::Error::NonFinite), which names the first row that has a NaN or an
    ///   infinity or overflows.
    /// - [`Error::InvalidEntry`](crate::Error::InvalidEntry), which names the first row whose η depends on a
    ///   coefficient that has no estimate.
    /// - The device's.
    pub fn linear_predictor(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.predictor().all(design.local(), |_, eta| eta)
    }

    /// The mean response for the local rows of any design.
    ///
    /// # Errors
    /// As [`Self::predict_rate`]. After a fit with an offset it is
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument): use [`Self::predict_with_offset`]
    /// or [`Self::predict_rate`].
    pub fn predict(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        self.check_no_offset(
            "predict_with_offset for the means, or predict_rate for an offset of 0",
        )?;
        self.predict_rate(design)
    }

    /// The mean at an offset of 0: a rate, if the fit's offset was the log of an exposure.
    ///
    /// # Errors
    /// As [`Self::linear_predictor`], and [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a row whose
    /// mean the link puts outside the family's range.
    pub fn predict_rate(&self, design: &impl DesignMatrix) -> Result<Vec<f64>> {
        let formula = self.formula();
        self.predictor().all(design.local(), |_, eta| formula.mean_in_range(eta))
    }

    /// The mean, with an offset added to each row's η.
    ///
    /// # Errors
    /// As [`Self::predict_rate`], and the offset must be finite, with an entry for each row.
    pub fn predict_with_offset(
        &self,
        design: &impl DesignMatrix,
        offset: &(impl AsVector + ?Sized),
    ) -> Result<Vec<f64>> {
        let (offset, formula) = (offset.operand(), self.formula());
        let offset = finite_values(OFFSET, design.local().nrows(), &offset)?;
        self.predictor().all(design.local(), |row, eta| formula.mean_in_range(eta + offset[row]))
    }

    /// [`Self::predict`], with `None` for each row that would be an error there.
    ///
    /// # Errors
    /// The others of [`Self::predict`].
    pub fn predict_each(&self, design: &impl DesignMatrix) -> Result<Vec<Option<f64>>> {
        self.check_no_offset("predict_each_with_offset, with zeros for rates")?;
        let formula = self.formula();
        self.predictor().each(design.local(), |_, eta| formula.mean_in_range(eta))
    }

    /// [`Self::predict_with_offset`], with `None` for each such row or offset.
    ///
    /// # Errors
    /// The others of [`Self::predict_with_offset`].
    pub fn predict_each_with_offset(
        &self,
        design: &impl DesignMatrix,
        offset: &(impl AsVector + ?Sized),
    ) -> Result<Vec<Option<f64>>> {
        let (offset, formula) = (offset.operand(), self.formula());
        check_len(OFFSET[0], design.local().nrows(), offset.len())?;
        let offset = offset.to_host()?;
        self.predictor().each(design.local(), |row, eta| match offset[row] {
            offset if offset.is_finite() => formula.mean_in_range(eta + offset),
            offset => offset,
        })
    }

    pub(crate) fn check_no_offset(&self, remedy: &str) -> Result<()> {
        match self.has_offset {
            true => {
                Err(invalid_argument("prediction", format!("the fit had an offset; use {remedy}")))
            }
            false => Ok(()),
        }
    }

    pub(crate) fn formula(&self) -> Formula<'_> {
        self.family.formula(self.link)
    }

    pub(crate) fn predictor(&self) -> Predictor<'_> {
        let (parameters, probes) = self
            .unknown
            .as_ref()
            .map_or((&self.estimates, None), |(finite, probes)| (finite, Some(probes)));
        Predictor::of(parameters, self.schema.as_deref(), probes)
    }

    pub(crate) fn title(&self) -> String {
        self.link().map_or_else(
            || "custom family".to_owned(),
            |link| format!("{} family, {link} link", self.family),
        )
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("family", &self.family)
            .field("link", &self.link())
            .field("parameters", &self.parameters())
            .finish_non_exhaustive()
    }
}
