//! The whole grid from one eigendecomposition.

use super::{LEAST_UNREFINED, Stage, System};
use crate::ridge::{RidgeForm, matrix_of};
use crate::{Executor, Result};
use faer::{Mat, MatRef};
use gramlin_linalg_gpu::gemm;
use gramlin_linalg_gpu::internal::{eigen_to_host, pieces};
use std::ops::Range;

/// Takes vectors of a dual system to the coefficients that they stand for.
pub(in crate::ridge) type Reach<'a> = &'a dyn Fn(MatRef<f64>) -> Result<Mat<f64>>;

/// With λ + μ above this share of the largest eigenvalue μ, about nine digits survive rounding.
const RESOLVED: f64 = 1e-7;
/// A λ within this factor of the eigenvalues that rounding hides cannot stand in for them.
const MARGIN: f64 = 100.0;
/// What rounding alone leaves in a direction in which X is exactly dependent, relative to the rest.
const NOISE: f64 = 1e-12;
const VECTORS_IN_A_PASS: usize = 256;

pub(super) struct Spectrum {
    /// Ascending. The first `hidden` are lost in rounding, and are set to 0.
    values: Vec<f64>,
    hidden: usize,
    /// The largest that rounding can hide.
    floor: f64,
    vectors: Mat<f64>,
    /// The right-hand sides in that basis.
    coordinates: Mat<f64>,
}

impl Spectrum {
    pub(super) fn new(system: &System) -> Result<Self> {
        let (mut values, vectors) = eigen_to_host(system.executor, system.matrix.as_ref())?;
        let largest = values.last().map_or(0.0, |largest| largest.max(0.0));
        let floor = (8.0 + 4.0 * (values.len() as f64).sqrt()) * f64::EPSILON * largest;
        let hidden = values.partition_point(|&value| value <= floor);
        values[..hidden].fill(0.0);
        let coordinates = gemm(system.executor, vectors.transpose(), &system.rhs)?;
        let mut spectrum = Self { values, hidden, floor, vectors, coordinates };
        if !spectrum.resolves(system.lambdas[0]) {
            spectrum.drop_noise(system)?;
        }
        Ok(spectrum)
    }

    pub(super) fn resolves(&self, lambda: f64) -> bool {
        let ends = self.values.first().zip(self.values.last());
        ends.is_none_or(|(least, largest)| least + lambda > RESOLVED * largest)
    }

    /// Clears the coordinates that add nothing to the coefficients but noise over λ. So repeated
    /// rows and columns cost no digits, however small λ is.
    fn drop_noise(&mut self, system: &System) -> Result<()> {
        if system.form == RidgeForm::Primal {
            // Each column counts in its own units, or a large one would make all the others noise.
            let norms: Vec<f64> =
                (0..system.order()).map(|j| system.matrix[(j, j)].sqrt()).collect();
            for (mut coordinates, rhs) in self.coordinates.col_iter_mut().zip(system.rhs.col_iter())
            {
                let response =
                    rhs.iter().zip(&norms).map(|(b, norm)| (b / norm).powi(2)).sum::<f64>().sqrt();
                for k in 0..self.hidden {
                    let terms: f64 = self
                        .vectors
                        .col_as_slice(k)
                        .iter()
                        .zip(&norms)
                        .map(|(v, norm)| v.abs() * norm)
                        .sum();
                    if coordinates[k].abs() <= NOISE * terms * response {
                        coordinates[k] = 0.0;
                    }
                }
            }
        }
        let Some(reach) = system.reach else { return Ok(()) };
        let noise = NOISE * self.values.last().map_or(0.0, |largest| largest.sqrt());
        for some in pieces(0..self.hidden, VECTORS_IN_A_PASS) {
            let reached = reach(self.vectors.get(.., some.clone()))?;
            for (k, _) in some.zip(reached.col_iter()).filter(|(_, x)| x.norm_l2() <= noise) {
                self.coordinates.row_mut(k).fill(0.0);
            }
        }
        Ok(())
    }

    /// `None` if the first λ of `range` leaves the coefficients undetermined. The last stage takes
    /// the eigenvectors with it.
    pub(super) fn stage(&mut self, system: &System, range: Range<usize>) -> Result<Option<Stage>> {
        let (lambdas, order) = (&system.lambdas[range.clone()], system.order());
        let is_lost = |lambda: f64| lambda <= MARGIN * self.floor;
        let needs_hidden = self.coordinates.get(..self.hidden, ..).norm_max() > 0.0;
        let lacks_rank = lambdas[0] == 0.0 && order - self.hidden < system.columns;
        // Long sums can lift the eigenvalue of an exact dependence above the floor.
        let ends = self.values.get(self.hidden).zip(self.values.last());
        let is_refined = system.form == RidgeForm::Primal && self.hidden == 0;
        let share =
            if is_refined { system.rounding() } else { system.rounding().max(LEAST_UNREFINED) };
        let is_noise = ends.is_some_and(|(least, largest)| least + lambdas[0] <= share * largest);
        if lacks_rank || is_noise || (is_lost(lambdas[0]) && needs_hidden) {
            return Ok(None);
        }
        let filters = matrix_of(order, lambdas.len(), |k, l| match k < self.hidden {
            true if is_lost(lambdas[l]) || self.floor == 0.0 => 0.0,
            _ => (self.values[k] + lambdas[l]).recip(),
        })?;
        let shrinkage = matrix_of(order, lambdas.len(), |k, l| match k < self.hidden {
            true => 1.0,
            false => lambdas[l] * filters[(k, l)],
        })?;
        let basis = match range.end == system.lambdas.len() {
            true => std::mem::replace(&mut self.vectors, Mat::new()),
            false => matrix_of(order, order, |i, j| self.vectors[(i, j)])?,
        };
        let stage = Stage::through_basis(
            system,
            range,
            basis,
            self.coordinates.as_ref(),
            [filters, shrinkage],
        )?;
        Ok(Some(Stage { is_deflated: self.hidden > 0, ..stage }))
    }
}

/// Of the columns whose singular Gram this is, the last with a large part in a dependence.
pub(in crate::ridge) fn dependent_column(executor: &Executor, gram: MatRef<f64>) -> Result<usize> {
    let lengths: Vec<f64> = (0..gram.nrows()).map(|j| gram[(j, j)].sqrt()).collect();
    if let Some(empty) = lengths.iter().position(|&length| length == 0.0) {
        return Ok(empty);
    }
    let cosine = |i: usize, j: usize| gram[(i, j)] / (lengths[i] * lengths[j]);
    let (_, vectors) =
        eigen_to_host(executor, matrix_of(gram.nrows(), gram.ncols(), cosine)?.as_ref())?;
    let Some(dependence) = vectors.col_iter().next() else { return Ok(0) };
    let large = 0.1 * dependence.norm_max();
    Ok((0..lengths.len()).rfind(|&j| dependence[j].abs() >= large).unwrap_or(0))
}
