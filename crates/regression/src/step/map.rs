//! What a GLM makes of each row in a sweep. kernels/regression/glm.cu has the device's copy.

use super::problem::Data;
use crate::family::{Formula, Pair};
use bytemuck::{Pod, Zeroable};
use gramlin_device_runtime::internal::Ptx;
use gramlin_linalg_gpu::internal::{DeviceMap, RowMap, Scalars, Totals};
use std::ops::Range;

static MODULE: Ptx = Ptx::new("glm", include_str!("../../ptx/glm.ptx"));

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
        let sums: &mut Measures = bytemuck::cast_mut(scalars);
        // A NaN is passed over, as on the device; the deviance shows it.
        let raise = |most: &mut f64, value: f64| *most = if value > *most { value } else { *most };
        for (row, (score, weight)) in rows.zip(scores.iter_mut().zip(weights)) {
            let (y, prior, offset) = self.data.row(row);
            if prior == 0.0 {
                (*score, *weight) = (0.0, 0.0);
                continue;
            }
            let (eta, moved) = (*score + self.intercept + offset, *weight + self.intercept_step);
            let (terms, curvature) = match self.curvature {
                Curvature::Observed => {
                    let terms = self.formula.observed_terms(y, eta, self.unit);
                    (terms, terms.observed)
                }
                Curvature::Expected => {
                    let terms = self.formula.terms(y, eta);
                    (terms, terms.expected)
                }
            };
            (*score, *weight) = (prior * terms.score, prior * curvature);
            sums.deviance += prior * terms.deviance;
            sums.pearson += prior * terms.pearson;
            sums.score += *score;
            sums.weight += *weight;
            raise(&mut sums.change, moved.abs() / (self.unit + eta.abs()));
            raise(&mut sums.longest, moved.abs());
            let is_to_edge = self.formula.edge(y) * moved > 0.0;
            raise(&mut sums.against, if is_to_edge { 0.0 } else { moved.abs() });
        }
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
        // SAFETY: the module holds the sweep's kernels for this argument.
        Some(unsafe { DeviceMap::new(&MODULE, bytemuck::cast(argument), self.data.vectors()) })
    }
}

/// `GlmMap` in kernels/regression/glm.cu.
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
