//! Scores a ridge regression of a CSV file's columns over a grid of λ.
//!
//! The call to gramlin is in `src/ridge/curve.rs`.

use clap::Parser;
use gramlin_examples::ridge::Options;
use gramlin_examples::run_program;
use gramlin_regression::Executor;
use std::process::ExitCode;

fn main() -> ExitCode {
    let options = Options::parse();
    run_program(|out| options.run(&Executor::auto()?, out))
}
