//! Tests that span the crates.

mod doctor;
mod environment;
mod fallbacks;
mod limits;
mod long_run;
mod sizes;
mod sweeps;

#[global_allocator]
static ALLOCATOR: gramlin_testkit::heap::Counting = gramlin_testkit::heap::Counting;
