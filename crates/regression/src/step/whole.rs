//! H⁻¹ of a fit that factored all its columns.

use super::chart::Chart;
use crate::data::penalty::dot;
use crate::inference::Precision;
use crate::inference::triangle::solve_normal;
use crate::{CholeskyFactor, Executor, Result};
use faer::{Mat, MatMut};
use gramlin_linalg_gpu::internal::Operations;

/// A centre that is off by less than this many standard deviations changes no leverage.
const NEGLIGIBLE_DISTANCE: f64 = 1e-14;

pub(crate) struct Whole {
    pub(super) executor: Executor,
    pub(super) chart: Chart,
    /// R, in the frame, with any intercept eliminated.
    pub(super) upper: Mat<f64>,
    /// `None` if there is no intercept.
    pub(super) centre: Option<Centre>,
    /// The norms that variances are inflated from, and whether they are those of the frame's columns.
    pub(super) norms: (Vec<f64>, bool),
    /// trace(H⁻¹S).
    pub(super) shrinkage: f64,
}

/// The means of the columns under the working weights.
pub(super) struct Centre {
    /// Of the stored rows less the chart's shift.
    pub(super) drift: Vec<f64>,
    /// The sum of the weights.
    pub(super) weight: f64,
    /// Of the design's columns times T.
    pub(super) in_frame: Vec<f64>,
}

impl Whole {
    pub(super) fn precision(&self) -> Precision<'_> {
        Precision {
            executor: &self.executor,
            upper: self.upper.as_ref(),
            basis: self.chart.basis.as_ref().map(|basis| basis.vectors()),
            means: self.centre.as_ref().map(|centre| (&*centre.in_frame, centre.weight)),
        }
    }

    pub(super) fn inflation(&self) -> Vec<f64> {
        let ((norms, are_of_frame), precision) = (&self.norms, self.precision());
        Precision { basis: precision.basis.filter(|_| !are_of_frame), ..precision }.inflation(norms)
    }

    /// xᵀH⁻¹x for each row x of `design`, with a 1 for any intercept. `factor` is the fit's.
    pub(super) fn spreads(
        &self,
        design: &dyn Operations,
        factor: &CholeskyFactor,
    ) -> Result<Vec<f64>> {
        let Some(Centre { drift, weight, .. }) = &self.centre else {
            return design.leverages(factor);
        };
        let (Chart { shift, given_shift, .. }, p) = (&self.chart, drift.len());
        let small: Vec<f64> = (0..p)
            .map(|j| drift[j] + (design.shift().map_or(0.0, |own| own[j]) - given_shift[j]))
            .collect();
        let rounded: Vec<f64> = shift.iter().zip(&small).map(|(a, b)| a + b).collect();
        let centred = design.with_shift(Some(&rounded))?;
        let mut spreads = centred.leverages(factor)?;
        // Beside a large offset the centre rounds by enough to matter.
        let error: Vec<f64> = (0..p).map(|j| (shift[j] - rounded[j]) + small[j]).collect();
        let mut solved = error.clone();
        match factor.is_on_gpu() {
            true => solve_normal(
                self.upper.as_ref(),
                MatMut::from_column_major_slice_mut(&mut solved, p, 1),
            ),
            false => solved = factor.solve(&error)?,
        }
        let square = dot(&error, &solved);
        if (square * weight).sqrt() > NEGLIGIBLE_DISTANCE {
            let terms = spreads.iter_mut().zip(centred.mul(&solved)?);
            terms.for_each(|(spread, cross)| *spread += square - 2.0 * cross);
        }
        spreads.iter_mut().for_each(|spread| *spread += 1.0 / weight);
        Ok(spreads)
    }
}
