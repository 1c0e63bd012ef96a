//! Checks on the caller's operands, and growth that fails instead of aborting.

use crate::{Memory, Place, Result};
use gramlin_core::internal::{check_len, invalid_entry, non_finite, out_of_memory, too_large};
use gramlin_linalg_gpu::internal::{SYMMETRY_TOLERANCE, check_finite_vector};

/// Offsets into an array are 32 bits, and the last value is kept for a mark.
const MAX_ENTRIES: usize = u32::MAX as usize - 1;

/// Makes room for `more` elements.
pub(crate) fn reserve<T>(list: &mut Vec<T>, more: usize) -> Result<()> {
    let len = list.len().saturating_add(more);
    if len > MAX_ENTRIES {
        return Err(too_large("the number of entries of one kind of operand", MAX_ENTRIES));
    }
    let bytes = len.saturating_mul(size_of::<T>());
    list.try_reserve(more).map_err(|_| out_of_memory(Memory::Host, bytes))
}

pub(crate) fn copy_of<T: Clone>(values: &[T]) -> Result<Vec<T>> {
    let mut copy = Vec::new();
    reserve(&mut copy, values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// The names are those of the vector and of its length.
pub(crate) fn check_vector(names: [&'static str; 2], len: usize, vector: &[f64]) -> Result<()> {
    check_len(names[1], len, vector.len())?;
    check_finite_vector(names[0], vector)
}

/// Checks the length of a row-major matrix, and that it is finite.
pub(super) fn check_matrix(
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
pub(super) fn check_symmetric(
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
pub(super) fn mirrored(order: usize, matrix: &[f64]) -> impl Iterator<Item = f64> {
    let at = move |row: usize, column: usize| matrix[row.max(column) * order + row.min(column)];
    (0..order).flat_map(move |row| (0..order).map(move |column| at(row, column)))
}
