//! Products of a few contiguous lines of X, rows or columns, with two vectors at once.

#![allow(clippy::needless_range_loop, reason = "constant trip counts keep arrays in registers")]

use faer::MatRef;
use pulp::Simd;

/// Lines are taken this many at a time, which shares the loads and stores of the vectors.
const GROUP: usize = 4;

/// The columns of `matrix`, each contiguous, less a shift. It has an entry for each position in a
/// line if `ALONG`, and otherwise for each line.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a, const ALONG: bool> {
    pub(super) matrix: MatRef<'a, f64>,
    pub(super) shift: &'a [f64],
}

impl<'a, const ALONG: bool> Lines<'a, ALONG> {
    /// Adds each line's dot products with the two `vectors` to its entries of the two `sums`.
    #[inline(always)]
    pub(super) fn add_dots<S: Simd>(
        self,
        simd: S,
        vectors: [&[f64]; 2],
        mut sums: [&mut [f64]; 2],
    ) {
        let grouped = self.matrix.ncols() / GROUP * GROUP;
        for first in (0..grouped).step_by(GROUP) {
            self.group::<GROUP>(first).add_dots(simd, vectors, &mut sums);
        }
        for first in grouped..self.matrix.ncols() {
            self.group::<1>(first).add_dots(simd, vectors, &mut sums);
        }
    }

    /// Adds the lines, each times its entry of either of the `factors`, to either of the `sums`.
    #[inline(always)]
    pub(super) fn add_multiples<S: Simd>(
        self,
        simd: S,
        factors: [&[f64]; 2],
        mut sums: [&mut [f64]; 2],
    ) {
        let grouped = self.matrix.ncols() / GROUP * GROUP;
        for first in (0..grouped).step_by(GROUP) {
            self.group::<GROUP>(first).add_multiples(simd, factors, &mut sums);
        }
        for first in grouped..self.matrix.ncols() {
            self.group::<1>(first).add_multiples(simd, factors, &mut sums);
        }
    }

    #[inline(always)]
    fn group<const N: usize>(self, first: usize) -> Group<'a, N, ALONG> {
        let mut lines = [&[][..]; N];
        for k in 0..N {
            let line = self.matrix.col(first + k).try_as_col_major();
            lines[k] = line.expect("the caller made the lines contiguous").as_slice();
        }
        Group { lines, first, shift: if ALONG { self.shift } else { &self.shift[first..][..N] } }
    }
}

struct Group<'a, const N: usize, const ALONG: bool> {
    lines: [&'a [f64]; N],
    first: usize,
    shift: &'a [f64],
}

impl<const N: usize, const ALONG: bool> Group<'_, N, ALONG> {
    #[inline(always)]
    fn entry(&self, k: usize, at: usize) -> f64 {
        self.lines[k][at] - self.shift[if ALONG { at } else { k }]
    }

    /// Calls `visit` with each of the first `count` positions of whole vectors, and the lines there.
    #[inline(always)]
    fn for_each_vector<S: Simd>(
        &self,
        simd: S,
        count: usize,
        mut visit: impl FnMut(usize, [S::f64s; N]),
    ) {
        let along = &S::as_simd_f64s(self.shift).0[..if ALONG { count } else { 0 }];
        let (mut lines, mut across) = ([along; N], [simd.splat_f64s(0.0); N]);
        for k in 0..N {
            lines[k] = &S::as_simd_f64s(self.lines[k]).0[..count];
            across[k] = simd.splat_f64s(if ALONG { 0.0 } else { self.shift[k] });
        }
        for at in 0..count {
            let mut entries = across;
            for k in 0..N {
                entries[k] = simd.sub_f64s(lines[k][at], if ALONG { along[at] } else { across[k] });
            }
            visit(at, entries);
        }
    }

    #[inline(always)]
    fn add_dots<S: Simd>(&self, simd: S, [a, b]: [&[f64]; 2], sums: &mut [&mut [f64]; 2]) {
        let count = a.len() / S::F64_LANES;
        let vectors = [&S::as_simd_f64s(a).0[..count], &S::as_simd_f64s(b).0[..count]];
        let mut dots = [[simd.splat_f64s(0.0); 2]; N];
        self.for_each_vector(
            simd,
            count,
            #[inline(always)]
            |at, entries| {
                for k in 0..N {
                    for v in 0..2 {
                        dots[k][v] = simd.mul_add_e_f64s(entries[k], vectors[v][at], dots[k][v]);
                    }
                }
            },
        );
        for k in 0..N {
            let mut dot = [simd.reduce_sum_f64s(dots[k][0]), simd.reduce_sum_f64s(dots[k][1])];
            for at in count * S::F64_LANES..a.len() {
                dot = [dot[0] + self.entry(k, at) * a[at], dot[1] + self.entry(k, at) * b[at]];
            }
            sums[0][self.first + k] += dot[0];
            sums[1][self.first + k] += dot[1];
        }
    }

    #[inline(always)]
    fn add_multiples<S: Simd>(&self, simd: S, factors: [&[f64]; 2], [a, b]: &mut [&mut [f64]; 2]) {
        let factors = [&factors[0][self.first..][..N], &factors[1][self.first..][..N]];
        let mut splats = [[simd.splat_f64s(0.0); 2]; N];
        for k in 0..N {
            splats[k] = [simd.splat_f64s(factors[0][k]), simd.splat_f64s(factors[1][k])];
        }
        let count = a.len() / S::F64_LANES;
        let sums = [&mut S::as_mut_simd_f64s(a).0[..count], &mut S::as_mut_simd_f64s(b).0[..count]];
        self.for_each_vector(
            simd,
            count,
            #[inline(always)]
            |at, entries| {
                for v in 0..2 {
                    let mut sum = sums[v][at];
                    for k in 0..N {
                        sum = simd.mul_add_e_f64s(entries[k], splats[k][v], sum);
                    }
                    sums[v][at] = sum;
                }
            },
        );
        for at in count * S::F64_LANES..a.len() {
            for k in 0..N {
                a[at] += self.entry(k, at) * factors[0][k];
                b[at] += self.entry(k, at) * factors[1][k];
            }
        }
    }
}
