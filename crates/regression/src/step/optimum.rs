//! What is kept of a fit that has converged.

use super::conditioning::WELL_CONDITIONED;
use super::map::{Curvature, Measures};
use super::system::Factored;
use super::walker::{USABLE, Walker};
use crate::data::penalty;
use crate::data::rows::LEAST_NORM;
use crate::inference::Precision;
use crate::{CholeskyFactor, DeviceVector, Executor, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::non_finite;
use gramlin_linalg_gpu::internal::{copy_of, factor_from_lower, factor_in_basis};

pub(crate) struct Optimum {
    /// The coefficients, then the intercept.
    pub(crate) parameters: Vec<f64>,
    pub(crate) deviance: f64,
    pub(crate) pearson: f64,
    pub(crate) steps: usize,
    /// trace(H⁻¹S).
    pub(crate) shrinkage: f64,
    /// Fisher's working weights of the local rows.
    pub(crate) weights: DeviceVector,
    /// Of H with any intercept eliminated, for the design's columns.
    pub(crate) factor: CholeskyFactor,
    pub(crate) log_det: f64,
    /// `None` if there is no intercept.
    pub(crate) centre: Option<Centre>,
    executor: Executor,
    /// The same factor on the host, in the frame, and the frame's T.
    upper: Mat<f64>,
    basis: Option<Mat<f64>>,
    /// The norms that variances are inflated from, and whether they are those of the frame's columns.
    norms: (Vec<f64>, bool),
}

/// The means of the columns under the working weights.
pub(crate) struct Centre {
    /// Of the data before the design's shift, as a sum of two parts.
    pub(crate) of_stored: [Vec<f64>; 2],
    /// The sum of the weights.
    pub(crate) weight: f64,
    /// Of the design's columns times T.
    in_frame: Vec<f64>,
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
        let Some(Factored { upper, norms, log_det, resident, .. }) =
            factored.filter(|found| found.amplification <= USABLE)
        else {
            return Ok(None);
        };
        if norms.iter().any(|&norm| norm < LEAST_NORM) {
            walker.check_rank()?;
        }
        let (parameters, weights) = (walker.parameters(), walker.take_weights()?);
        if !parameters.iter().all(|parameter| parameter.is_finite()) {
            return Err(non_finite("the coefficients or the intercept", None));
        }

        let (frame, totals) = (&mut walker.frame, &walker.here.totals);
        let (executor, p) = (frame.design.local().executor().clone(), norms.len());
        let on_host = || Ok(factor_from_lower(&executor, copy_of(upper.transpose())?));
        let Measures { deviance, pearson, weight, .. } = Measures::of(totals);
        let mut shrinkage = 0.0;
        if !penalty::is_zero(&problem.penalty, p) {
            shrinkage = frame.design.broadcast(|| {
                let (inverse, penalty): (Mat<f64>, _) = (on_host()?.inverse()?, frame.penalty());
                let entries = (0..p).flat_map(|j| (0..p).map(move |i| (i, j)));
                Ok(vec![
                    entries.map(|(i, j)| inverse[(i, j)] * penalty::entry(&penalty, i, j)).sum(),
                ])
            })?[0];
        }
        let centre = frame.has_intercept.then(|| {
            let moved = frame.difference_in(&frame.shift(), &problem.given_shift);
            let in_frame = moved.iter().zip(totals.centre(true)).map(|(a, b)| a + b).collect();
            Centre { of_stored: [frame.shift(), walker.here.drift.clone()], weight, in_frame }
        });

        let (mut norms, mut kept) = ((norms, true), None);
        let factor = match frame.basis.take() {
            None => resident.map_or_else(on_host, Ok)?,
            Some(basis) => {
                let lower = basis.lower_out(upper.transpose())?;
                if !basis.is_for_penalty {
                    norms = (lower.row_iter().map(|row| row.norm_l2()).collect(), false);
                }
                let (vectors, exact) = basis.into_vectors();
                let inner = copy_of(upper.transpose())?;
                factor_in_basis(
                    &executor,
                    lower,
                    copy_of(kept.insert(vectors).as_ref())?,
                    exact,
                    inner,
                )
            }
        };
        Ok(Some(Self {
            parameters,
            deviance,
            pearson,
            steps,
            shrinkage,
            weights,
            factor,
            log_det,
            centre,
            executor,
            upper,
            basis: kept,
            norms,
        }))
    }

    pub(crate) fn precision(&self) -> Precision<'_> {
        Precision {
            executor: &self.executor,
            upper: self.upper.as_ref(),
            basis: self.basis.as_ref().map(Mat::as_ref),
            means: self.centre.as_ref().map(|centre| (&*centre.in_frame, centre.weight)),
        }
    }

    pub(crate) fn inflation(&self) -> Vec<f64> {
        let ((norms, are_of_frame), precision) = (&self.norms, self.precision());
        Precision { basis: precision.basis.filter(|_| !are_of_frame), ..precision }.inflation(norms)
    }

    /// The coefficients' block of H⁻¹ times `vector`, on the host.
    pub(crate) fn solve(&self, vector: &[f64]) -> Result<Vec<f64>> {
        if !self.factor.is_on_gpu() {
            return self.factor.solve(vector);
        }
        let mut solution = copy_of(MatRef::from_column_major_slice(vector, vector.len(), 1))?;
        crate::inference::triangle::solve_normal(self.upper.as_ref(), solution.as_mut());
        Ok(solution.col_as_slice(0).to_vec())
    }
}
