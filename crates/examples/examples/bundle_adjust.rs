//! Bundle adjustment by Levenberg-Marquardt, on a file in the BAL format or on seeded data.
//!
//! The loop that calls gramlin is in `src/bundle/adjust.rs`.

use clap::Parser;
use gramlin_arrow_schur::Executor;
use gramlin_examples::bundle::{self, Options};
use gramlin_examples::run_program;
use std::process::ExitCode;

fn main() -> ExitCode {
    let options = Options::parse();
    run_program(|out| bundle::run(out, &mut std::io::stderr(), &Executor::auto()?, &options))
}
