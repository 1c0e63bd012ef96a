//! The pass on the CPU. A block of rows is read from memory for η, and from the cache for the
//! gradient. The tasks follow from the shape alone, so the bits do not depend on the threads.

use super::lines::Lines;
use super::{Scalars, Sweep, Totals};
use crate::Result;
use crate::design::OnHost;
use crate::simd::{Lookahead, READ_COST, pieces, task_count};
use faer::{MatMut, MatRef};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use pulp::{Arch, Simd, WithSimd};
use std::ops::Range;

/// A block and the next stay in the second-level cache.
const BLOCK_ENTRIES: usize = 1 << 13;
const MIN_BLOCK_ROWS: usize = 32;
const MAX_BLOCK_ROWS: usize = 512;
/// Shorter rows fill vectors badly, so their blocks are copied into columns.
const MIN_ROW_LEN: usize = 12;
/// An exponential and a logarithm, in multiply-adds at the core's peak rate.
const FAMILY_COST: usize = 400;
const ENTRIES_PER_CACHE_LINE: usize = 8;
/// The map takes this many rows between prefetches.
const MAP_ROWS: usize = 4;

/// Overwrites `weights`.
pub(super) fn pass(
    threads: &Threads,
    OnHost { x, shift }: OnHost,
    sweep: Sweep,
    weights: &mut [f64],
) -> Result<Totals> {
    let ((n, p), len) = (x.shape(), Totals::len(x.ncols()));
    let block_rows = (BLOCK_ENTRIES / p.max(1)).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS) / 8 * 8;
    let tasks = task_count(n, FAMILY_COST + READ_COST * p);
    let task_rows = n.div_ceil(tasks).max(1).next_multiple_of(block_rows);
    let (zeros, mut partials) = (zeroed_vec(p)?, zeroed_vec(len * tasks)?);
    let shift = shift.unwrap_or(&zeros);

    let shares = weights.chunks_mut(task_rows).zip(partials.chunks_mut(len));
    threads.try_for_each(pieces(0..n, task_rows).zip(shares), |(rows, (weights, partial))| {
        let task = Task { x, shift, sweep, block_rows, rows, weights, partial };
        Arch::new().dispatch(task)
    })?;
    let mut sums = zeroed_vec(len)?;
    partials.chunks(len).for_each(|partial| Totals::merge(&mut sums, partial));
    Ok(Totals::from_values(sums))
}

struct Task<'a> {
    x: MatRef<'a, f64>,
    shift: &'a [f64],
    sweep: Sweep<'a>,
    block_rows: usize,
    rows: Range<usize>,
    weights: &'a mut [f64],
    partial: &'a mut [f64],
}

impl WithSimd for Task<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { x, shift, sweep, block_rows, rows: all_rows, weights, partial } = self;
        let p = x.ncols();
        let by_rows = x.col_stride() == 1 && p >= MIN_ROW_LEN;
        let is_copied = !by_rows && x.row_stride() != 1;
        let mut copy = zeroed_vec(if is_copied { block_rows.min(all_rows.len()) * p } else { 0 })?;
        let mut scores = [0.0; MAX_BLOCK_ROWS];
        // Tasks' partial sums would share cache lines.
        let mut sums = zeroed_vec(partial.len())?;
        let [scalars, gradient, border] = Totals::split(&mut sums);
        let parameters = [sweep.coefficients, sweep.step];

        for (rows, weights) in
            pieces(all_rows.clone(), block_rows).zip(weights.chunks_mut(block_rows))
        {
            let mut block = x.subrows(rows.start, rows.len());
            if is_copied {
                let copy = &mut copy[..rows.len() * p];
                MatMut::from_column_major_slice_mut(copy, rows.len(), p).copy_from(block);
                block = MatRef::from_column_major_slice(copy, rows.len(), p);
            }
            let as_rows = Lines::<true> { matrix: block.transpose(), shift };
            let as_columns = Lines::<false> { matrix: block, shift };
            let scores = &mut scores[..rows.len()];
            scores.fill(0.0);
            weights.fill(0.0);
            match by_rows {
                true => as_rows.add_dots(simd, parameters, [scores, weights]),
                false => as_columns.add_multiples(simd, parameters, [scores, weights]),
            }

            // The next block arrives while the family's arithmetic runs.
            let next = x.get(rows.end..all_rows.end.min(rows.end + block_rows), ..);
            let steps = p.div_ceil(ENTRIES_PER_CACHE_LINE) + 1;
            let mut lookahead = Lookahead::new(next, steps * rows.len());
            let mut of_block = Scalars::default();
            let shares = scores.chunks_mut(MAP_ROWS).zip(weights.chunks_mut(MAP_ROWS));
            for (rows, (scores, weights)) in pieces(rows, MAP_ROWS).zip(shares) {
                lookahead.repeat(steps * rows.len(), |_| ());
                sweep.map.apply(rows, [scores, weights], &mut of_block);
            }
            Totals::merge(scalars, bytemuck::cast_slice(&[of_block]));

            match by_rows {
                true => as_rows.add_multiples(simd, [scores, weights], [gradient, border]),
                false => as_columns.add_dots(simd, [scores, weights], [gradient, border]),
            }
        }
        partial.copy_from_slice(&sums);
        Ok(())
    }
}
