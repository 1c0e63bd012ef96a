//! The framed lane's product with S, which reads B once.
//!
//! A row solves for its z and adds Bᵀz while its B is in the cache.

use crate::packed::{IDENTITY, MAX_ROW_ORDER, MAX_TILE_BASIS, Packed};
use crate::shaped::{self, LINE, Shaped, add_lines, by_lines, fetch, fixed, load, multiply_add};
use crate::shares::Shares;
use crate::{Result, small};
use gramlin_device_runtime::internal::Threads;
use pulp::Simd;
use std::ops::Range;

/// How far on in B, and in the smaller arrays, the fetching runs.
const CROSS_AHEAD: usize = 1024;
const SMALL_AHEAD: usize = 256;

/// Each row's z = −A⁻¹(g + Bx). An absent x or gradient is 0.
#[derive(Clone, Copy)]
pub(super) struct Privates<'a> {
    pub packed: &'a Packed,
    pub factors: &'a [f64],
    pub x: Option<&'a [f64]>,
    pub gradient: Option<&'a [f64]>,
}

impl Privates<'_> {
    pub fn write(self, threads: &Threads, mut z: &mut [f64]) -> Result<()> {
        let Packed { pattern, values, .. } = self.packed;
        let work = values.terms.len() + values.row_blocks.len();
        let tasks = shaped::tasks(threads.count(), 0..pattern.rows.len(), work).map(|rows| {
            let len = pattern.private_start(rows.end) - pattern.private_start(rows.start);
            Task { privates: self, rows, output: shaped::take(&mut z, len), scatters: false }
        });
        threads.try_for_each(tasks, |task| shaped::dispatch(pattern.uniform_shape, task))
    }

    /// y += Σ Bᵀz.
    pub fn scatter(self, threads: &Threads, shares: &mut Shares, y: &mut [f64]) -> Result<()> {
        let Packed { pattern, values, .. } = self.packed;
        if shares.is_unset() {
            *shares = Shares::new(values.terms.len(), y.len())?;
        }
        threads.try_for_each(shares.split(pattern), |(rows, output)| {
            output.fill(0.0);
            shaped::dispatch(
                pattern.uniform_shape,
                Task { privates: self, rows, output, scatters: true },
            )
        })?;
        shares.add_to(0, y);
        Ok(())
    }
}

struct Task<'a> {
    privates: Privates<'a>,
    rows: Range<usize>,
    /// Like β if the task scatters, and else these rows' part of z.
    output: &'a mut [f64],
    scatters: bool,
}

impl Shaped for Task<'_> {
    #[inline(always)]
    fn run<S: Simd, const Q: usize, const L: usize>(mut self, simd: S) -> Result<()> {
        let Privates { packed: Packed { pattern, values, .. }, factors, x, gradient } =
            self.privates;
        let mut private = [0.0; MAX_ROW_ORDER];
        for index in self.rows.clone() {
            let row = pattern.rows[index];
            if row.order == 0 {
                continue;
            }
            let z = &mut private[..fixed::<Q>(row.order as usize)];
            let order = z.len();
            fetch(factors, row.block as usize + SMALL_AHEAD, 2 * LINE);
            match gradient {
                Some(gradient) => z.copy_from_slice(&gradient[row.start as usize..][..order]),
                None => z.fill(0.0),
            }
            if let Some(x) = x {
                by_lines!(order, |first, H| {
                    let sums = self.gather::<S, H, L>(simd, index, first, x);
                    z[first..].iter_mut().zip(sums).for_each(|(z, sum)| *z += sum);
                });
            }
            small::solve_any(&factors[row.block as usize..], z);
            z.iter_mut().for_each(|z| *z = -*z);
            if !self.scatters {
                shaped::take(&mut self.output, order).copy_from_slice(z);
                continue;
            }
            for term in pattern.terms_of(index) {
                let tile = pattern.tiles[term.tile as usize];
                let len = fixed::<L>(tile.len());
                let y = &mut self.output[tile.start as usize..][..len];
                by_lines!(order, |first, H| {
                    let start = term.values as usize + first * len;
                    fetch(&values.terms, start + H * len / 2 + CROSS_AHEAD, H * len / 2);
                    let weights = std::array::from_fn(|line| z[first + line]);
                    add_lines::<S, H>(simd, y, weights, &values.terms[start..]);
                });
            }
        }
        Ok(())
    }
}

