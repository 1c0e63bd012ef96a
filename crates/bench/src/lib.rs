//! The benchmark's suites. They are a library so that the `doctor` example can time the headlines.

mod arrow;
mod bandwidth;
mod blocks;
mod bundle;
mod cholesky;
mod command;
mod dispatch;
mod gram;
mod harness;
mod headline;
mod lu;
mod models;
mod peak;
mod problem;
mod python;
mod regression;
mod scale;
mod scratch;

pub use command::run_command_line;
pub use harness::Row;
pub use headline::Headline;
pub use peak::simd_name;

#[cfg(test)]
#[global_allocator]
static ALLOCATOR: gramlin_testkit::heap::Counting = gramlin_testkit::heap::Counting;
