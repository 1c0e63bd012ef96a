#![doc = include_str!("../README.md")]

mod centring;
mod least_squares;
mod predict;
mod ridge;
mod rows;

pub use gramlin_linalg_gpu::{
    AsMatrix, AsVector, Design, DesignMatrix, Error, Executor, Penalty, Place, Result, faer,
};
pub use least_squares::{LeastSquares, LeastSquaresFit, LeastSquaresRoute};
pub use ridge::{
    BestLambda, Criterion, Folds, Ridge, RidgeForm, RidgeModel, RidgePath, RidgeRoute,
};
