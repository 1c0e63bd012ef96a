//! Reads a response and its predictors from a CSV file, in one pass.

mod body;
mod folds;
mod header;
mod index;
mod layout;
mod lines;
mod number;
mod records;
mod summary;

use crate::Dataset;
use anyhow::{Context, Result, bail, ensure};
use body::Body;
pub use folds::FoldLabels;
use header::Header;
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
}

/// Which rows to read, and how they are grouped.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rows<'a> {
    /// Only this many from the top, with those that are left out. What follows them is not looked at.
    pub first: Option<usize>,
    /// The column that names each row's fold. It is no predictor.
    pub folds: Option<&'a str>,
}

/// [`read`] on a file, which its errors name.
pub fn read_file(
    path: &Path,
    selection: Selection,
    check_response: impl Fn(f64) -> Result<()>,
) -> Result<Dataset> {
    let read_it = || read(File::open(path)?, selection, check_response);
    read_it().with_context(|| path.display().to_string())
}

/// Reads the selected columns, which must hold finite numbers. The others may hold any text. A row
/// that lacks a value in a selected column is left out.
///
/// An error in a cell, or from `check_response`, names the line and the column.
pub fn read(
    source: impl Read,
    selection: Selection,
    check_response: impl Fn(f64) -> Result<()>,
) -> Result<Dataset> {
    Ok(read_rows(source, selection, Rows::default(), check_response)?.0)
}

/// [`read`] for some of the rows, with their folds if there is a column of them.
pub fn read_rows(
    source: impl Read,
    selection: Selection,
    wanted: Rows,
    check_response: impl Fn(f64) -> Result<()>,
) -> Result<(Dataset, Option<FoldLabels>)> {
    let (mut records, layout) = Records::new(source, selection.response)?;
    let first = records.next()?.context("the file is empty")?;
    let header = Header::new(first.fields(), first.line_of(0), layout.has_row_names)?;
    let folds = wanted.folds.map(|name| header.find(name)).transpose()?;
    let columns = header.select(selection, folds)?;
    let mut body = Body::new(&header, columns, Numbers::new(layout.delimiter));
    while wanted.first != Some(body.len())
        && let Some(record) = records.next()?
    {
        body.push(record)?;
    }
    let rows = body.len();
    ensure!(rows > 0, "there are no rows below the header");
    if let Some(first) = wanted.first.filter(|&first| first > rows) {
        bail!("--first asks for {first} rows, but there are only {rows}");
    }
    body.finish(check_response)
}
