//! Millions of small LU and Cholesky solves at memory speed, on the GPU and the CPU.
#![allow(dead_code)]

mod float;
mod job;
mod lu;
mod status;

pub use gramlin_core::{Error, Layout, Result, Scalar};
pub use gramlin_device_runtime::Executor;
pub use lu::RowInterchange;
pub use status::{BatchStatus, Failure};
