//! Ordering the rows.

use super::RowIndex;
use crate::packed::{Row, Term};
use crate::{ArrowProblem, Result};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use std::ops::Range;

const ROWS_A_TASK: usize = 1024;

pub(super) struct PackedRows {
    pub index: RowIndex,
    pub row_blocks: Vec<f64>,
    pub jacobians: Vec<f64>,
    pub term_values: Vec<f64>,
}

pub(super) fn pack(problem: &ArrowProblem, threads: &Threads) -> Result<PackedRows> {
    let given = &problem.rows;
    let mut rows: Vec<Row> = zeroed_vec(given.list.len())?;
    let (mut term_starts, mut terms) =
        (zeroed_vec(rows.len() + 1)?, zeroed_vec(given.term_count())?);
    let (mut start, mut block, mut term, mut values) = (0, 0, 0, 0);
    for (index, (_, original)) in order(problem)?.into_iter().enumerate() {
        let (order, from) = (given.list[original].order, given.value_range(original));
        rows[index] = Row { order, start, block, original: original as u32 };
        for given in given.terms_of(original) {
            terms[term] =
                Term { tile: given.tile, values: given.values - from.start as u32 + values };
            term += 1;
        }
        term_starts[index + 1] = term as u32;
        (start, block, values) = (start + order, block + order * order, values + from.len() as u32);
    }
    let channels = problem.atoms.lane.channels();
    let row_blocks = reorder(threads, &rows, &given.blocks, |row| given.list[row].block_range())?;
    let jacobians = reorder(threads, &rows, &given.jacobians, |row| {
        let lines = given.list[row].range();
        lines.start * channels..lines.end * channels
    })?;
    let term_values = reorder(threads, &rows, &given.term_values, |row| given.value_range(row))?;
    Ok(PackedRows {
        index: RowIndex { rows, term_starts, terms },
        row_blocks,
        jacobians,
        term_values,
    })
}

/// Each row's key and number, sorted. The key holds its order, so that neighbours take the same
/// time, and then its first four tiles.
fn order(problem: &ArrowProblem) -> Result<Vec<([u32; 5], usize)>> {
    let mut keys: Vec<([u32; 5], usize)> = zeroed_vec(problem.nrows())?;
    for (row, (key, number)) in keys.iter_mut().enumerate() {
        key[0] = problem.rows.list[row].order;
        key[1..]
            .iter_mut()
            .zip(problem.rows.terms_of(row))
            .for_each(|(key, term)| *key = term.tile);
        *number = row;
    }
    keys.sort_unstable();
    Ok(keys)
}

/// `values` in the order of `rows`. `place` gives the part of a row, by the caller's number.
fn reorder(
    threads: &Threads,
    rows: &[Row],
    values: &[f64],
    place: impl Fn(usize) -> Range<usize> + Sync,
) -> Result<Vec<f64>> {
    let mut ordered = zeroed_vec(values.len())?;
    let part = |row: &Row| &values[place(row.original as usize)];
    let mut rest = &mut ordered[..];
    let tasks = rows.chunks(ROWS_A_TASK).map(|rows| {
        let len = rows.iter().map(|row| part(row).len()).sum();
        let task;
        (task, rest) = std::mem::take(&mut rest).split_at_mut(len);
        (rows, task)
    });
    threads.for_each(tasks, |(rows, task)| {
        rows.iter().map(part).fold(0, |start, part| {
            task[start..][..part.len()].copy_from_slice(part);
            start + part.len()
        });
    });
    Ok(ordered)
}
