#![doc = include_str!("../README.md")]

mod batch;
mod cholesky;
mod float;
mod job;
mod lu;
mod memory;
mod simd;
mod status;

pub use batch::{AllSystems, AsBatch, AsBatchMut, Interleaved, Mask, Strided};
pub use cholesky::BatchedCholesky;
pub use gramlin_core::{Element, Layout, Scalar};
pub use gramlin_device_runtime::{
    AsVector, AsVectorMut, DeviceChoice, DeviceVector, DispatchOp, Error, Executor,
    ExecutorBuilder, Finding, GpuDispatchPolicy, Memory, PinnedVector, Place, Placement, Rate,
    Rates, Result, Stats,
};
pub use lu::{CooperativeLUpp, Determinant, LuFactors, RowInterchange, SingleLu};
pub use status::{BatchStatus, Failure};

/// What the sibling crates need. Nothing here is a stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::cholesky::whiten::{whiten_on_device, whiten_on_host};
}
