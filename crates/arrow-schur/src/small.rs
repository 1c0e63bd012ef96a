//! Cholesky factors of the tiny matrices inside a solve: row blocks, and those of block Jacobi.
//!
//! A factor R is its lower triangle, row after row, with the reciprocals on the diagonal. `count`
//! of them may be interleaved, entry by entry, so that loops across them vectorise.

use crate::damping::damped;
use gramlin_linalg_gpu::internal::pivot_tolerance;
use pulp::Simd;

/// The entries of a triangle, which is also where row `order` of a larger one starts.
#[inline(always)]
pub(crate) const fn triangle(order: usize) -> usize {
    order * (order + 1) / 2
}

/// Factors in place the triangle whose entries are `stride` apart, if each pivot stands out from the
/// rounding in `diagonal` of its row.
#[inline(always)]
pub(crate) fn factor(
    matrix: &mut [f64],
    order: usize,
    stride: usize,
    diagonal: impl Fn(usize) -> f64,
) -> bool {
    let at = |row: usize, column: usize| (triangle(row) + column) * stride;
    for row in 0..order {
        for column in 0..=row {
            let entry = matrix[at(row, column)];
            let products = (0..column).map(|k| matrix[at(row, k)] * matrix[at(column, k)]);
            let rest = products.fold(entry, |rest, product| rest - product);
            matrix[at(row, column)] = if column < row {
                rest * matrix[at(column, column)]
            } else if rest.is_finite()
                && rest > 0.0
                && rest > pivot_tolerance(order) * diagonal(row)
            {
                rest.sqrt().recip()
            } else {
                return false;
            };
        }
    }
    true
}

/// Factors the full matrix `block`, damped by `shifts` and `ridge`, into the start of `to`.
#[inline(always)]
pub(crate) fn factor_row(
    block: &[f64],
    order: usize,
    shifts: &[f64],
    ridge: f64,
    to: &mut [f64],
) -> bool {
    let (block, to) = (&block[..order * order], &mut to[..triangle(order)]);
    let diagonal = |row: usize| damped(block[row * order + row], shifts, row, ridge);
    for row in 0..order {
        (0..row).for_each(|column| to[triangle(row) + column] = block[row * order + column]);
        to[triangle(row) + row] = diagonal(row);
    }
    factor(to, order, 1, diagonal)
}

/// [`solve`], unrolled for the usual orders.
#[inline(always)]
pub(crate) fn solve_any(factor: &[f64], x: &mut [f64]) {
    match x.len() {
        2 => solve(factor, &mut x[..2]),
        3 => solve(factor, &mut x[..3]),
        4 => solve(factor, &mut x[..4]),
        _ => solve(factor, x),
    }
}

/// Solves RRᵀx = b in place for one matrix.
#[inline(always)]
pub(crate) fn solve(factor: &[f64], x: &mut [f64]) {
    for row in 0..x.len() {
        let entries = &factor[triangle(row)..][..row + 1];
        x[row] = (0..row).fold(x[row], |rest, k| rest - entries[k] * x[k]) * entries[row];
    }
    for row in (0..x.len()).rev() {
        let entries = &factor[triangle(row)..][..row + 1];
        let solved = x[row] * entries[row];
        x[row] = solved;
        (0..row).for_each(|k| x[k] -= entries[k] * solved);
    }
}

/// The same for `count` interleaved matrices and vectors.
#[inline(always)]
pub(crate) fn solve_interleaved(factors: &[f64], count: usize, x: &mut [f64]) {
    if count == 1 {
        return solve(factors, x);
    }
    let entries = |row: usize, column: usize| &factors[(triangle(row) + column) * count..][..count];
    let subtract = |to: &mut [f64], entries: &[f64], solved: &[f64]| {
        to.iter_mut().zip(entries).zip(solved).for_each(|((to, entry), x)| *to -= entry * x);
    };
    let scale = |to: &mut [f64], by: &[f64]| to.iter_mut().zip(by).for_each(|(to, by)| *to *= by);
    let order = x.len() / count;
    for row in 0..order {
        let (above, own) = x[..(row + 1) * count].split_at_mut(row * count);
        (0..row).for_each(|k| subtract(own, entries(row, k), &above[k * count..]));
        scale(own, entries(row, row));
    }
    for row in (0..order).rev() {
        let (above, own) = x[..(row + 1) * count].split_at_mut(row * count);
        scale(own, entries(row, row));
        (0..row).for_each(|k| subtract(&mut above[k * count..], entries(row, k), own));
    }
}

/// Sets `to` to R⁻¹ times the row-major matrix at the start of `from`.
#[inline(always)]
pub(crate) fn whiten_into<S: Simd>(
    simd: S,
    factor: &[f64],
    [order, columns]: [usize; 2],
    from: &[f64],
    to: &mut [f64],
) {
    for row in 0..order {
        let entries = &factor[triangle(row)..][..row + 1];
        let (above, own) = to[..(row + 1) * columns].split_at_mut(row * columns);
        let (vectors, rest) = S::as_mut_simd_f64s(own);
        for (index, to) in vectors.iter_mut().enumerate() {
            let at = |line: &[f64]| S::as_simd_f64s(&line[..columns]).0[index];
            let mut sum = at(&from[row * columns..]);
            for (k, &entry) in entries[..row].iter().enumerate() {
                sum = simd.negate_mul_add_e_f64s(
                    simd.splat_f64s(entry),
                    at(&above[k * columns..]),
                    sum,
                );
            }
            *to = simd.mul_f64s(sum, simd.splat_f64s(entries[row]));
        }
        let first = columns - rest.len();
        for (to, j) in rest.iter_mut().zip(first..) {
            let products = (0..row).map(|k| entries[k] * above[k * columns + j]);
            *to =
                products.fold(from[row * columns + j], |sum, product| sum - product) * entries[row];
        }
    }
}

/// Replaces the row-major matrix `y`, of `order` rows, by R⁻¹y.
#[inline(always)]
pub(crate) fn whiten(factor: &[f64], order: usize, y: &mut [f64]) {
    let columns = y.len() / order.max(1);
    for row in 0..order {
        let entries = &factor[triangle(row)..][..row + 1];
        let (above, own) = y[..(row + 1) * columns].split_at_mut(row * columns);
        for k in 0..row {
            own.iter_mut().zip(&above[k * columns..]).for_each(|(to, y)| *to -= entries[k] * y);
        }
        own.iter_mut().for_each(|to| *to *= entries[row]);
    }
}
