#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod decision;
mod demand;
mod op;
mod policy;

pub use decision::Decision;
pub use op::DispatchOp;
pub use policy::GpuDispatchPolicy;

/// What the sibling crates need. Nothing here is a stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::demand::{DEFAULT_DESIGN_USES, Demand, Library};
}
