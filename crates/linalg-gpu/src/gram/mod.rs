//! The weighted Gram.

mod cpu;
pub(crate) mod gpu;
