//! The factorization and the sweeps, with one system in each lane. Matrices are column-major.

use crate::simd::{Float, Lanes};

/// The rows that are reduced together, to share loads and hide the latency of each sum.
const BLOCK: usize = 4;

/// Where `a` is positive. A NaN is not.
#[inline(always)]
pub(super) fn positive<L: Lanes>(lanes: L, a: L::Vector) -> L::Mask {
    let smallest_subnormal = lanes.index(1);
    lanes.at_least(a, smallest_subnormal)
}

/// Overwrites the lower triangle with L, and `reciprocals` with those of its diagonal. A pivot must
/// exceed `tolerance` times its entry of A.
#[inline(always)]
pub(super) fn factor<L: Lanes>(
    lanes: L,
    n: usize,
    tolerance: L::Scalar,
    l: &mut [L::Vector],
    reciprocals: &mut [L::Vector],
) {
    for (j, reciprocal) in reciprocals[..n].iter_mut().enumerate() {
        let (done, rest) = l.split_at_mut(j * n);
        let column = &mut rest[..n];
        let noise = lanes.mul(lanes.splat(tolerance), column[j]);
        let mut row = j;
        while row + BLOCK <= n {
            reduce::<L, BLOCK>(lanes, done, column, row, j);
            row += BLOCK;
        }
        match n - row {
            1 => reduce::<L, 1>(lanes, done, column, row, j),
            2 => reduce::<L, 2>(lanes, done, column, row, j),
            3 => reduce::<L, 3>(lanes, done, column, row, j),
            _ => {}
        }
        let pivot = column[j];
        // The product is a zero, or a NaN for a pivot that is not finite.
        let refused = lanes.mul(pivot, lanes.splat(Float::ZERO));
        column[j] = lanes.select(lanes.at_least(noise, pivot), refused, lanes.sqrt(pivot));
        *reciprocal = lanes.reciprocal(column[j]);
        for entry in &mut column[j + 1..] {
            *entry = lanes.mul(*entry, *reciprocal);
        }
    }
}

/// Subtracts the `j` finished columns' share from `ROWS` entries of column `j`.
#[inline(always)]
fn reduce<L: Lanes, const ROWS: usize>(
    lanes: L,
    done: &[L::Vector],
    column: &mut [L::Vector],
    first: usize,
    j: usize,
) {
    let n = column.len();
    let mut sums = [column[first]; ROWS];
    sums.copy_from_slice(&column[first..][..ROWS]);
    for k in 0..j {
        let earlier = &done[k * n..][..n];
        for (sum, &entry) in sums.iter_mut().zip(&earlier[first..][..ROWS]) {
            *sum = lanes.sub_product(*sum, entry, earlier[j]);
        }
    }
    column[first..][..ROWS].copy_from_slice(&sums);
}

/// x = L⁻¹x.
#[inline(always)]
pub(super) fn forward<L: Lanes>(
    lanes: L,
    l: &[L::Vector],
    reciprocals: &[L::Vector],
    x: &mut [L::Vector],
) {
    let n = x.len();
    for i in 0..n {
        let known = lanes.mul(x[i], reciprocals[i]);
        x[i] = known;
        for (rest, &entry) in x[i + 1..].iter_mut().zip(&l[i * n..][i + 1..n]) {
            *rest = lanes.sub_product(*rest, entry, known);
        }
    }
}

/// x = L⁻ᵀx.
#[inline(always)]
pub(super) fn backward<L: Lanes>(
    lanes: L,
    l: &[L::Vector],
    reciprocals: &[L::Vector],
    x: &mut [L::Vector],
) {
    let n = x.len();
    for i in (0..n).rev() {
        let (column, mut rest) = (&l[i * n..][..n], x[i]);
        for k in (i + 1..n).rev() {
            rest = lanes.sub_product(rest, column[k], x[k]);
        }
        x[i] = lanes.mul(rest, reciprocals[i]);
    }
}
