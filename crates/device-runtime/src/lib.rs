//! Executors, device memory and CUDA handles for the gramlin crates.

mod fork;
mod threads;

/// What the sibling crates need. Nothing here is a stable API.
#[doc(hidden)]
pub mod internal {
    pub use crate::threads::Threads;
}
