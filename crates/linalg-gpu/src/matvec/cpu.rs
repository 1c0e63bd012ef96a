//! Xβ and Xᵀv on the CPU.
//!
//! Both are a matrix times a vector, read along the lines (rows or columns) that lie closest
//! together in memory. The tasks follow from the shape and strides, never from the thread count.

mod lines;
#[cfg(test)]
mod tests;

use crate::simd::{READ_COST, pieces, task_count};
use faer::MatRef;
use gramlin_core::Result;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use lines::{Lines, Shift};
use pulp::{Arch, Simd, WithSimd};

/// Rows shorter than this fill vectors badly, so X is read by columns whatever its layout.
const MIN_ROW_LEN: usize = 12;

/// A task takes at least this much of each line, and at least this many lines.
const MIN_TASK_LINE_LEN: usize = 2048;
const MIN_TASK_LINES: usize = 64;

/// Overwrites `out` with (X − 1·shiftᵀ) β. The caller checks the shapes and the result.
pub(crate) fn mul(
    threads: &Threads,
    x: MatRef<'_, f64>,
    shift: Option<&[f64]>,
    beta: &[f64],
    out: &mut [f64],
) -> Result<()> {
    Arch::new().dispatch(Job { threads, x, shift, transposed: false, factors: beta, out })
}

/// Overwrites `out` with (X − 1·shiftᵀ)ᵀ v. The caller checks the shapes and the result.
pub(crate) fn transpose_mul(
    threads: &Threads,
    x: MatRef<'_, f64>,
    shift: Option<&[f64]>,
    v: &[f64],
    out: &mut [f64],
) -> Result<()> {
    Arch::new().dispatch(Job { threads, x, shift, transposed: true, factors: v, out })
}

struct Job<'a> {
    threads: &'a Threads,
    x: MatRef<'a, f64>,
    shift: Option<&'a [f64]>,
    transposed: bool,
    factors: &'a [f64],
    out: &'a mut [f64],
}

impl WithSimd for Job<'_> {
    type Output = Result<()>;

    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { threads, x, shift, transposed, factors, out } = self;
        if factors.is_empty() || out.is_empty() {
            out.fill(0.0);
            return Ok(());
        }
        let by_rows = x.ncols() >= MIN_ROW_LEN
            && x.col_stride().unsigned_abs() < x.row_stride().unsigned_abs();
        let lines = if by_rows {
            Lines { matrix: x.transpose(), shift: shift.map_or(Shift::None, Shift::Along) }
        } else {
            Lines { matrix: x, shift: shift.map_or(Shift::None, Shift::Across) }
        };
        let line_per_output = by_rows != transposed;

        // Outputs are shared out first. Only when they are few are the sums cut as well, so the
        // partial sums stay small.
        let (min_outputs, min_terms) = match line_per_output {
            true => (MIN_TASK_LINES, MIN_TASK_LINE_LEN),
            false => (MIN_TASK_LINE_LEN, MIN_TASK_LINES),
        };
        let (outputs, terms) = (out.len(), factors.len());
        let task_count = task_count(outputs, terms.saturating_mul(READ_COST));
        let output_pieces = (outputs / min_outputs).clamp(1, task_count);
        let term_pieces = (terms / min_terms).clamp(1, task_count / output_pieces);
        let piece_len = outputs.div_ceil(output_pieces);
        let term_pieces = pieces(0..terms, terms.div_ceil(term_pieces));

        let mut partial_sums = zeroed_vec::<f64>((term_pieces.len() - 1) * outputs)?;
        let targets = std::iter::once(&mut *out).chain(partial_sums.chunks_mut(outputs));
        let mut tasks = Vec::with_capacity(task_count);
        for (terms, target) in term_pieces.zip(targets) {
            let targets = pieces(0..outputs, piece_len).zip(target.chunks_mut(piece_len));
            tasks.extend(targets.map(|(outputs, target)| (terms.clone(), outputs, target)));
        }
        threads.for_each(tasks.into_iter(), |(terms, outputs, target)| {
            let factors = &factors[terms.clone()];
            match line_per_output {
                true => lines.part(terms, outputs).dot_each(simd, factors, target),
                false => lines.part(outputs, terms).combine(simd, factors, target),
            }
        });
        for partial in partial_sums.chunks(outputs) {
            out.iter_mut().zip(partial).for_each(|(total, term)| *total += term);
        }
        Ok(())
    }
}
