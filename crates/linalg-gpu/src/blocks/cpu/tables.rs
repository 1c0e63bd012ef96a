//! Filling tables of scattered sums on several threads.
//!
//! Each table's rows are cut into chunks by the shape alone, and the chunks' sums are added in order,
//! so the bits do not depend on the threads.

use crate::Result;
use crate::simd::{pieces, task_count};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use std::ops::Range;

/// The multiply-adds that a scattered term is worth.
const TERM_COST: usize = 32;
/// A chunk has at least so many terms for each cell, which pay for clearing it and adding it in.
const TERMS_A_CELL: usize = 4;
/// All the chunks' sums take at most this many entries, or two tables.
const PARTIAL_SUMS: usize = 1 << 20;
/// Where values repeat, a sum's error grows as its length, and a long one would pass dependent columns
/// for independent. So a small table starts anew after this many rows.
const LEAST_RUN: usize = 512;

type Add<'a> = Box<dyn Fn(Range<usize>, &mut [f64]) -> Result<()> + Send + Sync + 'a>;

pub(super) struct Table<'a> {
    /// Zeros, at first.
    pub(super) sums: &'a mut [f64],
    /// The places that the `terms` of all the rows go to.
    pub(super) cells: usize,
    pub(super) terms: usize,
    /// Adds some rows' terms to a table of this shape.
    pub(super) add: Add<'a>,
}

impl Table<'_> {
    fn chunks(&self) -> usize {
        let worthwhile =
            task_count(self.terms, TERM_COST * (self.sums.len() / self.cells).div_ceil(4));
        let affordable =
            (self.terms / (TERMS_A_CELL * self.cells)).min((PARTIAL_SUMS / self.sums.len()).max(2));
        1 << worthwhile.min(affordable).max(1).ilog2()
    }
}

pub(super) fn fill(threads: &Threads, rows: usize, mut tables: Vec<Table>) -> Result<()> {
    tables.retain(|table| table.terms > 0 && table.cells > 0);
    let heights: Vec<usize> = tables.iter().map(|table| rows.div_ceil(table.chunks())).collect();
    let room = |(table, &height): (&Table, &usize)| {
        zeroed_vec((rows.div_ceil(height) - 1) * table.sums.len())
    };
    let mut later: Vec<Vec<f64>> = tables.iter().zip(&heights).map(room).collect::<Result<_>>()?;
    let mut tasks = Vec::new();
    for ((Table { sums, cells, terms, add }, later), &height) in
        tables.iter_mut().zip(&mut later).zip(&heights)
    {
        let run = (16 * *cells).saturating_mul(rows).div_ceil(*terms).max(LEAST_RUN);
        let targets = later.chunks_mut(sums.len());
        let targets = std::iter::once(&mut **sums).chain(targets);
        tasks.extend(
            pieces(0..rows, height).zip(targets).map(|(rows, sums)| (&*add, rows, run, sums)),
        );
    }
    threads.try_for_each(tasks.into_iter(), |(add, rows, run, sums)| {
        if rows.len() <= 2 * run {
            return add(rows, sums);
        }
        let mut of_run = zeroed_vec(sums.len())?;
        pieces(rows, run).try_for_each(|rows| {
            add(rows, &mut of_run)?;
            sums.iter_mut().zip(&mut of_run).for_each(|(sum, part)| *sum += std::mem::take(part));
            Ok(())
        })
    })?;
    for (table, later) in tables.iter_mut().zip(later) {
        for chunk in later.chunks(table.sums.len()) {
            table.sums.iter_mut().zip(chunk).for_each(|(sum, part)| *sum += part);
        }
    }
    Ok(())
}
