#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod error;
#[doc(hidden)]
pub mod internal;
mod scalar;

pub use error::{Error, Memory, Place, Result};
pub use scalar::Scalar;
