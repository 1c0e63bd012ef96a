//! What is kept of a fit that has converged.

use super::absorbed::Absorbed;
use super::chart::Chart;
use super::conditioning::WELL_CONDITIONED;
use super::eliminated::Eliminated;
use super::frame::Frame;
use super::map::{Curvature, Measures};
use super::system::Factored;
use super::walker::{USABLE, Walker};
use super::whole::{Centre, Whole};
use crate::data::penalty::{self, OwnedPenalty};
use crate::data::rows::LEAST_NORM;
use crate::inference::triangle::column_norms;
use crate::{CholeskyFactor, DeviceVector, Family, Result};
use faer::Mat;
use gramlin_core::internal::non_finite;
use gramlin_linalg_gpu::internal::{
    Operations, Sharded, copy_of, factor_from_lower, factor_in_basis, implicit_factor,
};
use std::sync::{Arc, OnceLock};

pub(crate) struct Optimum {
    /// The coefficients, then the intercept.
    pub(crate) parameters: Vec<f64>,
    pub(crate) has_intercept: bool,
    /// With any size that was estimated.
    pub(crate) family: Family,
    /// The frame's parameters, and what was taken off the response.
    pub(super) point: (Vec<f64>, f64),
    pub(crate) deviance: f64,
    pub(crate) pearson: f64,
    pub(crate) steps: usize,
    /// Fisher's working weights of the local rows.
    pub(crate) weights: DeviceVector,
    /// Of H with any intercept eliminated, for the design's columns.
    pub(crate) factor: CholeskyFactor,
    /// With the intercept's share.
    pub(crate) log_det: f64,
    inverse: Inverse,
}

enum Inverse {
    Whole(Box<Whole>),
    Eliminated(Arc<Eliminated>),
}

impl Optimum {
    /// `factored` is the walker's Hessian. `None` if Fisher's is too ill-conditioned to trust.
    pub(super) fn new(
        walker: &mut Walker,
        factored: Factored,
        steps: usize,
    ) -> Result<Option<Self>> {
        let problem = walker.problem;
        let mut factored = Some(factored);
        if walker.curvature == Curvature::Observed && !problem.formula.is_canonical() {
            drop(factored);
            walker.stand_at(walker.point.clone(), Curvature::Expected)?;
            factored = walker.factor()?.filter(|found| found.amplification <= WELL_CONDITIONED);
            if factored.is_none() {
                walker.condition()?;
                factored = walker.factor()?;
            }
        }
        let Some(factored) = factored.filter(|found| found.amplification <= USABLE) else {
            return Ok(None);
        };
        if factored.norms.iter().any(|&norm| norm < LEAST_NORM) {
            walker.check_rank()?;
        }
        let (parameters, weights) = (walker.parameters(), walker.take_weights()?);
        if !parameters.iter().all(|parameter| parameter.is_finite()) {
            return Err(non_finite("the coefficients or the intercept", None));
        }

        let (Measures { deviance, pearson, weight, .. }, has_intercept) =
            (Measures::of(&walker.here.totals), problem.has_intercept);
        let of_intercept = if has_intercept { weight.ln() } else { 0.0 };
        let mut log_det = factored.log_det + of_intercept;
        let (factor, inverse) = match walker.here.absorbed.take() {
            Some(absorbed) => {
                log_det = factored.log_det
                    + absorbed.log_det()
                    + if has_intercept { absorbed.weight.ln() } else { 0.0 };
                let eliminated = Arc::new(eliminated(walker, factored, absorbed)?);
                let factor = implicit_factor(
                    &eliminated.executor,
                    eliminated.clone(),
                    parameters.len() - 1,
                    log_det - of_intercept,
                );
                (factor, Inverse::Eliminated(eliminated))
            }
            None => whole(walker, factored)
                .map(|(factor, whole)| (factor, Inverse::Whole(Box::new(whole))))?,
        };
        Ok(Some(Self {
            parameters,
            has_intercept,
            family: problem.settings.family.clone(),
            point: (std::mem::take(&mut walker.point.parameters), problem.origin),
            deviance,
            pearson,
            steps,
            weights,
            factor,
            log_det,
            inverse,
        }))
    }

    pub(super) fn chart(&self) -> &Chart {
        match &self.inverse {
            Inverse::Whole(whole) => &whole.chart,
            Inverse::Eliminated(eliminated) => &eliminated.chart,
        }
    }

    /// The z of H⁻¹ = Σ zzᵀ + D⁻¹, in the frame's parameters, and D⁻¹ for any levels.
    pub(super) fn inverse_root(&self) -> Result<(Vec<Vec<f64>>, &[f64])> {
        Ok(match &self.inverse {
            Inverse::Whole(whole) => (whole.directions()?, &[]),
            Inverse::Eliminated(eliminated) => {
                (eliminated.directions().collect::<Result<_>>()?, &eliminated.absorbed.inverses)
            }
        })
    }

    /// Lends `work` the fit's frame on the rows of `design`. It is collective.
    pub(super) fn with_frame<R>(
        &self,
        design: Sharded,
        work: impl FnOnce(&Frame) -> Result<R>,
    ) -> Result<R> {
        match &self.inverse {
            Inverse::Whole(whole) => whole.with_frame(design, work),
            Inverse::Eliminated(eliminated) => eliminated.with_frame(design, work),
        }
    }

    /// η for the local rows that were fitted, with no offset and with all the digits that the fit had.
    pub(crate) fn predictors(&self, design: Sharded) -> Result<Vec<f64>> {
        let (parameters, origin) = &self.point;
        let mut predictors = self.with_frame(design, |frame| frame.predictors(parameters))?;
        predictors.iter_mut().for_each(|eta| *eta += origin);
        Ok(predictors)
    }

