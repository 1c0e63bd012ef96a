//! The lower triangle of a square matrix, packed by columns: the form in which it travels.

use crate::Result;
use crate::faer::{Mat, MatRef};
use gramlin_core::internal::{non_finite, zeroed_vec};
use gramlin_linalg_gpu::internal::{mirror_lower, zeros};

pub(crate) fn pack(matrix: MatRef<f64>) -> Result<Vec<f64>> {
    let order = matrix.nrows();
    let mut packed = zeroed_vec(order * (order + 1) / 2)?;
    let entries = (0..order).flat_map(|j| matrix.col(j).subrows(j, order - j).iter());
    packed.iter_mut().zip(entries).for_each(|(packed, entry)| *packed = *entry);
    Ok(packed)
}

/// The matrix with zeros above its diagonal.
pub(crate) fn unpack_lower(packed: &[f64], order: usize) -> Result<Mat<f64>> {
    let mut matrix = zeros(order, order)?;
    write_lower(packed, &mut matrix);
    Ok(matrix)
}

pub(crate) fn unpack_symmetric(packed: &[f64], order: usize) -> Result<Mat<f64>> {
    let mut matrix = unpack_lower(packed, order)?;
    mirror_lower(matrix.as_mut());
    Ok(matrix)
}

/// Writes a sum of finite Grams over one of its terms, unless it has overflowed.
pub(crate) fn unpack_sum(packed: &[f64], mut term: Mat<f64>) -> Result<Mat<f64>> {
    check_sum("the Gram matrix", packed)?;
    write_lower(packed, &mut term);
    mirror_lower(term.as_mut());
    Ok(term)
}

/// Refuses a sum of finite terms that has overflowed.
pub(crate) fn check_sum(what: &'static str, sum: &[f64]) -> Result<()> {
    if sum.iter().all(|entry| entry.is_finite()) { Ok(()) } else { Err(non_finite(what, None)) }
}

fn write_lower(mut packed: &[f64], matrix: &mut Mat<f64>) {
    for j in 0..matrix.ncols() {
        let (column, rest) = packed.split_at(matrix.nrows() - j);
        matrix.col_as_slice_mut(j)[j..].copy_from_slice(column);
        packed = rest;
    }
}
