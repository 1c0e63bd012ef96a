//! A fit's checked data, in the coordinates that it is solved in, and where it starts.

use super::penalty::dot;
use super::{Family, Glm};
use crate::centring::{Centring, mean};
use crate::rows::{Weights, checked_response, finite_values};
use crate::{Design, DesignMatrix, Penalty, Place, Result, penalty};
use gramlin_core::internal::{invalid_entry, non_finite, zeroed_vec};
use gramlin_device_runtime::internal::Operand;
use gramlin_linalg_gpu::internal::check_penalty;
use std::borrow::Cow;

/// The model is η = origin + intercept + offset + (x − means)·β.
pub(super) struct Problem<'a> {
    /// The local rows less `means`.
    pub(super) design: Design<'a>,
    /// Zeros if there is no intercept.
    pub(super) means: Vec<f64>,
    pub(super) has_intercept: bool,
    pub(super) data: Data<'a>,
    pub(super) family: &'a Family,
    pub(super) penalty: Penalty<'a>,
    /// Taken off a Gaussian response, so that a large mean costs the residuals no digits.
    origin: f64,
    /// The size of a notable change in η. A log or a logit has no units, but a response may.
    pub(super) unit: f64,
    /// The coefficients, then the intercept.
    pub(super) start: Vec<f64>,
}

/// What each local row has beside X.
pub(super) struct Data<'a> {
    /// A Gaussian's has the origin and the offset taken off.
    response: Cow<'a, [f64]>,
    pub(super) prior: Weights<'a>,
    has_prior: bool,
    offset: Option<Cow<'a, [f64]>>,
}

impl<'a> Problem<'a> {
    /// It calls hooks.
    pub(super) fn new(
        options: &'a Glm,
        design: &'a impl DesignMatrix,
        response: &'a Operand<f64>,
    ) -> Result<Self> {
        let (family, has_intercept, p) =
            (&options.family, options.intercept, design.local().ncols());
        let penalty = options.penalty;
        check_penalty(&penalty, p)?;
        let given_start = options.start.as_ref().map(|start| {
            let names = ["the number of starting values", "the starting values"];
            finite_values(names, p + usize::from(has_intercept), start.operand())
        });
        let given_start = given_start.transpose()?;
        design.check_same("Glm::fit", || {
            let family = family.formula().on_device().unwrap_or(-1);
            let flags = [has_intercept, options.offset.is_some()].map(f64::from);
            let limits = [f64::from(family), options.max_steps as f64, options.tolerance];
            let start = given_start.iter().flat_map(|start| start.iter().copied());
            flags
                .into_iter()
                .chain(limits)
                .chain(start)
                .chain(penalty::entries(&penalty, p))
                .collect()
        })?;
        let mut data = Data::new(options, design, response)?;
        let (centred, means) = match has_intercept {
            true => Centring::new(design, &data.prior).map(|found| (found.design, found.means))?,
            false => (design.local().clone(), zeroed_vec(p)?),
        };

        let (origin, null_intercept) = match family {
            Family::Gaussian => (data.centre_response(design, has_intercept)?, 0.0),
            _ if has_intercept => (0.0, data.null_intercept(design, family)?),
            _ => (0.0, 0.0),
        };
        let unit = data.unit(design, family, null_intercept)?;
        let mut start = zeroed_vec(p + 1)?;
        start[p] = null_intercept;
        if let Some(given) = given_start {
            start[..p].copy_from_slice(&given[..p]);
            start[p] =
                given.get(p).map_or(0.0, |intercept| intercept - origin + dot(&means, &given));
        }
        Ok(Self {
            design: centred,
            means,
            has_intercept,
            data,
            family,
            penalty,
            origin,
            unit,
            start,
        })
    }

    /// The coefficients and the intercept of the caller's columns.
    pub(super) fn uncentred(&self, parameters: &[f64]) -> Vec<f64> {
        let p = self.means.len();
        let mut uncentred = parameters.to_vec();
        if self.has_intercept {
            uncentred[p] = parameters[p] - dot(&self.means, parameters) + self.origin;
        }
        uncentred
    }
}

/// An offset for each of `rows` rows.
pub(super) fn checked_offset<'v>(rows: usize, offset: &'v Operand<f64>) -> Result<Cow<'v, [f64]>> {
    finite_values(["the length of the offset", "the offset"], rows, offset)
}

