//! Fits a sparse autoencoder by Levenberg-Marquardt, on an arrow system that is placed once.
//!
//! The loop that calls gramlin is in `src/sae/fit.rs`, and `src/sae/newton.rs` builds the system.

use clap::Parser;
use gramlin_arrow_schur::Executor;
use gramlin_examples::run_program;
use gramlin_examples::sae::{self, Options};
use std::process::ExitCode;

fn main() -> ExitCode {
    let options = Options::parse();
    run_program(|out| sae::run(out, &Executor::auto()?, &options))
}
