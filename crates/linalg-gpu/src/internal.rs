//! What the sibling crates need. Nothing here is a stable API.

pub use crate::cholesky::check_order;
pub use crate::cholesky::checked_rhs;
pub use crate::cholesky::cpu::factor as factor_on_host;
pub use crate::cholesky::cpu::factor_from_lower;
pub use crate::cholesky::gpu::factor as factor_on_device;
pub use crate::cholesky::gpu::solve_on_device;
pub use crate::cholesky::pivot_tolerance;
pub use crate::cholesky::solve_with_factor;
pub use crate::design::host_runs::{for_each_host_run, split_shift};
pub use crate::design::panel::{PanelView, stride_for};
pub use crate::design::{Collective, OnDevice, OnHost};
pub use crate::gram::{add_panel_gram, host_gram};
pub use crate::matrix::{check_finite, check_finite_vector, download_matrix, upload_matrix, zeros};
pub use crate::parallel::{is_worth_threads, with_parallelism, with_stack};
pub use crate::simd::lookahead::Lookahead;
pub use crate::simd::partition::{READ_COST, pieces, task_count};
pub use crate::simd::prefetch;
pub use crate::symmetric::TOLERANCE as SYMMETRY_TOLERANCE;
pub use crate::symmetric::host::{mirror_lower, pack_lower, unpack_lower};

use crate::{CholeskyFactor, Design, Executor, Penalty, ResidentGram, Result};
use faer::{Mat, MatRef};
use gramlin_device_runtime::internal::{Call, DeviceBuffer, Staged};

/// Runs the twin for the side that holds `design`, and the CPU's if the executor falls back.
pub fn run_on<R>(
    design: &Design,
    name: &'static str,
    cpu: impl FnOnce(OnHost) -> Result<R>,
    gpu: impl FnOnce(&Call, OnDevice) -> Result<R>,
) -> Result<R> {
    design.run(name, cpu, gpu)
}

/// `gram` must be finite and exactly symmetric.
pub fn gram_on_host(executor: &Executor, gram: Mat<f64>) -> ResidentGram {
    ResidentGram::on_host(executor, gram)
}

/// `gram` must be packed and exactly symmetric. If it is not finite, factoring it is an error.
pub fn gram_on_device(executor: &Executor, gram: DeviceBuffer<f64>, order: usize) -> ResidentGram {
    ResidentGram::on_device(executor, gram, order)
}

/// Checks that `penalty` can be added to a matrix of this order.
pub fn check_penalty(penalty: &Penalty, order: usize) -> Result<()> {
    penalty.check(order)
}

/// A copy of `matrix` on the host, unless it holds a NaN or an infinity.
pub fn finite_host_copy(what: &'static str, matrix: impl crate::AsMatrix) -> Result<Mat<f64>> {
    let (rows, columns) = matrix.matrices().shape();
    let mut copy = zeros(rows, columns)?;
    if rows > 0 && columns > 0 {
        copy.copy_from(matrix.matrices().to_host()?.matrices().item(0));
        check_finite(what, copy.as_ref())?;
    }
    Ok(copy)
}

/// Lends L to the CPU. Its entries above the diagonal mean nothing.
pub fn lend_factor<R>(
    factor: &CholeskyFactor,
    work: impl FnOnce(MatRef<f64>) -> Result<R>,
) -> Result<R> {
    factor.lend_on_host(work)
}

/// L on the call's device, packed by columns. Its entries above the diagonal mean nothing.
pub fn stage_factor<'a>(factor: &'a CholeskyFactor, call: &'a Call) -> Result<Staged<'a, f64>> {
    factor.stage(call)
}

/// Solves for a finite `rhs` of the factor's order, from within a call.
pub fn solve_within(factor: &CholeskyFactor, call: &Call, rhs: &[f64]) -> Result<Vec<f64>> {
    factor.solve_within(call, rhs)
}
