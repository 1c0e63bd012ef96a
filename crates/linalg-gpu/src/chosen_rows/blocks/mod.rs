//! Packed blocks of chosen rows of a design, less its shift, and products of them on each side.
//!
//! Rows that are not chosen are never read, so no bit of a result depends on them.

pub(super) mod cpu;
pub(super) mod gpu;
