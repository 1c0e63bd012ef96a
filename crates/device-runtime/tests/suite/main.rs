//! The tests of the runtime.

mod executor;
mod libraries;
mod memory;
mod pipeline;
mod prediction;
