//! LU with partial pivoting.

mod condition;
mod cpu;
mod determinant;
mod factors;
mod fixed;
mod gpu;
mod lapack;
mod refinement;
mod settings;
mod single;
mod solver;
mod twins;

pub use determinant::Determinant;
pub use factors::LuFactors;
pub use fixed::FixedLu;
pub use settings::RowInterchange;
pub use single::SingleLu;
pub use solver::CooperativeLUpp;
