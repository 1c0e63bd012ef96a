//! What makes a table unfit for a model, in any format.

use super::header::{Columns, Header};
use super::index;
use super::summary::{self, Labels};
use crate::{Dataset, Factor};
use anyhow::{Result, bail, ensure};

/// A text column with more levels than this share of its rows names them, and does not group them.
const MOST_LEVELS_A_ROW: f64 = 0.9;

pub(super) fn row_count(rows: usize, first: Option<usize>) -> Result<()> {
    ensure!(rows > 0, "there are no rows below the header");
    match first.filter(|&first| first > rows) {
        Some(first) => bail!("--first asks for {first} rows, but there are only {rows}"),
        None => Ok(()),
    }
}

pub(super) fn weight(value: f64, place: impl Fn() -> String) -> Result<()> {
    if value < 0.0 {
        bail!("{}: the weight is {value}, and must not be negative", place());
    }
    Ok(())
}

/// `place` names a row of `data` as the file counts it.
pub(super) fn no_summary_row(
    data: &Dataset,
    labels: &Labels,
    place: impl Fn(usize) -> String,
) -> Result<()> {
    match summary::find(data, labels) {
        Some(row) => bail!("{} holds the totals or means of other rows; remove it", place(row)),
        None => Ok(()),
    }
}

/// `gaps` has each column's name, and its number of missing values.
pub(super) fn some_rows_remain<'a>(
    rows: usize,
    gaps: impl Iterator<Item = (&'a str, usize)>,
) -> Result<()> {
    let (name, gaps) = gaps.max_by_key(|column| column.1).unwrap_or_default();
    ensure!(
        rows > 0,
        "every row has a missing value, and column {name:?} has {gaps}; fill them in, or choose other \
         columns with --columns"
    );
    Ok(())
}

/// `left_out_above` gives the number of the file's rows above a row that are not in `data`.
pub(super) fn no_row_numbers(
    data: &Dataset,
    columns: &Columns,
    left_out_above: impl Fn(usize) -> f64,
) -> Result<()> {
    let closed_up = |(row, value): (usize, &f64)| value - left_out_above(row);
    if columns.is_response_default {
        index::check_values(&data.response, data.y.iter().enumerate().map(closed_up))?;
    }
    for (j, name) in data.terms.iter().enumerate().filter(|_| columns.are_predictors_default) {
        index::check_values(
            name,
            data.rows[j..].iter().step_by(data.terms.len()).enumerate().map(closed_up),
        )?;
    }
    Ok(())
}

pub(super) fn no_ids(data: &Dataset, header: &Header, columns: &Columns) -> Result<()> {
    let is_forced =
        |name: &str| columns.factors.iter().flatten().any(|&at| header.name(at) == name);
    for Factor { name, levels, codes, .. } in
        data.factors.iter().filter(|factor| !is_forced(&factor.name))
    {
        ensure!(
            levels.len() as f64 <= MOST_LEVELS_A_ROW * codes.len() as f64,
            "column {name:?} has a level for nearly every row ({} for {}), as an id does; leave it out \
             with --columns",
            levels.len(),
            codes.len()
        );
    }
    Ok(())
}
