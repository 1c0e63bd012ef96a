//! Weighted products as a careful user of faer would write them. All take weights of either sign.

use crate::problem::{Layout, Problem};
use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::{matmul, triangular};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use gramlin_device_runtime::internal::Threads;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The entries that one task scales.
const SCALE_TASK_LEN: usize = 1 << 16;

/// Scales the rows of `right` in parallel into a copy that is already allocated, then multiplies
/// by the transpose of `left`.
pub fn faer_product(
    threads: &Threads,
    [left, right]: [&Problem; 2],
    weights: &[f64],
    layout: Layout,
    scaled: &mut [f64],
    product: MatMut<'_, f64>,
) {
    let (x, scaled) = (left.x(layout), scale_all(threads, right, weights, layout, scaled));
    threads.install(|count| matmul(product, Accum::Replace, x.transpose(), scaled, 1.0, on(count)));
}

/// The Gram by the same copy and one triangular product, which faer spreads over the threads.
pub fn triangle_at_once(
    threads: &Threads,
    problem: &Problem,
    weights: &[f64],
    layout: Layout,
    scaled: &mut [f64],
) -> Mat<f64> {
    let (x, scaled) = (problem.x(layout), scale_all(threads, problem, weights, layout, scaled));
    let mut lower = Mat::zeros(x.ncols(), x.ncols());
    threads.install(|count| add_triangle(lower.as_mut(), x, scaled, on(count)));
    mirrored(lower)
}

/// The Gram with no large copy. Each thread scales `height` rows at a time, and adds their
/// triangular product to a sum of its own while they are in its cache.
pub fn triangle_by_blocks(
    threads: &Threads,
    problem: &Problem,
    weights: &[f64],
    layout: Layout,
    height: usize,
) -> Mat<f64> {
    let ((n, p), next_row) = (problem.shape, AtomicUsize::new(0));
    let mut sums = vec![Mat::zeros(p, p); threads.count()];
    threads.for_each(sums.iter_mut(), |sum| {
        // A `Mat` aligns each of its columns. The padding keeps them off each other's cache sets.
        let mut room = match layout {
            Layout::ColumnMajor => Mat::zeros(height + 8, p),
            Layout::RowMajor => Mat::zeros(p, height),
        };
        let starts = std::iter::repeat_with(|| next_row.fetch_add(height, Relaxed));
        for start in starts.take_while(|&start| start < n) {
            let rows = height.min(n - start);
            let (x, weights) = (problem.x(layout).subrows(start, rows), &weights[start..][..rows]);
            let entries = problem.entries(layout);
            let scaled = match layout {
                Layout::ColumnMajor => {
                    for j in 0..p {
                        scale_column(room.col_as_slice_mut(j), &entries[j * n + start..], weights);
                    }
                    room.subrows(0, rows)
                }
                Layout::RowMajor => {
                    for (i, &weight) in weights.iter().enumerate() {
                        scale_row(room.col_as_slice_mut(i), &entries[(start + i) * p..], weight);
                    }
                    room.subcols(0, rows).transpose()
                }
            };
            add_triangle(sum.as_mut(), x, scaled, Par::Seq);
        }
    });
    let mut total = sums.swap_remove(0);
    sums.iter().for_each(|sum| total += sum);
    mirrored(total)
}

fn add_triangle(lower: MatMut<'_, f64>, x: MatRef<'_, f64>, scaled: MatRef<'_, f64>, par: Par) {
    let (left, right) = (scaled.transpose(), x);
    triangular::matmul(
        lower,
        TriangularLower,
        Accum::Add,
        left,
        Rectangular,
        right,
        Rectangular,
        1.0,
        par,
    );
}

fn mirrored(mut lower: Mat<f64>) -> Mat<f64> {
    for j in 0..lower.ncols() {
        for i in 0..j {
            lower[(i, j)] = lower[(j, i)];
        }
    }
    lower
}

fn on(threads: usize) -> Par {
    if threads == 1 { Par::Seq } else { Par::rayon(threads) }
}

fn scale_all<'a>(
    threads: &Threads,
    problem: &Problem,
    weights: &[f64],
    layout: Layout,
    scaled: &'a mut [f64],
) -> MatRef<'a, f64> {
    let ((n, p), x) = (problem.shape, problem.entries(layout));
    let scaled = &mut scaled[..x.len()];
    match layout {
        Layout::ColumnMajor => {
            let columns = scaled.chunks_mut(n).zip(x.chunks(n));
            threads.for_each(columns, |(scaled, column)| scale_column(scaled, column, weights));
        }
        Layout::RowMajor => {
            let rows = SCALE_TASK_LEN.div_ceil(p);
            let tasks = scaled.chunks_mut(rows * p).zip(x.chunks(rows * p));
            threads.for_each(tasks.zip(weights.chunks(rows)), |((scaled, x), weights)| {
                for ((scaled, row), &weight) in scaled.chunks_mut(p).zip(x.chunks(p)).zip(weights) {
                    scale_row(scaled, row, weight);
                }
            });
        }
    }
    layout.view(scaled, problem.shape)
}

#[inline(always)]
fn scale_column(scaled: &mut [f64], column: &[f64], weights: &[f64]) {
    for ((scaled, entry), weight) in scaled.iter_mut().zip(column).zip(weights) {
        *scaled = entry * weight;
    }
}

#[inline(always)]
fn scale_row(scaled: &mut [f64], row: &[f64], weight: f64) {
    for (scaled, entry) in scaled.iter_mut().zip(row) {
        *scaled = entry * weight;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gramlin_testkit::Rng;

    #[test]
    fn the_triangular_products_take_signed_weights_and_a_short_last_block() {
        let (problem, weights) = (Problem::new((301, 11)), Rng::new(5).vector(301));
        for (threads, layout) in [1, 3].into_iter().flat_map(|t| Layout::BOTH.map(|l| (t, l))) {
            let threads = Threads::new(Some(threads)).unwrap();
            for gram in [
                triangle_at_once(&threads, &problem, &weights, layout, &mut vec![0.0; 301 * 11]),
                triangle_by_blocks(&threads, &problem, &weights, layout, 64),
            ] {
                problem.check_product(&problem, &weights, gram.as_ref()).unwrap();
            }
        }
    }
}
