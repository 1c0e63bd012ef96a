//! What a pass adds up, in the layout of kernels/regression/glm.cu.

use crate::{DesignMatrix, Result};
use bytemuck::{Pod, Zeroable};
use std::ops::Range;

/// Sums and maxima over the rows of positive prior weight.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(in crate::glm) struct Scalars {
    pub(in crate::glm) deviance: f64,
    pub(in crate::glm) pearson: f64,
    /// The intercept's entry of the gradient.
    pub(in crate::glm) score: f64,
    /// The intercept's entry of the Hessian.
    pub(in crate::glm) weight: f64,
    /// The largest |Δη| / (unit + |η|) of the step.
    pub(in crate::glm) change: f64,
    /// The largest |Δη|.
    pub(in crate::glm) longest: f64,
    /// The same, but for rows that moved towards an infinite η that would fit them exactly.
    pub(in crate::glm) against: f64,
}

const SCALARS: usize = size_of::<Scalars>() / size_of::<f64>();
const MAXIMA: Range<usize> = 4..SCALARS;

/// The scalars, then Xᵀ times the scores, then Xᵀ times the weights.
#[derive(Clone)]
pub(in crate::glm) struct Totals(pub(super) Vec<f64>);

impl Totals {
    pub(super) const fn len(columns: usize) -> usize {
        SCALARS + 2 * columns
    }

    pub(super) fn new(scalars: Scalars, gradient: &[f64], border: &[f64]) -> Self {
        Self([bytemuck::cast_slice(&[scalars]), gradient, border].concat())
    }

    pub(in crate::glm) fn scalars(&self) -> Scalars {
        bytemuck::cast_slice(&self.0[..SCALARS])[0]
    }

    pub(in crate::glm) fn gradient(&self) -> &[f64] {
        &self.0[SCALARS..][..(self.0.len() - SCALARS) / 2]
    }

    pub(in crate::glm) fn border(&self) -> &[f64] {
        &self.0[SCALARS + self.gradient().len()..]
    }

    /// With the gradient and the border in other coordinates.
    pub(in crate::glm) fn mapped(&self, map: impl Fn(&[f64]) -> Vec<f64>) -> Self {
        Self::new(self.scalars(), &map(self.gradient()), &map(self.border()))
    }

    /// Whether a step can go on from here. Pearson's sum may overflow far from the solution.
    pub(in crate::glm) fn is_finite(&self) -> bool {
        let Scalars { deviance, score, weight, .. } = self.scalars();
        [deviance, score, weight].iter().chain(&self.0[SCALARS..]).all(|total| total.is_finite())
    }

    /// The totals over the rows of all processes.
    pub(in crate::glm) fn across(self, design: &impl DesignMatrix) -> Result<Self> {
        let totals = design.combine(self.0, |totals, other| {
            merge(totals, other);
            Ok(())
        })?;
        Ok(Self(totals))
    }
}

/// Takes `other` into `totals`. Both are in the layout of [`Totals`], or of its start.
#[inline]
pub(super) fn merge(totals: &mut [f64], other: &[f64]) {
    for (index, (total, other)) in totals.iter_mut().zip(other).enumerate() {
        *total = if MAXIMA.contains(&index) { total.max(*other) } else { *total + other };
    }
}

/// The scalars, the gradient and the border.
#[inline]
pub(super) fn split(totals: &mut [f64]) -> [&mut [f64]; 3] {
    let (scalars, vectors) = totals.split_at_mut(SCALARS);
    let (gradient, border) = vectors.split_at_mut(vectors.len() / 2);
    [scalars, gradient, border]
}
