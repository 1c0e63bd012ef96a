//! A model under an elastic net, by the proximal Newton method.
//!
//! Each step takes the true gradient from a sweep, and minimises on a Gram that may be from an earlier
//! point, or an earlier λ. That is formed anew only when the steps stop shrinking fast.

use super::coordinate_descent::Quadratic;
use super::frame::Frame;
use super::map::{Curvature, GlmMap, Measures};
use super::newton::Limits;
use super::problem::Problem;
use super::search::{NOISE, SHORT};
use super::settings::{Sample, Settings};
use super::size::{MAX_TURNS, better_size};
use super::walker::blame_start;
use crate::data::penalty::dot;
use crate::family::{Distribution, Formula};
use crate::{Error, Family, Penalty, Result};
use faer::Mat;
use gramlin_core::internal::no_convergence_because;
use gramlin_linalg_gpu::internal::{
    Hessian, NewtonTerms, SweepRoom, Totals, Wants, factor_on_host, mirror_lower,
};

/// After a step this long, the weights have changed too much for the old Gram.
const LONG: f64 = 0.3;
const MAX_HALVINGS: i32 = 60;

/// The state of a path. Parameters are the coefficients and then the intercept of the centred columns.
pub(crate) struct Descent<'a> {
    problem: &'a Problem<'a>,
    frame: Frame<'a>,
    room: SweepRoom,
    limits: Limits,
    /// A negative binomial's, if it is estimated.
    size: Option<f64>,
    /// Where the latest sweep was, and what it found.
    at: Vec<f64>,
    totals: Totals,
    curved: Curved,
    /// The latest solution, which no sweep may have visited.
    latest: Vec<f64>,
    /// Whether Fisher's weights have been slow, so that Newton's are worth a try.
    tries_newton: bool,
    /// Whether the latest step had to be halved to keep the means in range.
    is_at_edge: bool,
}

/// The Hessian, with any intercept eliminated.
#[derive(Default)]
struct Curved {
    gram: Option<Mat<f64>>,
    centre: Vec<f64>,
    weight: f64,
    is_fresh: bool,
}

impl<'a> Descent<'a> {
    /// Lends `work` a descent at the settings' start. Their penalty is ignored. With `size`, that is
    /// estimated from this start.
    pub(crate) fn with<R>(
        settings: &Settings,
        sample: Sample,
        (limits, size): (Limits, Option<f64>),
        work: impl FnOnce(&mut Descent) -> Result<R>,
    ) -> Result<R> {
        // Any penalty lets the columns outnumber the rows.
        let settings = Settings { penalty: Penalty::Ridge(1.0), ..settings.clone() };
        let problem = &Problem::new(&settings, sample, None)?;
        let (frame, at) = (
            Frame::new(problem.centred(), problem.has_intercept, problem.penalties.clone())?,
            problem.start.clone(),
        );
        let (room, totals) = (SweepRoom::default(), Totals::new(Default::default(), &[], &[]));
        let mut descent = Descent {
            problem,
            frame,
            room,
            limits,
            size,
            latest: at.clone(),
            at,
            totals,
            curved: Curved::default(),
            tries_newton: false,
            is_at_edge: false,
        };
        descent.refresh()?;
        work(&mut descent)
    }

    /// The slope of the deviance in each coefficient at the latest sweep, with its sign changed.
    pub(crate) fn slopes(&self) -> Vec<f64> {
        self.gradient().iter().map(|entry| 2.0 * entry).collect()
    }

    /// With any size that has been estimated.
    pub(crate) fn family(&self) -> Family {
        self.size.map_or_else(
            || self.problem.settings.family.clone(),
            |size| Family::NegativeBinomial(Some(size)),
        )
    }

    /// The caller's coefficients and intercept, and the deviance, under Σ aⱼ|βⱼ| + Σ rⱼβⱼ² for the `net` [a, r].
    pub(crate) fn solve(&mut self, net: [&[f64]; 2]) -> Result<(Vec<f64>, f64)> {
        for _ in 0..MAX_TURNS {
            let deviance = self.descend(net)?;
            let better = |size| {
                better_size(
                    self.frame.design,
                    self.formula(),
                    (&self.problem.data, self.frame.predictors(&self.latest)?),
                    size,
                )
            };
            let Some(size) = self.size.map(better).transpose()?.flatten() else {
                return Ok((self.problem.uncentred(&self.latest, &self.frame.shift()), deviance));
            };
            (self.size, self.at) = (Some(size), self.latest.clone());
            self.refresh()?;
        }
        Err(no_convergence_because("the lasso", "the negative binomial's size did not settle"))
    }

