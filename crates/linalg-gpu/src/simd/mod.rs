//! What the CPU twins share: vector loads from any strides, prefetching, and cutting work up.

mod lanes;
pub(crate) mod lookahead;
pub(crate) mod partition;
#[cfg(test)]
pub(crate) mod testing;

pub(crate) use lanes::{dispatch, from_lanes, load, vectorize};
pub(crate) use lookahead::Lookahead;
pub use lookahead::{prefetch, prefetch_after};
pub(crate) use partition::{READ_COST, pieces, task_count};
