//! The choice of columns, and their reading.

use crate::cells::is_categorical;
use crate::factor::Factor;
use crate::numbers::Numbers;
use crate::table::{Column, Table};
use arrow_array::{Array, RecordBatch};
use gramlin_core::internal::{invalid_argument, invalid_entry, zeroed_vec};
use gramlin_core::{Place, Result};
use gramlin_regression::Model;
use std::collections::{HashMap, HashSet};

const LISTED_NAMES: usize = 12;

/// Which columns a [`Table`] reads, and how. It comes from [`Table::builder`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableBuilder {
    predictors: Vec<String>,
    others: Vec<String>,
    factors: Vec<String>,
    levels: HashMap<String, Vec<String>>,
    skips_missing: bool,
}

fn owned(names: impl IntoIterator<Item = impl AsRef<str>>) -> impl Iterator<Item = String> {
    names.into_iter().map(|name| name.as_ref().to_owned())
}

impl Table {
    /// For a table whose [`blocks`](Self::blocks) are these columns, in this order.
    pub fn builder(predictors: impl IntoIterator<Item = impl AsRef<str>>) -> TableBuilder {
        TableBuilder { predictors: owned(predictors).collect(), ..TableBuilder::default() }
    }
}

impl TableBuilder {
    /// Also reads these columns, such as the response, the weights or the clusters, for the same rows.
    pub fn also(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.others.extend(owned(columns));
        self
    }

    /// Reads these columns as factors, though they hold numbers. Each must be a predictor, or be named in
    /// [`Self::also`].
    pub fn factors(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.factors.extend(owned(columns));
        self
    }

    /// Reads a column as a factor with these levels, of which the first is the reference. A row with any
    /// other label is an error.
    pub fn levels(
        mut self,
        column: &str,
        labels: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        self.levels.insert(column.to_owned(), owned(labels).collect());
        self
    }

    /// Gives each column named so far the [levels](Self::levels) that it has in `model`, as new rows need.
    pub fn levels_of(mut self, model: &Model) -> Self {
        for name in self.predictors.iter().chain(&self.others) {
            self.levels.extend(model.levels(name).map(|labels| (name.clone(), labels.to_vec())));
        }
        self
    }

    /// Whether to leave out each row that has a null or a NaN in a column that is read. By default
    /// such a row is an error. [`Table::rows_left_out`] lists them.
    pub fn skip_missing(self, skips_missing: bool) -> Self {
        Self { skips_missing, ..self }
    }

    /// Reads the rows of `batches`, one batch after another. Columns are found by their exact names.
    ///
    /// # Errors
    /// - [`Error::InvalidEntry`](crate::Error::InvalidEntry), with the column's name and the row, for a
    ///   missing value or a label outside the given levels. Rows count from 0 across the batches.
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) for no batch at all, and for a column
    ///   that is absent, is there twice, or has a type that [`Table`] does not list.
    /// - [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    pub fn build<'b>(&self, batches: impl IntoIterator<Item = &'b RecordBatch>) -> Result<Table> {
        let (batches, names) = (Vec::from_iter(batches), self.names()?);
        let rows = batches.iter().map(|batch| batch.num_rows()).sum();
        let (mut is_left_out, mut read) = (zeroed_vec::<bool>(rows)?, Vec::new());
        for (name, parts) in names.iter().zip(parts_of(&names, &batches)?) {
            let is_factor = self.levels.contains_key(*name)
                || self.factors.iter().any(|factor| factor == name)
                || parts.iter().any(|part| is_categorical(part.data_type()));
            let column = match is_factor {
                true => Column::Factor(Factor::read(name, &parts, rows)?),
                false => Column::Numbers(Numbers::read(name, &parts, rows)?),
            };
            for row in (0..rows).filter(|&row| column.is_missing(row)) {
                if !self.skips_missing {
                    let reason = format!(
                        "column {name:?} has a null or a NaN; fill it in, or call skip_missing(true)"
                    );
                    return Err(invalid_entry("table", Place::Row(row), reason));
                }
                is_left_out[row] = true;
            }
            read.push(column);
        }
        let finish = |(name, column): (&&str, Column)| {
            let given = self.levels.get(*name).map(Vec::as_slice);
            let column = match column {
                Column::Numbers(numbers) => Column::Numbers(numbers.without_rows(&is_left_out)?),
                Column::Factor(factor) => {
                    Column::Factor(factor.without_rows(&is_left_out, name, given)?)
                }
            };
            Ok((name.to_string(), column))
        };
        let columns = names.iter().zip(read).map(finish).collect::<Result<_>>()?;
        let left_out: Vec<usize> = (0..rows).filter(|&row| is_left_out[row]).collect();
        Ok(Table {
            columns,
            predictors: self.predictors.clone(),
            rows: rows - left_out.len(),
            left_out,
        })
    }

    /// The columns to read, each once.
    fn names(&self) -> Result<Vec<&str>> {
        let mut seen = HashSet::new();
        if let Some(name) = self.predictors.iter().find(|name| !seen.insert(*name)) {
            return Err(invalid_argument("predictors", format!("they have {name:?} twice")));
        }
        let others = self.others.iter().filter(|name| seen.insert(*name));
        let names = self.predictors.iter().chain(others).map(String::as_str).collect();
        match self.factors.iter().chain(self.levels.keys()).find(|name| !seen.contains(name)) {
            Some(name) => Err(invalid_argument(
                "factor",
                format!("{name:?} is not a predictor, nor named in `also`"),
            )),
            None => Ok(names),
        }
    }
}

/// For each name, its array in each batch.
fn parts_of<'b>(names: &[&str], batches: &[&'b RecordBatch]) -> Result<Vec<Vec<&'b dyn Array>>> {
    if batches.is_empty() {
        return Err(invalid_argument("table", "there is no record batch"));
    }
    let mut parts = vec![Vec::new(); names.len()];
    for (index, batch) in batches.iter().enumerate() {
        let (fields, mut places) =
            (batch.schema_ref().fields(), HashMap::<&str, Option<usize>>::new());
        for (at, field) in fields.iter().enumerate() {
            places.entry(field.name()).and_modify(|place| *place = None).or_insert(Some(at));
        }
        for (name, parts) in names.iter().zip(&mut parts) {
            let reason = match places.get(name) {
                Some(&Some(at)) => {
                    parts.push(batch.column(at).as_ref());
                    continue;
                }
                Some(None) => format!("batch {index} has two that are named {name:?}"),
                None => {
                    let listed: Vec<&String> =
                        fields.iter().take(LISTED_NAMES).map(|field| field.name()).collect();
                    let more = if fields.len() > listed.len() { " and more" } else { "" };
                    format!("none is named {name:?}; batch {index} has {listed:?}{more}")
                }
            };
            return Err(invalid_argument("column", reason));
        }
    }
    Ok(parts)
}
