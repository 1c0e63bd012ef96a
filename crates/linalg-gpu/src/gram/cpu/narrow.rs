//! The Gram of up to eight columns, in one pass over X with no packing.
//!
//! So few columns cannot fill a vector, so each lane takes its own row.

use super::{Job, Operands};
use crate::simd::{load, pieces, prefetch, vectorize};
use gramlin_core::Result;
use pulp::{Scalar, Simd};

pub(super) const MOST_COLUMNS: usize = 8;
/// How far ahead of the loads the prefetches run.
const ROWS_AHEAD: usize = 128;
/// A lane starts a new sum after this many rows. Where values repeat, as indicators do, a sum's
/// error grows as its length, and a long one would pass dependent columns for independent.
const RUN: usize = 512;

pub(super) fn gram<S: Simd, const P: usize>(simd: S, job: Job) -> Result<()> {
    let Job { threads, x, plan, weighers, mut gram } = job;
    let mut partial_sums = vec![[[0.0; P]; P]; plan.chunks.len()];
    let tasks = plan.chunks.iter().zip(weighers).zip(&mut partial_sums);
    threads.for_each(tasks, |((rows, weigher), sums)| {
        let (chunk, shift) = (x.x.get(rows.clone(), ..), x.shift);
        let tail = rows.len() - rows.len() % S::F64_LANES;
        for run in pieces(0..tail, RUN * S::F64_LANES) {
            let body =
                Operands { x: chunk.get(run.clone(), ..), shift, weights: weigher.weigh(run) };
            vectorize(
                simd,
                #[inline(always)]
                || match body.x.row_stride() {
                    1 => add_rows::<S, P, true>(simd, body, sums),
                    _ => add_rows::<S, P, false>(simd, body, sums),
                },
            );
        }
        if tail < rows.len() {
            let weights = weigher.weigh(tail..rows.len());
            add_rows::<Scalar, P, false>(
                Scalar,
                Operands { x: chunk.get(tail.., ..), shift, weights },
                sums,
            );
        }
    });
    for i in 0..P {
        for j in 0..=i {
            let entry = partial_sums.iter().fold(0.0, |total, sums| total + sums[i][j]);
            gram[(i, j)] = entry;
            gram[(j, i)] = entry;
        }
    }
    Ok(())
}

/// Adds the lower triangle of the Gram of a whole number of vectors of rows.
#[inline(always)]
fn add_rows<S: Simd, const P: usize, const CONTIGUOUS: bool>(
    simd: S,
    operands: Operands<'_>,
    sums: &mut [[f64; P]; P],
) {
    let Operands { x, weights, .. } = operands;
    assert!(x.shape() == (weights.len(), P) && (!CONTIGUOUS || x.row_stride() == 1));
    let zero = simd.splat_f64s(0.0);
    let mut shift = [zero; P];
    for j in 0..P {
        shift[j] = simd.splat_f64s(operands.shift_of(j));
    }
    let mut lane_sums = [[zero; P]; P];
    for (step, &weight) in S::as_simd_f64s(weights).0.iter().enumerate() {
        let mut entries = [zero; P];
        for j in 0..P {
            let column = x.as_ptr().wrapping_offset(j as isize * x.col_stride());
            // Along the diagonal of a later block, which meets every cache line in either layout.
            let ahead = step * S::F64_LANES + ROWS_AHEAD + j * S::F64_LANES / P;
            prefetch(column.wrapping_offset((ahead as isize).wrapping_mul(x.row_stride())));
            // SAFETY: X has column j, and a row for each of these weights.
            let raw = unsafe { load::<S, CONTIGUOUS>(column, x.row_stride(), step * S::F64_LANES) };
            entries[j] = simd.sub_f64s(raw, shift[j]);
        }
        for i in 0..P {
            let weighted = simd.mul_f64s(weight, entries[i]);
            for j in 0..P {
                if j <= i {
                    lane_sums[i][j] = simd.mul_add_e_f64s(weighted, entries[j], lane_sums[i][j]);
                }
            }
        }
    }
    for i in 0..P {
        for j in 0..P {
            if j <= i {
                sums[i][j] += simd.reduce_sum_f64s(lane_sums[i][j]);
            }
        }
    }
}
