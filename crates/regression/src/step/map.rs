//! What a GLM makes of each row in a sweep. kernels/regression/glm_map.cuh has the device's copy.

use super::problem::Data;
use crate::family::{Distribution, Formula, Math, Pair, Terms};
use bytemuck::{Pod, Zeroable};
use gramlin_device_runtime::internal::Ptx;
use gramlin_linalg_gpu::internal::{
    DeviceMap, RowMap, Scalars, SweepModules, Totals, pieces, prefetch_after,
};
use pulp::{Arch, Simd, WithSimd};
use std::ops::Range;

// Each width is a module of its own, so that the driver compiles only what a program uses.
macro_rules! narrow {
    ($card:literal: $($edge:literal)+) => {
        [$(Ptx::new(
            concat!("glm_", $edge, "_", $card),
            include_str!(concat!("../../ptx/glm_", $edge, "_", $card, ".ptx")),
        )),+]
    };
}

static MODULES: SweepModules = SweepModules {
    pass: Ptx::new("glm", include_str!("../../ptx/glm.ptx")),
    narrow_sm80: narrow!("sm80": 8 16 24 32 40 48 56 64),
    narrow_sm90: narrow!("sm90": 16 32 48 64),
};

/// A sweep's scalars: sums and maxima over the rows of positive prior weight.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Measures {
    pub(super) deviance: f64,
    pub(super) pearson: f64,
    /// The intercept's entry of the gradient.
    pub(super) score: f64,
    /// The intercept's entry of the Hessian.
    pub(super) weight: f64,
    /// The largest |Δη| / (unit + |η|) of the step.
    pub(super) change: f64,
    /// The largest |Δη|.
    pub(super) longest: f64,
    /// The same, but for rows that moved towards an infinite η that would fit them exactly.
    pub(super) against: f64,
}

impl Measures {
    pub(super) fn of(totals: &Totals) -> Self {
        bytemuck::cast(totals.scalars())
    }
}

/// Which working weights a sweep takes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Curvature {
    /// Newton's, with which the steps converge fast.
    Observed,
    /// Fisher's, which are never negative and define the covariance.
    Expected,
}

#[derive(Clone, Copy)]
pub(super) struct GlmMap<'a> {
    pub(super) data: &'a Data<'a>,
    pub(super) formula: Formula<'a>,
    pub(super) unit: f64,
    pub(super) curvature: Curvature,
    pub(super) intercept: f64,
    pub(super) intercept_step: f64,
}

impl RowMap for GlmMap<'_> {
    fn apply(&self, rows: Range<usize>, [scores, weights]: [&mut [f64]; 2], scalars: &mut Scalars) {
        Arch::new().dispatch(Rows {
            map: self,
            rows,
            scores,
            weights,
            sums: bytemuck::cast_mut(scalars),
        });
    }

    fn on_device(&self) -> Option<DeviceMap<'_>> {
        let Formula::BuiltIn(Pair { distribution, parameter, link }) = self.formula else {
            return None;
        };
        let argument = Argument {
            intercept: self.intercept,
            intercept_step: self.intercept_step,
            unit: self.unit,
            parameter,
            distribution: distribution as i32,
            link: link as i32,
            is_observed: (self.curvature == Curvature::Observed).into(),
        };
        // SAFETY: the modules are built for this argument.
        Some(unsafe { DeviceMap::new(&MODULES, bytemuck::cast(argument), self.data.vectors()) })
    }
}

struct Rows<'a> {
    map: &'a GlmMap<'a>,
    rows: Range<usize>,
    scores: &'a mut [f64],
    weights: &'a mut [f64],
    sums: &'a mut Measures,
}

impl WithSimd for Rows<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let GlmMap { formula, curvature, unit, data, .. } = *self.map;
        let math = Math { is_fused: S::F64_LANES > 1 };
        match formula {
            // Each distribution gets a loop of its own, which vectorises.
            Formula::BuiltIn(pair) if formula.has_own_link() => pair.distribution.as_constant(
                #[inline(always)]
                |distribution| {
                    let pair = Pair { parameter: pair.parameter, ..Pair::of(distribution) };
                    match distribution == Distribution::Binomial && data.is_binary {
                        true => self.run::<S, true>(simd, math, pair),
                        false => self.run::<S, false>(simd, math, pair),
                    }
                },
            ),
            _ => self.run_one_by_one(simd, |y, eta| match curvature {
                Curvature::Observed => (formula.observed_terms(y, eta, unit), formula.edge(y)),
                Curvature::Expected => (formula.terms(y, eta), formula.edge(y)),
            }),
        }
    }
}

/// The rows that are mapped before their terms are added up.
const BATCH: usize = 256;

