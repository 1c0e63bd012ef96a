//! The factorization on the GPU: our own kernels up to order 128, and cuSOLVER above.

mod batch;
mod large;
mod operands;
mod small;
mod steps;

pub(super) use batch::{factor_each, factor_one};

use super::factor::Storage;
use super::{CholeskyFactor, Penalty, SOLUTION, finite_solution};
use crate::matrix::{Matrices, MatricesMut, Part, Strided, StridedMut, download_matrix, zeros};
use faer::Mat;
use gramlin_core::internal::{check_len, non_finite};
use gramlin_core::{Layout, Result};
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::{Call, DeviceBuffer, DeviceSlice, Gpu, Staged};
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
pub fn factor(
    exec: &Executor,
    call: &Call,
    matrix: &DeviceSlice<f64>,
    order: usize,
    penalty: &Penalty<'_>,
) -> Result<CholeskyFactor> {
    let system = System::new(matrix, order, penalty)?;
    let mut factor = DeviceFactor::allocate(call, order)?;
    let fill = if needs_solver(order) { large::factor } else { small::factor };
    let log_det = fill(call, system, factor.data.slice_mut())?;
    Ok(factor.into_public(exec, log_det))
}

/// Factors as [`factor`] does and solves for one right-hand side, with one wait and only scratch.
/// A matrix that is not finite gives an error.
pub(crate) fn solve_once(
    call: &Call,
    matrix: &DeviceSlice<f64>,
    order: usize,
    penalty: &Penalty<'_>,
    rhs: &[f64],
) -> Result<Vec<f64>> {
    let system = System::new(matrix, order, penalty)?;
    check_len("the length of the right-hand side", order, rhs.len())?;
    let solve = if needs_solver(order) { large::solve_once } else { small::solve_once };
    finite_solution(solve(call, system, rhs)?)
}

/// `solve_once` with no penalty, for a right-hand side that is on the device and is overwritten.
pub fn solve_on_device(
    call: &Call,
    matrix: &DeviceSlice<f64>,
    rhs: &mut DeviceSlice<f64>,
) -> Result<Vec<f64>> {
    let system = System::new(matrix, rhs.len(), &Penalty::None)?;
    finite_solution(match needs_solver(system.order) {
        true => large::solve_once_in(call, system, rhs)?,
        false => small::solve_once_from(call, system, rhs)?,
    })
}

/// Whether a matrix of this order goes to cuSOLVER.
pub(super) fn needs_solver(order: usize) -> bool {
    order > small::MAX_ORDER
}

pub(super) fn factor_len(order: usize) -> usize {
    if needs_solver(order) { order * order } else { small::factor_len(order) }
}

impl DeviceFactor {
    /// Uninitialised room.
    fn allocate(call: &Call, order: usize) -> Result<Self> {
        Ok(Self { data: call.alloc(factor_len(order))?, order })
    }

    pub(super) fn into_public(self, exec: &Executor, log_det: f64) -> CholeskyFactor {
        let order = self.order;
        CholeskyFactor { storage: Storage::Device(self), exec: exec.clone(), order, log_det }
    }

    /// L, packed by columns. Its entries above the diagonal mean nothing.
    pub(super) fn square<'a>(&'a self, call: &'a Call) -> Result<Staged<'a, f64>> {
        if needs_solver(self.order) {
            return Ok(Staged::InPlace(self.data.slice()));
        }
        let mut room = call.scratch(self.order * self.order)?;
        self.unpack(call, room.slice_mut()).map(|()| Staged::Copied(room))
    }

    pub(super) fn lower_into(&self, call: &Call, out: &mut MatricesMut) -> Result<()> {
        if let Some(packed) = out.within(call).as_mut().and_then(StridedMut::as_packed) {
            return self.unpack(call, packed);
        }
        let mut room = call.scratch(self.order * self.order)?;
        self.unpack(call, room.slice_mut())?;
        out.copy_from(call, Matrices::on_gpu(call.gpu(), self.as_columns(room.slice())))
    }

