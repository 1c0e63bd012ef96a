//! The factorization on the GPU: our own kernels up to order 128, and cuSOLVER above.

mod large;
mod operands;
mod small;
mod steps;

use super::factor::Storage;
use super::{CholeskyFactor, Penalty, finite_solution};
use crate::matrix::{download_matrix, upload_matrix, zeros};
use faer::{Mat, MatRef};
use gramlin_core::Result;
use gramlin_core::internal::check_len;
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice, Gpu};
use operands::System;
use std::ops::Range;

/// Right-hand sides pass through scratch in blocks of this many entries,
const BLOCK_ENTRIES: usize = 1 << 20;
/// or of this many columns if that is more, since potrs is slow on few.
const BLOCK_COLUMNS: usize = 1024;

/// A factor in the layout of the route that its order takes.
pub(super) struct DeviceFactor {
    data: DeviceBuffer<f64>,
    order: usize,
}

/// Factors a packed symmetric matrix of order 1 or more, plus a checked penalty, with one wait.
/// The matrix is left unchanged.
pub(crate) fn factor(
    exec: &Executor,
    call: &Call,
    matrix: DeviceSlice<'_, f64>,
    order: usize,
    penalty: &Penalty<'_>,
) -> Result<CholeskyFactor> {
    let (factor, log_det) = DeviceFactor::new(call, System::new(matrix, order, penalty)?)?;
    Ok(CholeskyFactor { storage: Storage::Device(factor), exec: exec.clone(), order, log_det })
}

/// Factors as [`factor`] does and solves for one right-hand side, with one wait and only scratch.
/// A matrix that is not finite gives an error.
pub(crate) fn solve_once(
    call: &Call,
    matrix: DeviceSlice<'_, f64>,
    order: usize,
    penalty: &Penalty<'_>,
    rhs: &[f64],
) -> Result<Vec<f64>> {
    let system = System::new(matrix, order, penalty)?;
    check_len("the length of the right-hand side", order, rhs.len())?;
    let solve = if order <= small::MAX_ORDER { small::solve_once } else { large::solve_once };
    finite_solution(solve(call, system, rhs)?)
}

pub(super) fn spd_solve(call: &Call, a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let order = a.nrows();
    let matrix = call.alloc(order * order)?;
    upload_matrix(call, matrix.slice(), a)?;
    let (factor, _) = DeviceFactor::new(call, System::new(matrix.slice(), order, &Penalty::None)?)?;
    drop(matrix);
    factor.solve_many(call, b)
}

impl DeviceFactor {
    /// The factor, and its log determinant.
    fn new(call: &Call, system: System<'_>) -> Result<(Self, f64)> {
        let order = system.order;
        let data;
        let log_det = if order <= small::MAX_ORDER {
            data = call.alloc(small::factor_len(order))?;
            small::factor(call, system, data.slice())?
        } else {
            data = call.alloc(system.matrix.len())?;
            large::factor(call, system, data.slice())?
        };
        Ok((Self { data, order }, log_det))
    }

    pub(super) fn gpu(&self) -> &Gpu {
        self.data.gpu()
    }

    pub(super) fn solve(&self, call: &Call, rhs: &[f64]) -> Result<Vec<f64>> {
        let solve = if self.order <= small::MAX_ORDER { small::solve } else { large::solve };
        solve(call, self.data.slice(), rhs)
    }

    pub(super) fn solve_many(&self, call: &Call, rhs: MatRef<'_, f64>) -> Result<Mat<f64>> {
        self.solve_to_host(call, rhs.ncols(), |block, columns| {
            upload_matrix(call, block, rhs.get(.., columns))
        })
    }

    /// The inverse, which is symmetric only up to rounding.
    pub(super) fn inverse(&self, call: &Call) -> Result<Mat<f64>> {
        self.solve_to_host(call, self.order, |block, columns| {
            steps::fill_identity(call, block, self.order, columns.start)
        })
    }

    pub(super) fn trace_of_solve(&self, call: &Call, matrix: MatRef<'_, f64>) -> Result<f64> {
        let mut trace = 0.0;
        self.solve_in_blocks(
            call,
            self.order,
            |block, columns| upload_matrix(call, block, matrix.get(.., columns)),
            |block, columns| {
                trace += steps::sum_diagonal(call, block, self.order, columns.start)?;
                Ok(())
            },
        )?;
        Ok(trace)
    }

    fn solve_to_host(
        &self,
        call: &Call,
        count: usize,
        fill: impl Fn(DeviceSlice<'_, f64>, Range<usize>) -> Result<()>,
    ) -> Result<Mat<f64>> {
        let mut solution = zeros(self.order, count)?;
        self.solve_in_blocks(call, count, fill, |block, columns| {
            download_matrix(call, block, solution.get_mut(.., columns))
        })?;
        Ok(solution)
    }

    /// Has `fill` put each block of the `count` right-hand sides on the device, and hands their
    /// solutions to `take`.
    fn solve_in_blocks(
        &self,
        call: &Call,
        count: usize,
        fill: impl Fn(DeviceSlice<'_, f64>, Range<usize>) -> Result<()>,
        mut take: impl FnMut(DeviceSlice<'_, f64>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (factor, order) = (self.data.slice(), self.order);
        let width = (BLOCK_ENTRIES / order).max(BLOCK_COLUMNS);
        let scratch = call.scratch(order * width.min(count))?;
        for start in (0..count).step_by(width) {
            let columns = start..count.min(start + width);
            let block = scratch.slice().range(0..order * columns.len());
            fill(block, columns.clone())?;
            if order <= small::MAX_ORDER {
                small::enqueue_solves(call, factor, order, block, block)?;
                take(block, columns)?;
            } else {
                let info = large::enqueue_potrs(call, factor, order, block)?;
                take(block, columns)?;
                info.check()?;
            }
        }
        Ok(())
    }
}
