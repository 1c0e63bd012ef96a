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
#[doc = include_str!("../../../docs/designs.md")]
#[doc = include_str!("../../../docs/blocks.md")]
#[doc = include_str!("../../../docs/factorizations.md")]
#[doc = include_str!("../../../docs/products.md")]
#[doc = include_str!("../../../docs/streaming.md")]
#[doc = include_str!("../../../docs/ridge.md")]
#[doc = include_str!("../../../docs/least-squares.md")]
#[doc = include_str!("../../../docs/batched-lu.md")]
#[doc = include_str!("../../../docs/batched-cholesky.md")]
#[doc = include_str!("../../../docs/arrow.md")]
#[doc = include_str!("../../../docs/dispatch.md")]
#[doc = include_str!("../../../docs/glm.md")]
#[doc = include_str!("../../../docs/inference.md")]
#[doc = include_str!("../../../docs/penalties.md")]
#[doc = include_str!("../../../docs/models.md")]
struct Manual;
