//! Weighted Grams and normal equations on a design that stays on the GPU.
#![allow(dead_code)]

mod cholesky;
mod design;
mod matrix;
mod matvec;

pub use cholesky::{CholeskyFactor, Penalty, spd_solve};
pub use faer;
pub use gramlin_device_runtime::{Error, Executor, Place, Result};
pub use matrix::IntoMatRef;

#[allow(dead_code)]
mod gram;
mod simd;
