//! Plain dense products and triangular solves: faer's on the CPU, cuBLAS's on the GPU.
//!
//! Only results are checked as a matter of course. The operands are searched once one has failed.

mod gemm;
mod output;
mod trsm;

pub use gemm::{batched_gemm, batched_gemm_into, gemm, gemm_into, gemv, gemv_into};
pub use trsm::{Triangle, trsm, trsm_inplace};

use crate::matrix::Matrices;
use gramlin_policy::DispatchOp;

/// The work, in flops, from which waking other threads pays.
const PARALLEL_WORK: f64 = 4e6;

/// The flops of `op`, and as many more as could be done while `operands` stream from memory.
fn work(op: DispatchOp, operands: &[Matrices]) -> f64 {
    let bytes: f64 = operands.iter().map(|operand| operand.geometry().bytes() as f64).sum();
    op.flops() as f64 + 2.0 * bytes
}
