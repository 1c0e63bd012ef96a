//! A dense Cholesky factorization whose bits do not depend on the threads.
//!
//! The columns are cut into panels by the order alone, and one thread does each operation on a panel.

use crate::Result;
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};
use gramlin_device_runtime::internal::Threads;
use gramlin_linalg_gpu::internal::with_stack;
use std::sync::OnceLock;

/// Overwrites the lower triangle of a square, packed by columns, with L. Gives the first pivot that
/// is not positive; the columns before it then have their roots.
pub(super) fn factor(threads: &Threads, square: &mut [f64], order: usize) -> Result<Option<usize>> {
    let width = (order / 12).next_multiple_of(48).clamp(96, 240);
    let failed = OnceLock::new();
    // Each round takes the last finished panel from all the later ones, and finishes the first of those.
    for first in (0..order).step_by(width) {
        let (done, rest) = square.split_at_mut(first * order);
        let last = &done[first.saturating_sub(width) * order..];
        let last = MatRef::from_column_major_slice(last, order, last.len() / order);
        let panels = rest.chunks_mut(width * order).enumerate();
        threads.try_for_each(panels, |(index, panel)| {
            let (top, columns) = (first + index * width, panel.len() / order);
            let mut panel = MatMut::from_column_major_slice_mut(panel, order, columns);
            let mut panel = panel.rb_mut().get_mut(top.., ..);
            if first > 0 {
                subtract(panel.rb_mut(), last.get(top.., ..));
            }
            if index == 0
                && let Some(pivot) = finish(panel)?
            {
                failed.get_or_init(|| first + pivot);
            }
            Ok(())
        })?;
        if failed.get().is_some() {
            break;
        }
    }
    Ok(failed.into_inner())
}

/// Takes the first columns of LLᵀ from a panel.
fn subtract(panel: MatMut<f64>, l: MatRef<f64>) {
    let columns = panel.ncols();
    let ((top, below), (l_top, l_below)) =
        (panel.split_at_row_mut(columns), l.split_at_row(columns));
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    triangular::matmul(
        top,
        lower,
        Accum::Add,
        l_top,
        full,
        l_top.transpose(),
        full,
        -1.0,
        Par::Seq,
    );
    faer::linalg::matmul::matmul(below, Accum::Add, l_below, l_top.transpose(), -1.0, Par::Seq);
}

fn finish(panel: MatMut<f64>) -> Result<Option<usize>> {
    let columns = panel.ncols();
    let (mut top, below) = panel.split_at_row_mut(columns);
    let needs = cholesky_in_place_scratch::<f64>(columns, Par::Seq, Default::default());
    let ending = with_stack(needs, |stack| {
        cholesky_in_place(top.rb_mut(), Default::default(), Par::Seq, stack, Default::default())
    })?;
    if let Err(LltError::NonPositivePivot { index }) = ending {
        return Ok(Some(index));
    }
    solve_lower_triangular_in_place(top.rb(), below.transpose_mut(), Par::Seq);
    Ok(None)
}
