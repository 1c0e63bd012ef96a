//! The direct route.

pub(crate) mod cpu;
pub(crate) mod gpu;
