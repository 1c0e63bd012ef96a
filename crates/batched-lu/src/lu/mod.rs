//! LU with partial pivoting.

mod cpu;
mod gpu;
mod settings;
mod single;

pub use settings::RowInterchange;
pub use single::SingleLu;
