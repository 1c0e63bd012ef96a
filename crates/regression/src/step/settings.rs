//! What a fit is asked to do.

use super::root::Root;
use crate::data::rows::{RowValues, finite_values};
use crate::family::{Family, Formula, Link};
use crate::{Penalty, Result};
use gramlin_device_runtime::internal::Operand;
use gramlin_linalg_gpu::internal::{Sharded, Weights, check_penalty};
use std::borrow::Cow;

/// The model as the user gave it.
#[derive(Clone, Debug)]
pub(crate) struct Settings<'a> {
    pub(crate) family: Family,
    pub(crate) link: Option<Link>,
    pub(crate) has_intercept: bool,
    pub(crate) weights: Option<RowValues<'a>>,
    pub(crate) offset: Option<RowValues<'a>>,
    pub(crate) start: Option<RowValues<'a>>,
    pub(crate) penalty: Penalty<'a>,
    /// The terms that the penalty is the sum of, if it was given so.
    pub(crate) terms: &'a [Root],
}

/// What is fitted.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub(crate) design: Sharded<'a>,
    pub(crate) prior: &'a Weights<'a>,
    pub(crate) response: &'a Operand<'a, f64>,
}

impl Settings<'_> {
    /// With an intercept, and no weights, offset or penalty.
    pub(crate) fn new(family: Family) -> Self {
        Self {
            family,
            has_intercept: true,
            weights: None,
            offset: None,
            start: None,
            penalty: Penalty::None,
            link: None,
            terms: &[],
        }
    }

    pub(crate) fn formula(&self) -> Formula<'_> {
        self.family.formula(self.link)
    }

    /// The start that these `parameters` give, which end with an intercept or a 0.
    pub(crate) fn start_at<'p>(&self, parameters: &'p [f64]) -> Option<RowValues<'p>> {
        Some(RowValues::new(&parameters[..parameters.len() - usize::from(!self.has_intercept)]))
    }

    /// What every process must agree on.
    pub(crate) fn digest(&self, columns: usize) -> Result<Vec<f64>> {
        check_penalty(&self.penalty, columns)?;
        self.family.check(self.link)?;
        let estimates_size = matches!(self.family, Family::NegativeBinomial(None));
        let flags = [
            self.has_intercept,
            self.offset.is_some(),
            self.family.estimates_dispersion(),
            estimates_size,
        ]
        .map(f64::from);
        let start = self.checked_start(columns)?.unwrap_or_default();
        Ok([&flags[..], &self.formula().digest(), &start].concat())
    }

    pub(super) fn checked_start(&self, columns: usize) -> Result<Option<Cow<'_, [f64]>>> {
        let (names, len) = (
            ["the number of starting values", "the starting values"],
            columns + usize::from(self.has_intercept),
        );
        self.start.as_ref().map(|start| finite_values(names, len, start.operand())).transpose()
    }
}
