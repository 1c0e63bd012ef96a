//! Checking that a square matrix on the host is symmetric, making it so, and packing it.

use faer::{Mat, MatMut, MatRef};
use gramlin_core::Result;
use gramlin_core::internal::{not_symmetric, zeroed_vec};
use std::cell::LazyCell;
use std::ops::Range;

/// How far mirrored entries may differ, as a share of their size or of the geometric mean of their
/// diagonal entries.
pub const TOLERANCE: f64 = 1e-8;

/// The share of a matrix's largest entry that passes for rounding beside a zero on the diagonal.
const NOISE: f64 = 1e-13;

/// A band this wide is walked row by row, so that it and its mirror image both stay in the cache.
const BAND_WIDTH: usize = 16;

fn bands(order: usize) -> impl Iterator<Item = Range<usize>> {
    (0..order).step_by(BAND_WIDTH).map(move |start| start..order.min(start + BAND_WIDTH))
}

/// Visits the row and column of each entry below the diagonal in a band of columns.
fn for_each_below(order: usize, band: Range<usize>, mut visit: impl FnMut(usize, usize)) {
    for row in band.start + 1..order {
        (band.start..band.end.min(row)).for_each(|column| visit(row, column));
    }
}

/// Checks a finite square matrix, and names the first entry at fault, going column by column.
pub(crate) fn check_symmetric(what: &'static str, matrix: MatRef<'_, f64>) -> Result<()> {
    let order = matrix.nrows();
    // The product of two diagonal entries could overflow or underflow; that of their roots cannot.
    let roots: Vec<f64> = (0..order).map(|i| matrix[(i, i)].abs().sqrt()).collect();
    let noise = LazyCell::new(|| Noise::of(matrix));
    for band in bands(order) {
        let mut first: Option<(usize, usize)> = None;
        for_each_below(order, band, |row, column| {
            let gap = (matrix[(row, column)] - matrix[(column, row)]).abs();
            if gap > TOLERANCE * roots[row] * roots[column]
                && first.is_none_or(|(_, first_column)| column < first_column)
                && gap > TOLERANCE * matrix[(row, column)].abs()
                && !noise.explains(gap, [matrix[(row, row)], matrix[(column, column)]])
            {
                first = Some((row, column));
            }
        });
        if let Some((row, column)) = first {
            return Err(not_symmetric(what, row, column));
        }
    }
    Ok(())
}

/// What cancellation leaves where a matrix should hold zeros, whose own size is then no guide.
struct Noise {
    level: f64,
    /// Up to this a diagonal entry counts as zero.
    zero: f64,
}

impl Noise {
    fn of(matrix: MatRef<'_, f64>) -> Self {
        let (level, order) = (NOISE * matrix.norm_max(), matrix.nrows());
        let is_zero_above =
            |matrix: MatRef<f64>| (1..order).all(|j| matrix.get(..j, j).norm_max() == 0.0);
        // With only one triangle filled in, a tiny diagonal entry is a matter of units.
        let is_triangular = is_zero_above(matrix) || is_zero_above(matrix.transpose());
        Self { level, zero: if is_triangular { 0.0 } else { level } }
    }

    fn explains(&self, gap: f64, diagonal: [f64; 2]) -> bool {
        gap <= self.level && diagonal.iter().any(|entry| entry.abs() <= self.zero)
    }
}

/// Copies the lower triangle over the upper.
pub fn mirror_lower(mut matrix: MatMut<'_, f64>) {
    let order = matrix.nrows();
    for band in bands(order) {
        for_each_below(order, band, |row, column| matrix[(column, row)] = matrix[(row, column)]);
    }
}

/// The lower triangle, column by column.
pub fn pack_lower(matrix: MatRef<f64>) -> Result<Vec<f64>> {
    let order = matrix.nrows();
    let mut packed = zeroed_vec(order * (order + 1) / 2)?;
    let entries = (0..order).flat_map(|j| matrix.get(j.., j).iter());
    packed.iter_mut().zip(entries).for_each(|(packed, entry)| *packed = *entry);
    Ok(packed)
}

/// Overwrites the lower triangle with one from [`pack_lower`].
pub fn unpack_lower(mut packed: &[f64], matrix: &mut Mat<f64>) {
    for j in 0..matrix.ncols() {
        let (column, rest) = packed.split_at(matrix.nrows() - j);
        matrix.col_as_slice_mut(j)[j..].copy_from_slice(column);
        packed = rest;
    }
}
