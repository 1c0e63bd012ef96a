//! Copying a cache-sized block of X into panels, after which its strides no longer matter.

use super::Operands;
use super::micro_kernel::PanelRow;
use crate::simd::{Lookahead, from_lanes, load};
use gramlin_core::Result;
use gramlin_core::internal::zeroed_vec;
use pulp::Simd;
use std::cell::Cell;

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

/// Copies one panel of the block, less the shift, to `plain`, and times the weights to `weighted`.
///
/// A last panel that overhangs X repeats X's last column; those sums are never read.
#[inline(always)]
pub(super) fn pack<S: Simd, const V: usize, const W: usize>(
    simd: S,
    block: Operands<'_>,
    panel: usize,
    mut plain: Option<&mut [PanelRow<S, V>]>,
    mut weighted: Option<&mut [PanelRow<S, V>]>,
    lookahead: &mut Lookahead,
) {
    let Operands { x, weights, .. } = block;
    let (depth, last_column) = (x.nrows(), x.ncols() - 1);
    assert!(weights.len() == depth && plain.as_ref().is_none_or(|plain| plain.len() == depth));
    assert!(weighted.as_ref().is_none_or(|weighted| weighted.len() == depth));
    let column = |v: usize, lane: usize| (panel * W + v * S::F64_LANES + lane).min(last_column);
    let mut shift = [simd.splat_f64s(0.0); V];
    for v in 0..V {
        shift[v] = from_lanes::<S>(|lane| block.shift_of(column(v, lane)));
    }
    let side_by_side = x.col_stride() == 1 && (panel + 1) * W <= x.ncols();
    lookahead.repeat(
        depth,
        #[inline(always)]
        |row| {
            let start = x.as_ptr().wrapping_offset(row as isize * x.row_stride());
            for v in 0..V {
                // SAFETY: the row is below `depth`, and neither branch passes X's last column.
                let raw = unsafe {
                    if side_by_side {
                        load::<S, true>(start, 1, panel * W + v * S::F64_LANES)
                    } else {
                        from_lanes::<S>(|lane| {
                            *start.offset(column(v, lane) as isize * x.col_stride())
                        })
                    }
                };
                let entries = simd.sub_f64s(raw, shift[v]);
                if let Some(plain) = &mut plain {
                    plain[row][v] = entries;
                }
                if let Some(weighted) = &mut weighted {
                    weighted[row][v] = simd.mul_f64s(simd.splat_f64s(weights[row]), entries);
                }
            }
        },
    );
}

/// Multiplies each row of a packed panel by its weight.
#[inline(always)]
pub(super) fn weigh<S: Simd, const V: usize>(
    simd: S,
    plain: &[PanelRow<S, V>],
    weights: &[f64],
    weighted: &mut [PanelRow<S, V>],
) {
    for ((plain, weighted), &weight) in plain.iter().zip(weighted).zip(weights) {
        for v in 0..V {
            weighted[v] = simd.mul_f64s(simd.splat_f64s(weight), plain[v]);
        }
    }
}
