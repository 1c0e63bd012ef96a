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
pub use lu::{CooperativeLUpp, Determinant, FixedLu, LuFactors, RowInterchange, SingleLu};
pub use status::{BatchStatus, Failure};
