#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod decision;
mod demand;
mod estimate;
mod machine;
mod op;
mod padding;
mod policy;
mod rates;
mod work;

pub use decision::Decision;
pub use op::DispatchOp;
pub use policy::GpuDispatchPolicy;
pub use rates::{Rate, Rates};

/// What the sibling crates need. Nothing here is a stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::demand::{DEFAULT_DESIGN_USES, Demand, Library, eigen_bytes};
    pub use crate::estimate::{Estimate, Services, Verdict};
    pub use crate::machine::{CardAttributes, Machine, Service, threads_that_share_memory};
    pub use crate::padding::gram_products;
    pub use crate::policy::invalid_rate;
}
