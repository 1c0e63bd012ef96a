//! Columns that have been read.

use crate::factor::Factor;
use crate::numbers::Numbers;
use gramlin_core::internal::invalid_argument;
use gramlin_core::{Error, Result};
use gramlin_regression::Block;
use gramlin_regression::faer::MatRef;
use std::collections::HashMap;
use std::fmt;

/// Some columns of Apache Arrow record batches, as a fit takes them. It outlives the batches.
///
/// | Arrow type | Becomes |
/// |---|---|
/// | integers, floats, decimals up to 128 bits | a dense column |
/// | booleans | a dense column of 0 and 1 |
/// | dates; timestamps, times and durations | a dense column of days since 1970; of seconds |
/// | fixed-size lists of any of those | a dense column for each entry |
/// | strings, dictionaries, and the columns named in [`factors`](crate::TableBuilder::factors) | a factor |
///
/// A factor's levels are the labels that its rows have, sorted with numbers by value before text, unless
/// [`levels`](crate::TableBuilder::levels) gives them. A dictionary's own order does not count.
///
/// A column of `Float64`, or of lists of them, shares Arrow's memory if it comes in one batch and no row
/// is left out. Any other is converted, to 8 bytes for each number or 4 for each label.
///
/// # Example
/// New rows take the levels of the fit:
///
/// ```
/// use gramlin_regression::{Design, Executor, LeastSquares};
/// use gramlin_table::{Table, arrow_array::record_batch};
///
/// let exec = Executor::auto()?;
/// let old = record_batch!(("month", Int8, [9, 10, 10]), ("rain", Float64, [1.0, 4.0, 6.0]))?;
/// let table = Table::builder(["month"]).factors(["month"]).also(["rain"]).build([&old])?;
/// let design = Design::from_blocks(&exec, table.blocks())?;
/// let fit = LeastSquares::new().fit(&design, table.numbers("rain")?)?;
///
/// let new = record_batch!(("month", Int8, [10]))?;
/// let table = Table::builder(["month"]).levels_of(fit.model()).build([&new])?;
/// assert!((fit.predict(&Design::from_blocks(&exec, table.blocks())?)?[0] - 5.0).abs() < 1e-12);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Table {
    pub(crate) columns: HashMap<String, Column>,
    pub(crate) predictors: Vec<String>,
    pub(crate) rows: usize,
    pub(crate) left_out: Vec<usize>,
}

#[derive(Clone)]
pub(crate) enum Column {
    Numbers(Numbers),
    Factor(Factor),
}

impl Column {
    pub(crate) fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Numbers(numbers) => numbers.is_missing(row),
            Self::Factor(factor) => factor.is_missing(row),
        }
    }

    fn block(&self, name: &str, rows: usize) -> Block<'_> {
        let block = match self {
            Self::Numbers(Numbers { values, width: 1 }) => Block::column(&values[..]),
            Self::Numbers(Numbers { values, width }) => {
                Block::dense(MatRef::from_row_major_slice(values, rows, *width))
            }
            Self::Factor(Factor { codes, levels }) => {
                Block::factor(codes, levels.len()).labelled(levels)
            }
        };
        block.named(name)
    }
}

impl Table {
    /// The number of rows, without those left out.
    pub fn nrows(&self) -> usize {
        self.rows
    }

    /// The rows that had a missing value, ascending, counted from 0 across the batches.
    pub fn rows_left_out(&self) -> &[usize] {
        &self.left_out
    }

    /// The predictors, for `Design::from_blocks`. Each factor's first level is its reference, as a model
    /// with an intercept needs.
    pub fn blocks(&self) -> Vec<Block<'_>> {
        if self.predictors.is_empty() {
            return vec![Block::dense(MatRef::from_row_major_slice(&[], self.rows, 0))];
        }
        let with_reference = |name: &String| match &self.columns[name] {
            column @ Column::Factor(factor) if !factor.levels.is_empty() => {
                column.block(name, self.rows).with_reference(0)
            }
            column => column.block(name, self.rows),
        };
        self.predictors.iter().map(with_reference).collect()
    }

    /// Any column that was read, with no reference level: to cross it, give it slopes, or penalise all
    /// its levels alike.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if it was not read.
    pub fn block(&self, column: &str) -> Result<Block<'_>> {
        Ok(self.column(column)?.block(column, self.rows))
    }

    /// A column's number for each row, as a response, weights or an offset.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] if it was not read, or is a factor or a list.
    pub fn numbers(&self, column: &str) -> Result<&[f64]> {
        match self.column(column)? {
            Column::Numbers(Numbers { values, width: 1 }) => Ok(values),
            Column::Numbers(_) => {
                Err(refuse(column, "holds lists, where one number a row is needed"))
            }
            Column::Factor(_) => Err(refuse(column, "holds categories, where numbers are needed")),
        }
    }

    /// A factor's level for each row, as clustered errors take them.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`] unless it was read as a factor.
    pub fn codes(&self, column: &str) -> Result<&[u32]> {
        Ok(&self.factor(column)?.codes)
    }

    /// A factor's labels, by code.
    ///
    /// # Errors
    /// As [`Self::codes`].
    pub fn levels(&self, column: &str) -> Result<&[String]> {
        Ok(&self.factor(column)?.levels)
    }

    fn factor(&self, name: &str) -> Result<&Factor> {
        match self.column(name)? {
            Column::Factor(factor) => Ok(factor),
            Column::Numbers(_) => Err(refuse(name, "holds numbers; name it in `factors`")),
        }
    }

    fn column(&self, name: &str) -> Result<&Column> {
        self.columns.get(name).ok_or_else(|| refuse(name, "was not read; name it in `also`"))
    }
}

fn refuse(name: &str, why: &str) -> Error {
    invalid_argument("column", format!("{name:?} {why}"))
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table")
            .field("predictors", &self.predictors)
            .field("nrows", &self.rows)
            .finish_non_exhaustive()
    }
}
