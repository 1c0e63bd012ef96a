//! Slabs on the CPU. Each entry of a result is summed by one thread, in an order that the shape fixes.

use super::{Entries, Slabs};
use crate::Result;
use crate::chosen_rows::blocks::cpu::{Rows, bands, square};
use crate::matrix::zeros;
use crate::simd::pieces;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use gramlin_core::Layout;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;

/// Deep enough that adding to the result costs little beside the product. faer multiplies it fastest
/// by rows, if their length is not a power of two, which would crowd them into a few cache sets.
const SLAB_COLUMNS: usize = 504;
/// The rows of the result that one task takes.
const BAND_ROWS: usize = 96;

/// The entries above the diagonal mean nothing.
pub(super) fn lower_outer_product(threads: &Threads, x: Rows, slabs: Slabs) -> Result<Mat<f64>> {
    let order = slabs.rows.len();
    let mut product = zeros(order, order)?;
    let mut room = zeroed_vec(order * SLAB_COLUMNS.min(slabs.columns))?;
    for columns in pieces(0..slabs.columns, SLAB_COLUMNS) {
        let slab = x.gather(slabs.rows, columns, slabs.scale, Some(Layout::RowMajor), &mut room);
        let slab = slab.as_ref();
        // The longest bands go first, so that the threads finish together.
        threads.for_each(bands(product.as_mut(), BAND_ROWS).into_iter().rev(), |(first, band)| {
            let end = first + band.nrows();
            let (left, right) = (slab.get(first..end, ..), slab.get(..end, ..).transpose());
            matmul(band.get_mut(.., ..end), Accum::Add, left, right, 1.0, Par::Seq);
        });
    }
    Ok(product)
}

pub(super) fn transpose_mul(
    threads: &Threads,
    x: Rows,
    slabs: Slabs,
    entries: Entries,
    factor: MatRef<f64>,
) -> Result<Mat<f64>> {
    let mut product = zeros(slabs.columns, factor.ncols())?;
    threads.try_for_each(bands(product.as_mut(), BAND_ROWS).into_iter(), |(first, band)| {
        let mut room = zeroed_vec(slabs.rows.len() * band.nrows())?;
        let mut slab =
            x.gather(slabs.rows, first..first + band.nrows(), slabs.scale, None, &mut room);
        if entries == Entries::Squared {
            square(slab.as_mut());
        }
        matmul(band, Accum::Replace, slab.transpose(), factor, 1.0, Par::Seq);
        Ok(())
    })?;
    Ok(product)
}
