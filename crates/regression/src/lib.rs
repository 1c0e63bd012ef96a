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
pub use gramlin_linalg_gpu::{
    AsMatrix, AsVector, CholeskyFactor, Design, DesignMatrix, DeviceVector, Error, Executor,
    Penalty, Place, Result, faer,
};
pub use least_squares::{LeastSquares, LeastSquaresFit, LeastSquaresRoute};
pub use ridge::{
    BestLambda, Criterion, Folds, Ridge, RidgeForm, RidgeModel, RidgePath, RidgeRoute,
};
