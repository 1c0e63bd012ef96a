//! What one decomposition says about a run of λ.

use super::System;
use crate::Result;
use crate::ridge::{RidgeRoute, matrix_of};
use faer::{Mat, MatRef};
use gramlin_core::internal::{checked_size, zeroed_vec};
use gramlin_linalg_gpu::gemm;
use gramlin_linalg_gpu::internal::zeros;
use std::ops::Range;

/// At the l-th of these λ, (A + λI)⁻¹ is B·diag(column l of `filters`)·Bᵀ.
pub(in crate::ridge) struct Stage {
    /// Positions in the ascending grid.
    pub lambdas: Range<usize>,
    pub route: RidgeRoute,
    /// A column for each right-hand side, and those for each λ.
    pub solutions: Mat<f64>,
    /// B. It has no columns if the inverse was not asked for.
    pub basis: Mat<f64>,
    pub filters: Mat<f64>,
    /// λ times the filters, but 1 along what A does not reach, even at λ = 0.
    pub shrinkage: Mat<f64>,
    /// λ·trace (A + λI)⁻¹, in a column: the degrees of freedom that each λ takes away.
    pub traces: Mat<f64>,
    /// Whether some directions were taken for exact dependences.
    pub is_deflated: bool,
}

impl Stage {
    /// Solves through the basis, in which the right-hand sides have these `coordinates`.
    pub(super) fn through_basis(
        system: &System,
        lambdas: Range<usize>,
        basis: Mat<f64>,
        coordinates: MatRef<f64>,
        [filters, shrinkage]: [Mat<f64>; 2],
    ) -> Result<Self> {
        let filtered = each_scaled_by_each(coordinates, filters.as_ref())?;
        let solutions = gemm(system.executor, &basis, filtered)?;
        let traces = traces(basis.as_ref(), shrinkage.as_ref())?;
        Ok(Self {
            lambdas,
            route: RidgeRoute::Eigen,
            solutions,
            basis,
            filters,
            shrinkage,
            traces,
            is_deflated: false,
        })
    }

    pub fn has_inverse(&self) -> bool {
        self.basis.ncols() == self.basis.nrows()
    }

    /// b − A·x in the basis, with the columns of `solutions`. Nothing is subtracted to find it.
    pub fn residual_coordinates(&self, system: &System) -> Result<Mat<f64>> {
        let coordinates = gemm(system.executor, self.basis.transpose(), &system.rhs)?;
        each_scaled_by_each(coordinates.as_ref(), self.shrinkage.as_ref())
    }

    /// The whole stage as numbers, to be sent to other processes.
    pub fn pack(self) -> Result<Vec<f64>> {
        let is_eigen = usize::from(self.route == RidgeRoute::Eigen);
        let header = [
            self.lambdas.start,
            self.lambdas.end,
            self.basis.ncols(),
            is_eigen,
            self.is_deflated.into(),
        ];
        let parts = [&self.solutions, &self.basis, &self.filters, &self.shrinkage, &self.traces];
        let len: usize = parts.iter().map(|part| part.nrows() * part.ncols()).sum();
        let mut packed = zeroed_vec(header.len() + len)?;
        let columns =
            parts.into_iter().flat_map(|part| (0..part.ncols()).map(|j| part.col_as_slice(j)));
        let values = header.into_iter().map(|size| size as f64).chain(columns.flatten().copied());
        packed.iter_mut().zip(values).for_each(|(to, value)| *to = value);
        Ok(packed)
    }

    pub fn unpack(system: &System, packed: &[f64]) -> Result<Self> {
        let [start, end, rank, is_eigen, is_deflated] =
            std::array::from_fn(|at| packed[at] as usize);
        let (order, count, mut rest) = (system.order(), end - start, &packed[5..]);
        let mut take = |rows, columns| -> Result<_> {
            let (entries, mut part);
            ((entries, rest), part) = (rest.split_at(rows * columns), zeros(rows, columns)?);
            part.copy_from(MatRef::from_column_major_slice(entries, rows, columns));
            Ok(part)
        };
        Ok(Self {
            lambdas: start..end,
            route: if is_eigen == 1 { RidgeRoute::Eigen } else { RidgeRoute::Solve },
            solutions: take(order, count * system.rhs.ncols())?,
            basis: take(order, rank)?,
            filters: take(rank, count)?,
            shrinkage: take(rank, count)?,
            traces: take(count, 1)?,
            is_deflated: is_deflated == 1,
        })
    }
}

pub(super) fn traces(basis: MatRef<f64>, shrinkage: MatRef<f64>) -> Result<Mat<f64>> {
    let norms: Vec<f64> = basis.col_iter().map(|column| column.squared_norm_l2()).collect();
    matrix_of(shrinkage.ncols(), 1, |lambda, _| {
        shrinkage.col(lambda).iter().zip(&norms).map(|(shrinkage, norm)| shrinkage * norm).sum()
    })
}

/// Every column of `values` times the first of `scales`, entry by entry; then the second; and so on.
fn each_scaled_by_each(values: MatRef<f64>, scales: MatRef<f64>) -> Result<Mat<f64>> {
    let count = values.ncols();
    let columns = checked_size("the number of fits", count, scales.ncols())?;
    matrix_of(values.nrows(), columns, |i, j| values[(i, j % count)] * scales[(i, j / count)])
}
