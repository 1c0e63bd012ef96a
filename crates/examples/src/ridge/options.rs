//! The command line of `ridge`.

use super::{Curve, plot, report};
use crate::table::{self, Selection};
use anyhow::{Context, Result, ensure};
use gramlin_regression::Executor;
use std::fs;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Scores a ridge regression, with an unpenalised intercept and unscaled columns, over a grid of λ.
/// GRAMLIN_DEVICE=auto|cpu|gpu|gpu:N chooses where.
#[derive(Debug, clap::Parser)]
#[command(name = "ridge")]
pub struct Options {
    /// A Parquet file, or a table with a header, separated by commas, semicolons or tabs
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The column to predict
    #[arg(long, value_name = "NAME")]
    response: String,
    /// The predictors; a range includes both ends [default: all other columns that have a name]
    #[arg(long, value_name = "A,B,FIRST..LAST", value_delimiter = ',')]
    columns: Vec<String>,
    /// Use only the first N rows
    #[arg(long, value_name = "N")]
    first: Option<NonZeroUsize>,
    /// Add K-fold cross-validation; rows with the same label in this column are held out together
    #[arg(long, value_name = "COLUMN")]
    folds: Option<String>,
    /// The grid [default: twelve decades or more, placed by the sizes of the columns]
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', allow_hyphen_values = true, value_parser = lambda)]
    lambdas: Vec<f64>,
    /// Print one JSON document instead of text
    #[arg(long)]
    json: bool,
    /// Draw the scores against λ
    #[arg(long, value_name = "OUT.svg")]
    plot: Option<PathBuf>,
}

impl Options {
    /// Reads the file, fits, draws any plot, and only then prints.
    pub fn run(&self, executor: &Executor, out: &mut dyn Write) -> Result<()> {
        let selection = Selection {
            response: Some(&self.response),
            columns: &self.columns,
            folds: self.folds.as_deref(),
            first: self.first.map(usize::from),
            ..Selection::default()
        };
        let mut data = table::read_file(&self.file, selection, |_| Ok(()))?;
        let folds = data.groups.take();
        let curve = Curve::new(executor, &data, folds, &self.lambdas)?;

        if let Some(path) = &self.plot {
            let is_input = fs::canonicalize(path)
                .is_ok_and(|plot| fs::canonicalize(&self.file).is_ok_and(|file| file == plot));
            ensure!(!is_input, "--plot names the data file; choose another path");
            fs::write(path, plot::svg(&data, &curve))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        let write = if self.json { report::write_json } else { report::write_text };
        Ok(write(out, &data, &curve)?)
    }
}

fn lambda(text: &str) -> Result<f64> {
    let lambda = text.trim().parse().ok().filter(|x: &f64| x.is_finite() && *x >= 0.0);
    lambda.map(f64::abs).context("each λ must be a finite number, 0 or more, like 0.5 or 1e-3")
}