    fn formula(&self) -> Formula<'a> {
        match self.family().formula(self.problem.settings.link) {
            Formula::BuiltIn(pair) => Formula::BuiltIn(pair),
            Formula::Custom(_) => self.problem.formula,
        }
    }

    fn gradient(&self) -> Vec<f64> {
        let score = self.totals.scalars().score;
        self.totals
            .gradient()
            .iter()
            .zip(&self.curved.centre)
            .map(|(own, centre)| own - score * centre)
            .collect()
    }

    /// The totals at `point`, unless they overflow. With `forms_gram`, it replaces the Hessian.
    fn sweep(&mut self, point: &[f64], forms_gram: bool) -> Result<Option<Totals>> {
        if self.formula().is_convex() {
            return self.sweep_with(Curvature::Observed, point, forms_gram);
        }
        if forms_gram && self.tries_newton {
            let totals = self.sweep_with(Curvature::Observed, point, true)?;
            if totals.is_none() || self.is_definite()? {
                return Ok(totals);
            }
        }
        self.sweep_with(Curvature::Expected, point, forms_gram)
    }

    fn is_definite(&self) -> Result<bool> {
        let (design, Some(gram)) = (self.frame.design, &self.curved.gram) else { return Ok(false) };
        let rounding = Vec::from_iter(
            (0..gram.nrows()).map(|j| 1e-10 * gram[(j, j)].abs() + f64::MIN_POSITIVE),
        );
        let factors = || match factor_on_host(
            design.local().executor(),
            gram.as_ref(),
            &Penalty::Diagonal(&rounding),
        ) {
            Err(Error::NotPositiveDefinite { .. }) => Ok(Vec::new()),
            factor => factor.map(|_| vec![1.0]),
        };
        Ok(self.curved.weight > 0.0 && !design.broadcast(factors)?.is_empty())
    }

    fn sweep_with(
        &mut self,
        curvature: Curvature,
        point: &[f64],
        forms_gram: bool,
    ) -> Result<Option<Totals>> {
        let (Problem { data, unit, has_intercept, .. }, formula, p) =
            (self.problem, self.formula(), point.len() - 1);
        let map = GlmMap {
            data,
            formula,
            unit: *unit,
            curvature,
            intercept: point[p],
            intercept_step: 0.0,
        };
        let (wants, zeros) =
            (if forms_gram { Wants::Gram } else { Wants::Totals }, &vec![0.0; p + 1]);
        let found = self.frame.evaluate(&map, [point, zeros], wants, &mut self.room)?;
        let totals = Some(found.totals).filter(Totals::is_finite);
        self.curved.is_fresh = false;
        if let (Hessian::Gram(mut gram), Some(totals)) = (found.hessian, &totals) {
            totals.reduce(
                NewtonTerms {
                    penalty: Penalty::None,
                    pull: &zeros[..p],
                    has_intercept: *has_intercept,
                },
                &mut gram,
            );
            mirror_lower(gram.as_mut());
            let (centre, weight) = (totals.centre(*has_intercept), totals.scalars().weight);
            self.curved = Curved {
                gram: Some(gram).filter(|gram| gram.is_all_finite()),
                centre,
                weight,
                is_fresh: true,
            };
        }
        Ok(totals)
    }

    fn refresh(&mut self) -> Result<()> {
        self.totals =
            self.sweep(&self.at.clone(), true)?.ok_or_else(|| blame_start(self.problem))?;
        Ok(())
    }

    /// The optimum of the quadratic model at the latest sweep, δᵀHδ for the way there, and whether H may
    /// be ill-conditioned.
    fn minimise_model(&self, net: [&[f64]; 2]) -> Result<(Vec<f64>, f64, bool)> {
        let (Curved { gram, centre, weight, .. }, p) = (&self.curved, self.at.len() - 1);
        let gram = gram.as_ref().ok_or_else(|| blame_start(self.problem))?;
        let mut found = self.frame.design.broadcast(|| {
            let gradient = self.gradient();
            let mut model = Quadratic {
                gram,
                net,
                coefficients: self.at[..p].to_vec(),
                residual: gradient.clone(),
            };
            (0..p).for_each(|j| model.set(j, self.latest[j]));
            let was_hard = model.minimise(
                self.frame.design.local().executor(),
                1e-14 * self.problem.unit * weight.sqrt(),
            )?;
            let step = Vec::from_iter((0..p).map(|j| model.coefficients[j] - self.at[j]));
            let own =
                if self.problem.has_intercept { self.totals.scalars().score / weight } else { 0.0 };
            let square = (0..p).map(|j| step[j] * (gradient[j] - model.residual[j])).sum::<f64>()
                + weight * own * own;
            let tail = [self.at[p] + own - dot(centre, &step), square.abs(), f64::from(was_hard)];
            Ok([&model.coefficients[..], &tail].concat())
        })?;
        let tail = found.split_off(p + 1);
        Ok((found, tail[0], tail[1] > 0.0))
    }

    /// Makes `latest` the optimum, and gives its deviance.
    fn descend(&mut self, net: [&[f64]; 2]) -> Result<f64> {
        let (p, is_quadratic) = (self.at.len() - 1, self.formula().is(Distribution::Gaussian));
        // The wider the design, the more sweeps a Gram is worth.
        let slow = (p as f64 / 2000.0).clamp(0.05, 0.5);
        let mut before = None;
        for _ in 0..self.limits.max_steps {
            let (target, square, was_hard) = self.minimise_model(net)?;
            let step = Vec::from_iter(target.iter().zip(&self.at).map(|(to, from)| to - from));
            let here = Measures::of(&self.totals);
            let deviance = here.deviance
                - 2.0 * (dot(self.totals.gradient(), &step) + here.score * step[p])
                + square;
            let length = (square / self.curved.weight).sqrt() / self.problem.unit;
            let shrinks = before.map(|before: f64| length / before);
            self.latest = target;
            let is_exact = is_quadratic && !was_hard && deviance > 1e-6 * here.deviance;
            let is_settled = shrinks.is_some_and(|ratio| match ratio < 0.5 {
                true => length <= SHORT && length * ratio <= self.limits.tolerance,
                false => length <= NOISE && (self.curved.is_fresh || is_quadratic),
            });
            if is_exact || is_settled || length <= self.limits.tolerance.min(SHORT) {
                return self.edge_error().map_or(Ok(deviance.max(0.0)), Err);
            }
            self.tries_newton |= self.curved.is_fresh && shrinks.is_some_and(|ratio| ratio > 0.3);
            let forms_gram =
                !is_quadratic && (length > LONG || shrinks.is_some_and(|ratio| ratio > slow));
            before = self.follow(net, (&step, length), forms_gram)?.then_some(length);
        }
        Err(self.failure("it ran out of steps"))
    }

    fn failure(&self, reason: &str) -> Error {
        self.edge_error().unwrap_or_else(|| no_convergence_because("the lasso", reason))
    }

    fn edge_error(&self) -> Option<Error> {
        let has_edge =
            matches!(self.formula(), Formula::BuiltIn(pair) if !pair.bounds().is_empty());
        let edge =
            "it has a mean on the edge of its range; use a larger λ, or the family's default link";
        (has_edge && self.is_at_edge).then(|| no_convergence_because("the lasso", edge))
    }

    /// Moves along the `step` to `latest`, halving it until it gains. True if it was taken whole.
    fn follow(
        &mut self,
        [absolute, ridge]: [&[f64]; 2],
        (step, length): (&[f64], f64),
        forms_gram: bool,
    ) -> Result<bool> {
        let objective = |point: &[f64], totals: &Totals| {
            let terms = absolute
                .iter()
                .zip(ridge)
                .zip(point)
                .map(|((a, r), beta)| a * beta.abs() + r * beta * beta);
            Measures::of(totals).deviance + terms.sum::<f64>()
        };
        let bound = objective(&self.at, &self.totals) * (1.0 + 1e-13);
        for halvings in 0..MAX_HALVINGS {
            let share = 0.5_f64.powi(halvings);
            let point = match halvings {
                0 => self.latest.clone(),
                _ => self.at.iter().zip(step).map(|(from, step)| from + share * step).collect(),
            };
            // The deviance's rounding drowns the gain of a very short step.
            let gains =
                |totals: &Totals| objective(&point, totals) <= bound || length <= 10.0 * NOISE;
            let totals = self.sweep(&point, forms_gram && halvings == 0)?;
            self.is_at_edge = totals.is_none() || (self.is_at_edge && halvings > 0);
            if let Some(totals) = totals.filter(gains) {
                (self.at, self.totals) = (point, totals);
                return if halvings == 0 { Ok(true) } else { self.refresh().map(|()| false) };
            }
        }
        Err(self.failure("no step lowered the penalised deviance"))
    }
}
