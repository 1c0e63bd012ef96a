#![doc = include_str!("../README.md")]

mod data;
mod elastic_net;
mod family;
mod glm;
mod inference;
mod least_squares;
mod model;
mod ridge;
mod step;

pub use data::folds::Folds;
pub use data::terms::PenaltyTerm;
pub use elastic_net::{ElasticNet, ElasticNetPath, PathPoint};
pub use family::{CustomFamily, Family, Link, RowTerms};
pub use glm::{Covariance, CrossValidation, Glm, GlmFit, GlmOutcome, Inference};
pub use gramlin_device_runtime::{
    AsVector, AsVectorMut, DeviceChoice, DeviceVector, DispatchOp, Error, Executor,
    ExecutorBuilder, Finding, GpuDispatchPolicy, Memory, PinnedVector, Place, Placement, Rate,
    Rates, Result, Stats,
};
#[cfg(feature = "nalgebra")]
pub use gramlin_linalg_gpu::nalgebra;
#[cfg(feature = "ndarray")]
pub use gramlin_linalg_gpu::ndarray;
pub use gramlin_linalg_gpu::{
    AsMatrix, Block, CholeskyFactor, Design, DesignMatrix, DeviceMatrix, Penalty, faer,
};
pub use inference::{Summary, TermTest, WaldTest};
pub use least_squares::{LeastSquares, LeastSquaresFit, LeastSquaresRoute};
pub use model::{Model, SetAside};
pub use ridge::{BestLambda, Criterion, Ridge, RidgeForm, RidgeModel, RidgePath, RidgeRoute};
pub use step::{GlmStep, StopReason, TermFit, Unconverged};
