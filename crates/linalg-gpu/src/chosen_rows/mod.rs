//! Products of chosen rows of a design with matrices, a bounded block at a time.

mod blocks;
mod residuals;
mod slabs;
mod subset;

pub(crate) use blocks::gpu::positions_in;
pub(crate) use residuals::fitted;
pub use residuals::{Hat, Residuals};
pub use slabs::{Entries, Slabs};
pub use subset::Subset;
