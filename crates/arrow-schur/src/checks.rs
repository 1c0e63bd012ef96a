//! Checks on the caller's operands.

use crate::{Place, Result};
use gramlin_core::internal::{check_len, invalid_entry, non_finite};
use gramlin_linalg_gpu::internal::{SYMMETRY_TOLERANCE, check_finite_vector};

/// The names are those of the vector and of its length.
pub(crate) fn check_vector(names: [&'static str; 2], len: usize, vector: &[f64]) -> Result<()> {
    check_len(names[1], len, vector.len())?;
    check_finite_vector(names[0], vector)
}

/// Checks the length of a row-major matrix, and that it is finite.
pub(crate) fn check_matrix(
    what: &'static str,
    place: Place,
    (rows, columns): (usize, usize),
    matrix: &[f64],
) -> Result<()> {
    if rows.checked_mul(columns) != Some(matrix.len()) {
        let reason = format!("its length is {}, but must be {rows} × {columns}", matrix.len());
        return Err(invalid_entry(what, place, reason));
    }
    // With no early exit the loop vectorises.
    match matrix.iter().fold(true, |is_finite, entry| is_finite & entry.is_finite()) {
        true => Ok(()),
        false => Err(non_finite(what, Some(place))),
    }
}

/// Whether mirrored entries differ by more than rounding, given their two diagonal entries.
pub(crate) fn differ(mirrored: [f64; 2], diagonal: [f64; 2]) -> bool {
    let scale = diagonal[0].abs().sqrt() * diagonal[1].abs().sqrt();
    (mirrored[0] - mirrored[1]).abs() > SYMMETRY_TOLERANCE * scale.max(mirrored[0].abs())
}

/// [`check_matrix`] for a matrix that must also be symmetric.
pub(crate) fn check_symmetric(
    what: &'static str,
    place: Place,
    order: usize,
    matrix: &[f64],
) -> Result<()> {
    check_matrix(what, place, (order, order), matrix)?;
    let at = |row: usize, column: usize| matrix[row * order + column];
    for (row, column) in (0..order).flat_map(|row| (0..row).map(move |column| (row, column))) {
        let mirrored = [at(row, column), at(column, row)];
        if mirrored[0] != mirrored[1] && differ(mirrored, [at(row, row), at(column, column)]) {
            return Err(invalid_entry(what, place, asymmetry("it", [row, column], mirrored)));
        }
    }
    Ok(())
}

pub(crate) fn asymmetry(subject: &str, [row, column]: [usize; 2], [a, b]: [f64; 2]) -> String {
    format!(
        "{subject} is not symmetric: entry ({row}, {column}) is {a}, but ({column}, {row}) is {b}"
    )
}

/// The entries of a square matrix whose upper triangle is taken from the lower.
pub(crate) fn mirrored(order: usize, matrix: &[f64]) -> impl Iterator<Item = f64> {
    let at = move |row: usize, column: usize| matrix[row.max(column) * order + row.min(column)];
    (0..order).flat_map(move |row| (0..order).map(move |column| at(row, column)))
}
