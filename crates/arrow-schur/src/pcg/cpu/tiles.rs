//! Passes over the tiles of β.

use super::framed::add_narrow_border;
use super::kernels::{OuterProducts, add_multiple, combine, dot, prefetch_all};
use super::tasks::Pass;
use crate::Result;
use crate::damping::damped;
use crate::memory::clear_for;
use crate::packed::{IDENTITY, Lane, MAX_TILE_BASIS, Packed, Use};
use crate::shaped::LINE;
use gramlin_linalg_gpu::internal::prefetch;
use pulp::Simd;
use std::iter::once;
use std::ops::Range;

/// How far on in the blocks of C the fetching runs.
const COUPLINGS_AHEAD: usize = 256;

/// Consecutive rows, and what each of them left for its tiles.
pub(super) struct Band<'a> {
    pub packed: &'a Packed,
    pub first_row: usize,
    /// By tile, the ends of their range of its uses.
    pub starts: &'a [u32],
    pub ends: &'a [u32],
    pub messages: &'a [f64],
}

impl<'a> Band<'a> {
    /// The terms that these rows have on `tile`: none past the last.
    #[inline(always)]
    pub fn uses_of(&self, tile: usize) -> &'a [Use] {
        match self.starts.get(tile) {
            Some(&start) => &self.packed.pattern.uses[start as usize..self.ends[tile] as usize],
            None => &[],
        }
    }

    /// In the sparse lane, adds w vᵀ to `output` for each term on `tile`: v is the row's message, and
    /// `weigh` makes w from the values that start with the term's.
    #[inline(always)]
    pub fn add_messages<'s, S: Simd>(
        &'s self,
        sums: &mut OuterProducts<'s, S>,
        tile: usize,
        output: &'s mut [f64],
        weigh: impl Fn(&[f64], &mut [f64; MAX_TILE_BASIS]),
    ) {
        let (values, channels) = (&self.packed.values.terms, self.packed.pattern.lane.channels());
        let (uses, next) = (self.uses_of(tile), self.uses_of(tile + 1));
        let distance = OuterProducts::<S>::AHEAD.min(uses.len());
        prefetch_all(self.uses_of(tile + 2));
        let start_of = |term: &Use| (term.row as usize - self.first_row) * channels;
        sums.begin(output);
        for (index, term) in uses.iter().enumerate() {
            let later = uses
                .get(index + distance)
                .or_else(|| next.get(index + distance - uses.len()))
                .unwrap_or(term);
            // Weights need not start on a cache line, so they reach into a second one.
            prefetch(values.as_ptr().wrapping_add(later.values as usize));
            prefetch(values.as_ptr().wrapping_add(later.values as usize + LINE - 1));
            let ahead = self.messages.as_ptr().wrapping_add(start_of(later));
            let fill = |weights: &mut _| weigh(&values[term.values as usize..], weights);
            sums.push(&self.messages[start_of(term)..], ahead, fill);
            if sums.is_full() || index + 1 == uses.len() {
                sums.flush();
            }
        }
    }
}

/// Takes the first `len` of `values`, and more if that makes the copy's length a constant.
#[inline(always)]
fn copy_weights(values: &[f64], len: usize, weights: &mut [f64; MAX_TILE_BASIS]) {
    const HALF: usize = MAX_TILE_BASIS / 2;
    match values.first_chunk::<HALF>() {
        Some(half) if len <= HALF => weights[..HALF].copy_from_slice(half),
        _ => weights[..len].copy_from_slice(&values[..len]),
    }
}

/// y += Σ Bᵀz over a band of the sparse lane.
pub(super) struct Collect<'a>(pub Band<'a>);

impl Pass for Collect<'_> {
    fn start_of(&self, tile: usize) -> usize {
        self.0.packed.pattern.tile_start(tile)
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tiles: Range<usize>, mut output: &mut [f64]) -> Result<()> {
        let (band, pattern) = (&self.0, &self.0.packed.pattern);
        let mut sums = OuterProducts::new(simd, pattern.lane.channels());
        for index in tiles {
            let (tile, uses) = (pattern.tiles[index], band.uses_of(index));
            let y;
            (y, output) = output.split_at_mut(tile.len());
            if !uses.is_empty() {
                prefetch_all(&output[..output.len().min(y.len())]);
            }
            let weigh = |psi: &[f64], to: &mut _| copy_weights(psi, tile.basis as usize, to);
            band.add_messages(&mut sums, index, y, weigh);
        }
        Ok(())
    }
}

