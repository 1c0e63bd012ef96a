//! Checks gramlin's results, then times them beside their peers.

use gramlin_testkit::heap;
use std::process::ExitCode;

/// It counts nothing before the suite `scale` asks, so the other suites do not pay for it.
#[global_allocator]
static ALLOCATOR: heap::Counting = heap::Counting;

fn main() -> ExitCode {
    gramlin_bench::run_command_line()
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
