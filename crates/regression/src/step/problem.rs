//! A fit's checked data, and where it starts.

use super::chart::uncentred;
use super::frame::{Penalties, centred};
use super::settings::{Sample, Settings};
use crate::data::elimination::{Elimination, Order};
use crate::data::penalty::{check_semidefinite, dot};
use crate::data::rank::check_shape;
use crate::data::rows::{LEAST_NORM, OFFSET, RESPONSE, row_values, too_small};
use crate::family::{Distribution, Formula, Link, Pair};
use crate::{Penalty, Place, Result};
use gramlin_core::internal::{invalid_entry, non_finite, zeroed_vec};
use gramlin_linalg_gpu::internal::{Operations, Sharded, Weights};
use std::borrow::Cow;

/// The model is η = origin + intercept + offset + (x − shift)·β, for a row x as it is stored, plus the
/// effect of the row's level if a factor is eliminated. x is then the other columns.
pub(crate) struct Problem<'a> {
    design: Sharded<'a>,
    pub(super) order: Order,
    /// With an intercept, the local rows less their dense columns' means under the prior weights.
    centred: Box<dyn Operations + 'a>,
    /// The shift that the caller's design has.
    pub(super) given_shift: Vec<f64>,
    pub(super) has_intercept: bool,
    pub(super) data: Data<'a>,
    pub(super) formula: Formula<'a>,
    pub(super) penalties: Penalties<'a>,
    /// Taken off a Gaussian response, so that a large mean costs the residuals no digits.
    pub(super) origin: f64,
    /// The size of a notable change in η. A log or a logit has no units, but a response may.
    pub(super) unit: f64,
    /// The coefficients in the fit's order, then the intercept of the centred columns.
    pub(super) start: Vec<f64>,
    pub(super) settings: &'a Settings<'a>,
}

/// What each local row has beside X.
pub(crate) struct Data<'a> {
    /// A Gaussian's has the origin and the offset taken off.
    response: Cow<'a, [f64]>,
    pub(super) prior: Weights<'a>,
    has_prior: bool,
    /// Whether each response is 0 or 1.
    pub(super) is_binary: bool,
    offset: Option<Cow<'a, [f64]>>,
}

impl<'a> Problem<'a> {
    /// It is collective, and the settings have given their digest.
    pub(crate) fn new(
        settings: &'a Settings,
        sample: Sample<'a>,
        elimination: Option<&'a Elimination>,
    ) -> Result<Self> {
        let Settings { has_intercept, penalty, .. } = *settings;
        let (formula, design, local) = (settings.formula(), sample.design, sample.design.local());
        let p = local.ncols();
        let mut data = Data::new(settings, sample)?;
        if has_intercept {
            data.prior.check_any_positive()?;
        }
        check_shape(data.prior.count, p, has_intercept, &penalty)?;
        let (columns, penalties) = parted(design, elimination, penalty);
        check_semidefinite(design, &penalties.columns)?;
        let centred = centred_if(has_intercept, columns, &data.prior)
            .map_err(|error| local.mul(&vec![0.0; p]).err().unwrap_or(error))?;

        let (origin, null_intercept) = match formula.is(Distribution::Gaussian) {
            true => (data.centre_response(design, has_intercept)?, 0.0),
            false if has_intercept => (0.0, data.null_intercept(design, formula)?),
            false => (0.0, 0.0),
        };
        let unit = data.unit(design, formula, null_intercept)?;
        let (order, given_shift) =
            (Order::of(&*centred), local.shift().map_or_else(|| vec![0.0; p], <[f64]>::to_vec));
        let mut start = zeroed_vec(order.others + order.count)?;
        match settings.checked_start(p)? {
            Some(given) => {
                start[..order.others]
                    .copy_from_slice(centred.shift().unwrap_or(&vec![0.0; order.others]));
                let means: Vec<f64> = order
                    .outward(&start)
                    .iter()
                    .zip(&given_shift)
                    .map(|(own, given)| own - given)
                    .collect();
                start = order.inward(&given);
                start.push(
                    given.get(p).map_or(0.0, |intercept| intercept - origin + dot(&means, &given)),
                );
            }
            None => start.push(null_intercept),
        }
        let mut problem = Self {
            design,
            order,
            centred,
            given_shift,
            has_intercept,
            data,
            formula,
            penalties,
            origin,
            unit,
            start,
            settings,
        };
        if settings.start.is_none() && !formula.is(Distribution::Gaussian) {
            problem.start_levels()?;
        }
        Ok(problem)
    }

