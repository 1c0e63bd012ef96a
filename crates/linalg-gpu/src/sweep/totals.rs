//! What a sweep adds up, in the layout of kernels/gram/totals.cuh.

use super::NewtonTerms;
use crate::Result;
use crate::symmetric::mirror_lower;
use bytemuck::{Pod, Zeroable};
use faer::Mat;
use gramlin_core::internal::zeroed_vec;
use std::ops::Range;

/// Sums and maxima over the rows.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Scalars {
    /// The map's own. The first is its loss.
    pub sums: [f64; 2],
    /// Σs.
    pub score: f64,
    /// Σw.
    pub weight: f64,
    /// The map's own, none negative.
    pub maxima: [f64; 3],
}

const SCALARS: usize = size_of::<Scalars>() / size_of::<f64>();
const MAXIMA: Range<usize> = 4..SCALARS;

/// The scalars, then Xᵀs, then Xᵀw.
#[derive(Clone)]
pub struct Totals(Vec<f64>);

#[allow(missing_docs)]
impl Totals {
    pub(super) const fn len(columns: usize) -> usize {
        SCALARS + 2 * columns
    }

    pub fn new(scalars: Scalars, gradient: &[f64], border: &[f64]) -> Self {
        Self([bytemuck::cast_slice(&[scalars]), gradient, border].concat())
    }

    pub(crate) fn overflowed(columns: usize) -> Result<Self> {
        let mut values = zeroed_vec(Self::len(columns))?;
        values[0] = f64::NAN;
        Ok(Self(values))
    }

    pub(crate) fn from_values(values: Vec<f64>) -> Self {
        Self(values)
    }

    pub(crate) fn into_values(self) -> Vec<f64> {
        self.0
    }

    pub fn scalars(&self) -> Scalars {
        bytemuck::cast_slice(&self.0[..SCALARS])[0]
    }

    /// Xᵀs.
    pub fn gradient(&self) -> &[f64] {
        &self.0[SCALARS..][..(self.0.len() - SCALARS) / 2]
    }

    /// Xᵀw.
    pub fn border(&self) -> &[f64] {
        &self.0[SCALARS + self.gradient().len()..]
    }

    /// Whether a step can go on from here. The map's second sum may overflow far from a solution.
    pub fn is_finite(&self) -> bool {
        let Scalars { sums: [loss, _], score, weight, .. } = self.scalars();
        [loss, score, weight].iter().chain(&self.0[SCALARS..]).all(|total| total.is_finite())
    }

    /// h/t: the means of the columns under the weights. Zeros with no intercept.
    pub fn centre(&self, has_intercept: bool) -> Vec<f64> {
        let weight = self.scalars().weight;
        self.border()
            .iter()
            .map(|border| if has_intercept { border / weight } else { 0.0 })
            .collect()
    }

    /// Turns `gram` into the Newton system and returns its right-hand side, as `sweep_reduce` does
    /// on the device.
    pub fn reduce(&self, terms: NewtonTerms, gram: &mut Mat<f64>) -> Vec<f64> {
        let (centre, score) = (self.centre(terms.has_intercept), self.scalars().score);
        for (j, centre) in centre.iter().enumerate() {
            for (i, border) in self.border().iter().enumerate().skip(j) {
                gram[(i, j)] = gram[(i, j)] - border * centre + terms.penalty.entry(i, j);
            }
        }
        mirror_lower(gram.as_mut());
        (0..centre.len()).map(|j| self.gradient()[j] - score * centre[j] - terms.pull[j]).collect()
    }

    /// Takes `other` into `totals`. Both are in this layout, or in that of its start.
    #[inline]
    pub(crate) fn merge(totals: &mut [f64], other: &[f64]) {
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
}