/// y = Cx, with C's damping.
pub(super) struct Border<'a> {
    pub packed: &'a Packed,
    pub shifts: &'a [f64],
    pub ridge: f64,
    pub x: &'a [f64],
}

impl Pass for Border<'_> {
    fn start_of(&self, tile: usize) -> usize {
        self.packed.pattern.tile_start(tile)
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tiles: Range<usize>, mut output: &mut [f64]) -> Result<()> {
        let pattern = &self.packed.pattern;
        let (mut sums, mut mixed) = (OuterProducts::new(simd, pattern.lane.channels()), Vec::new());
        for index in tiles {
            let tile = pattern.tiles[index];
            let y;
            (y, output) = output.split_at_mut(tile.len());
            for (y, at) in y.iter_mut().zip(tile.range()) {
                *y = damped(0.0, self.shifts, at, self.ridge) * self.x[at];
            }
            match pattern.lane {
                Lane::Sparse { .. } => self.add_sparse(&mut sums, index, y),
                Lane::Framed => self.add_framed(simd, index, &mut mixed, y)?,
            }
        }
        Ok(())
    }
}

impl<'a> Border<'a> {
    /// Y += Σ G X, as one outer product for each column of a G.
    #[inline(always)]
    fn add_sparse<S: Simd>(&self, sums: &mut OuterProducts<'a, S>, tile: usize, y: &'a mut [f64]) {
        let Packed { pattern, values, .. } = self.packed;
        let ((rows, channels), blocks) = (pattern.tiles[tile].shape(), pattern.blocks_of(tile));
        sums.begin(y);
        for (index, block) in blocks.iter().enumerate() {
            let input = pattern.tiles[block.input as usize];
            let (columns, x) = (input.basis as usize, &self.x[input.range()]);
            let g = &values.couplings[block.coupling as usize..][..rows * columns];
            let later = blocks.get(index + OuterProducts::<S>::AHEAD / columns).unwrap_or(block);
            let ahead = self.x.as_ptr().wrapping_add(pattern.tile_start(later.input as usize));
            for column in 0..columns {
                prefetch(g.as_ptr().wrapping_add(column * rows + COUPLINGS_AHEAD));
                sums.push(
                    &x[column * channels..],
                    ahead.wrapping_add(column * channels),
                    |weights| {
                        (0..rows).for_each(|row| weights[row] = g[row * columns + column]);
                    },
                );
                if sums.is_full() || (index + 1, column + 1) == (blocks.len(), columns) {
                    sums.flush();
                }
            }
        }
    }

    /// Y += Σ G X Wᵀ.
    #[inline(always)]
    fn add_framed<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        mixed: &mut Vec<f64>,
        y: &mut [f64],
    ) -> Result<()> {
        let Packed { pattern, values, .. } = self.packed;
        let (_, channels) = pattern.tiles[tile].shape();
        let is_done = match channels {
            2 => add_narrow_border::<S, 2>(self.packed, tile, self.x, y),
            3 => add_narrow_border::<S, 3>(self.packed, tile, self.x, y),
            4 => add_narrow_border::<S, 4>(self.packed, tile, self.x, y),
            _ => false,
        };
        if is_done {
            return Ok(());
        }
        for block in pattern.blocks_of(tile) {
            let input = pattern.tiles[block.input as usize];
            let ((columns, rank), x) = (input.shape(), &self.x[input.range()]);
            if mixed.len() != rank {
                clear_for(mixed, rank)?;
                mixed.resize(rank, 0.0);
            }
            for (row, y) in y.chunks_mut(channels).enumerate() {
                let g = &values.couplings[block.coupling as usize + row * columns..][..columns];
                combine(simd, mixed, once((g, x)), g.as_ptr());
                if block.frame == IDENTITY {
                    add_multiple(simd, y, 1.0, mixed);
                    continue;
                }
                for (channel, y) in y.iter_mut().enumerate() {
                    *y += dot(simd, mixed, &values.frames[block.frame as usize + channel * rank..]);
                }
            }
        }
        Ok(())
    }
}