    /// Starts each level near its own mean, since from afar Newton's method would move it by 1 a step.
    fn start_levels(&mut self) -> Result<()> {
        let Some(levels) = self.centred.levels() else { return Ok(()) };
        let mut sums = zeroed_vec::<[f64; 3]>(levels.count)?;
        for (row, &code) in levels.codes.iter().enumerate() {
            let (y, prior, offset) = self.data.row(row);
            if prior > 0.0 {
                let sums = &mut sums[code as usize];
                *sums = [sums[0] + prior, sums[1] + prior * y, sums[2] + prior * offset];
            }
        }
        let sums = self.design.sum(sums.into_flattened())?;
        let (sums, total, count) =
            (sums.as_chunks::<3>().0, self.data.prior.sum, self.data.prior.count);
        let (mean, half_row) =
            (sums.iter().map(|sums| sums[1]).sum::<f64>() / total, 0.5 * total / count as f64);
        let (formula, penalties) = (self.formula, &self.penalties.levels);
        let target = |[weight, response, offset]: [f64; 3]| {
            Some(formula.link((response + half_row * mean) / (weight + half_row)) - offset / weight)
                .filter(|eta| eta.is_finite())
        };
        let null_intercept = self.start[self.start.len() - 1];
        let tail = self.design.broadcast(|| {
            let follows_reference = self.has_intercept
                && penalties.iter().all(|&level| level == 0.0 || level.is_infinite());
            let intercept = levels
                .reference
                .filter(|_| follows_reference)
                .and_then(|level| target(sums[level]))
                .unwrap_or(null_intercept);
            let information = formula.terms(mean, formula.link(mean)).expected;
            let effect = |(&sums, penalty): (&[f64; 3], &f64)| {
                let share = 1.0 / (1.0 + penalty / (sums[0] * information));
                target(sums)
                    .map(|eta| share * (eta - intercept))
                    .filter(|effect| effect.is_finite())
                    .unwrap_or(0.0)
            };
            Ok(sums.iter().zip(&**penalties).map(effect).chain([intercept]).collect())
        })?;
        self.start[self.order.others..].copy_from_slice(&tail);
        Ok(())
    }

    /// Those that are not eliminated.
    pub(super) fn columns(&self) -> usize {
        self.order.others
    }

    /// A product names a NaN or an infinity in X.
    pub(super) fn check_design(&self) -> Result<()> {
        self.design.local().mul(&vec![0.0; self.given_shift.len()]).map(drop)
    }

    pub(super) fn centred(&self) -> Sharded<'_> {
        self.design.over(&*self.centred)
    }

    /// The caller's coefficients and intercept, from `plain` parameters of the columns less `shift`.
    pub(super) fn uncentred(&self, plain: &[f64], shift: &[f64]) -> Vec<f64> {
        uncentred((&self.order, self.has_intercept), [shift, &self.given_shift], plain, self.origin)
    }

    /// Whether our own start may be far from some rows' responses, because they have offsets, or out of
    /// the family's range.
    pub(super) fn may_start_badly(&self) -> bool {
        let has_other_link =
            matches!(self.formula, Formula::BuiltIn(_)) && !self.formula.has_own_link();
        (self.data.offset.is_some() || has_other_link) && self.settings.start.is_none()
    }

    /// For each row, the η of a mean half way from its response to that of all rows, less its offset.
    pub(super) fn linked_responses(&self) -> Result<Vec<f64>> {
        let [mean] = self.data.means(self.design, |y, _| [y])?;
        let mut linked = zeroed_vec(self.data.response.len())?;
        for (row, linked) in linked.iter_mut().enumerate() {
            let (y, prior, offset) = self.data.row(row);
            let eta = if prior > 0.0 { self.formula.link(0.5 * (y + mean)) } else { offset };
            *linked = if eta.is_finite() { eta } else { 0.0 } - offset;
        }
        Ok(linked)
    }
}

/// The columns that are not eliminated, and the penalty on those and on the levels.
pub(super) fn parted<'a>(
    design: Sharded<'a>,
    elimination: Option<&'a Elimination>,
    penalty: Penalty<'a>,
) -> (Sharded<'a>, Penalties<'a>) {
    let Some(parted) = elimination else {
        return (design, Penalties { columns: penalty, levels: Vec::new().into() });
    };
    let levels = (&*parted.level_penalties).into();
    (design.over(&parted.others), Penalties { columns: parted.penalty.borrowed(), levels })
}

