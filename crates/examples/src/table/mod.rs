//! Reads a response and its predictors from a CSV or Parquet file.

mod body;
mod checks;
mod header;
mod index;
mod layout;
mod levels;
mod lines;
mod number;
mod parquet_file;
mod predictor;
mod records;
mod summary;

use crate::Dataset;
use anyhow::{Context, Result};
use body::Body;
use header::Header;
pub use levels::Levels;
use number::Numbers;
use records::Records;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Which columns to read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Selection<'a> {
    /// The response; by default, the first column that has a name.
    pub response: Option<&'a str>,
    /// Names and `FIRST..LAST` ranges; if there are none, every other column that has a name.
    pub columns: &'a [String],
    /// The numeric predictors that are factors, as those of text then are. `None` allows only numbers.
    pub factors: Option<&'a [String]>,
    /// The column of prior weights.
    pub weights: Option<&'a str>,
    /// The column of offsets.
    pub offset: Option<&'a str>,
    /// The column that names each row's fold.
    pub folds: Option<&'a str>,
    /// The column that names each row's cluster.
    pub clusters: Option<&'a str>,
    /// Only this many rows from the top, with those that are left out. What follows is not looked at.
    pub first: Option<usize>,
}

/// [`read`] on a file, which its errors name. It may be in Parquet too.
pub fn read_file(
    path: &Path,
    selection: Selection,
    check_response: impl Fn(f64) -> Result<()>,
) -> Result<Dataset> {
    let read_it = || {
        let (file, mut start) = (File::open(path)?, Vec::new());
        (&file).take(parquet_file::MARK.len() as u64).read_to_end(&mut start)?;
        match start == parquet_file::MARK && path.extension().is_none_or(|ending| ending != "csv") {
            true => parquet_file::read(file, selection, check_response),
            false => read(start.chain(file), selection, check_response),
        }
    };
    read_it().with_context(|| path.display().to_string())
}

/// Reads the selected columns, which must hold finite numbers or be factors. The others may hold any text. A row
/// that lacks a value in a selected column is left out.
///
/// An error in a cell, or from `check_response`, names the line and the column.
pub fn read(
    source: impl Read,
    selection: Selection,
    check_response: impl Fn(f64) -> Result<()>,
) -> Result<Dataset> {
    let (mut records, layout) = Records::new(source, selection.response)?;
    let first = records.next()?.context("the file is empty")?;
    let header = Header::new(first.fields(), first.line_of(0), layout.has_row_names)?;
    let columns = header.select(selection)?;
    let mut body = Body::new(&header, columns, Numbers::new(layout.delimiter));
    while selection.first != Some(body.len())
        && let Some(record) = records.next()?
    {
        body.push(record)?;
    }
    checks::row_count(body.len(), selection.first)?;
    body.finish(check_response)
}
