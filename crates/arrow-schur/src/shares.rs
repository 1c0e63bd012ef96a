//! Sums over the rows that scatter to their tiles.
//!
//! Gathering by tile would jump about in memory. So the rows are cut into shares by the pattern alone,
//! each share adds into a vector of its own, and those are summed in order.

use crate::Result;
use crate::packed::Pattern;
use crate::shaped::LINE;
use gramlin_core::internal::zeroed_vec;
use std::ops::Range;

const MAX_SHARES: usize = 64;
/// A share reads at least this many entries, and this many for each entry of its vector.
const MIN_SHARE: usize = 1 << 15;
const MIN_SHARE_BY_LEN: usize = 16;

#[derive(Default)]
pub(crate) struct Shares {
    partials: Vec<f64>,
    len: usize,
}

impl Shares {
    /// For a pass that reads `entries` and adds into `len`.
    pub fn new(entries: usize, len: usize) -> Result<Self> {
        let count =
            (entries / MIN_SHARE.max(MIN_SHARE_BY_LEN.saturating_mul(len))).clamp(1, MAX_SHARES);
        // Threads must not write the same cache line.
        Ok(Self { partials: zeroed_vec(count * (len + LINE))?, len })
    }

    pub fn is_unset(&self) -> bool {
        self.partials.is_empty()
    }

    /// Each share's rows, and its vector, which its task must clear.
    pub fn split<'a>(
        &'a mut self,
        pattern: &'a Pattern,
    ) -> impl ExactSizeIterator<Item = (Range<usize>, &'a mut [f64])> + Send {
        let (len, count) = (self.len, self.partials.len() / (self.len + LINE));
        let first_row = move |share: usize| match pattern.terms.len() * share / count {
            _ if share == count => pattern.rows.len(),
            term => pattern.term_starts.partition_point(|&start| (start as usize) < term),
        };
        let partials = self.partials.chunks_mut(len + LINE).enumerate();
        partials.map(move |(share, partial)| {
            (first_row(share)..first_row(share + 1), &mut partial[..len])
        })
    }

    /// Adds the entries of the whole sum from `start` on.
    #[inline]
    pub fn add_to(&self, start: usize, sums: &mut [f64]) {
        for partial in self.partials.chunks(self.len + LINE) {
            sums.iter_mut().zip(&partial[start..]).for_each(|(sum, part)| *sum += part);
        }
    }
}

/// Where each tile's square and then one more line start in a vector, and then its length.
pub(crate) fn square_starts(pattern: &Pattern) -> Result<Vec<usize>> {
    let mut starts = zeroed_vec::<usize>(pattern.tiles.len() + 1)?;
    for (index, tile) in pattern.tiles.iter().enumerate() {
        starts[index + 1] = starts[index] + tile.len() * (tile.len() + 1);
    }
    Ok(starts)
}
