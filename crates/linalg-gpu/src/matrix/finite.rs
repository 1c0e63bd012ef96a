//! Looking for a NaN or an infinity, on the side where the matrices lie.

use super::{Matrices, Part};
use faer::MatRef;
use gramlin_core::internal::non_finite;
use gramlin_core::{Layout, Place, Result};
use std::ops::Range;

impl Matrices<'_> {
    /// The item, row and column of the first NaN or infinity in `part`, in that order.
    pub(crate) fn first_non_finite(self, part: Part) -> Result<Option<[usize; 3]>> {
        if self.geometry().is_empty() {
            return Ok(None);
        }
        if let Some((gpu, entries)) = self.device() {
            return gpu.enter("search", |call| entries.find_non_finite(call, part)?.read());
        }
        let mut items = (0..self.geometry().count).map(|item| (item, self.item(item)));
        Ok(items.find(|&(_, matrix)| !is_finite(matrix, part)).and_then(|(item, matrix)| {
            (0..matrix.nrows()).find_map(|i| {
                let mut columns = rows_in_column(part.transpose(), i, matrix.ncols());
                Some([item, i, columns.find(|&j| !matrix[(i, j)].is_finite())?])
            })
        }))
    }

    /// Refuses a single matrix with a NaN or an infinity in `part`, and names the first.
    pub(crate) fn check_finite(self, what: &'static str, part: Part) -> Result<()> {
        match self.first_non_finite(part)? {
            Some([_, row, column]) => Err(non_finite(what, Some(Place::Entry(row, column)))),
            None => Ok(()),
        }
    }
}

fn rows_in_column(part: Part, column: usize, rows: usize) -> Range<usize> {
    match part {
        Part::All => 0..rows,
        Part::Lower => column.min(rows)..rows,
        Part::Upper => 0..rows.min(column + 1),
    }
}

/// One pass in memory order, at the speed of the cache.
fn is_finite(matrix: MatRef<f64>, part: Part) -> bool {
    const EXPONENT: u64 = f64::INFINITY.to_bits();
    // Adding one to an exponent of all ones carries into the sign bit.
    let carry = |seen: u64, entry: &f64| seen | ((entry.to_bits() & EXPONENT) + (1 << 52));
    let (matrix, part) = match Matrices::from(matrix).geometry().nearest_layout() {
        Layout::ColMajor => (matrix, part),
        Layout::RowMajor => (matrix.transpose(), part.transpose()),
    };
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            let mut seen = 0;
            for j in 0..matrix.ncols() {
                let rows = rows_in_column(part, j, matrix.nrows());
                let column = matrix.col(j).subrows(rows.start, rows.len());
                seen = match column.try_as_col_major() {
                    Some(column) => column.as_slice().iter().fold(seen, carry),
                    None => column.iter().fold(seen, carry),
                };
            }
            seen >> 63 == 0
        },
    )
}
