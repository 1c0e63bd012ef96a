//! The pass on the CPU. Tasks follow from the shape, and each SIMD lane takes its own rows.

use super::{Doubled, Model, total};
use crate::Result;
use crate::simd::{pieces, task_count};
use faer::MatRef;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use pulp::Simd;

/// Rows are copied this many at a time, by columns, and read twice from the cache.
const BLOCK_ROWS: usize = 32;
/// The multiply-adds that an entry of X is worth.
const ENTRY_COST: usize = 32;

/// A high and a low half for each row of a block.
type Halves = [[f64; BLOCK_ROWS]; 2];

/// XᵀWr, then Σ wr and Σ wr².
pub(super) fn sums(
    threads: &Threads,
    x: MatRef<f64>,
    y: &[f64],
    weights: &[f64],
    model: Model,
) -> Result<Vec<Doubled>> {
    let (n, width) = (x.nrows(), x.ncols() + 2);
    let share = n.div_ceil(task_count(n, width * ENTRY_COST)).max(1);
    let tasks = pieces(0..n, share.next_multiple_of(BLOCK_ROWS));
    let mut parts = zeroed_vec(tasks.len() * width)?;
    threads.try_for_each(tasks.zip(parts.chunks_mut(width)), |(rows, part)| {
        let (x, y, weights) = (x.get(rows.clone(), ..), &y[rows.clone()], &weights[rows]);
        pulp::Arch::new().dispatch(Task { x, y, weights, model, part })
    })?;
    Ok(total(&parts, width))
}

struct Task<'a> {
    x: MatRef<'a, f64>,
    y: &'a [f64],
    weights: &'a [f64],
    model: Model<'a>,
    part: &'a mut [Doubled],
}

impl pulp::WithSimd for Task<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { x, y, weights, model, part } = self;
        let (p, zero) = (x.ncols(), simd.splat_f64s(0.0));
        let mut block = zeroed_vec::<[f64; BLOCK_ROWS]>(p)?;
        let mut sums = zeroed_vec::<[S::f64s; 2]>(p)?;
        for rows in pieces(0..x.nrows(), BLOCK_ROWS) {
            // Rows past the end keep finite entries, and their residuals stay 0.
            copy_rows(x.get(rows.clone(), ..), &mut block);

            let mut fitted: Halves = [[0.0; BLOCK_ROWS]; 2];
            let [high, low] = fitted.each_mut().map(|half| S::as_mut_simd_f64s(half).0);
            for (column, &coefficient) in block.iter().zip(model.coefficients) {
                let coefficient = [simd.splat_f64s(coefficient), zero];
                for ((high, low), &entry) in
                    high.iter_mut().zip(&mut *low).zip(S::as_simd_f64s(column).0)
                {
                    [*high, *low] = add_product(simd, [*high, *low], coefficient, entry);
                }
            }
            let mut weighted: Halves = [[0.0; BLOCK_ROWS]; 2];
            for (i, row) in rows.enumerate().filter(|&(_, row)| weights[row] > 0.0) {
                let fitted = Doubled { high: fitted[0][i], low: fitted[1][i] } + model.intercept;
                let residual = (Doubled::from(y[row]) - fitted).normalised();
                let term = residual * weights[row];
                (weighted[0][i], weighted[1][i]) = (term.high, term.low);
                part[p] += term;
                part[p + 1] += term * residual.high;
            }
            let [high, low] = weighted.each_ref().map(|half| S::as_simd_f64s(half).0);
            for (column, sum) in block.iter().zip(&mut sums) {
                for ((&high, &low), &entry) in high.iter().zip(low).zip(S::as_simd_f64s(column).0) {
                    *sum = add_product(simd, *sum, [high, low], entry);
                }
            }
        }
        for (total, sum) in part.iter_mut().zip(&sums) {
            let lanes: &[f64] = bytemuck::cast_slice(sum);
            let (high, low) = lanes.split_at(lanes.len() / 2);
            high.iter().zip(low).for_each(|(&high, &low)| *total += Doubled { high, low });
        }
        Ok(())
    }
}

/// Reads along whichever lines are contiguous.
#[inline(always)]
fn copy_rows(x: MatRef<f64>, block: &mut [[f64; BLOCK_ROWS]]) {
    if let Some(x) = x.try_as_row_major() {
        for (i, row) in (0..BLOCK_ROWS).zip(x.row_iter()) {
            block.iter_mut().zip(row.as_slice()).for_each(|(column, &entry)| column[i] = entry);
        }
        return;
    }
    for (to, from) in block.iter_mut().zip(x.col_iter()) {
        match from.try_as_col_major() {
            Some(from) => to[..x.nrows()].copy_from_slice(from.as_slice()),
            None => to.iter_mut().zip(from.iter()).for_each(|(to, from)| *to = *from),
        }
    }
}

/// `sum + a * b` in each lane, as [`Doubled`] has it.
#[inline(always)]
fn add_product<S: Simd>(simd: S, sum: [S::f64s; 2], a: [S::f64s; 2], b: S::f64s) -> [S::f64s; 2] {
    let product = simd.mul_f64s(a[0], b);
    let rest = simd.mul_add_f64s(a[1], b, simd.mul_add_f64s(a[0], b, simd.neg_f64s(product)));
    let high = simd.add_f64s(sum[0], product);
    let taken = simd.sub_f64s(high, sum[0]);
    let kept = simd.sub_f64s(high, taken);
    let lost = simd.add_f64s(simd.sub_f64s(sum[0], kept), simd.sub_f64s(product, taken));
    [high, simd.add_f64s(sum[1], simd.add_f64s(lost, rest))]
}