    fn unpack(&self, call: &Call, lower: &mut DeviceSlice<f64>) -> Result<()> {
        steps::unpack(call, self.data.slice(), self.order, !needs_solver(self.order), lower)
    }

    fn as_columns<'a>(&self, block: &'a DeviceSlice<f64>) -> Strided<'a> {
        Strided::packed(block, [1, self.order, block.len() / self.order], Layout::ColMajor)
    }

    pub(super) fn gpu(&self) -> &Gpu {
        self.data.gpu()
    }

    pub(super) fn solve(&self, call: &Call, rhs: &[f64]) -> Result<Vec<f64>> {
        let solve = if needs_solver(self.order) { large::solve } else { small::solve };
        solve(call, self.data.slice(), rhs)
    }

    /// `out` has the shape of `rhs`. A solution that is not finite is an error.
    pub(super) fn solve_many(
        &self,
        call: &Call,
        rhs: Matrices,
        out: &mut MatricesMut,
    ) -> Result<()> {
        let mut flag = call.mapped_output(1)?;
        self.solve_in_blocks(
            call,
            rhs.shape().1,
            |block, columns| pack_columns(call, rhs, columns, block),
            |block, columns| {
                let block = self.as_columns(block);
                block.flag_non_finite(call, Part::All, flag.slice_mut())?;
                let mut part =
                    out.reborrow().submatrix([0, columns.start], [self.order, columns.len()])?;
                part.copy_from(call, Matrices::on_gpu(call.gpu(), block))
            },
        )?;
        if flag.read()? == [0] { Ok(()) } else { Err(non_finite(SOLUTION, None)) }
    }

    /// The inverse, which is symmetric only up to rounding.
    pub(super) fn inverse(&self, call: &Call) -> Result<Mat<f64>> {
        let mut inverse = zeros(self.order, self.order)?;
        self.solve_in_blocks(
            call,
            self.order,
            |block, columns| steps::fill_identity(call, block, self.order, columns.start),
            |block, columns| download_matrix(call, block, inverse.get_mut(.., columns)),
        )?;
        Ok(inverse)
    }

    pub(super) fn trace_of_solve(&self, call: &Call, matrix: Matrices) -> Result<f64> {
        let mut trace = 0.0;
        self.solve_in_blocks(
            call,
            self.order,
            |block, columns| pack_columns(call, matrix, columns, block),
            |block, columns| {
                trace += steps::sum_diagonal(call, block, self.order, columns.start)?;
                Ok(())
            },
        )?;
        Ok(trace)
    }

    /// Has `fill` put each block of the `count` right-hand sides on the device, and hands their
    /// solutions to `take`.
    fn solve_in_blocks(
        &self,
        call: &Call,
        count: usize,
        fill: impl Fn(&mut DeviceSlice<f64>, Range<usize>) -> Result<()>,
        mut take: impl FnMut(&DeviceSlice<f64>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let (factor, order) = (self.data.slice(), self.order);
        let width = (BLOCK_ENTRIES / order).max(BLOCK_COLUMNS);
        let mut scratch = call.scratch(order * width.min(count))?;
        for start in (0..count).step_by(width) {
            let columns = start..count.min(start + width);
            let block = scratch.slice_mut().range_mut(0..order * columns.len());
            fill(block, columns.clone())?;
            if needs_solver(order) {
                let info = large::enqueue_potrs(call, factor, order, block)?;
                take(block, columns)?;
                info.check()?;
            } else {
                small::enqueue_solves(call, factor, order, None, block)?;
                take(block, columns)?;
            }
        }
        Ok(())
    }
}

fn pack_columns(
    call: &Call,
    matrix: Matrices,
    columns: Range<usize>,
    to: &mut DeviceSlice<f64>,
) -> Result<()> {
    matrix
        .submatrix([0, columns.start], [matrix.shape().0, columns.len()])?
        .pack_on_device(call, to)
}
