//! The normal equations of residual blocks: D, B and C from JᵀJ, and the gradients from Jᵀr.
//!
//! The order of every sum follows from the structure alone.

pub(crate) mod cpu;
pub(crate) mod gpu;
mod plan;

pub(crate) use plan::Plan;