impl<'a> Data<'a> {
    fn new(options: &'a Glm, design: &impl DesignMatrix, y: &'a Operand<f64>) -> Result<Self> {
        let n = design.local().nrows();
        let response = checked_response(n, y)?;
        let refusal = |(index, &y): (usize, &f64)| Some((index, y, options.family.refusal(y)?));
        if let Some((index, y, allowed)) = response.iter().enumerate().find_map(refusal) {
            let reason = format!("{y:?}; it must be {allowed}");
            return Err(invalid_entry("response", Place::Index(index), reason));
        }
        let offset = options.offset.as_ref().map(|offset| checked_offset(n, offset.operand()));
        let (offset, prior) =
            (offset.transpose()?, Weights::new(design, options.weights.as_ref())?);
        Ok(Self { response, prior, has_prior: options.weights.is_some(), offset })
    }

    /// The response, the prior weight and the offset.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> (f64, f64, f64) {
        let offset = self.offset.as_ref().map_or(0.0, |offset| offset[row]);
        (self.response[row], self.prior.values[row], offset)
    }

    /// Those of [`Self::row`] that the device needs.
    pub(super) fn vectors(&self) -> [Option<&[f64]>; 3] {
        let prior = self.has_prior.then_some(&*self.prior.values);
        [Some(&self.response), prior, self.offset.as_deref()]
    }

    /// The weighted means of `terms(y, offset)` over all processes.
    fn means<const N: usize>(
        &self,
        design: &impl DesignMatrix,
        terms: impl Fn(f64, f64) -> [f64; N],
    ) -> Result<[f64; N]> {
        let mut sums = [0.0; N];
        for (y, prior, offset) in (0..self.response.len()).map(|row| self.row(row)) {
            if prior > 0.0 {
                sums.iter_mut().zip(terms(y, offset)).for_each(|(sum, term)| *sum += prior * term);
            }
        }
        let sums = design.sum(sums.to_vec())?;
        Ok(std::array::from_fn(|index| sums[index] / self.prior.sum))
    }

    /// Takes the offset off a Gaussian response, and with an intercept the mean, which it returns.
    fn centre_response(&mut self, design: &impl DesignMatrix, has_intercept: bool) -> Result<f64> {
        let mut centred = zeroed_vec(self.response.len())?;
        for (row, centred) in centred.iter_mut().enumerate() {
            let (y, prior, offset) = self.row(row);
            *centred = if prior > 0.0 { y - offset } else { 0.0 };
        }
        if !centred.iter().all(|y: &f64| y.is_finite()) {
            return Err(non_finite("the response less the offset", None));
        }
        let origin = if has_intercept { mean(design, &self.prior, &centred)? } else { 0.0 };
        centred.iter_mut().for_each(|y| *y -= origin);
        (self.response, self.offset) = (centred.into(), None);
        Ok(origin)
    }

    /// The intercept that fits alone: exactly so for a log link or without an offset.
    fn null_intercept(&self, design: &impl DesignMatrix, family: &Family) -> Result<f64> {
        let [mut mean, centre] = self.means(design, |y, offset| [y, offset])?;
        if self.offset.is_some() && matches!(family, Family::Poisson) {
            mean /= self.means(design, |_, offset| [(offset - centre).exp()])?[0];
        } else if self.offset.is_some() && matches!(family, Family::Gamma) {
            [mean] = self.means(design, |y, offset| [y * (centre - offset).exp()])?;
        }
        // It is infinite if every response is at one edge. The steps then find the separation.
        let link =
            || Ok(vec![Some(family.link(mean)).filter(|eta| eta.is_finite()).unwrap_or(0.0)]);
        Ok(design.broadcast(link)?[0] - centre)
    }

    /// The size of the null model's residuals on the scale of η, where that has units.
    fn unit(&self, design: &impl DesignMatrix, family: &Family, intercept: f64) -> Result<f64> {
        let unit = match family {
            Family::Gaussian => self.means(design, |y, _| [y.abs()])?[0],
            Family::Custom(family) => {
                let [score, weight] = self.means(design, |y, offset| {
                    let terms = family.terms(y, intercept + offset);
                    [terms.score.abs(), terms.weight]
                })?;
                score / weight
            }
            _ => 1.0,
        };
        Ok(if unit.is_normal() { unit } else { 1.0 })
    }
}
