//! The pass on the CPU. Tasks follow from the shape, and each SIMD lane takes its own rows.

use super::{Doubled, Model, total};
use crate::Result;
use faer::{MatMut, MatRef};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use gramlin_linalg_gpu::internal::{pieces, task_count};
use std::sync::OnceLock;

/// Rows are copied this many at a time, by columns, and read twice from the cache.
const BLOCK_ROWS: usize = 32;
/// The multiply-adds that an entry of X is worth.
const ENTRY_COST: usize = 32;
const LANES: usize = 8;

/// Doubled numbers with their halves apart, so that loops over them vectorise.
#[derive(Clone, Copy)]
struct Pack<const N: usize> {
    high: [f64; N],
    low: [f64; N],
}

impl<const N: usize> Pack<N> {
    const ZERO: Self = Self { high: [0.0; N], low: [0.0; N] };

    #[inline(always)]
    fn get(&self, at: usize) -> Doubled {
        Doubled { high: self.high[at], low: self.low[at] }
    }

    #[inline(always)]
    fn add(&mut self, at: usize, term: Doubled) {
        Doubled { high: self.high[at], low: self.low[at] } = self.get(at) + term;
    }
}

/// XᵀWr, then Σ wr and Σ wr².
pub(super) fn sums(
    threads: &Threads,
    x: MatRef<f64>,
    y: &[f64],
    weights: &[f64],
    model: Model,
) -> Result<Vec<Doubled>> {
    let (n, width) = (x.nrows(), x.ncols() + 2);
    let share = n.div_ceil(task_count(n, width * ENTRY_COST)).max(1);
    let tasks = pieces(0..n, share.next_multiple_of(BLOCK_ROWS));
    let (mut parts, failure) = (zeroed_vec(tasks.len() * width)?, OnceLock::new());
    threads.for_each(tasks.zip(parts.chunks_mut(width)), |(rows, part)| {
        let (x, y, weights) = (x.get(rows.clone(), ..), &y[rows.clone()], &weights[rows]);
        let outcome = pulp::Arch::new().dispatch(Task { x, y, weights, model, part });
        outcome.unwrap_or_else(|error| drop(failure.set(error)));
    });
    failure.into_inner().map_or_else(|| Ok(total(&parts, width)), Err)
}

struct Task<'a> {
    x: MatRef<'a, f64>,
    y: &'a [f64],
    weights: &'a [f64],
    model: Model<'a>,
    part: &'a mut [Doubled],
}

impl pulp::WithSimd for Task<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> Result<()> {
        let Self { x, y, weights, model, part } = self;
        let p = x.ncols();
        let mut block = zeroed_vec::<[f64; BLOCK_ROWS]>(p)?;
        let mut lanes = vec![Pack::<LANES>::ZERO; p];
        for rows in pieces(0..x.nrows(), BLOCK_ROWS) {
            // Rows past the end keep finite entries, and their residuals stay 0.
            MatMut::from_column_major_slice_mut(block.as_flattened_mut(), BLOCK_ROWS, p)
                .subrows_mut(0, rows.len())
                .copy_from(x.get(rows.clone(), ..));

            let mut fitted = Pack::<BLOCK_ROWS>::ZERO;
            for (column, &coefficient) in block.iter().zip(model.coefficients) {
                for (i, &entry) in column.iter().enumerate() {
                    fitted.add(i, Doubled::product(entry, coefficient));
                }
            }
            let mut weighted = Pack::<BLOCK_ROWS>::ZERO;
            for (i, row) in rows.enumerate().filter(|&(_, row)| weights[row] > 0.0) {
                let residual = Doubled::from(y[row]) - (fitted.get(i) + model.intercept);
                let residual = residual.normalised();
                weighted.add(i, residual * weights[row]);
                part[p] += weighted.get(i);
                part[p + 1] += weighted.get(i) * residual.high;
            }
            for (column, sums) in block.iter().zip(&mut lanes) {
                for first in (0..BLOCK_ROWS / LANES).map(|group| group * LANES) {
                    for lane in 0..LANES {
                        sums.add(lane, weighted.get(first + lane) * column[first + lane]);
                    }
                }
            }
        }
        for (sum, lanes) in part.iter_mut().zip(&lanes) {
            (0..LANES).for_each(|lane| *sum += lanes.get(lane));
        }
        Ok(())
    }
}
