//! Says what gramlin finds on this machine, and how to mend what it does not.

use clap::Parser;
use gramlin_examples::{doctor, run_program};
use gramlin_linalg_gpu::Executor;
use std::process::ExitCode;

/// Checks GRAMLIN_DEVICE, the CUDA driver, the card, cuBLAS and cuSOLVER, and runs a small Gram on
/// each side that works. Having no GPU is not a failure.
#[derive(Parser)]
#[command(name = "doctor")]
struct Options {}

fn main() -> ExitCode {
    Options::parse();
    let setting = std::env::var_os(doctor::VARIABLE).unwrap_or_default();
    run_program(|out| doctor::examine(out, &setting.to_string_lossy(), &Executor::builder()))
}
