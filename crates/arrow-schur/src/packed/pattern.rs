//! Where the packed values lie.

use super::Numbering;
use bytemuck::{Pod, Zeroable};
use std::ops::Range;

pub(crate) const MAX_TILE_BASIS: usize = 16;
/// The largest order of a block of the preconditioner.
pub(crate) const MAX_JACOBI_ORDER: usize = 32;
/// The most private unknowns in a row.
pub(crate) const MAX_ROW_ORDER: usize = 1024;
/// The [`Block::frame`] that stands for an identity matrix.
pub(crate) const IDENTITY: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    /// A term is `basis` weights ψ, and stands for ψᵀ ⊗ L. Every tile has these channels.
    Sparse { channels: usize },
    /// A term is a dense `order × (basis · channels)` matrix.
    Framed,
}

/// A `basis × channels` matrix within β. Neither is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Tile {
    pub start: u32,
    pub basis: u32,
    pub channels: u32,
    /// A block of block Jacobi spans all the basis functions and this many channels, the tile's last
    /// block perhaps fewer. In the sparse lane it is 1 or all of them.
    pub jacobi_channels: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Row {
    /// q, which may be 0. Such a row has no terms.
    pub order: u32,
    /// Its start in t and in the rows' gradient. In the sparse lane L starts at this times p.
    pub start: u32,
    /// The start of D in `Values::row_blocks`.
    pub block: u32,
    /// The caller's number for it.
    pub original: u32,
}

/// A row's terms are in order of their tiles, with no tile twice, and their values are consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Term {
    pub tile: u32,
    /// Its start in `Values::terms`.
    pub values: u32,
}

/// A term as its tile sees it. A tile's uses are in order of their rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Use {
    pub row: u32,
    pub values: u32,
}

/// G ⊗ W within C: the output tile gains G X Wᵀ, where X is the input tile.
///
/// An output's blocks are in order of their inputs. For one input, the sum of all blocks with no W,
/// smooth blocks among them, comes first; any number with a W may follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Block {
    pub input: u32,
    /// The start in `Values::couplings` of G: the output's basis by the input's. These are
    /// consecutive in the order of the blocks.
    pub coupling: u32,
    /// The start in `Values::frames` of W: the output's channels by the input's. It is
    /// [`IDENTITY`] throughout the sparse lane.
    pub frame: u32,
}

/// Where the values lie. Each `…_starts` has one entry for each owner, and then the total.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Pattern {
    pub lane: Lane,
    pub beta_dim: usize,
    /// Σ q, the length of t.
    pub private_dim: usize,
    pub max_row_order: usize,
    /// The order of all the rows that have one, and the length of all the tiles. Each is 0 if it varies.
    pub uniform_shape: [usize; 2],
    pub numbering: Numbering,
    pub tiles: Vec<Tile>,
    pub rows: Vec<Row>,
    /// By row.
    pub term_starts: Vec<u32>,
    pub terms: Vec<Term>,
    /// By tile.
    pub use_starts: Vec<u32>,
    pub uses: Vec<Use>,
    /// By output tile.
    pub block_starts: Vec<u32>,
    pub blocks: Vec<Block>,
}

impl Lane {
    /// The columns of each L, of which the framed lane has none.
    pub fn channels(self) -> usize {
        if let Self::Sparse { channels } = self { channels } else { 0 }
    }
}

impl Tile {
    pub fn shape(&self) -> (usize, usize) {
        (self.basis as usize, self.channels as usize)
    }

    pub fn len(&self) -> usize {
        self.basis as usize * self.channels as usize
    }

    /// The basis function and the channel of each entry.
    pub fn places(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        let (basis, channels) = self.shape();
        (0..basis).flat_map(move |function| (0..channels).map(move |channel| [function, channel]))
    }

    /// Its place in β.
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len()
    }
}

impl Row {
    /// Its place in t.
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.start as usize + self.order as usize
    }

    /// The place of its D.
    pub fn block_range(&self) -> Range<usize> {
        self.block as usize..self.block as usize + (self.order as usize).pow(2)
    }
}

impl Pattern {
    /// Where a tile starts in β, or where the last one ends.
    #[inline]
    pub fn tile_start(&self, tile: usize) -> usize {
        self.tiles.get(tile).map_or(self.beta_dim, |tile| tile.start as usize)
    }

    /// Where a row starts in t, or where the last one ends.
    #[inline]
    pub fn private_start(&self, row: usize) -> usize {
        self.rows.get(row).map_or(self.private_dim, |row| row.start as usize)
    }

    #[inline]
    pub fn terms_of(&self, row: usize) -> &[Term] {
        &self.terms[self.term_starts[row] as usize..self.term_starts[row + 1] as usize]
    }

    #[inline]
    pub fn uses_of(&self, tile: usize) -> &[Use] {
        &self.uses[self.use_starts[tile] as usize..self.use_starts[tile + 1] as usize]
    }

    pub fn blocks_of(&self, output: usize) -> &[Block] {
        &self.blocks[self.block_starts[output] as usize..self.block_starts[output + 1] as usize]
    }

    /// The blocks of C that take `input` to `output`.
    pub fn blocks_between(&self, output: usize, input: usize) -> &[Block] {
        let blocks = self.blocks_of(output);
        let blocks = &blocks[blocks.partition_point(|block| (block.input as usize) < input)..];
        &blocks[..blocks.partition_point(|block| block.input as usize == input)]
    }
}
