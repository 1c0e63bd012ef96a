//! The innermost loop: up to three weighted panels against one plain panel, in registers.
//!
//! A panel is W adjacent columns of X, packed row by row; each row is V vectors.

use crate::simd::{Lookahead, prefetch, vectorize};
use pulp::Simd;

/// The most weighted panels that the micro-kernel takes at once.
pub(super) const GROUP: usize = 3;

/// One row of a panel.
pub(super) type PanelRow<S, const V: usize> = [<S as Simd>::f64s; V];

/// The W × W entries of the Gram where two panels meet, column by column.
pub(super) type Cell<S, const V: usize, const W: usize> = [PanelRow<S, V>; W];

pub(super) fn panel_rows<S: Simd, const V: usize>(numbers: &mut [f64]) -> &mut [PanelRow<S, V>] {
    S::as_mut_simd_f64s(numbers).0.as_chunks_mut().0
}

/// [`multiply`] for a count of weighted `panels`, up to [`GROUP`], that is known only at run time.
#[inline(always)]
pub(super) fn multiply_group<S: Simd, const V: usize, const W: usize>(
    simd: S,
    panels: usize,
    weighted: &[PanelRow<S, V>],
    plain: &[PanelRow<S, V>],
    cells: &mut [Cell<S, V, W>],
    at: impl Fn(usize) -> usize,
    lookahead: &mut Lookahead,
) {
    match panels {
        1 => multiply::<S, V, W, 1>(simd, weighted, plain, cells, at, lookahead),
        2 => multiply::<S, V, W, 2>(simd, weighted, plain, cells, at, lookahead),
        _ => multiply::<S, V, W, GROUP>(simd, weighted, plain, cells, at, lookahead),
    }
}

/// Adds `weighted[i]ᵀ · plain` to `cells[at(i)]`, for `PANELS` panels stored one after another.
///
/// It needs every vector register, and inlined into its callers it spills.
#[inline(never)]
fn multiply<S: Simd, const V: usize, const W: usize, const PANELS: usize>(
    simd: S,
    weighted: &[PanelRow<S, V>],
    plain: &[PanelRow<S, V>],
    cells: &mut [Cell<S, V, W>],
    at: impl Fn(usize) -> usize,
    lookahead: &mut Lookahead,
) {
    let at: [usize; PANELS] = std::array::from_fn(at);
    vectorize(
        simd,
        #[inline(always)]
        || {
            for at in at {
                cells[at].iter().for_each(|column| prefetch(column));
            }
            let sums = products::<S, V, W, PANELS>(simd, weighted, plain, lookahead);
            for panel in 0..PANELS {
                let cell = &mut cells[at[panel]];
                for column in 0..W {
                    for v in 0..V {
                        cell[column][v] = simd.add_f64s(cell[column][v], sums[panel][column][v]);
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn products<S: Simd, const V: usize, const W: usize, const PANELS: usize>(
    simd: S,
    weighted: &[PanelRow<S, V>],
    plain: &[PanelRow<S, V>],
    lookahead: &mut Lookahead,
) -> [Cell<S, V, W>; PANELS] {
    let depth = plain.len();
    assert!(weighted.len() == PANELS * depth && V * S::F64_LANES == W);
    let mut sums = [[[simd.splat_f64s(0.0); V]; W]; PANELS];
    lookahead.repeat(
        depth,
        #[inline(always)]
        |row| {
            for column in 0..W {
                // SAFETY: the row is below `depth`, and its V vectors hold W numbers.
                let factor = unsafe { *plain.as_ptr().add(row).cast::<f64>().add(column) };
                for panel in 0..PANELS {
                    // SAFETY: each of the panels has `depth` rows.
                    let entries = unsafe { &*weighted.as_ptr().add(panel * depth + row) };
                    for v in 0..V {
                        let sum = &mut sums[panel][column][v];
                        *sum = simd.mul_add_e_f64s(entries[v], simd.splat_f64s(factor), *sum);
                    }
                }
            }
        },
    );
    sums
}
