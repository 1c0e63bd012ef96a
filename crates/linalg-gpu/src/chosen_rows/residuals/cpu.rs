//! Residuals on the CPU. The rows are cut into tasks by the shape alone, so the bits do not depend
//! on the threads, and each task works through them in blocks that stay in the cache.

use super::{Hat, Residuals};
use crate::Result;
use crate::blocks::Multiplier;
use crate::chosen_rows::blocks::cpu::{Rows, bands, square};
use crate::matrix::zeros;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;

const BLOCK_ENTRIES: usize = 1 << 16;
/// Fewer rows would not pay for a product's pass over its other factor.
const MIN_BLOCK_ROWS: usize = 192;
const MAX_BLOCK_ROWS: usize = 768;
const MAX_BLOCK_ENTRIES: usize = 1 << 19;
/// Whole tiles of faer's products, with any instruction set.
const TILE_ROWS: usize = 48;
const MAX_TASKS: usize = 128;
/// Independent sums, which the compiler keeps in vectors.
const LANES: usize = 4;

/// The rows in a block. Very long rows come a few at a time, or the block would be most of a wide X;
/// but a block may be as large as the `basis_entries` that multiply it.
fn block_rows(rows: usize, entries_per_row: usize, basis_entries: usize) -> usize {
    let efficient = (BLOCK_ENTRIES / entries_per_row).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS);
    let affordable = MAX_BLOCK_ENTRIES.max(basis_entries) / entries_per_row;
    efficient.next_multiple_of(TILE_ROWS).min(affordable).clamp(1, rows)
}

/// Some matrices to multiply a design's rows by.
struct Factors<'a> {
    x: Rows<'a>,
    matrices: Vec<MatRef<'a, f64>>,
    /// One for each, if the design has blocks.
    multipliers: Vec<Multiplier<'a>>,
}

impl<'a> Factors<'a> {
    fn new(x: Rows<'a>, matrices: Vec<MatRef<'a, f64>>) -> Result<Self> {
        let multipliers = x
            .blocks
            .iter()
            .flat_map(|blocks| matrices.iter().map(|&matrix| Multiplier::new(blocks, matrix)));
        Ok(Self { multipliers: multipliers.collect::<Result<_>>()?, x, matrices })
    }

    /// Overwrites one of `outs` with each product for these `rows`, which `room` can hold.
    fn times<'o>(
        &self,
        rows: &[usize],
        room: &mut [f64],
        outs: impl IntoIterator<Item = MatMut<'o, f64>>,
    ) -> Result<()> {
        if self.x.blocks.is_some() {
            return self.multipliers.iter().zip(outs).try_for_each(|(multiplier, mut out)| {
                multiplier
                    .by_rows(self.x.dense, rows)
                    .map(|product| out.copy_from(product.transpose()))
            });
        }
        let block = self.x.gather(rows, 0..self.x.dense.x.ncols(), None, None, room);
        for (matrix, out) in self.matrices.iter().zip(outs) {
            matmul(out, Accum::Replace, &block, matrix, 1.0, Par::Seq);
        }
        Ok(())
    }
}

/// One set of [`Residuals::sums`] after another, to be added in order.
pub(super) fn partial_sums(threads: &Threads, x: Rows, pass: Residuals) -> Result<Vec<f64>> {
    let factors = Factors::new(
        x,
        [pass.coefficients].into_iter().chain(pass.hat.map(|hat| hat.basis)).collect(),
    )?;
    let basis_entries = pass.hat.map_or(0, |hat| hat.basis.nrows() * hat.basis.ncols());
    let entries_per_row = pass.entries_per_row() - pass.coefficients.nrows() + x.dense.x.ncols();
    let block = block_rows(pass.rows.len(), entries_per_row, basis_entries);
    let task = pass.rows.len().div_ceil(MAX_TASKS).next_multiple_of(block);
    let len = 2 * pass.coefficients.ncols();
    let mut parts = zeroed_vec(pass.rows.len().div_ceil(task) * len)?;
    threads.try_for_each(pass.rows.chunks(task).zip(parts.chunks_mut(len)), |(rows, sums)| {
        let mut room = zeroed_vec(block * entries_per_row)?;
        rows.chunks(block).try_for_each(|rows| add_block(&factors, pass, rows, &mut room, sums))
    })?;
    Ok(parts)
}

