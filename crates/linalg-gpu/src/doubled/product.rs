//! A product of matrices whose entries are rounded once, at the end of their sums.

use super::Doubled;
use crate::simd::{dispatch, pieces, task_count};
use faer::{MatMut, MatRef};
use gramlin_device_runtime::internal::Threads;

/// Their sums are independent, so the compiler keeps them in vectors.
const ROWS_AT_ONCE: usize = 32;
/// The multiply-adds that a term is worth.
const TERM_COST: usize = 16;

/// Where the sum for a row and a column starts.
type Start<'s> = &'s (dyn Fn(usize, usize) -> Doubled + Sync);

/// Overwrites `out` with (`x` − 1·shiftᵀ)·`factor`. A row of `factor` past those is a constant to add.
/// A NaN or an infinity spoils only its own row.
pub(crate) fn multiply(
    threads: &Threads,
    x: MatRef<f64>,
    shift: Option<&[f64]>,
    factor: MatRef<f64>,
    out: MatMut<f64>,
) {
    let start = |column: faer::ColRef<f64>| {
        let constant = column.iter().nth(x.ncols()).map_or(0.0, |constant| *constant);
        Doubled::from(constant) - Doubled::dot(shift.unwrap_or_default(), column.iter())
    };
    let starts: Vec<Doubled> = factor.col_iter().map(start).collect();
    multiply_onto(threads, &|_, column| starts[column], x, factor, out);
}

/// Overwrites `out` with `start` plus `x`·`factor`.
pub(crate) fn multiply_onto(
    threads: &Threads,
    start: Start,
    x: MatRef<f64>,
    factor: MatRef<f64>,
    out: MatMut<f64>,
) {
    let tasks = task_count(x.nrows(), TERM_COST * (x.ncols() + 1) * factor.ncols());
    let height = x.nrows().div_ceil(tasks).max(1).next_multiple_of(ROWS_AT_ONCE);
    let (mut shares, mut rest) = (Vec::new(), out);
    for rows in pieces(0..x.nrows(), height) {
        let share;
        (share, rest) = rest.split_at_row_mut(rows.len());
        shares.push((rows.start, x.get(rows, ..), share));
    }
    threads.for_each(shares.into_iter(), |(first, x, out)| {
        dispatch(
            #[inline(always)]
            || multiply_rows(x, (first, start), factor, out),
        );
    });
}

#[inline(always)]
fn multiply_rows(
    x: MatRef<f64>,
    (first, start): (usize, Start),
    factor: MatRef<f64>,
    mut out: MatMut<f64>,
) {
    let mut block = vec![[0.0; ROWS_AT_ONCE]; x.ncols()];
    for rows in pieces(0..x.nrows(), ROWS_AT_ONCE) {
        MatMut::from_column_major_slice_mut(block.as_flattened_mut(), ROWS_AT_ONCE, x.ncols())
            .get_mut(..rows.len(), ..)
            .copy_from(x.get(rows.clone(), ..));
        for k in 0..factor.ncols() {
            let (mut high, mut low) = ([0.0; ROWS_AT_ONCE], [0.0; ROWS_AT_ONCE]);
            for (i, row) in rows.clone().enumerate() {
                Doubled { high: high[i], low: low[i] } = start(first + row, k);
            }
            for (column, &multiple) in block.iter().zip(factor.col(k).iter()) {
                for i in 0..ROWS_AT_ONCE {
                    let sum = Doubled { high: high[i], low: low[i] }
                        + Doubled::product(column[i], multiple);
                    (high[i], low[i]) = (sum.high, sum.low);
                }
            }
            rows.clone().enumerate().for_each(|(i, row)| out[(row, k)] = high[i] + low[i]);
        }
    }
}
