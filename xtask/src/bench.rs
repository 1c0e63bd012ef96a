//! `cargo xtask bench`.

use crate::shell;
use anyhow::{Context, Result};
use std::process::Command;

const MPI_SETTINGS: &str = include_str!("../../crates/mpi/one-machine.env");

pub fn run(mut arguments: Vec<String>) -> Result<()> {
    // This suite is a program of its own, so that the others build with no MPI.
    let Some(at) = arguments.iter().position(|argument| argument == "mpi") else {
        return shell::run(
            shell::cargo("run --release --package gramlin-bench --").args(arguments),
        );
    };
    arguments.remove(at);
    shell::capture(shell::command("mpirun").arg("--version"))
        .context("this suite needs an MPI; see docs/guides/mpi.md")?;
    shell::run(two_ranks().args(arguments))
}

fn two_ranks() -> Command {
    let mut cargo = shell::cargo("run --release --package gramlin-mpi --example scaling --config");
    cargo.args(["target.'cfg(all())'.runner = 'mpirun -n 2'", "--"]);
    cargo.envs(MPI_SETTINGS.lines().filter_map(|line| line.split_once('=')));
    cargo
}
