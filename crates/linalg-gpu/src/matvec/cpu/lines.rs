//! One thread's share of a product with a vector, line by line.

use crate::simd::{load, pieces, prefetch, vectorize};
use faer::MatRef;
use pulp::Simd;
use std::ops::Range;

/// The stretch of each line that is read before the next line: its share of the vector stays in
/// the first-level cache.
const CONTIGUOUS_STRETCH: usize = 2048;

/// Strided lines may be interleaved, and then the stretches of all of them must stay there.
const STRIDED_STRETCH: usize = 256;

/// Prefetches run one contiguous line ahead of the loads, or several if the lines are short.
const SHORT_LINE: usize = 128;
const SHORT_LINES_AHEAD: isize = 16;

/// The columns of `matrix`, less a shift.
#[derive(Clone, Copy)]
pub(super) struct Lines<'a> {
    pub matrix: MatRef<'a, f64>,
    pub shift: Shift<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Shift<'a> {
    None,
    /// One for each position in a line.
    Along(&'a [f64]),
    /// One for each line.
    Across(&'a [f64]),
}

impl<'a> Lines<'a> {
    #[inline(always)]
    pub(super) fn part(self, positions: Range<usize>, lines: Range<usize>) -> Self {
        let shift = match self.shift {
            Shift::None => Shift::None,
            Shift::Along(shift) => Shift::Along(&shift[positions.clone()]),
            Shift::Across(shift) => Shift::Across(&shift[lines.clone()]),
        };
        Self { matrix: self.matrix.get(positions, lines), shift }
    }

    /// Overwrites `out` with each line's dot product with `factors`.
    pub(super) fn dot_each<S: Simd>(self, simd: S, factors: &[f64], out: &mut [f64]) {
        assert_eq!(self.matrix.shape(), (factors.len(), out.len()));
        vectorize(
            simd,
            #[inline(always)]
            || match self.matrix.row_stride() {
                1 => self.dot_stretches::<S, true>(simd, factors, out),
                _ => self.dot_stretches::<S, false>(simd, factors, out),
            },
        );
    }

    /// Overwrites `out` with the sum of the lines, each times its factor.
    pub(super) fn combine<S: Simd>(self, simd: S, factors: &[f64], out: &mut [f64]) {
        assert_eq!(self.matrix.shape(), (out.len(), factors.len()));
        vectorize(
            simd,
            #[inline(always)]
            || match self.matrix.row_stride() {
                1 => self.combine_stretches::<S, true>(simd, factors, out),
                _ => self.combine_stretches::<S, false>(simd, factors, out),
            },
        );
    }

    #[inline(always)]
    fn dot_stretches<S: Simd, const CONTIGUOUS: bool>(
        self,
        simd: S,
        factors: &[f64],
        out: &mut [f64],
    ) {
        out.fill(0.0);
        for positions in self.stretches::<CONTIGUOUS>() {
            let stretch = self.part(positions.clone(), 0..out.len());
            let (vectors, tail) = S::as_simd_f64s(&factors[positions]);
            let (pairs, odd) = vectors.as_chunks::<2>();
            for (index, out) in out.iter_mut().enumerate() {
                let line = stretch.line::<S, CONTIGUOUS>(index);
                // Two chains hide the latency of a multiply-add.
                let mut sums = [simd.splat_f64s(0.0); 2];
                for (pair, factors) in pairs.iter().enumerate() {
                    for half in 0..2 {
                        let entries = line.vector(simd, 2 * pair + half);
                        sums[half] = simd.mul_add_e_f64s(entries, factors[half], sums[half]);
                    }
                }
                if let [factor] = odd {
                    let entries = line.vector(simd, 2 * pairs.len());
                    sums[0] = simd.mul_add_e_f64s(entries, *factor, sums[0]);
                }
                let mut sum = simd.reduce_sum_f64s(simd.add_f64s(sums[0], sums[1]));
                for (at, factor) in (vectors.len() * S::F64_LANES..).zip(tail) {
                    sum += line.entry(at) * factor;
                }
                *out += sum;
            }
        }
    }

    #[inline(always)]
    fn combine_stretches<S: Simd, const CONTIGUOUS: bool>(
        self,
        simd: S,
        factors: &[f64],
        out: &mut [f64],
    ) {
        for positions in self.stretches::<CONTIGUOUS>() {
            let stretch = self.part(positions.clone(), 0..factors.len());
            let out = &mut out[positions];
            out.fill(0.0);
            let (vectors, tail) = S::as_mut_simd_f64s(out);
            for (index, &factor) in factors.iter().enumerate() {
                let line = stretch.line::<S, CONTIGUOUS>(index);
                for (at, sum) in vectors.iter_mut().enumerate() {
                    let entries = line.vector(simd, at);
                    *sum = simd.mul_add_e_f64s(entries, simd.splat_f64s(factor), *sum);
                }
                for (at, sum) in (vectors.len() * S::F64_LANES..).zip(tail.iter_mut()) {
                    *sum += line.entry(at) * factor;
                }
            }
        }
    }

    #[inline(always)]
    fn stretches<const CONTIGUOUS: bool>(self) -> impl Iterator<Item = Range<usize>> {
        let len = if CONTIGUOUS { CONTIGUOUS_STRETCH } else { STRIDED_STRETCH };
        pieces(0..self.matrix.nrows(), len)
    }

    #[inline(always)]
    fn line<S: Simd, const CONTIGUOUS: bool>(self, index: usize) -> Line<'a, CONTIGUOUS> {
        let entries = self.matrix.col(index);
        assert!(!CONTIGUOUS || entries.row_stride() == 1);
        let (along, across) = match self.shift {
            Shift::None => (None, 0.0),
            Shift::Along(shift) => (Some(shift), 0.0),
            Shift::Across(shift) => (None, shift[index]),
        };
        let ahead = if CONTIGUOUS {
            let lines = if entries.nrows() < SHORT_LINE { SHORT_LINES_AHEAD } else { 1 };
            self.matrix.col_stride().wrapping_mul(lines)
        } else {
            // Interleaved lines each fetch a different lane of the next stretch.
            entries.row_stride().wrapping_mul((STRIDED_STRETCH + index % S::F64_LANES) as isize)
        };
        Line { entries, along, across, ahead }
    }
}

struct Line<'a, const CONTIGUOUS: bool> {
    entries: faer::ColRef<'a, f64>,
    along: Option<&'a [f64]>,
    across: f64,
    /// From an entry to one that will be read soon.
    ahead: isize,
}

impl<const CONTIGUOUS: bool> Line<'_, CONTIGUOUS> {
    #[inline(always)]
    fn entry(&self, at: usize) -> f64 {
        self.entries[at] - self.along.map_or(self.across, |shift| shift[at])
    }

    #[inline(always)]
    fn vector<S: Simd>(&self, simd: S, index: usize) -> S::f64s {
        assert!(index < self.entries.nrows() / S::F64_LANES);
        let (start, stride) = (self.entries.as_ptr(), self.entries.row_stride());
        let offset = (index * S::F64_LANES) as isize * if CONTIGUOUS { 1 } else { stride };
        prefetch(start.wrapping_offset(self.ahead).wrapping_offset(offset));
        // SAFETY: the line has this whole vector, and its stride was checked when it was made.
        let raw = unsafe { load::<S, CONTIGUOUS>(start, stride, index * S::F64_LANES) };
        let shift = match self.along {
            Some(shift) => S::as_simd_f64s(shift).0[index],
            None => simd.splat_f64s(self.across),
        };
        simd.sub_f64s(raw, shift)
    }
}
