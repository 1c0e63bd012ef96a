//! The command line.

use crate::harness::{Bench, Format};
use crate::{
    arrow, blocks, bundle, cholesky, dispatch, gram, headline, lu, models, regression, scale,
    scratch,
};
use anyhow::Result;
use clap::{Parser, ValueEnum};
use std::path::PathBuf;

/// Checks gramlin's results, then times them beside their peers. Higher ratios are better.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench")]
struct Options {
    /// The suite to run; all of them if left out.
    suite: Option<Suite>,
    /// Runs only a few cases of the Gram, the fits and the LU: on the GPU, or with none, on the CPU.
    #[arg(long, conflicts_with = "suite")]
    headline: bool,
    /// Prints one JSON object a line, not a table.
    #[arg(long)]
    json: bool,
    /// A Python with the peers that crates/bench/README.md lists, to time them too.
    #[arg(long, value_name = "PATH")]
    python: Option<PathBuf>,
    #[command(flatten)]
    bundle: bundle::BundleOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Suite {
    /// The weighted Gram and the whole solve, on the CPU and the GPU.
    Gram,
    /// What reusing device scratch saves.
    Scratch,
    /// Batched Cholesky and solve, on the CPU and the GPU.
    Cholesky,
    /// The dense operations beside their peers, and `auto()` beside the faster side.
    Dispatch,
    /// Batched LU, on one CPU thread and on the GPU.
    Lu,
    /// One small system at a time, at orders that are fixed at compile time.
    FixedLu,
    /// Ridge paths and generalised linear models.
    Regression,
    /// More families, elastic nets and clustered errors. It needs --python.
    Models,
    /// No timing: models of R's data sets against statsmodels. It needs --python, and runs only when named.
    Rdatasets,
    /// Grams and fits on factors and sparse columns.
    Blocks,
    /// Arrow systems: the product with S, the preconditioners and the ridge ladder.
    Arrow,
    /// Only the product with S of those, on the CPU.
    ArrowProduct,
    /// Bundle adjustment beside Ceres. It needs --ceres.
    Bundle,
    /// Time and peak memory at ten times the other suites' sizes. It takes up to 10 GiB.
    Scale,
}

/// Does what the program's arguments ask for.
///
/// # Errors
/// When a contender fails, or gives a wrong result.
pub fn run_command_line() -> Result<()> {
    let options = Options::parse();
    if cfg!(debug_assertions) {
        eprintln!("warning: this is not a release build, so its ratios mean little");
    }
    let mut bench = Bench::new(if options.json { Format::Json } else { Format::Table });
    let python = options.python.as_deref();
    if python.is_none() {
        eprintln!("skipped the peers in Python: no --python was given");
    }
    if options.headline {
        return headline::run(&mut bench, python).and_then(|()| bench.finish());
    }
    for &suite in Suite::value_variants() {
        if options.suite.is_none_or(|chosen| chosen == suite) {
            match suite {
                Suite::Gram => gram::run(&mut bench, python)?,
                Suite::Scratch => scratch::run(&mut bench)?,
                Suite::Cholesky => cholesky::run(&mut bench)?,
                Suite::Dispatch => dispatch::run(&mut bench)?,
                Suite::Lu => lu::run(&mut bench, python)?,
                Suite::Regression => regression::run(&mut bench, python)?,
                Suite::Blocks => blocks::run(&mut bench, python)?,
                Suite::Arrow => arrow::run(&mut bench)?,
                Suite::Models => models::run(&mut bench, python)?,
                Suite::ArrowProduct | Suite::Rdatasets if options.suite.is_none() => {}
                Suite::Rdatasets => models::sweep(&bench, python)?,
                Suite::ArrowProduct => arrow::run_products(&mut bench)?,
                Suite::FixedLu => lu::run_fixed(&mut bench)?,
                Suite::Bundle => bundle::run(&mut bench, &options.bundle)?,
                Suite::Scale => scale::run(&mut bench)?,
            }
        }
    }
    bench.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_suite_is_an_error_that_lists_the_suites() {
        let error = Options::try_parse_from(["bench", "grams"]).err().unwrap().to_string();
        assert!(error.contains("gram, scratch"), "{error}");
    }
}
