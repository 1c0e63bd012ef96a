#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod error;
#[doc(hidden)]
pub mod internal;
mod layout;
mod random;
mod scalar;

pub use error::{Error, Memory, Place, Result};
pub use layout::Layout;
pub use scalar::{Element, Scalar};
