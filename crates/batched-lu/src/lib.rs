//! Millions of small LU and Cholesky solves at memory speed, on the GPU and the CPU.
#![allow(dead_code)]

mod job;
mod lu;

pub use gramlin_core::{Error, Layout, Result, Scalar};
pub use gramlin_device_runtime::Executor;
pub use lu::RowInterchange;
