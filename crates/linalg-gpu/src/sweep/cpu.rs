//! The sweep on the CPU. A block of rows comes from memory once, for η, and is in the cache for the
//! gradient and the Gram. The chunks follow from the shape alone, so the bits do not depend on the
//! threads.

use super::lines::Lines;
use super::{Scalars, Sweep, Totals};
use crate::Result;
use crate::design::OnHost;
use crate::gram::{Weigher, weighed_gram};
use crate::simd::{READ_COST, pieces, prefetch_after, task_count};
use faer::{MatMut, MatRef};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use pulp::{Arch, Simd, WithSimd};
use std::ops::Range;

/// A block stays in the second-level cache.
const BLOCK_ENTRIES: usize = 1 << 14;
const MIN_BLOCK_ROWS: usize = 32;
const MAX_BLOCK_ROWS: usize = 256;
/// Shorter rows fill vectors badly, so their blocks are copied into columns.
const MIN_ROW_LEN: usize = 12;
/// An exponential and a logarithm, in multiply-adds at the core's peak rate.
const MAP_COST: usize = 100;

/// Overwrites `weights`, and any `gram`.
pub(super) fn sweep(
    threads: &Threads,
    x: OnHost,
    sweep: Sweep,
    mut weights: &mut [f64],
    gram: Option<MatMut<f64>>,
) -> Result<Totals> {
    let (n, p) = x.x.shape();
    let zeros = zeroed_vec(p)?;
    let shift = x.shift.unwrap_or(&zeros);
    let mut chunk_of = |rows: Range<usize>, keeps: bool| {
        let kept = if keeps { weights.split_off_mut(..rows.len()) } else { None };
        Chunk::new(x.x.get(rows.clone(), ..), shift, sweep, rows.start, kept)
    };
    let chunks = match gram {
        Some(gram) if p > 0 => weighed_gram(threads, x, &mut chunk_of, gram)?,
        _ => {
            let height = n.div_ceil(task_count(n, MAP_COST + READ_COST * p)).max(1);
            let mut chunks = pieces(0..n, height)
                .map(|rows| chunk_of(rows, true))
                .collect::<Result<Vec<_>>>()?;
            threads.for_each(chunks.iter_mut(), |chunk| _ = chunk.weigh(0..chunk.x.nrows()));
            chunks
        }
    };
    let mut sums = zeroed_vec(Totals::len(p))?;
    chunks.iter().for_each(|chunk| Totals::merge(&mut sums, &chunk.sums));
    Ok(Totals::from_values(sums))
}

/// One task's rows.
struct Chunk<'a> {
    x: MatRef<'a, f64>,
    shift: &'a [f64],
    sweep: Sweep<'a>,
    first_row: usize,
    /// The rows before this have been weighed.
    done: usize,
    /// `None` if another task keeps these rows' weights and totals, and this one only needs them.
    kept: Option<&'a mut [f64]>,
    latest: Vec<f64>,
    sums: Vec<f64>,
    /// Room for a block by columns, if it needs that.
    copy: Vec<f64>,
}

impl<'a> Chunk<'a> {
    fn new(
        x: MatRef<'a, f64>,
        shift: &'a [f64],
        sweep: Sweep<'a>,
        first_row: usize,
        kept: Option<&'a mut [f64]>,
    ) -> Result<Self> {
        let is_copied = !is_read_by_rows(x) && x.row_stride() != 1;
        let copy =
            zeroed_vec(if is_copied { block_rows(x).min(x.nrows()) * x.ncols() } else { 0 })?;
        let sums = zeroed_vec(Totals::len(x.ncols()))?;
        Ok(Self { x, shift, sweep, first_row, done: 0, kept, latest: Vec::new(), sums, copy })
    }
}

fn is_read_by_rows(x: MatRef<f64>) -> bool {
    x.col_stride() == 1 && x.ncols() >= MIN_ROW_LEN
}

fn block_rows(x: MatRef<f64>) -> usize {
    (BLOCK_ENTRIES / x.ncols().max(1)).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS) / 8 * 8
}

impl Weigher for Chunk<'_> {
    fn weigh(&mut self, rows: Range<usize>) -> &[f64] {
        if rows.end > self.done {
            self.done = rows.end;
            Arch::new().dispatch(Blocks { chunk: self, rows: rows.clone() });
        }
        self.kept.as_ref().map_or(&self.latest, |kept| &kept[rows])
    }
}

struct Blocks<'c, 'a> {
    chunk: &'c mut Chunk<'a>,
    rows: Range<usize>,
}

impl WithSimd for Blocks<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Chunk {
            x,
            shift,
            sweep,
            first_row,
            ref mut kept,
            ref mut latest,
            ref mut sums,
            ref mut copy,
            ..
        } = *self.chunk;
        let (p, height, by_rows, is_kept) =
            (x.ncols(), block_rows(x), is_read_by_rows(x), kept.is_some());
        let weights = match kept {
            Some(kept) => &mut kept[self.rows.clone()],
            None => {
                latest.resize(self.rows.len(), 0.0);
                &mut **latest
            }
        };
        let mut scores = [0.0; MAX_BLOCK_ROWS];
        let [scalars, gradient, border] = Totals::split(sums);
        let parameters = [sweep.coefficients, sweep.step];

        for (rows, weights) in pieces(self.rows.clone(), height).zip(weights.chunks_mut(height)) {
            let mut block = x.subrows(rows.start, rows.len());
            if !copy.is_empty() {
                let copy = &mut copy[..rows.len() * p];
                MatMut::from_column_major_slice_mut(copy, rows.len(), p).copy_from(block);
                block = MatRef::from_column_major_slice(copy, rows.len(), p);
            }
            let as_rows = Lines::<true> { matrix: block.transpose(), shift };
            let as_columns = Lines::<false> { matrix: block, shift };
            let scores = &mut scores[..rows.len()];
            prefetch_after(weights);
            scores.fill(0.0);
            weights.fill(0.0);
            match by_rows {
                true => as_rows.add_dots(simd, parameters, [scores, weights]),
                false => as_columns.add_multiples(simd, parameters, [scores, weights]),
            }

            let mut of_block = Scalars::default();
            sweep.map.apply(
                first_row + rows.start..first_row + rows.end,
                [scores, weights],
                &mut of_block,
            );
            if is_kept {
                Totals::merge(scalars, bytemuck::cast_slice(&[of_block]));
                match by_rows {
                    true => as_rows.add_multiples(simd, [scores, weights], [gradient, border]),
                    false => as_columns.add_dots(simd, [scores, weights], [gradient, border]),
                }
            }
        }
    }
}
