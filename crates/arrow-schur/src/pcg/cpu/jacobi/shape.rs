//! How a tile divides into blocks.

use crate::memory::clear_for;
use crate::packed::Tile;
use crate::{Preconditioner, Result};

/// A tile's `count` blocks, which are interleaved. Places past its last channel hold an identity.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub order: usize,
    pub count: usize,
    pub channels: usize,
    /// The channels of a block, or 0 for scalar Jacobi.
    pub width: usize,
}

impl Shape {
    pub fn new(tile: Tile, kind: Preconditioner) -> Self {
        let ((basis, channels), width) = (tile.shape(), tile.jacobi_channels as usize);
        match kind {
            Preconditioner::ScalarJacobi => {
                Self { order: 1, count: tile.len(), channels, width: 0 }
            }
            Preconditioner::BlockJacobi => {
                Self { order: basis * width, count: channels.div_ceil(width), channels, width }
            }
        }
    }

    /// The basis function and the channel of one unknown of one block.
    #[inline(always)]
    pub fn place(self, unknown: usize, block: usize) -> Option<[usize; 2]> {
        let place = match self.width {
            0 => [block / self.channels, block % self.channels],
            width => [unknown / width, block * width + unknown % width],
        };
        Some(place).filter(|place| place[1] < self.channels)
    }

    /// The index in the tile of a basis function and a channel.
    #[inline(always)]
    pub fn index_of(self, [function, channel]: [usize; 2]) -> usize {
        function * self.channels + channel
    }

    /// Whether interleaved vectors are just the tile.
    pub fn is_in_place(self) -> bool {
        self.width <= 1 || self.count == 1
    }

    /// Visits each entry of the tile: its index there, and among interleaved vectors.
    #[inline(always)]
    pub fn for_each_entry(self, mut visit: impl FnMut(usize, usize)) {
        for (function, offset) in
            (0..self.order / self.width).flat_map(|l| (0..self.width).map(move |s| (l, s)))
        {
            let first = (function * self.width + offset) * self.count;
            for (block, channel) in (offset..self.channels).step_by(self.width).enumerate() {
                visit(function * self.channels + channel, first + block);
            }
        }
    }

    /// `values`, which are like the tile, as interleaved vectors.
    #[inline(always)]
    pub fn interleave(self, values: &[f64], to: &mut Vec<f64>) -> Result<()> {
        clear_for(to, self.order * self.count)?;
        if self.is_in_place() {
            to.extend_from_slice(values);
        } else {
            to.resize(self.order * self.count, 0.0);
            self.for_each_entry(|entry, interleaved| to[interleaved] = values[entry]);
        }
        Ok(())
    }
}
