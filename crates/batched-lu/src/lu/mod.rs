//! LU with partial pivoting.

mod settings;

pub use settings::RowInterchange;
