//! Weighted Grams and normal equations on a design that stays on the GPU.
#![allow(dead_code)]

mod design;
mod matrix;

pub use gramlin_device_runtime::{Error, Executor, Result};
pub use matrix::IntoMatRef;

#[allow(dead_code)]
mod gram;
#[allow(dead_code)]
mod matvec;
mod simd;