fn add_block(
    factors: &Factors,
    pass: Residuals,
    rows: &[usize],
    room: &mut [f64],
    sums: &mut [f64],
) -> Result<()> {
    let (height, columns, fits) =
        (rows.len(), factors.x.dense.x.ncols(), pass.coefficients.ncols());
    let targets = pass.response.ncols();
    let (block, room) = room.split_at_mut(height * columns);
    let (observed, room) = room.split_at_mut(height * (1 + targets));
    let (fitted, room) = room.split_at_mut(height * fits);
    let rank = pass.hat.map_or(0, |hat| hat.basis.ncols());
    let (rotated, room) = room.split_at_mut(height * rank);
    let mut rotated = MatMut::from_column_major_slice_mut(rotated, height, rank);
    factors.times(
        rows,
        block,
        [MatMut::from_column_major_slice_mut(fitted, height, fits), rotated.as_mut()],
    )?;
    pass.observe(rows, observed);
    let (weights, response) = observed.split_at(height);
    let inflations = pass.hat.map(|hat| inflations(rotated, hat, weights, room));

    for (fit, (residuals, sums)) in fitted.chunks_mut(height).zip(sums.chunks_mut(2)).enumerate() {
        let response = &response[fit % targets * height..];
        residuals.iter_mut().zip(response).for_each(|(fitted, y)| *fitted = y - *fitted);
        sums[0] += weighted_squares(weights, residuals);
        if let Some(inflations) = inflations {
            let inflations = &inflations[fit / targets * height..];
            residuals.iter_mut().zip(inflations).for_each(|(residual, by)| *residual *= by);
            sums[1] += weighted_squares(weights, residuals);
        }
    }
    Ok(())
}

/// 1/(1 − h) for each row and λ, by columns, or NaN where h is as good as 1.
fn inflations<'r>(
    mut rotated: MatMut<f64>,
    hat: Hat,
    weights: &[f64],
    room: &'r mut [f64],
) -> &'r [f64] {
    let (height, lambdas) = (rotated.nrows(), hat.filters.ncols());
    let leverages = &mut room[..height * lambdas];
    square(rotated.as_mut());
    let product = MatMut::from_column_major_slice_mut(leverages, height, lambdas);
    matmul(product, Accum::Replace, rotated, hat.filters, 1.0, Par::Seq);
    for (leverages, &tolerance) in leverages.chunks_mut(height).zip(hat.tolerances) {
        for (leverage, weight) in leverages.iter_mut().zip(weights) {
            let rest = 1.0 - weight * (*leverage + hat.intercept);
            *leverage = 1.0 / if rest > tolerance { rest } else { f64::NAN };
        }
    }
    leverages
}

fn weighted_squares(weights: &[f64], values: &[f64]) -> f64 {
    let ((weights, last_weights), (values, last_values)) =
        (weights.as_chunks::<LANES>(), values.as_chunks::<LANES>());
    let mut sums = [0.0; LANES];
    for (weights, values) in weights.iter().zip(values) {
        sums = std::array::from_fn(|lane| sums[lane] + weights[lane] * values[lane] * values[lane]);
    }
    let last = last_weights.iter().zip(last_values).map(|(weight, value)| weight * value * value);
    sums.into_iter().chain(last).sum()
}

pub(super) fn fitted(
    threads: &Threads,
    x: Rows,
    rows: &[usize],
    coefficients: MatRef<f64>,
) -> Result<Mat<f64>> {
    let (columns, fits) = (x.dense.x.ncols(), coefficients.ncols());
    let height = block_rows(rows.len(), columns + fits, 0);
    let (factors, mut fitted) = (Factors::new(x, vec![coefficients])?, zeros(rows.len(), fits)?);
    threads.try_for_each(bands(fitted.as_mut(), height).into_iter(), |(first, band)| {
        let mut room = zeroed_vec(band.nrows() * x.dense.x.ncols())?;
        factors.times(&rows[first..][..band.nrows()], &mut room, [band])
    })?;
    Ok(fitted)
}
