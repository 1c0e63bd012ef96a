//! Says what gramlin finds on this machine, and how to mend what it does not.

use anyhow::{Result, bail};
use clap::Parser;
use gramlin_examples::doctor::{self, Check, Ending};
use gramlin_examples::run_program;
use gramlin_linalg_gpu::Executor;
use std::process::ExitCode;

/// Checks GRAMLIN_DEVICE, the CUDA driver, the card, cuBLAS and cuSOLVER, and runs a small Gram on
/// each side that works. Having no GPU is not a failure.
#[derive(Parser)]
#[command(name = "doctor")]
struct Options {
    /// Checks every family of kernels against the CPU, and times the main ones beside cuBLAS.
    #[arg(long)]
    check: bool,
    /// Where the check goes on, after a failure that took a new process.
    #[arg(long, hide = true, requires = "check", default_value_t = 0)]
    first_step: usize,
}

fn main() -> ExitCode {
    let Options { check, first_step } = Options::parse();
    let setting = std::env::var_os(doctor::VARIABLE).unwrap_or_default();
    let (setting, builder) = (setting.to_string_lossy(), Executor::builder());
    run_program(|out| {
        if !check {
            return doctor::examine(out, &setting, &builder);
        }
        match (Check { first_step, ..Check::WHOLE }).run(out, &setting, &builder)? {
            Ending::Passed => Ok(()),
            Ending::ResumeAt(step) => resume_at(step),
        }
    })
}

/// Replaces this process with one that prints the rest of the table.
#[cfg(unix)]
fn resume_at(step: usize) -> Result<()> {
    use std::os::unix::process::CommandExt;
    let mut rest = std::process::Command::new(std::env::current_exe()?);
    let error = rest.args(["--check", "--first-step", &step.to_string()]).exec();
    bail!("the check cannot go on after that failure: {error}")
}

#[cfg(not(unix))]
fn resume_at(_: usize) -> Result<()> {
    bail!("the check cannot go on after that failure")
}