impl Task<'_> {
    /// `H` entries of a row's Bx, from `first` on. It has the first half of later lines fetched, and
    /// the scatter the other half, so that memory is never idle.
    #[inline(always)]
    fn gather<S: Simd, const H: usize, const L: usize>(
        &self,
        simd: S,
        row: usize,
        first: usize,
        x: &[f64],
    ) -> [f64; H] {
        let Packed { pattern, values, .. } = self.privates.packed;
        let (mut sums, mut rests) = ([simd.splat_f64s(0.0); H], [0.0; H]);
        for term in pattern.terms_of(row) {
            let tile = pattern.tiles[term.tile as usize];
            let len = fixed::<L>(tile.len());
            let start = term.values as usize + first * len;
            let lines = values.terms[start..][..H * len].as_ptr();
            fetch(&values.terms, start + CROSS_AHEAD, H * len / 2);
            let (vectors, rest) = S::as_simd_f64s(&x[tile.start as usize..][..len]);
            for (index, &x) in vectors.iter().enumerate() {
                for (line, sum) in sums.iter_mut().enumerate() {
                    // SAFETY: the vector lies within the line.
                    let part = unsafe { load::<S>(lines.add(line * len + index * S::F64_LANES)) };
                    *sum = simd.mul_add_e_f64s(part, x, *sum);
                }
            }
            for (index, &x) in rest.iter().enumerate() {
                for (line, sum) in rests.iter_mut().enumerate() {
                    // SAFETY: the entry lies within the line.
                    let entry = unsafe { *lines.add((line + 1) * len - rest.len() + index) };
                    *sum = multiply_add::<S>(entry, x, *sum);
                }
            }
        }
        for (rest, sum) in rests.iter_mut().zip(sums) {
            *rest += simd.reduce_sum_f64s(sum);
        }
        rests
    }
}

/// Y += Σ G X Wᵀ for one tile of `R` channels, if all its inputs have as many. Says whether they do.
#[inline(always)]
pub(super) fn add_narrow_border<S: Simd, const R: usize>(
    packed: &Packed,
    tile: usize,
    x: &[f64],
    y: &mut [f64],
) -> bool {
    let Packed { pattern, values, .. } = packed;
    let (blocks, y) = (pattern.blocks_of(tile), y.as_chunks_mut::<R>().0);
    if blocks.iter().any(|block| pattern.tiles[block.input as usize].channels as usize != R) {
        return false;
    }
    let add = |sum: &mut [f64; R], weight: f64, line: &[f64; R]| {
        (0..R).for_each(|c| sum[c] = multiply_add::<S>(weight, line[c], sum[c]));
    };
    let mut turned = [[0.0; R]; MAX_TILE_BASIS];
    for block in blocks {
        let mut x = x[pattern.tiles[block.input as usize].range()].as_chunks::<R>().0;
        if block.frame != IDENTITY {
            fetch(&values.frames, block.frame as usize + SMALL_AHEAD, R * R);
            let frame = &values.frames[block.frame as usize..][..R * R];
            let columns: [[f64; R]; R] =
                std::array::from_fn(|c| std::array::from_fn(|to| frame[to * R + c]));
            for (to, line) in turned.iter_mut().zip(x) {
                let mut sum = [0.0; R];
                (0..R).for_each(|c| add(&mut sum, line[c], &columns[c]));
                *to = sum;
            }
            x = &turned[..x.len()];
        }
        let (start, columns) = (block.coupling as usize, x.len());
        fetch(&values.couplings, start + CROSS_AHEAD, y.len() * columns);
        by_lines!(y.len(), |first, H| {
            let g = values.couplings[start + first * columns..][..H * columns].as_ptr();
            let mut sums: [[f64; R]; H] = std::array::from_fn(|row| y[first + row]);
            for (column, line) in x.iter().enumerate() {
                for (row, sum) in sums.iter_mut().enumerate() {
                    // SAFETY: G has this row and column.
                    add(sum, unsafe { *g.add(row * columns + column) }, line);
                }
            }
            y[first..][..H].copy_from_slice(&sums);
        });
    }
    true
}
