//! What the CPU twins share: vectors with one system in each lane, moving systems in and out of
//! them, and spreading a batch over threads.
//!
//! Code that uses [`Lanes`] must be inlined into [`Kernel::run`], closures included. Left out of
//! line it is still right, but compiled without the chosen instructions and many times slower.

mod group;
mod lanes;
mod level;
mod prefetch;
mod tasks;
mod transpose;

pub(crate) use group::{Group, Groups, MAX_LANES};
pub(crate) use lanes::{Float, Lanes};
pub(crate) use level::{Kernel, Level};
pub(crate) use prefetch::{CACHE_LINE, prefetch};
pub(crate) use tasks::{Failures, in_tasks};
