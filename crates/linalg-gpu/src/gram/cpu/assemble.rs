//! From the chunks' cells to the whole product.

use super::plan::triangle;
use crate::simd::{READ_COST, pieces, task_count};
use faer::MatMut;
use gramlin_device_runtime::internal::Threads;

/// The side of the squares of cells that are visited together, which keeps the mirrored half in cache.
const TILE: usize = 8;

/// Adds the triangles in order, into both halves of `gram`.
pub(super) fn assemble<const W: usize>(
    threads: &Threads,
    cells: &[[[f64; W]; W]],
    gram: MatMut<'_, f64>,
) {
    let panels = gram.nrows().div_ceil(W);
    store_cells(threads, 2 * cells.len(), gram, |row, column| total(cells, panels, row, column));
}

/// Fills `out` with the cells that `total` gives, for which it reads `reads` cells in all.
pub(super) fn store_cells<const W: usize>(
    threads: &Threads,
    reads: usize,
    out: MatMut<'_, f64>,
    total: impl Fn(usize, usize) -> [[f64; W]; W] + Sync,
) {
    let (down, across) = (out.nrows().div_ceil(W), out.ncols().div_ceil(W));
    let strip_panels = across.div_ceil(task_count(reads, W * W * READ_COST));
    let mut rest = Some(out);
    let strips = pieces(0..across, strip_panels).map(|strip| {
        let columns = rest.take().expect("put back after each strip");
        let width = columns.ncols().min(strip.len() * W);
        let (columns, after) = columns.split_at_col_mut(width);
        rest = Some(after);
        (strip, columns)
    });
    threads.for_each(strips, |(strip, mut out)| {
        for columns in pieces(strip.clone(), TILE) {
            for rows in pieces(0..down, TILE) {
                for column in columns.clone() {
                    for row in rows.clone() {
                        let total = total(row, column);
                        store(
                            &total,
                            out.as_mut().get_mut(row * W.., (column - strip.start) * W..),
                        );
                    }
                }
            }
        }
    });
}

/// The sum, in order, of cell `at` of every chunk of `chunk_len` cells.
#[inline(always)]
pub(super) fn sum_chunks<const W: usize>(
    cells: &[[[f64; W]; W]],
    mut at: usize,
    chunk_len: usize,
) -> [[f64; W]; W] {
    let mut total = [[0.0; W]; W];
    while let Some(cell) = cells.get(at) {
        let terms = total.as_flattened_mut().iter_mut().zip(cell.as_flattened());
        terms.for_each(|(total, term)| *total += term);
        at += chunk_len;
    }
    total
}

/// The cell at this place of the full square, summed over the chunks.
#[inline(always)]
fn total<const W: usize>(
    cells: &[[[f64; W]; W]],
    panels: usize,
    row: usize,
    column: usize,
) -> [[f64; W]; W] {
    let at = triangle(row.max(column)) + row.min(column);
    let mut total = sum_chunks(cells, at, triangle(panels));
    if row <= column {
        // A cell on the diagonal was computed whole, but its halves differ by rounding.
        let stored = total;
        for j in 0..W {
            for i in 0..W {
                if row < column || i < j {
                    total[j][i] = stored[i][j];
                }
            }
        }
    }
    total
}

/// Writes as much of the cell as fits in the top left corner of `out`.
#[inline(always)]
fn store<const W: usize>(cell: &[[f64; W]; W], mut out: MatMut<'_, f64>) {
    let (rows, columns) = out.shape();
    for j in 0..W {
        for i in 0..W {
            if i < rows && j < columns {
                out[(i, j)] = cell[j][i];
            }
        }
    }
}