impl Rows<'_> {
    /// A user's formulas are not shown the rows that are absent.
    #[inline(always)]
    fn run_one_by_one<S: Simd>(self, simd: S, terms: impl Fn(f64, f64) -> (Terms, f64)) {
        let of_row =
            |y, prior, (eta, _)| if prior > 0.0 { terms(y, eta) } else { (Terms::default(), 0.0) };
        self.batches(simd, |_| 0.0, of_row);
    }

    /// For a distribution in its own link.
    #[inline(always)]
    fn run<S: Simd, const IS_WHOLE: bool>(self, simd: S, math: Math, pair: Pair) {
        let Pair { distribution, parameter, .. } = pair;
        self.batches(
            simd,
            #[inline(always)]
            |eta| distribution.exponential(math, parameter, eta),
            #[inline(always)]
            |y, _, theta| (distribution.terms(math, parameter, (y, IS_WHOLE), theta), pair.edge(y)),
        );
    }

    /// `terms` gives a row's terms and the sign of its edge, from its response, its prior weight, and
    /// η with what `first` made of that.
    #[inline(always)]
    fn batches<S: Simd>(
        self,
        simd: S,
        first: impl Fn(f64) -> f64,
        terms: impl Fn(f64, f64, (f64, f64)) -> (Terms, f64),
    ) {
        let Self { map, rows, scores, weights, sums } = self;
        let GlmMap { intercept, intercept_step, unit, .. } = *map;
        let (is_observed, [responses, priors, offsets]) =
            (map.curvature == Curvature::Observed, map.data.vectors());
        let mut room = [[0.0; BATCH]; 5];
        let shares = scores.chunks_mut(BATCH).zip(weights.chunks_mut(BATCH));
        for (rows, (scores, weights)) in pieces(rows, BATCH).zip(shares) {
            let len = rows.len().min(BATCH);
            let responses = &responses.map_or(&[0.0; BATCH][..], |all| &all[rows.start..])[..len];
            let priors = &priors.map_or(&[1.0; BATCH][..], |all| &all[rows.start..])[..len];
            let offsets = &offsets.map_or(&[0.0; BATCH][..], |all| &all[rows.start..])[..len];
            let (scores, weights) = (&mut scores[..len], &mut weights[..len]);
            let [deviances, pearsons, changes, lengths, against] = &mut room;
            [responses, priors, offsets].into_iter().for_each(prefetch_after);
            for i in 0..len {
                scores[i] = scores[i] + intercept + offsets[i];
                deviances[i] = first(scores[i]);
            }
            for i in 0..len {
                let (prior, eta, moved) = (priors[i], scores[i], weights[i] + intercept_step);
                let (terms, edge) = terms(responses[i], prior, (eta, deviances[i]));
                let curvature = if is_observed { terms.observed } else { terms.expected };
                let present = |value: f64| if prior > 0.0 { value } else { 0.0 };
                (scores[i], weights[i]) =
                    (present(prior * terms.score), present(prior * curvature));
                (deviances[i], pearsons[i]) =
                    (present(prior * terms.deviance), present(prior * terms.pearson));
                let length = present(moved.abs());
                (changes[i], lengths[i]) = (length / (unit + eta.abs()), length);
                against[i] = if edge * moved > 0.0 { 0.0 } else { length };
            }
            let terms = [&deviances[..len], &pearsons[..len], scores, weights];
            take_in(simd, sums, terms, [&changes[..len], &lengths[..len], &against[..len]]);
        }
    }
}

/// Adds up the `terms` and finds the greatest `sizes` side by side, so that none waits for its last
/// result. A NaN among the sizes is passed over, as on the device; the deviance shows it.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "constant trip counts keep arrays in registers")]
fn take_in<S: Simd>(simd: S, measures: &mut Measures, terms: [&[f64]; 4], sizes: [&[f64]; 3]) {
    let Scalars { sums: [deviance, pearson], score, weight, maxima } = bytemuck::cast_mut(measures);
    let (count, zero) = (terms[0].len() / S::F64_LANES, simd.splat_f64s(0.0));
    let (mut totals, mut greatest) = ([zero; 4], [zero; 3]);
    for at in 0..count {
        for k in 0..4 {
            totals[k] = simd.add_f64s(totals[k], S::as_simd_f64s(terms[k]).0[at]);
        }
        for k in 0..3 {
            let (size, most) = (S::as_simd_f64s(sizes[k]).0[at], greatest[k]);
            greatest[k] = simd.select_f64s(simd.greater_than_f64s(size, most), size, most);
        }
    }
    let rest = count * S::F64_LANES;
    for (k, sum) in [deviance, pearson, score, weight].into_iter().enumerate() {
        *sum +=
            terms[k][rest..].iter().fold(simd.reduce_sum_f64s(totals[k]), |sum, term| sum + term);
    }
    for k in 0..3 {
        let most = simd.reduce_max_f64s(greatest[k]).max(maxima[k]);
        maxima[k] = sizes[k][rest..].iter().fold(most, |most, &size| most.max(size));
    }
}

/// `GlmMap` in kernels/regression/glm_map.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Argument {
    intercept: f64,
    intercept_step: f64,
    unit: f64,
    parameter: f64,
    distribution: i32,
    link: i32,
    is_observed: i64,
}
