#![doc = include_str!("../README.md")]

pub use gramlin_core::{Error, Place, Result};
pub use gramlin_device_runtime::{Executor, Placement};
