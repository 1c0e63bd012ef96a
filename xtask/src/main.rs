//! Development commands, run as `cargo xtask`.

mod bench;
mod bundle;
mod chart;
mod ci;
mod header;
mod package;
mod ptx;
mod sanitize;
mod shell;
mod tools;
mod workspace;

use clap::Parser;
use std::process::ExitCode;

/// gramlin's development commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Builds the CUDA C++ in kernels/ into the PTX that the crates ship.
    Ptx(ptx::Options),
    /// Tests cooperative_lu.cuh on the host, with g++.
    Header,
    /// Runs every check that is not a test.
    Ci,
    /// Tests the CPU's unsafe SIMD code under AddressSanitizer.
    Sanitize,
    /// Checks gramlin's results, then times them beside their peers.
    #[command(disable_help_flag = true)]
    Bench {
        /// Passed to the benchmark program: `[SUITE] [--json]`, or `--help` for the rest.
        /// The suite `mpi` needs an MPI, and runs only when named.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Draws the output of `bench --json` as docs/performance.svg.
    Chart(chart::Options),
    /// Packages the published crates, and runs a program outside the checkout on them and on git.
    Package,
    /// Puts the test, example and benchmark programs in target/bundle, for a GPU machine without Rust.
    Bundle,
}

fn main() -> ExitCode {
    let outcome = match Task::parse() {
        Task::Ptx(options) => ptx::run(&options),
        Task::Header => header::run(),
        Task::Ci => ci::run(),
        Task::Sanitize => sanitize::run(),
        Task::Bench { arguments } => bench::run(arguments),
        Task::Chart(options) => chart::run(&options),
        Task::Package => package::run(),
        Task::Bundle => bundle::run(),
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bench_passes_every_argument_on() {
        for words in [&["gram", "--json", "--rows", "5"][..], &["--json"], &["--help"], &[]] {
            let task = Task::try_parse_from(["xtask", "bench"].iter().chain(words)).unwrap();
            assert!(matches!(task, Task::Bench { arguments } if arguments == words), "{words:?}");
        }
    }
}
