//! One λ from its Cholesky factor, and the λ just above it from the same factor.

use super::spectrum::decompose;
use super::stage::traces;
use super::{Stage, System};
use crate::ridge::{RidgeForm, RidgeRoute, matrix_of};
use crate::{Error, Result};
use faer::Mat;
use gramlin_linalg_gpu::internal::{mirror_lower, solve_with_factor, zeros};
use gramlin_linalg_gpu::{Triangle, gemm, spd_solve_or_qr, trsm_inplace};
use std::ops::Range;

/// A pivot below this share of its diagonal entry has lost half its digits.
const SOUND_PIVOT: f64 = 1e-8;
/// A factor serves the λ that exceed its own by up to this many times its least eigenvalue.
const REACH: f64 = 1e6;

pub(super) struct Factor<'a> {
    system: &'a System<'a>,
    lambda: f64,
    solutions: Mat<f64>,
    /// L with LLᵀ = A + λI, unless the pivoted QR had to answer.
    lower: Option<Mat<f64>>,
}

impl<'a> Factor<'a> {
    /// `None` if A + λI is singular to working precision.
    pub(super) fn new(system: &'a System, lambda: f64) -> Result<Option<Self>> {
        let is_dual = system.form == RidgeForm::Dual;
        let (matrix, rhs) = (penalised(system, lambda)?, system.rhs.as_ref());
        match solve_with_factor(system.executor, matrix.as_ref(), rhs, is_dual) {
            Ok((solutions, lower)) => Ok(Some(Self { system, lambda, solutions, lower })),
            Err(Error::Singular { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.has_pivots_above(SOUND_PIVOT)
    }

    /// Whether the pivots are more than the matrix's rounding would leave of dependent columns.
    pub(super) fn is_above_rounding(&self) -> bool {
        self.has_pivots_above(self.system.rounding() * (self.system.order() as f64).sqrt())
    }

    fn has_pivots_above(&self, share: f64) -> bool {
        self.lower.as_ref().is_some_and(|lower| {
            let least = |j| share * (self.system.matrix[(j, j)] + self.lambda);
            (0..lower.nrows()).all(|j| lower[(j, j)] * lower[(j, j)] >= least(j))
        })
    }

    /// The stage of this λ alone, which is at `position` in the grid.
    pub(super) fn alone(self, position: usize) -> Result<Stage> {
        let Self { system, lambda, .. } = self;
        let basis = if system.is_scored { self.inverse_root()? } else { zeros(system.order(), 0)? };
        let filters = matrix_of(basis.ncols(), 1, |_, _| 1.0)?;
        let shrinkage = matrix_of(basis.ncols(), 1, |_, _| lambda)?;
        let mut traces = traces(basis.as_ref(), shrinkage.as_ref())?;
        if system.is_scored && self.lower.is_none() {
            let scaled_identity = diagonal(system.order(), lambda)?;
            let (solved, _) =
                spd_solve_or_qr(system.executor, penalised(system, lambda)?, scaled_identity)?;
            traces[(0, 0)] = solved.diagonal().column_vector().sum();
        }
        let (lambdas, route, solutions) =
            (position..position + 1, RidgeRoute::Solve, self.solutions);
        Ok(Stage { lambdas, route, solutions, basis, filters, shrinkage, traces })
    }

    /// The stage of this λ, the first of `range`, and of as many more as it can serve.
    ///
    /// With R = L⁻ᵀ and RᵀR = U·diag(ν)·Uᵀ, the inverse at λ + δ is RU·diag(1/(1 + δν))·(RU)ᵀ. The
    /// largest ν, which rounding spares, belong to A's smallest eigenvalues.
    pub(super) fn with_neighbours(self, range: Range<usize>) -> Result<Stage> {
        let (system, executor, root) = (self.system, self.system.executor, self.inverse_root()?);
        let mut inverse = gemm(executor, root.transpose(), &root)?;
        mirror_lower(inverse.as_mut());
        let (values, vectors) = decompose(executor, inverse.as_ref())?;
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

    /// L⁻ᵀ, or with no L, a matrix without columns.
    fn inverse_root(&self) -> Result<Mat<f64>> {
        let Some(lower) = &self.lower else { return zeros(self.system.order(), 0) };
        let mut root = diagonal(lower.nrows(), 1.0)?;
        trsm_inplace(self.system.executor, Triangle::Upper, lower.transpose(), &mut root)?;
        Ok(root)
    }
}

fn penalised(system: &System, lambda: f64) -> Result<Mat<f64>> {
    let mut sum = zeros(system.order(), system.order())?;
    sum.copy_from(&system.matrix);
    sum.diagonal_mut().column_vector_mut().iter_mut().for_each(|entry| *entry += lambda);
    Ok(sum)
}

fn diagonal(order: usize, entry: f64) -> Result<Mat<f64>> {
    matrix_of(order, order, |i, j| if i == j { entry } else { 0.0 })
}
