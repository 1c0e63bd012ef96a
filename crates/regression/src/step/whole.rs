//! H⁻¹ of a fit that factored all its columns.

use super::chart::Chart;
use super::frame::{Frame, Penalties};
use crate::data::penalty::dot;
use crate::inference::Precision;
use crate::inference::triangle::solve_normal;
use crate::{CholeskyFactor, Executor, Penalty, Result};
use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Mat, MatMut, Par};
use gramlin_linalg_gpu::internal::{Operations, Sharded, zeros};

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
    /// Of the frame's columns.
    pub(super) of_frame: Vec<f64>,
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

    /// The z with H⁻¹ = Σ zzᵀ, in the frame's parameters.
    pub(super) fn directions(&self) -> Result<Vec<Vec<f64>>> {
        let p = self.upper.nrows();
        let mut inverse = zeros(p, p)?;
        (0..p).for_each(|j| inverse[(j, j)] = 1.0);
        solve_upper_triangular_in_place(self.upper.as_ref(), inverse.as_mut(), Par::Seq);
        let of_column = |j: usize| {
            let gamma = inverse.col_as_slice(j);
            [gamma, &[self.centre.as_ref().map_or(0.0, |centre| -dot(&centre.of_frame, gamma))]]
                .concat()
        };
        let of_intercept = self
            .centre
            .iter()
            .map(|centre| [vec![0.0; p], vec![centre.weight.sqrt().recip()]].concat());
        Ok((0..p).map(of_column).chain(of_intercept).collect())
    }

    /// Lends `work` the fit's frame on the rows of `design`.
    pub(super) fn with_frame<R>(
        &self,
        design: Sharded,
        work: impl FnOnce(&Frame) -> Result<R>,
    ) -> Result<R> {
        let Chart { shift, has_intercept, basis, .. } = &self.chart;
        let centred = design.local().with_shift(Some(shift))?;
        let penalties = Penalties { columns: Penalty::None, levels: Vec::new().into() };
        work(
            &Frame::new(design.over(&*centred), *has_intercept, penalties)?
                .with_basis(basis.clone())?,
        )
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
