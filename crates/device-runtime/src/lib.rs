#![doc = include_str!("../README.md")]

#[allow(missing_docs, reason = "exported only through `internal`")]
mod card;
#[allow(missing_docs, reason = "exported only through `internal`")]
mod driver;
mod executor;
mod fork;
#[allow(missing_docs, reason = "exported only through `internal`")]
mod gpu;
mod stats;
mod threads;
mod vector;

pub use executor::{
    DeviceChoice, Executor, ExecutorBuilder, Finding, Placement, route_through_gpu,
};
pub use gramlin_core::{Element, Error, Memory, Place, Result, Scalar};
pub use gramlin_policy::{DispatchOp, GpuDispatchPolicy, Rate, Rates};
#[cfg(feature = "nalgebra")]
pub use nalgebra;
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use stats::Stats;
pub use vector::{AsVector, AsVectorMut, DeviceVector, PinnedVector};

use internal::{Card, ExecutorInternals};

/// What the sibling crates need. Nothing here is a stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::card::{Card, CardCeiling};
    pub use crate::driver::{Launch, Source};
    pub use crate::executor::{
        BuilderInternals, ExecutorInternals, calibrate_card, with_default_gpu,
    };
    pub use crate::gpu::{
        Call, DeviceBuffer, DeviceSlice, Gpu, KernelArgument, KernelArguments, Lines, Pipeline,
        Ptx, Readback, Reservation, Scratch, Sender, Stages,
    };
    pub use crate::threads::Threads;
    pub use crate::vector::{
        Operand, Staged, Storage, VectorInternals, device_vector_in, device_vector_on_host,
        pinning_gpu,
    };
    pub use gramlin_policy::internal::{DEFAULT_DESIGN_USES, Demand, Library};
    pub use {gramlin_cublas_sys as cublas, gramlin_cusolver_sys as cusolver};
}
