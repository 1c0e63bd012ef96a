//! Products of a few contiguous lines of X, rows or columns, with two vectors at once.

#![allow(clippy::needless_range_loop, reason = "constant trip counts keep arrays in registers")]

use crate::simd::load;
use faer::MatRef;
use pulp::{Scalar, Simd};

/// So many lines, or vectors of a line, have enough sums between them to hide their latency.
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
        let (len, lanes) = (self.matrix.nrows(), S::F64_LANES);
        assert!(self.matrix.row_stride() == 1 || len <= 1 || self.matrix.ncols() == 0);
        let mut at = 0;
        while at < len {
            let (left, sums) = (len - at, &mut sums);
            at += match left / lanes {
                GROUP.. => self.add_strip::<S, GROUP>(simd, at, factors, sums),
                2.. => self.add_strip::<S, 2>(simd, at, factors, sums),
                1 => self.add_strip::<S, 1>(simd, at, factors, sums),
                _ if left > 2 => self.add_strip::<Scalar, 3>(Scalar, at, factors, sums),
                _ if left == 2 => self.add_strip::<Scalar, 2>(Scalar, at, factors, sums),
                _ => self.add_strip::<Scalar, 1>(Scalar, at, factors, sums),
            };
        }
    }

    /// [`Self::add_multiples`] for `N` vectors of every line, from position `first`, with their sums
    /// in registers. It returns the number of positions.
    #[inline(always)]
    fn add_strip<S: Simd, const N: usize>(
        self,
        simd: S,
        first: usize,
        factors: [&[f64]; 2],
        sums: &mut [&mut [f64]; 2],
    ) -> usize {
        let (Self { matrix, shift }, zero) = (self, simd.splat_f64s(0.0));
        let (positions, lines) = (first..first + N * S::F64_LANES, matrix.ncols());
        assert!(positions.end <= matrix.nrows());
        let (mut along, mut totals) = ([zero; N], [[zero; N]; 2]);
        if ALONG {
            along.copy_from_slice(S::as_simd_f64s(&shift[positions.clone()]).0);
        }
        let factors = [&factors[0][..lines], &factors[1][..lines]];
        for line in 0..lines {
            let start = matrix.as_ptr().wrapping_offset(line as isize * matrix.col_stride());
            for k in 0..N {
                // SAFETY: the line is contiguous, and has these positions.
                let raw = unsafe { load::<S, true>(start, 1, first + k * S::F64_LANES) };
                let entries =
                    simd.sub_f64s(raw, if ALONG { along[k] } else { simd.splat_f64s(shift[line]) });
                for v in 0..2 {
                    let factor = simd.splat_f64s(factors[v][line]);
                    totals[v][k] = simd.mul_add_e_f64s(entries, factor, totals[v][k]);
                }
            }
        }
        for v in 0..2 {
            let sums = S::as_mut_simd_f64s(&mut sums[v][positions.clone()]).0;
            for k in 0..N {
                sums[k] = simd.add_f64s(sums[k], totals[v][k]);
            }
        }
        positions.len()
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
}
