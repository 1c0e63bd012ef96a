//! Standard errors and tests that do not trust the family's variance.

use super::inference::Inference;
use crate::data::groups::Groups;
use crate::data::penalty::dot;
use crate::inference::{Summary, WaldTest};
use crate::step::Sandwich;
use crate::{Error, Penalty, Place, Result};
use faer::Mat;
use gramlin_core::internal::{check_len, invalid_argument, invalid_entry};
use gramlin_linalg_gpu::internal::{Sharded, factor_on_host};
use std::borrow::Cow;

/// 1 − h is found by subtraction, so below this it is as good as 0.
const LEAST_REST: f64 = 1e-9;

/// How the parameters' covariance is estimated. All but the first are H⁻¹MH⁻¹, where M sums the outer
/// products of scores. Below, n counts the rows, k is the edf and h is a row's leverage.
///
/// H is Fisher's. Over rows M is one Gram, where the design lies, and over clusters it is one pass on the host.
/// k counts an eliminated factor's columns, even if its levels nest in the clusters. Under `Hc2` and `Hc3`, a
/// leverage of 1 is an error.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Covariance<'a> {
    /// φ·H⁻¹, as [`GlmFit::covariance`](crate::GlmFit::covariance) gives.
    ModelBased,
    /// Over the rows, with no correction.
    Hc0,
    /// That times n/(n − k).
    Hc1,
    /// Each row's term over 1 − h.
    Hc2,
    /// Each row's term over (1 − h)².
    Hc3,
    /// Over the G clusters, times G/(G − 1) · (n − 1)/(n − k). Rows with the same label are a cluster,
    /// in whichever process they are.
    Clustered(&'a [u32]),
    /// The clustered covariances of both, less that of their intersection (Cameron, Gelbach and Miller, 2011).
    /// A variance can then be negative, and its standard error is NaN.
    TwoWay(&'a [u32], &'a [u32]),
}

