#![doc = include_str!("../README.md")]

mod data;
mod family;
mod glm;
mod inference;
mod least_squares;
mod model;
mod ridge;
mod step;

pub use family::{CustomFamily, Family, RowTerms};
pub use glm::{Glm, GlmFit, GlmOutcome};
pub use gramlin_device_runtime::{
    AsVector, AsVectorMut, DeviceChoice, DeviceVector, DispatchOp, Error, Executor,
    ExecutorBuilder, Finding, GpuDispatchPolicy, Memory, PinnedVector, Place, Placement, Rate,
    Rates, Result, Stats,
};
#[cfg(feature = "ndarray")]
pub use gramlin_linalg_gpu::ndarray;
pub use gramlin_linalg_gpu::{
    AsMatrix, Block, CholeskyFactor, Design, DesignMatrix, DeviceMatrix, Penalty, faer,
};
pub use least_squares::{LeastSquares, LeastSquaresFit, LeastSquaresRoute};
pub use ridge::{
    BestLambda, Criterion, Folds, Ridge, RidgeForm, RidgeModel, RidgePath, RidgeRoute,
};
pub use step::{GlmStep, StopReason, Unconverged};
