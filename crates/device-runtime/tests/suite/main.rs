//! The tests of the runtime.

mod executor;
mod libraries;
mod memory;
mod modules;
mod pipeline;
mod prediction;
