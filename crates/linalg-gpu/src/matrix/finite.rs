//! Looking for a NaN or an infinity, on the side where the matrices lie.

use super::{Geometry, Matrices, Part};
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
        if self.is_finite_on_host(part) {
            return Ok(None);
        }
        let Geometry { count, rows, columns, .. } = self.geometry();
        Ok((0..count).find_map(|item| {
            let matrix = self.item(item);
            (0..rows).find_map(|i| {
                let mut columns = rows_in_column(part.transpose(), i, columns);
                Some([item, i, columns.find(|&j| !matrix[(i, j)].is_finite())?])
            })
        }))
    }

    /// For matrices on the host that are not empty: one pass in memory order, at the cache's speed.
    pub(crate) fn is_finite_on_host(self, part: Part) -> bool {
        const EXPONENT: u64 = f64::INFINITY.to_bits();
        // Adding one to an exponent of all ones carries into the sign bit.
        let carry = |seen: u64, entry: &f64| seen | ((entry.to_bits() & EXPONENT) + (1 << 52));
        let (walk, part) = match self.geometry().nearest_layout() {
            Layout::ColMajor => (self, part),
            Layout::RowMajor => (self.transpose(), part.transpose()),
        };
        let seen = pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                if let Some(entries) = walk.as_slice().filter(|_| part == Part::All) {
                    return entries.iter().fold(0, carry);
                }
                let mut seen = 0;
                for matrix in (0..walk.geometry().count).map(|item| walk.item(item)) {
                    for j in 0..matrix.ncols() {
                        let rows = rows_in_column(part, j, matrix.nrows());
                        let column = matrix.col(j).subrows(rows.start, rows.len());
                        seen = match column.try_as_col_major() {
                            Some(column) => column.as_slice().iter().fold(seen, carry),
                            None => column.iter().fold(seen, carry),
                        };
                    }
                }
                seen
            },
        );
        seen >> 63 == 0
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
