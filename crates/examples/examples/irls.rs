//! Fits a generalised linear model on a design that is placed once.
//!
//! The call to gramlin is in `src/irls/fit.rs`.

use clap::Parser;
use gramlin_examples::irls::{self, Options, report};
use gramlin_examples::run_program;
use gramlin_linalg_gpu::Executor;
use std::process::ExitCode;

fn main() -> ExitCode {
    let options = Options::parse();
    run_program(|out| {
        let executor = Executor::auto()?;
        let (data, model) = (options.dataset()?, &options.model());
        if options.json {
            let fit = irls::fit(&executor, &data, model, |_| Ok(()))?;
            report::write_json(out, &data, model, &fit)?;
        } else {
            report::write_heading(out, &data, model)?;
            let fit = irls::fit(&executor, &data, model, |step| report::write_step(out, step))?;
            report::write_summary(out, &data, &fit)?;
        }
        Ok(())
    })
}
