#![doc = include_str!("../README.md")]

mod centring;
mod doubled;
mod glm;
mod least_squares;
mod penalty;
mod predict;
mod ridge;
mod rows;

pub use glm::{
    CustomFamily, Family, Glm, GlmFit, GlmOutcome, GlmStep, RowTerms, StopReason, Unconverged,
};
pub use gramlin_device_runtime::{
    AsVector, AsVectorMut, DeviceChoice, DeviceVector, DispatchOp, Error, Executor,
    ExecutorBuilder, Finding, GpuDispatchPolicy, Memory, PinnedVector, Place, Placement, Rate,
    Rates, Result, Stats,
};
#[cfg(feature = "ndarray")]
pub use gramlin_linalg_gpu::ndarray;
pub use gramlin_linalg_gpu::{
    AsMatrix, CholeskyFactor, Design, DesignMatrix, DeviceMatrix, Penalty, faer,
};
pub use least_squares::{LeastSquares, LeastSquaresFit, LeastSquaresRoute};
pub use ridge::{
    BestLambda, Criterion, Folds, Ridge, RidgeForm, RidgeModel, RidgePath, RidgeRoute,
};
