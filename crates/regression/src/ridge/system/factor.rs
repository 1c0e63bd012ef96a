//! One λ from its Cholesky factor, and the λ just above it from the same factor.

use super::stage::traces;
use super::{LEAST_UNREFINED, Stage, System};
use crate::ridge::{RidgeForm, RidgeRoute, matrix_of};
use crate::{Error, Executor, Result};
use faer::{Mat, MatRef};
use gramlin_linalg_gpu::internal::{
    copy_of, eigen_to_host, mirror_lower, solve_with_factor, zeros,
};
use gramlin_linalg_gpu::{Triangle, gemm, trsm_inplace};
use std::ops::Range;

/// A pivot below this share of its diagonal entry has lost half its digits.
const SOUND_PIVOT: f64 = 1e-8;
/// A factor serves the λ that exceed its own by up to this many times its least eigenvalue.
const REACH: f64 = 1e6;

pub(super) struct Factor<'a> {
    system: &'a System<'a>,
    lambda: f64,
    solutions: Mat<f64>,
    /// L with LLᵀ = A + λI.
    lower: Mat<f64>,
}

/// Whether the factor of a dual `matrix` + λI keeps half its digits.
pub(in crate::ridge) fn is_sound(
    executor: &Executor,
    matrix: MatRef<f64>,
    lambda: f64,
) -> Result<bool> {
    let lower = solved(executor, RidgeForm::Dual, matrix, lambda, matrix.get(.., ..0))?
        .map(|solved| solved.1);
    Ok(lower.is_some_and(|lower| has_pivots_above(SOUND_PIVOT, lower.as_ref(), matrix, lambda)))
}

/// The solutions and L, unless `matrix` + λI is singular to working precision.
fn solved(
    executor: &Executor,
    form: RidgeForm,
    matrix: MatRef<f64>,
    lambda: f64,
    rhs: MatRef<f64>,
) -> Result<Option<(Mat<f64>, Mat<f64>)>> {
    let mut sum = copy_of(matrix)?;
    sum.diagonal_mut().column_vector_mut().iter_mut().for_each(|entry| *entry += lambda);
    match solve_with_factor(executor, sum.as_ref(), rhs, form == RidgeForm::Dual) {
        Err(Error::NotPositiveDefinite { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn has_pivots_above(share: f64, lower: MatRef<f64>, matrix: MatRef<f64>, lambda: f64) -> bool {
    (0..lower.nrows()).all(|j| lower[(j, j)] * lower[(j, j)] >= share * (matrix[(j, j)] + lambda))
}

impl<'a> Factor<'a> {
    /// `None` if A + λI is singular to working precision.
    pub(super) fn new(system: &'a System, lambda: f64) -> Result<Option<Self>> {
        let found = solved(
            system.executor,
            system.form,
            system.matrix.as_ref(),
            lambda,
            system.rhs.as_ref(),
        )?;
        Ok(found.map(|(solutions, lower)| Self { system, lambda, solutions, lower }))
    }

    pub(super) fn is_sound(&self) -> bool {
        self.has_pivots_above(SOUND_PIVOT)
    }

    /// A primal solution is refined against X, so its pivots need only be more than the matrix's
    /// rounding would leave of dependent columns.
    pub(super) fn is_usable(&self) -> bool {
        self.has_pivots_above(match self.system.form {
            RidgeForm::Primal => self.system.rounding() * (self.system.order() as f64).sqrt(),
            RidgeForm::Dual => LEAST_UNREFINED,
        })
    }

    fn has_pivots_above(&self, share: f64) -> bool {
        has_pivots_above(share, self.lower.as_ref(), self.system.matrix.as_ref(), self.lambda)
    }

    /// The stage of this λ alone, which is at `position` in the grid.
    pub(super) fn alone(self, position: usize) -> Result<Stage> {
        let Self { system, lambda, .. } = self;
        let needs_inverse = system.is_scored || !self.is_sound();
        let basis = if needs_inverse { self.inverse_root()? } else { zeros(system.order(), 0)? };
        let filters = matrix_of(basis.ncols(), 1, |_, _| 1.0)?;
        let shrinkage = matrix_of(basis.ncols(), 1, |_, _| lambda)?;
        let traces = traces(basis.as_ref(), shrinkage.as_ref())?;
        let (lambdas, route, solutions) =
            (position..position + 1, RidgeRoute::Solve, self.solutions);
        Ok(Stage {
            lambdas,
            route,
            solutions,
            basis,
            filters,
            shrinkage,
            traces,
            is_deflated: false,
        })
    }

    /// The stage of this λ, the first of `range`, and of as many more as it can serve.
    ///
    /// With R = L⁻ᵀ and RᵀR = U·diag(ν)·Uᵀ, the inverse at λ + δ is RU·diag(1/(1 + δν))·(RU)ᵀ. The
    /// largest ν, which rounding spares, belong to A's smallest eigenvalues.
    pub(super) fn with_neighbours(self, range: Range<usize>) -> Result<Stage> {
        let (system, executor, root) = (self.system, self.system.executor, self.inverse_root()?);
        let mut inverse = gemm(executor, root.transpose(), &root)?;
        mirror_lower(inverse.as_mut());
        let (values, vectors) = eigen_to_host(executor, inverse.as_ref())?;
        let largest = values.last().copied().unwrap_or(0.0);
        let lambdas = &system.lambdas[range.clone()];
        let count = lambdas.partition_point(|lambda| (lambda - self.lambda) * largest <= REACH);

        let filter = |k: usize, l: usize| (1.0 + (lambdas[l] - self.lambda) * values[k]).recip();
        let filters = matrix_of(values.len(), count, filter)?;
        let shrinkage = matrix_of(values.len(), count, |k, l| lambdas[l] * filter(k, l))?;
        let basis = gemm(executor, root, vectors)?;
        let coordinates = gemm(executor, basis.transpose(), &system.rhs)?;
        let range = range.start..range.start + count;
        Stage::through_basis(system, range, basis, coordinates.as_ref(), [filters, shrinkage])
    }

    /// L⁻ᵀ.
    fn inverse_root(&self) -> Result<Mat<f64>> {
        let mut root = matrix_of(self.lower.nrows(), self.lower.nrows(), |i, j| f64::from(i == j))?;
        trsm_inplace(self.system.executor, Triangle::Upper, self.lower.transpose(), &mut root)?;
        Ok(root)
    }
}
