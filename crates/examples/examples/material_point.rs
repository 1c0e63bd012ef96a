//! Integrates a viscoplastic law at many points, each by a Newton loop fused with the LU solver.
//!
//! The loop is in `kernels/examples/material_point.cu` and, for the CPU, in `src/material_point/newton.rs`.

use clap::Parser;
use gramlin_batched_lu::Executor;
use gramlin_examples::material_point::{self, Options, Side};
use gramlin_examples::{doctor, run_program};
use std::process::ExitCode;

fn main() -> ExitCode {
    let options = Options::parse();
    let setting = std::env::var_os(doctor::VARIABLE).unwrap_or_default();
    run_program(|out| {
        let side = Side::choose(&setting.to_string_lossy(), Executor::builder())?;
        material_point::run(out, &side, &options)
    })
}