impl Inference<'_> {
    /// Exactly symmetric, in the order of the fit's parameters.
    ///
    /// # Errors
    /// Those of [`Self::standard_errors`], and [`Error::TooLarge`] past the limit of a Gram's order.
    pub fn covariance(&self, kind: Covariance) -> Result<Mat<f64>> {
        self.on_design(|design| match self.sandwich(design, kind)? {
            None => self.fit.covariance(),
            Some((sandwich, _)) => Ok(self
                .fit
                .blanked(sandwich.covariance(&Vec::from_iter(0..self.fit.parameters().len()))?)),
        })
    }

    /// The roots of the diagonal of [`Self::covariance`], which is not formed. Each sum in M takes one pass
    /// over X, or with an eliminated factor, all take two passes for each other column.
    ///
    /// # Errors
    /// - [`Error::ShapeMismatch`] unless there is a cluster's label for each row.
    /// - [`Error::InvalidArgument`] for a single cluster, or with no residual degrees of freedom.
    /// - [`Error::InvalidEntry`] under HC2 or HC3, for a row whose leverage is 1.
    /// - For an overflow, and when memory runs out.
    pub fn standard_errors(&self, kind: Covariance) -> Result<Vec<f64>> {
        self.on_design(|design| Ok(self.errors(design, kind)?.0))
    }

    /// The table of terms under these errors, with the null deviance and the likelihood below it.
    ///
    /// # Errors
    /// As [`Self::standard_errors`].
    pub fn summary(&self, kind: Covariance) -> Result<Summary> {
        self.on_design(|design| {
            let (errors, freedom) = self.errors(design, kind)?;
            let mut summary = self.fit.summary_with(errors, freedom);
            match self.null_deviance_of(design) {
                Ok(deviance) => summary.notes.push(format!("null deviance {deviance:.6}")),
                Err(Error::NonFinite { .. } | Error::NoConvergence { .. }) => {}
                Err(error) => return Err(error),
            }
            if let Some(value) = self.log_likelihood_of(design)? {
                let [aic, bic] = self.criteria(value);
                summary
                    .notes
                    .push(format!("log-likelihood {value:.6}, AIC {aic:.6}, BIC {bic:.6}"));
            }
            summary.notes.push(format!("standard errors: {}", kind.name()));
            Ok(summary)
        })
    }

    /// Tests that all these `parameters` are 0, such as a factor's columns. The intercept counts as column p.
    ///
    /// # Errors
    /// Those of [`Self::covariance`]; [`Error::InvalidArgument`] for a parameter that is repeated or has no
    /// estimate, or too few clusters; and [`Error::NotPositiveDefinite`] if their covariance is singular.
    pub fn wald_test(&self, parameters: &[usize], kind: Covariance) -> Result<WaldTest> {
        self.on_design(|design| {
            let mut left = Vec::from_iter(
                self.fit
                    .parameters()
                    .iter()
                    .map(|&estimate| Some(estimate).filter(|value| !value.is_nan())),
            );
            let estimates: Option<Vec<f64>> =
                parameters.iter().map(|&j| left.get_mut(j)?.take()).collect();
            let reason =
                "there must be at least one, and each must have an estimate and be listed once";
            let estimates = estimates
                .filter(|all| !all.is_empty())
                .ok_or_else(|| invalid_argument("parameters to test", reason))?;
            let (covariance, freedom) = match self.sandwich(design, kind)? {
                Some((_, freedom))
                    if parameters.len() as f64 > freedom
                        && matches!(kind, Covariance::Clustered(_) | Covariance::TwoWay(..)) =>
                {
                    return Err(invalid_argument(
                        "parameters to test",
                        "there must be fewer of them than clusters",
                    ));
                }
                Some((sandwich, freedom)) => (sandwich.covariance(parameters)?, freedom),
                None => {
                    let whole = self.fit.covariance()?;
                    (
                        Mat::from_fn(estimates.len(), estimates.len(), |i, j| {
                            whole[(parameters[i], parameters[j])]
                        }),
                        self.fit.residual_df(),
                    )
                }
            };
            let statistic = design.broadcast(|| {
                let factor =
                    factor_on_host(design.local().executor(), covariance.as_ref(), &Penalty::None)?;
                Ok(vec![dot(&estimates, &factor.solve(&estimates)?)])
            })?;
            Ok(WaldTest::new(statistic[0], estimates.len(), self.fit.test_freedom(freedom)))
        })
    }

    /// With the degrees of freedom of their t tests.
    fn errors(&self, design: Sharded, kind: Covariance) -> Result<(Vec<f64>, f64)> {
        let Some((sandwich, freedom)) = self.sandwich(design, kind)? else {
            return Ok((self.fit.standard_errors()?, self.fit.residual_df()));
        };
        // Only a difference of sums can be negative by more than rounding.
        let root = |variance: f64| {
            if matches!(kind, Covariance::TwoWay(..)) { variance } else { variance.abs() }.sqrt()
        };
        Ok((
            self.fit.set_aside().blank(sandwich.variances().into_iter().map(root).collect()),
            freedom,
        ))
    }

    /// `None` for the model's own covariance.
    fn sandwich(&self, design: Sharded, kind: Covariance) -> Result<Option<(Sandwich, f64)>> {
        let labels = match kind {
            Covariance::ModelBased => return Ok(None),
            Covariance::Clustered(labels) => vec![labels],
            Covariance::TwoWay(first, second) => vec![first, second],
            _ => Vec::new(),
        };
        design.check_same("Inference", || kind.name().bytes().map(f64::from).collect())?;
        let (n, mut freedom, weights) =
            (self.kept.count as f64, self.fit.residual_df(), &*self.kept.values);
        if self.fit.pearson_dispersion().is_none() {
            return Err(invalid_argument(
                "fit",
                "it has no residual degrees of freedom, so no robust errors",
            ));
        }
        let (of_rows, of_clusters) = (n / freedom, (n - 1.0) / freedom);
        let mut groups = Vec::new();
        for labels in labels {
            check_len("the number of cluster labels", weights.len(), labels.len())?;
            groups.push(Groups::new(design, weights, |row| labels[row].into())?);
        }
        if let [first, second] = &groups[..] {
            groups.push(first.crossed(design, weights, (&second.codes, second.count()))?);
        }
        let mut meats = Vec::new();
        for (groups, sign) in groups.iter().zip([1.0, 1.0, -1.0]) {
            let count = groups.count() as f64;
            if count < 2.0 {
                return Err(invalid_argument(
                    "clusters",
                    "all rows are in one; there must be at least two",
                ));
            }
            freedom = if meats.is_empty() { count - 1.0 } else { freedom.min(count - 1.0) };
            meats.push((Some(groups), sign * count / (count - 1.0) * of_clusters));
        }
        if meats.is_empty() {
            meats.push((None, if matches!(kind, Covariance::Hc1) { of_rows } else { 1.0 }));
        }
        let scores: Cow<[f64]> = match kind {
            Covariance::Hc2 => self.scores_over(design, f64::sqrt)?.into(),
            Covariance::Hc3 => self.scores_over(design, |rest| rest)?.into(),
            _ => (&*self.scores).into(),
        };
        Ok(Some((
            Sandwich::new(&self.fit.optimum, (design, &self.kept, &scores), &meats)?,
            freedom,
        )))
    }

    /// Each score over `divisor(1 − h)`.
    fn scores_over(&self, design: Sharded, divisor: fn(f64) -> f64) -> Result<Vec<f64>> {
        let spreads =
            self.fit.optimum.spreads(design.local())?.into_iter().zip(self.fit.weights().to_vec()?);
        let of_row = |(row, (spread, weight)): (usize, (f64, f64))| match 1.0 - weight * spread {
            rest if rest > LEAST_REST => Ok(self.scores[row] / divisor(rest)),
            _ => Err(invalid_entry(
                "leverage",
                Place::Row(row),
                "it is 1, where HC2 and HC3 are not defined; use HC1",
            )),
        };
        spreads.enumerate().map(of_row).collect()
    }
}

impl Covariance<'_> {
    fn name(self) -> &'static str {
        match self {
            Self::ModelBased => "model-based",
            Self::Hc0 => "HC0",
            Self::Hc1 => "HC1",
            Self::Hc2 => "HC2",
            Self::Hc3 => "HC3",
            Self::Clustered(_) => "clustered",
            Self::TwoWay(..) => "clustered two ways",
        }
    }
}
