//! Reads the selected columns of a Parquet file.

use super::header::{Columns, Header};
use super::summary::Labels;
use super::{Levels, Selection, checks};
use crate::{Dataset, Factor};
use anyhow::{Context, Result};
use gramlin_table::Table;
use gramlin_table::arrow_array::{Array, RecordBatch};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use std::fs::File;

/// What such a file starts with.
pub(super) const MARK: &[u8] = b"PAR1";
/// How pandas names an index that had no name.
const PANDAS_INDEX: &str = "__index_level_";
const BATCH_ROWS: usize = 1 << 16;

pub(super) fn read(
    file: File,
    selection: Selection,
    check_response: impl Fn(f64) -> Result<()>,
) -> Result<Dataset> {
    let reader = ParquetRecordBatchReaderBuilder::try_new(file)?;
    let names = reader.schema().fields().iter().map(|field| field.name().as_str());
    let names = names.map(|name| if name.starts_with(PANDAS_INDEX) { "" } else { name });
    let header = Header::of_names(names.map(String::from).collect());
    let columns = header.select(selection)?;
    let others = [Some(columns.response), columns.weights, columns.offset, columns.groups];
    let used = || columns.predictors.iter().copied().chain(others.into_iter().flatten());

    let projection = ProjectionMask::roots(reader.parquet_schema(), used());
    let reader = reader.with_projection(projection).with_batch_size(BATCH_ROWS);
    let batches = reader.with_limit(selection.first.unwrap_or(usize::MAX)).build()?;
    let batches: Vec<RecordBatch> = batches.collect::<Result<_, _>>()?;
    checks::row_count(batches.iter().map(RecordBatch::num_rows).sum(), selection.first)?;

    // Groups that have no other role are read as labels, since an id may have more digits than a float.
    let only_groups = columns.groups.filter(|&at| used().filter(|&each| each == at).count() == 1);
    let factors = columns.factors.iter().flatten().copied().chain(only_groups);
    let table = Table::builder([""; 0])
        .also(used().map(|at| header.name(at)))
        .factors(factors.map(|at| header.name(at)).filter(|name| !name.is_empty()))
        .skip_missing(true)
        .build(&batches)?;
    let nulls = |at: usize| {
        let parts = batches.iter().flat_map(|batch| batch.column_by_name(header.name(at)));
        (header.name(at), parts.map(Array::logical_null_count).sum())
    };
    checks::some_rows_remain(table.nrows(), used().map(nulls))?;
    drop(batches);

    let all_rows = 0..table.nrows() + table.rows_left_out().len();
    let rows: Vec<usize> =
        all_rows.filter(|row| table.rows_left_out().binary_search(row).is_err()).collect();
    let place = |row: usize, name: &str| format!("row {}, column {name:?}", rows[row] + 1);
    let data = dataset(&table, &header, &columns, place)?;
    checks::no_summary_row(&data, &Labels::default(), |row| format!("row {}", rows[row] + 1))?;
    checks::no_row_numbers(&data, &columns, |row| (rows[row] - row) as f64)?;
    checks::no_ids(&data, &header, &columns)?;
    for (row, &y) in data.y.iter().enumerate() {
        let weight = data.weights.as_ref().map_or(1.0, |weights| weights[row]);
        checks::weight(weight, || place(row, columns.weights.map_or("", |at| header.name(at))))?;
        if weight > 0.0 {
            check_response(y).with_context(|| place(row, &data.response))?;
        }
    }
    Ok(data)
}

fn dataset(
    table: &Table,
    header: &Header,
    columns: &Columns,
    place: impl Fn(usize, &str) -> String,
) -> Result<Dataset> {
    let finite = |at: usize| {
        let values = table.numbers(header.name(at))?;
        match values.iter().position(|value| !value.is_finite()) {
            Some(row) => anyhow::bail!(
                "{}: {} is not a finite number",
                place(row, header.name(at)),
                values[row]
            ),
            None => Ok(values),
        }
    };
    let copy = |at: Option<usize>| at.map(|at| finite(at).map(<[f64]>::to_vec)).transpose();
    let mut data = Dataset {
        response: header.name(columns.response).into(),
        y: finite(columns.response)?.to_vec(),
        weights: copy(columns.weights)?,
        offset: copy(columns.offset)?,
        groups: columns.groups.map(|at| groups(table, header.name(at))).transpose()?,
        left_out: table.rows_left_out().len(),
        ..Dataset::default()
    };
    let mut dense = Vec::new();
    for &at in &columns.predictors {
        let name = header.name(at);
        if let Some(levels) = table.levels(name).ok().filter(|_| columns.factors.is_some()) {
            let (levels, codes) = (levels.to_vec(), table.codes(name)?.to_vec());
            data.factors.push(Factor { name: name.into(), before: dense.len(), levels, codes });
        } else {
            dense.push(finite(at)?);
            data.terms.push(name.into());
        }
    }
    data.terms.push(Dataset::INTERCEPT.into());
    data.rows.try_reserve_exact(table.nrows().saturating_mul(data.terms.len()))?;
    for row in 0..table.nrows() {
        data.rows.extend(dense.iter().map(|column| column[row]).chain([1.0]));
    }
    Ok(data)
}

fn groups(table: &Table, name: &str) -> Result<Levels> {
    let mut groups = Levels::default();
    match table.levels(name) {
        Ok(labels) => {
            table.codes(name)?.iter().for_each(|&code| groups.push(&labels[code as usize]))
        }
        Err(_) => table.numbers(name)?.iter().for_each(|value| groups.push(&value.to_string())),
    }
    Ok(groups)
}
