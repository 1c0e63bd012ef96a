#![doc = include_str!("../README.md")]

mod blocks;
mod cholesky;
mod chosen_rows;
mod construct;
mod design;
mod doubled;
mod eigen;
mod gradient;
mod gram;
#[doc(hidden)]
pub mod internal;
mod leverages;
mod matrix;
mod matvec;
#[cfg(feature = "nalgebra")]
mod nalgebra_support;
#[cfg(feature = "ndarray")]
mod ndarray_support;
mod operations;
mod parallel;
mod product;
mod simd;
mod solver;
mod sweep;
mod symmetric;

pub use blocks::{Block, IntoSparse};
pub use cholesky::{
    CholeskyFactor, Penalty, SolveRoute, cholesky, cholesky_batch, spd_solve, spd_solve_or_qr,
};
pub use construct::DesignBuilder;
pub use design::{Design, OwnedMatrix, Progress};
pub use eigen::{SymmetricEigen, symmetric_eigen};
pub use faer;
pub use gram::{GramAccumulator, ResidentGram, xt_diag_y};
pub use gramlin_core::Layout;
pub use gramlin_device_runtime::{
    AsVector, AsVectorMut, DeviceChoice, DeviceVector, DispatchOp, Error, Executor,
    ExecutorBuilder, Finding, GpuDispatchPolicy, Memory, PinnedVector, Place, Placement, Rate,
    Rates, Result, Stats,
};
pub use matrix::{
    AsMatrix, AsMatrixMut, DeviceMatrix, IntoMatRef, MatrixBatch, MatrixBatchMut, MatrixView,
    MatrixViewMut,
};
pub use operations::DesignMatrix;
pub use product::{
    Triangle, batched_gemm, batched_gemm_into, gemm, gemm_into, gemv, gemv_into, trsm, trsm_inplace,
};
#[cfg(feature = "nalgebra")]
pub use {nalgebra, nalgebra_support::ToNalgebra};
#[cfg(feature = "ndarray")]
pub use {
    ndarray,
    ndarray_support::{ResidentDesignGram, ToNdarray, try_fast_xt_diag_x},
};