/// With an intercept, the local rows less their dense columns' means. Otherwise they are as they were.
pub(super) fn centred_if<'a>(
    has_intercept: bool,
    design: Sharded<'a>,
    weights: &Weights,
) -> Result<Box<dyn Operations + 'a>> {
    match has_intercept {
        true => centred(design, weights),
        false => design.local().with_shift(design.local().shift()),
    }
}

impl<'a> Data<'a> {
    pub(crate) fn new(settings: &'a Settings, sample: Sample<'a>) -> Result<Self> {
        let (prior, formula) = (sample.prior.borrowed(), settings.formula());
        let response = row_values(RESPONSE, &prior.values, sample.response)?;
        let counted = response.iter().enumerate().filter(|&(row, _)| prior.values[row] > 0.0);
        let refusal = |(index, &y): (usize, &f64)| Some((index, y, formula.refusal(y)?));
        if let Some((index, y, allowed)) = counted.into_iter().find_map(refusal) {
            let reason = format!("{y:?}; it must be {allowed}");
            return Err(invalid_entry("response", Place::Index(index), reason));
        }
        let offset = settings
            .offset
            .as_ref()
            .map(|offset| row_values(OFFSET, &prior.values, offset.operand()));
        let has_prior = settings.weights.is_some()
            || prior.values.iter().fold(false, |any, &weight| any | (weight != 1.0));
        let is_binary = formula.is(Distribution::Binomial)
            && response.iter().fold(true, |all, &y| all & ((y == 0.0) | (y == 1.0)));
        Ok(Self { response, is_binary, offset: offset.transpose()?, prior, has_prior })
    }

    /// The response, the prior weight and the offset.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> (f64, f64, f64) {
        let offset = self.offset.as_ref().map_or(0.0, |offset| offset[row]);
        (self.response[row], self.prior.values[row], offset)
    }

    /// Those of [`Self::row`] that the fit was given.
    pub(super) fn vectors(&self) -> [Option<&[f64]>; 3] {
        let prior = self.has_prior.then_some(&*self.prior.values);
        [Some(&self.response), prior, self.offset.as_deref()]
    }

    /// The weighted means of `terms(y, offset)` over all processes.
    fn means<const N: usize>(
        &self,
        design: Sharded,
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
    fn centre_response(&mut self, design: Sharded, has_intercept: bool) -> Result<f64> {
        let mut centred = zeroed_vec(self.response.len())?;
        for (row, centred) in centred.iter_mut().enumerate() {
            let (y, prior, offset) = self.row(row);
            *centred = if prior > 0.0 { y - offset } else { 0.0 };
        }
        if !centred.iter().all(|y: &f64| y.is_finite()) {
            return Err(non_finite("the response less the offset", None));
        }
        let origin = if has_intercept { design.mean(&self.prior, &centred)? } else { 0.0 };
        centred.iter_mut().for_each(|y| *y -= origin);
        (self.response, self.offset) = (centred.into(), None);
        Ok(origin)
    }

    /// The intercept that fits alone: exactly so for a Poisson or gamma fit, or without an offset.
    fn null_intercept(&self, design: Sharded, formula: Formula) -> Result<f64> {
        let [mut mean, centre] = self.means(design, |y, offset| [y, offset])?;
        if self.offset.is_some() && formula.is(Distribution::Gamma) {
            [mean] = self.means(design, |y, offset| [y * (centre - offset).exp()])?;
        } else if self.offset.is_some()
            && matches!(formula, Formula::BuiltIn(Pair { link: Link::Log, .. }))
        {
            mean /= self.means(design, |_, offset| [(offset - centre).exp()])?[0];
        }
        // It is infinite if every response is at one edge. The steps then find the separation.
        let link =
            || Ok(vec![Some(formula.link(mean)).filter(|eta| eta.is_finite()).unwrap_or(0.0)]);
        Ok(design.broadcast(link)?[0] - centre)
    }

    /// The size of the null model's residuals on the scale of η, where that has units.
    fn unit(&self, design: Sharded, formula: Formula, intercept: f64) -> Result<f64> {
        if !formula.has_units() {
            return Ok(1.0);
        }
        let [score, weight] = self.means(design, |y, offset| {
            let terms = formula.terms(y, intercept + offset);
            [terms.score.abs(), terms.expected]
        })?;
        // Then the deviance underflows, and with it the dispersion.
        if score > 0.0 && score / weight.sqrt() * self.prior.sum.sqrt() < LEAST_NORM {
            return Err(too_small("the response"));
        }
        Ok(Some(score / weight).filter(|unit| unit.is_normal()).unwrap_or(1.0))
    }
}
