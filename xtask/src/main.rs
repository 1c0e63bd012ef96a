//! Development commands, run as `cargo xtask`.

mod ptx;
mod shell;
mod tools;

use clap::Parser;

/// gramlin's development commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Builds the CUDA C++ in kernels/ into the PTX that the crates ship.
    Ptx(ptx::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Ptx(options) => ptx::run(&options),
    }
}
