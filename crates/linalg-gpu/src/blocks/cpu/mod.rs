//! Sums over the indexed columns on the CPU.

mod tables;

use super::gram::{Moments, Sums};
use super::indexed::Indexed;
use crate::Result;
use crate::design::OnHost;
use crate::gram::triangle;
use crate::simd::{pieces, prefetch};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use std::ops::Range;
use tables::{Table, fill};

/// So many rows of moments stay in the first-level cache, unless they are very long.
const BLOCK_ROWS: usize = 64;
/// A table with more entries than this is not in the second.
const CACHED_ENTRIES: usize = 1 << 15;

/// For each slot, the sum of its entries times `v`.
pub(super) fn transpose_mul(threads: &Threads, indexed: &Indexed, v: &[f64]) -> Result<Vec<f64>> {
    let mut sums = zeroed_vec(indexed.slots())?;
    let add = |rows: Range<usize>, sums: &mut [f64]| {
        indexed.for_each_entry(rows, |row, slot, value| sums[slot] += v[row] * value);
        Ok(())
    };
    let table =
        Table { cells: sums.len(), terms: indexed.entries(), sums: &mut sums, add: Box::new(add) };
    fill(threads, indexed.rows, vec![table]).map(|()| sums)
}

/// What is summed beside the moments with `x`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Also {
    Nothing,
    Pairs,
}

pub(super) fn sums(
    threads: &Threads,
    indexed: &Indexed,
    x: OnHost,
    (scores, weights): (Option<&[f64]>, &[f64]),
    also: Also,
) -> Result<Sums> {
    let pairs = (also == Also::Pairs).then(|| indexed.pairs()).transpose()?;
    let mut moments = Moments::zeros(indexed.slots(), x.x.ncols())?;
    let mut cells = zeroed_vec(pairs.map_or(0, |pairs| pairs.triangle.end))?;
    let pitch = moments.pitch;
    let add = move |rows, sums: &mut [f64]| {
        crate::simd::dispatch(
            #[inline(always)]
            || add_moments(indexed, (x, scores, weights), rows, pitch, sums),
        )
    };
    let (sums, terms) = (&mut *moments.sums, indexed.entries());
    let (mut tables, mut rest) =
        (vec![Table { cells: indexed.slots(), terms, sums, add: Box::new(add) }], &mut *cells);
    for pair in pairs.iter().flat_map(|pairs| &pairs.list) {
        let add = move |rows, sums: &mut [f64]| {
            pair.for_each_term(indexed, rows, |row, cell, [a, b]| {
                sums[cell] += weights[row] * a * b
            });
            Ok(())
        };
        let sums = rest.split_off_mut(..pair.cells.len()).expect("the pairs fill the cells");
        tables.push(Table {
            cells: sums.len(),
            terms: pair.terms(indexed),
            sums,
            add: Box::new(add),
        });
    }
    let add = |rows: Range<usize>, sums: &mut [f64]| {
        rows.for_each(|row| add_outer_product(indexed.sparse.row(row), weights[row], sums));
        Ok(())
    };
    let entries = indexed.sparse.values.len();
    let terms = entries * (entries / indexed.rows.max(1) + 1).div_ceil(2);
    tables.insert(0, Table { cells: rest.len(), terms, sums: rest, add: Box::new(add) });
    fill(threads, indexed.rows, tables)?;
    Ok(Sums { moments, cells })
}

#[inline(always)]
fn add_outer_product((indices, values): (&[u32], &[f64]), weight: f64, sums: &mut [f64]) {
    for (count, (&index, &value)) in (1..).zip(indices.iter().zip(values)) {
        let (line, weighted) = (&mut sums[triangle(index as usize)..], weight * value);
        for (&other, &value) in indices[..count].iter().zip(values) {
            line[other as usize] += weighted * value;
        }
    }
}

/// Each row's score, weight and weighted dense entries are laid side by side, and added to the line
/// of each slot that it has.
#[inline(always)]
fn add_moments(
    indexed: &Indexed,
    (OnHost { x, shift }, scores, weights): (OnHost, Option<&[f64]>, &[f64]),
    rows: Range<usize>,
    pitch: usize,
    sums: &mut [f64],
) -> Result<()> {
    let (mut block, is_cached) =
        (zeroed_vec::<f64>(BLOCK_ROWS * pitch)?, sums.len() <= CACHED_ENTRIES);
    for rows in pieces(rows, BLOCK_ROWS) {
        if !is_cached {
            indexed.for_each_entry(
                rows.clone(),
                #[inline(always)]
                |_, slot, _| {
                    (0..pitch)
                        .step_by(8)
                        .chain([pitch - 1])
                        .for_each(|at| prefetch(sums.as_ptr().wrapping_add(slot * pitch + at)))
                },
            );
        }
        let weights = &weights[rows.clone()];
        for ((line, row), &weight) in block.chunks_exact_mut(pitch).zip(rows.clone()).zip(weights) {
            (line[Moments::SCORE], line[Moments::WEIGHT]) =
                (scores.map_or(0.0, |scores| scores[row]), weight);
        }
        for (j, column) in x.get(rows.clone(), ..).col_iter().enumerate() {
            let shift = shift.map_or(0.0, |shift| shift[j]);
            for ((line, entry), weight) in
                block.chunks_exact_mut(pitch).zip(column.iter()).zip(weights)
            {
                line[Moments::DENSE + j] = weight * (entry - shift);
            }
        }
        let (lines, sums) = (block.as_chunks::<4>().0, sums.as_chunks_mut::<4>().0);
        let width = pitch / 4;
        indexed.for_each_entry(
            rows.clone(),
            #[inline(always)]
            |row, slot, value| {
                let line = &lines[(row - rows.start) * width..][..width];
                for (sum, terms) in sums[slot * width..][..width].iter_mut().zip(line) {
                    let (old, terms) = (*sum, *terms);
                    *sum = [0, 1, 2, 3].map(
                        #[inline(always)]
                        |lane| old[lane] + value * terms[lane],
                    );
                    // Otherwise the compiler vectorises across these short lines.
                    std::hint::black_box(());
                }
            },
        );
    }
    Ok(())
}
