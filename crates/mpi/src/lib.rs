#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod design;
mod executor;
mod factor;
mod first;
mod gram;
mod hooks;
mod team;

pub use design::ShardedDesign;
pub use executor::executor_for_rank;
pub use factor::ShardedFactor;
pub use gram::ShardedGram;
pub use gramlin_device_runtime::{
    AsVector, AsVectorMut, DeviceChoice, DeviceVector, DispatchOp, Error, Executor,
    ExecutorBuilder, Finding, GpuDispatchPolicy, Memory, PinnedVector, Place, Placement, Rate,
    Rates, Result, Stats,
};
pub use gramlin_linalg_gpu::{AsMatrix, Design, DesignMatrix, IntoMatRef, Penalty, faer};
pub use mpi;

/// The one guide that the examples' crate cannot compile, since it builds with no MPI.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/guides/mpi.md")]
struct Manual;
