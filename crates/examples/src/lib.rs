//! What the programs in `examples/` are made of, kept in a library so that it can be tested.

pub mod bundle;
mod dataset;
mod digits;
pub mod doctor;
pub mod irls;
pub mod material_point;
mod memory;
mod program;
pub mod ridge;
pub mod sae;
pub mod table;

pub use dataset::{Dataset, Factor};
pub use program::run_program;

/// The manual's programs run as doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/tutorial.md")]
#[doc = include_str!("../../../docs/guides/arrow-systems.md")]
#[doc = include_str!("../../../docs/guides/cuda.md")]
#[doc = include_str!("../../../docs/guides/data.md")]
#[doc = include_str!("../../../docs/guides/dense.md")]
#[doc = include_str!("../../../docs/guides/factors.md")]
#[doc = include_str!("../../../docs/guides/glm.md")]
#[doc = include_str!("../../../docs/guides/gpu.md")]
#[doc = include_str!("../../../docs/guides/inference.md")]
#[doc = include_str!("../../../docs/guides/large-data.md")]
#[doc = include_str!("../../../docs/guides/newton-loops.md")]
#[doc = include_str!("../../../docs/guides/penalties.md")]
#[doc = include_str!("../../../docs/guides/saved-models.md")]
#[doc = include_str!("../../../docs/guides/small-systems.md")]
#[doc = include_str!("../../../docs/guides/smooths.md")]
struct Manual;
