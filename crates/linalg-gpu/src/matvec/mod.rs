//! Products of a design with a vector.

mod cpu;
pub(crate) mod gpu;
mod plan;
