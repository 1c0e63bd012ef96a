//! LU with partial pivoting.

mod cpu;
mod determinant;
mod factors;
mod gpu;
mod lapack;
mod settings;
mod single;
mod solver;
mod twins;

pub use determinant::Determinant;
pub use factors::LuFactors;
pub use settings::RowInterchange;
pub use single::SingleLu;
pub use solver::CooperativeLUpp;
