#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod builder;
mod cells;
mod factor;
mod numbers;
mod table;

pub use arrow_array;
pub use builder::TableBuilder;
pub use gramlin_core::{Error, Result};
pub use table::Table;
