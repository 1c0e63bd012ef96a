//! LU with partial pivoting.

mod cpu;
mod settings;

pub use settings::RowInterchange;
