//! Forming only each tile's own block of S, and b, in one walk along the rows of the framed lane.

use super::cpu::Operands;
use crate::damping::damped;
use crate::packed::Packed;
use crate::shaped::{self, Shaped, add_transposed_product, fetch, fixed, mirror, refill};
use crate::shares::{Shares, square_starts};
use crate::{Result, small};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use pulp::Simd;
use std::ops::Range;

/// How far on in B the fetching runs, and how many terms ahead in their tiles' sums.
const AHEAD: usize = 512;
const SUMS_AHEAD: usize = 2;

/// Each tile's square, and then its part of b.
pub(crate) struct Diagonal {
    starts: Vec<usize>,
    values: Vec<f64>,
}

impl Diagonal {
    pub fn new(threads: &Threads, operands: Operands) -> Result<Self> {
        let Operands { packed: packed @ Packed { pattern, gradients, .. }, shifts, ridge, .. } =
            operands;
        let starts = square_starts(pattern)?;
        let len = starts[pattern.tiles.len()];
        let mut shares = Shares::new(packed.values.terms.len(), len)?;
        threads.try_for_each(shares.split(pattern), |(rows, sums)| {
            sums.fill(0.0);
            shaped::dispatch(pattern.uniform_shape, Task { operands, starts: &starts, rows, sums })
        })?;
        let mut values = zeroed_vec(len)?;
        shares.add_to(0, &mut values);
        for (index, tile) in pattern.tiles.iter().enumerate() {
            let own = pattern.blocks_between(index, index);
            mirror(&mut values[starts[index]..], tile.len());
            let mut lines = values[starts[index]..].chunks_mut(tile.len());
            for ((i, output), line) in tile.places().enumerate().zip(&mut lines) {
                for ((j, input), sum) in tile.places().enumerate().zip(line) {
                    let entry = packed.border_entry(own, output, input);
                    let at = tile.start as usize + i;
                    *sum = if i == j { damped(entry, shifts, at, ridge) } else { entry } - *sum;
                }
            }
            let rhs = lines.next().unwrap_or_default();
            rhs.iter_mut().zip(&gradients.beta[tile.range()]).for_each(|(sum, g)| *sum -= g);
        }
        Ok(Self { starts, values })
    }

    /// The block and the part of b of a tile of this length.
    pub fn of(&self, tile: usize, len: usize) -> (&[f64], &[f64]) {
        self.values[self.starts[tile]..self.starts[tile + 1]].split_at(len * len)
    }
}

struct Task<'a> {
    operands: Operands<'a>,
    starts: &'a [usize],
    rows: Range<usize>,
    /// Σ YᵀY and Σ YᵀR⁻¹g, with Y = R⁻¹B.
    sums: &'a mut [f64],
}

impl Shaped for Task<'_> {
    #[inline(always)]
    fn run<S: Simd, const Q: usize, const L: usize>(self, simd: S) -> Result<()> {
        let Operands { packed: Packed { pattern, values, gradients, .. }, factors, .. } =
            self.operands;
        let (mut whitened, mut gradient) = (Vec::new(), zeroed_vec(pattern.max_row_order)?);
        for index in self.rows.filter(|&index| pattern.rows[index].order > 0) {
            let (row, terms) = (pattern.rows[index], pattern.terms_of(index));
            let order = fixed::<Q>(row.order as usize);
            let (factor, gradient) = (&factors[row.block as usize..], &mut gradient[..order]);
            small::whiten_into(
                simd,
                factor,
                [order, 1],
                &gradients.rows[row.start as usize..],
                gradient,
            );
            for (at, term) in (pattern.term_starts[index] as usize..).zip(terms) {
                if let Some(later) = pattern.terms.get(at + SUMS_AHEAD) {
                    fetch(self.sums, self.starts[later.tile as usize], L * (L + 1));
                }
                let (tile, start) = (term.tile as usize, term.values as usize);
                let len = fixed::<L>(pattern.tiles[tile].len());
                if whitened.len() < order * len {
                    refill(&mut whitened, order * len)?;
                }
                fetch(&values.terms, start + AHEAD, order * len);
                let y = &mut whitened[..order * len];
                small::whiten_into(simd, factor, [order, len], &values.terms[start..], y);
                let (square, rhs) = self.sums[self.starts[tile]..].split_at_mut(len * len);
                add_transposed_product::<S, true>(simd, square, [len, len, order], y, y);
                add_transposed_product::<S, false>(simd, rhs, [1, len, order], gradient, y);
            }
        }
        Ok(())
    }
}
