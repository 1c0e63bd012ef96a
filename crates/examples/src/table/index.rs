//! Tells the numbers and names of rows from data.

use super::number::{is_missing, value_of};
use super::records::Record;
use anyhow::{Result, ensure};
use std::collections::HashSet;

/// Names that a column of row numbers goes by. A lowercase `x` is more often data.
const COUNTERS: [&str; 8] = ["index", "level_0", "id", "row", "rownames", "obs", "no", "#"];
const ADVICE: &str =
    "remove it, or choose the columns with --response and --columns, which may include it";

/// A column without a name, which is left out. It may hold a row index, but no data.
pub(super) struct Unnamed {
    at: usize,
    /// The rows' names so far, if it stands where an index does.
    names: Option<HashSet<String>>,
}

impl Unnamed {
    pub(super) fn new(at: usize, is_leading: bool) -> Self {
        Self { at, names: is_leading.then(HashSet::new) }
    }

    /// An index neither repeats nor has fractions.
    pub(super) fn check(&mut self, record: &Record) -> Result<()> {
        let cell = record.field(self.at);
        let is_name = |names: &mut HashSet<String>| {
            value_of(cell).is_none_or(|value| value.fract() == 0.0) && names.insert(cell.into())
        };
        ensure!(
            is_missing(cell) || self.names.as_mut().is_some_and(is_name),
            "line {} has {cell:?} in column {}, which has no name and is no row index; name the \
             column, or remove it",
            record.line_of(self.at),
            self.at + 1
        );
        Ok(())
    }
}

/// Refuses the names that pandas and readr make up for a column that had none.
pub(super) fn check_name(name: &str) -> Result<()> {
    let rest = name.strip_prefix("Unnamed: ").or(name.strip_prefix("..."));
    ensure!(
        !rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())),
        "column {name:?} had no name when it was first saved, so it may only number the rows; \
         {ADVICE}"
    );
    Ok(())
}

/// Refuses a column that is named like row numbers and counts up by one.
pub(super) fn check_values(name: &str, values: impl Iterator<Item = f64> + Clone) -> Result<()> {
    // R adds `.1` to a name that is taken.
    let stem = name.split('.').next().unwrap_or(name);
    let is_named = stem == "X" || COUNTERS.iter().any(|word| stem.eq_ignore_ascii_case(word));
    let mut steps = values.clone().zip(values.skip(1)).map(|(above, below)| below - above);
    ensure!(
        !(is_named && steps.next() == Some(1.0) && steps.all(|step| step == 1.0)),
        "column {name:?} only numbers the rows; {ADVICE}"
    );
    Ok(())
}
