//! Copying a cache-sized block of X into panels, after which its strides no longer matter.

use super::Operands;
use super::micro_kernel::PanelRow;
use crate::simd::{from_lanes, load, pieces};
use gramlin_core::Result;
use gramlin_core::internal::zeroed_vec;
use pulp::Simd;
use std::cell::Cell;
use std::ops::Range;

/// The rows of a row-major block that are read side by side.
const SLAB_ROWS: usize = 8;

/// Lends this thread's packing buffer, which holds stale numbers and stays under 2 MiB.
pub(super) fn with_buffer(len: usize, work: impl FnOnce(&mut [f64])) -> Result<()> {
    const LINE: usize = 64 / size_of::<f64>();
    thread_local!(static BUFFER: Cell<Vec<f64>> = const { Cell::new(Vec::new()) });
    // While a thread exits its buffer may be gone; the call then has one of its own.
    let mut buffer = BUFFER.try_with(Cell::take).unwrap_or_default();
    if buffer.len() < len + LINE {
        buffer = zeroed_vec(len + LINE)?;
    }
    let aligned = LINE - buffer.as_ptr().addr() / size_of::<f64>() % LINE;
    work(&mut buffer[aligned..][..len]);
    let _ = BUFFER.try_with(|kept| kept.set(buffer));
    Ok(())
}

/// Packs `panels` of the block one after another, less the shift.
///
/// A last panel that overhangs X repeats X's last column; those sums are never read.
#[inline(always)]
pub(super) fn pack<S: Simd, const V: usize, const W: usize>(
    simd: S,
    block: Operands<'_>,
    panels: Range<usize>,
    packed: &mut [PanelRow<S, V>],
) {
    let (x, depth) = (block.x, block.x.nrows());
    let last_column = x.ncols() - 1;
    let row_start = |row: usize| x.as_ptr().wrapping_offset(row as isize * x.row_stride());
    let by_rows = x.col_stride().unsigned_abs() < x.row_stride().unsigned_abs();
    for rows in pieces(0..depth, if by_rows { SLAB_ROWS } else { depth }) {
        for (index, panel) in panels.clone().enumerate() {
            let packed = &mut packed[index * depth..][rows.clone()];
            for v in 0..V {
                let first = panel * W + v * S::F64_LANES;
                let column = |lane: usize| (first + lane).min(last_column);
                let whole = first + S::F64_LANES <= x.ncols();
                let shift = match block.shift {
                    None => simd.splat_f64s(0.0),
                    Some(shift) => from_lanes::<S>(|lane| shift[column(lane)]),
                };
                if whole && x.col_stride() == 1 {
                    for (row, packed) in (rows.start..).zip(packed.iter_mut()) {
                        // SAFETY: X has this row and, side by side, all these columns.
                        let raw = unsafe { load::<S, true>(row_start(row), 1, first) };
                        packed[v] = simd.sub_f64s(raw, shift);
                    }
                } else {
                    for (row, packed) in (rows.start..).zip(packed.iter_mut()) {
                        // SAFETY: X has this row, and `column` stops at its last column.
                        let raw = from_lanes::<S>(|lane| unsafe {
                            *row_start(row).offset(column(lane) as isize * x.col_stride())
                        });
                        packed[v] = simd.sub_f64s(raw, shift);
                    }
                }
            }
        }
    }
}

/// Multiplies each row of the packed panels by its weight.
#[inline(always)]
pub(super) fn weigh<S: Simd, const V: usize>(
    simd: S,
    plain: &[PanelRow<S, V>],
    weights: &[f64],
    weighted: &mut [PanelRow<S, V>],
) {
    let depth = weights.len();
    for (plain, weighted) in plain.chunks(depth).zip(weighted.chunks_mut(depth)) {
        for ((plain, weighted), &weight) in plain.iter().zip(weighted).zip(weights) {
            for v in 0..V {
                weighted[v] = simd.mul_f64s(simd.splat_f64s(weight), plain[v]);
            }
        }
    }
}
