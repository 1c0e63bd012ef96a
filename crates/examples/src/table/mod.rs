//! Reads a response and its predictors from a CSV file, in one pass.

mod folds;
mod header;
mod lines;
mod number;
mod records;
mod totals;

use crate::Dataset;
use anyhow::{Context, Result, bail, ensure};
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
    /// Only this many, from the top. What follows them is not looked at.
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

/// Reads the selected columns, which must hold finite numbers. The others may hold any text.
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
    let mut records = Records::new(source)?;
    let mut numbers = Numbers::new(records.delimiter());
    let first = records.next()?.context("the file is empty")?;
    let header = Header::new(first.fields(), first.line_of(0))?;
    let fold_column = wanted.folds.map(|name| header.find(name)).transpose()?;
    let (response, predictors) = header.select(selection, fold_column)?;
    let mut folds = fold_column.map(|at| (at, FoldLabels::default()));

    let (mut rows, mut y) = (Vec::new(), Vec::new());
    let (mut last_line, mut is_labelled) = (0, false);
    while wanted.first != Some(y.len())
        && let Some(record) = records.next()?
    {
        if record.len() != header.len() {
            bail!(header.wrong_length(record.line_of(0), record.len()));
        }
        let place = |at| format!("line {}, column {:?}", record.line_of(at), header.name(at));
        let mut cell = |at| numbers.parse(record.field(at), || place(at));
        if rows.try_reserve(predictors.len() + 1).and(y.try_reserve(1)).is_err() {
            bail!("out of memory at line {}", record.line_of(0));
        }
        let value = cell(response)?;
        check_response(value).with_context(|| place(response))?;
        y.push(value);
        for &at in &predictors {
            rows.push(cell(at)?);
        }
        rows.push(1.0);
        if let Some((at, folds)) = &mut folds {
            folds.push(record.field(*at)).with_context(|| place(*at))?;
        }
        (last_line, is_labelled) = (record.last_line(), record.fields().any(totals::is_label));
    }
    ensure!(!y.is_empty(), "there are no rows below the header");
    if let Some(first) = wanted.first.filter(|&first| first > y.len()) {
        bail!("--first asks for {first} rows, but there are only {}", y.len());
    }
    numbers.finish()?;

    let names = predictors.iter().map(|&at| header.name(at)).chain([Dataset::INTERCEPT]);
    let terms = names.map(String::from).collect();
    let data = Dataset { response: header.name(response).into(), terms, rows, y };
    ensure!(
        !totals::ends_with_totals(&data, is_labelled),
        "line {last_line} holds the totals of the rows above it; remove it"
    );
    Ok((data, folds.map(|(_, folds)| folds)))
}