    /// trace(H⁻¹S).
    pub(crate) fn shrinkage(&self) -> f64 {
        match &self.inverse {
            Inverse::Whole(whole) => whole.shrinkage,
            Inverse::Eliminated(eliminated) => eliminated.shrinkage(),
        }
    }

    /// `dispersion`·H⁻¹, exactly symmetric, with any intercept last.
    pub(crate) fn covariance(&self, dispersion: f64) -> Result<Mat<f64>> {
        match &self.inverse {
            Inverse::Whole(whole) => whole.precision().covariance(dispersion),
            Inverse::Eliminated(eliminated) => eliminated.covariance(dispersion),
        }
    }

    pub(crate) fn standard_errors(&self, dispersion: f64) -> Result<Vec<f64>> {
        match &self.inverse {
            Inverse::Whole(whole) => whole.precision().standard_errors(dispersion),
            Inverse::Eliminated(eliminated) => eliminated.standard_errors(dispersion),
        }
    }

    /// Hⱼⱼ·(H⁻¹)ⱼⱼ for each centred column. It is NaN if memory runs out.
    pub(crate) fn inflation(&self) -> Vec<f64> {
        match &self.inverse {
            Inverse::Whole(whole) => whole.inflation(),
            Inverse::Eliminated(eliminated) => {
                eliminated.inflation().unwrap_or_else(|_| vec![f64::NAN; self.factor.order()])
            }
        }
    }

    /// xᵀH⁻¹x for each row x of a `design` with the fit's columns, and a 1 for any intercept.
    pub(crate) fn spreads(&self, design: &dyn Operations) -> Result<Vec<f64>> {
        match &self.inverse {
            Inverse::Whole(whole) => whole.spreads(design, &self.factor),
            Inverse::Eliminated(eliminated) => eliminated.spreads(design),
        }
    }
}

fn take_chart(walker: &mut Walker) -> Chart {
    let (problem, frame) = (walker.problem, &mut walker.frame);
    let (order, given_shift) = (problem.order.clone(), problem.given_shift.clone());
    Chart {
        order,
        has_intercept: frame.has_intercept,
        shift: frame.shift(),
        given_shift,
        basis: frame.basis.take(),
    }
}

fn eliminated(walker: &mut Walker, factored: Factored, absorbed: Absorbed) -> Result<Eliminated> {
    let (problem, totals) = (walker.problem, &walker.here.totals);
    let (given, q, total) = (&problem.penalties, problem.columns(), totals.scalars().weight);
    let of_columns = walker
        .here
        .spreads
        .iter()
        .enumerate()
        .map(|(j, spread)| spread + penalty::entry(&given.columns, j, j));
    let about_mean =
        |weight: f64| if problem.has_intercept { weight * (1.0 - weight / total) } else { weight };
    let of_levels = totals.border()[q..]
        .iter()
        .zip(&*given.levels)
        .map(|(&weight, penalty)| about_mean(weight) + penalty);
    Ok(Eliminated {
        diagonal: problem.order.outward(&Vec::from_iter(of_columns.chain(of_levels))),
        executor: walker.frame.design.local().executor().clone(),
        chart: take_chart(walker),
        absorbed,
        upper: factored.upper,
        penalty: OwnedPenalty::of(&given.columns, q)?,
        level_penalties: given.levels.to_vec(),
        shrinkage: OnceLock::new(),
    })
}

fn whole(
    walker: &mut Walker,
    Factored { upper, resident, .. }: Factored,
) -> Result<(CholeskyFactor, Whole)> {
    let (problem, frame, totals) = (walker.problem, &walker.frame, &walker.here.totals);
    let (executor, p) = (frame.design.local().executor().clone(), upper.nrows());
    let on_host = || Ok(factor_from_lower(&executor, copy_of(upper.transpose())?));
    let mut shrinkage = 0.0;
    if !problem.penalties.are_zero(p) {
        shrinkage = frame.design.broadcast(|| {
            let (inverse, penalty): (Mat<f64>, _) = (on_host()?.inverse()?, frame.penalty());
            let entries = (0..p).flat_map(|j| (0..p).map(move |i| (i, j)));
            Ok(vec![entries.map(|(i, j)| inverse[(i, j)] * penalty::entry(&penalty, i, j)).sum()])
        })?[0];
    }
    let centre = frame.has_intercept.then(|| {
        let mut moved = frame.difference_in(&frame.shift(), &problem.given_shift);
        frame
            .basis
            .iter()
            .flat_map(|basis| basis.lifts())
            .for_each(|(j, lift)| moved[j] -= lift[0]);
        let in_frame = moved.iter().zip(totals.centre(true)).map(|(a, b)| a + b).collect();
        Centre {
            drift: walker.here.drift.clone(),
            weight: totals.scalars().weight,
            in_frame,
            of_frame: totals.centre(true),
        }
    });

    let (mut norms, chart) = ((column_norms(upper.as_ref()), true), take_chart(walker));
    let factor = match &chart.basis {
        None => resident.map_or_else(on_host, Ok)?,
        Some(basis) => {
            let lower = basis.lower_out(upper.transpose())?;
            if !basis.is_for_penalty {
                norms = (lower.row_iter().map(|row| row.norm_l2()).collect(), false);
            }
            factor_in_basis(
                &executor,
                lower,
                copy_of(basis.vectors())?,
                basis.exact().to_vec(),
                copy_of(upper.transpose())?,
            )
        }
    };
    Ok((factor, Whole { executor, chart, upper, centre, norms, shrinkage }))
}
