//! The command line of `irls`.

use super::{Errors, Family, Model, checks, generate};
use crate::Dataset;
use crate::table::{self, Selection};
use anyhow::Result;
use gramlin_regression::Link;
use std::path::PathBuf;

/// Fits a generalised linear model, with an unpenalised intercept, by iteratively reweighted least
/// squares. GRAMLIN_DEVICE=auto|cpu|gpu|gpu:N chooses where.
#[derive(Debug, clap::Parser)]
#[command(name = "irls")]
pub struct Options {
    /// A Parquet file, or a table with a header, separated by commas, semicolons or tabs [default: seeded data]
    #[arg(value_name = "FILE")]
    file: Option<PathBuf>,
    /// The column to predict [default: the first that has a name]
    #[arg(long, value_name = "NAME", requires = "file")]
    response: Option<String>,
    /// The predictors; a range includes both ends [default: all other columns that have a name]
    #[arg(long, value_name = "A,B,FIRST..LAST", value_delimiter = ',', requires = "file")]
    columns: Vec<String>,
    /// Columns of numbers that are categories, as columns of text are
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "file")]
    factors: Vec<String>,
    /// The column of prior weights; for binomial, the number of trials behind each proportion
    #[arg(long, value_name = "COLUMN", requires = "file")]
    weights: Option<String>,
    /// The column to add to the linear predictor, such as the log of an exposure
    #[arg(long, value_name = "COLUMN", requires = "file")]
    offset: Option<String>,
    /// poisson, binomial, gaussian, gamma, inverse-gaussian, tweedie:POWER, negative-binomial[:SIZE],
    /// quasi-poisson or quasi-binomial
    #[arg(long, default_value = "poisson")]
    family: Family,
    /// identity, log, logit, probit, cloglog, inverse or sqrt [default: the family's]
    #[arg(long, value_name = "NAME")]
    link: Option<Link>,
    /// Add L times the sum of the squared slopes to the deviance; columns are not rescaled
    #[arg(long, value_name = "L", default_value_t = 0.0, allow_hyphen_values = true, value_parser = |text: &str| strength("ridge", text))]
    ridge: f64,
    /// Add L times the sum of the slopes' sizes to the deviance; there are then no standard errors
    #[arg(long, value_name = "L", default_value_t = 0.0, allow_hyphen_values = true, value_parser = |text: &str| strength("lasso", text))]
    lasso: f64,
    /// Sandwich standard errors (HC1)
    #[arg(long)]
    robust: bool,
    /// Standard errors clustered by this column's values
    #[arg(long, value_name = "COLUMN", requires = "file")]
    cluster: Option<String>,
    /// Print one JSON document instead of text
    #[arg(long)]
    pub json: bool,
    /// Rows of generated data
    #[arg(long, value_name = "N", default_value_t = 500_000, conflicts_with = "file")]
    rows: usize,
    /// Columns of generated data, the intercept's included
    #[arg(long, value_name = "P", default_value_t = 64, conflicts_with = "file")]
    cols: usize,
}

impl Options {
    /// The model asked for.
    pub fn model(&self) -> Model {
        let errors = match (&self.cluster, self.robust) {
            (Some(_), _) => Errors::Clustered,
            (None, true) => Errors::Robust,
            (None, false) => Errors::ModelBased,
        };
        Model {
            link: self.link,
            lasso: self.lasso,
            errors,
            ..Model::new(self.family.clone(), self.ridge)
        }
    }

    /// Reads the file, or with none, generates data.
    pub fn dataset(&self) -> Result<Dataset> {
        let Some(path) = &self.file else {
            // clap waives `requires` when an option that conflicts with the file is present.
            let names =
                [&self.response, &self.weights, &self.offset, &self.cluster].into_iter().flatten();
            let selects = names.chain(&self.columns).chain(&self.factors).next().is_some();
            anyhow::ensure!(
                !selects,
                "--response, --columns and the other options that name columns need a file"
            );
            return generate(self.rows, self.cols, &self.family);
        };
        let selection = Selection {
            response: self.response.as_deref(),
            columns: &self.columns,
            factors: Some(&self.factors),
            weights: self.weights.as_deref(),
            offset: self.offset.as_deref(),
            clusters: self.cluster.as_deref(),
            ..Selection::default()
        };
        table::read_file(path, selection, |y| checks::check_response_value(&self.family, y))
    }
}

fn strength(penalty: &str, text: &str) -> Result<f64> {
    let strength = text.parse()?;
    checks::check_strength(penalty, strength).map(|()| strength)
}
