#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod decision;
mod op;
mod policy;

pub use decision::Decision;
pub use op::DispatchOp;
pub use policy::GpuDispatchPolicy;
