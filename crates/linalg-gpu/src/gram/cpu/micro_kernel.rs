//! The innermost loop: up to three weighted panels against one plain panel, in registers.
//!
//! A panel is W adjacent columns of X, packed row by row; each row is V vectors.

use crate::simd::{Lookahead, prefetch};
use pulp::Simd;

/// The most weighted panels that the micro-kernel takes at once.
pub(super) const GROUP: usize = 3;

/// The rows that the micro-kernel handles for each step of its lookahead.
pub(super) const ROWS_PER_STEP: usize = 2;

/// One row of a panel.
pub(super) type PanelRow<S, const V: usize> = [<S as Simd>::f64s; V];

/// The W × W entries of the Gram where two panels meet, column by column.
pub(super) type Cell<S, const V: usize, const W: usize> = [PanelRow<S, V>; W];

pub(super) fn panel_rows<S: Simd, const V: usize>(numbers: &mut [f64]) -> &mut [PanelRow<S, V>] {
    S::as_mut_simd_f64s(numbers).0.as_chunks_mut().0
}

/// Adds `weighted[i]ᵀ · plain` to `cells[at[i]]`, for `PANELS` panels stored one after another.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
pub(super) fn multiply<S: Simd, const V: usize, const W: usize, const PANELS: usize>(
    simd: S,
    weighted: &[PanelRow<S, V>],
    plain: &[PanelRow<S, V>],
    cells: &mut [Cell<S, V, W>],
    at: impl Fn(usize) -> usize,
    lookahead: &mut Lookahead,
) {
    let depth = plain.len();
    assert!(weighted.len() == PANELS * depth && V * S::F64_LANES == W);
    for panel in 0..PANELS {
        for column in 0..W {
            prefetch(&cells[at(panel)][column]);
        }
    }
    let mut sums = [[[simd.splat_f64s(0.0); V]; W]; PANELS];
    let mut cursor = *lookahead;
    for step in 0..depth / ROWS_PER_STEP {
        cursor.step();
        for row in 0..ROWS_PER_STEP {
            // SAFETY: the row is below `depth`, and the lengths are asserted above.
            unsafe { add_row(simd, weighted, plain, step * ROWS_PER_STEP + row, &mut sums) };
        }
    }
    for row in depth - depth % ROWS_PER_STEP..depth {
        // SAFETY: as above.
        unsafe { add_row(simd, weighted, plain, row, &mut sums) };
    }
    *lookahead = cursor;
    for panel in 0..PANELS {
        let cell = &mut cells[at(panel)];
        for column in 0..W {
            for v in 0..V {
                cell[column][v] = simd.add_f64s(cell[column][v], sums[panel][column][v]);
            }
        }
    }
}

/// # Safety
/// `plain` has this row, `weighted` is `PANELS` times as long, and V vectors hold W numbers.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn add_row<S: Simd, const V: usize, const W: usize, const PANELS: usize>(
    simd: S,
    weighted: &[PanelRow<S, V>],
    plain: &[PanelRow<S, V>],
    row: usize,
    sums: &mut [Cell<S, V, W>; PANELS],
) {
    for column in 0..W {
        // SAFETY: the row exists and holds W numbers.
        let factor = simd.splat_f64s(unsafe { *plain.as_ptr().add(row).cast::<f64>().add(column) });
        for panel in 0..PANELS {
            // SAFETY: each of the panels is as long as `plain`.
            let entries = unsafe { &*weighted.as_ptr().add(panel * plain.len() + row) };
            for v in 0..V {
                let sum = &mut sums[panel][column][v];
                *sum = simd.mul_add_e_f64s(entries[v], factor, *sum);
            }
        }
    }
}
