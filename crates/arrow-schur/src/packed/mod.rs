//! A system as flat arrays, which the CPU reads and the device receives as they are.
//!
//! β is cut into **tiles**: an atom, or an equal share of one that has more than
//! [`MAX_TILE_BASIS`] basis functions. A **term** is one row's part of B on one tile. Rows are
//! ordered by their tiles, so that neighbours read the same parts of β. Matrices are row-major, and
//! every offset counts elements and fits 32 bits.

mod border;
mod gradients;
mod rows;
mod symmetry;

pub(crate) use gradients::Gradients;

use crate::{ArrowProblem, Result};
use bytemuck::{Pod, Zeroable};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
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
    /// The start of D in [`Values::row_blocks`].
    pub block: u32,
    /// The caller's number for it.
    pub original: u32,
}

/// A row's terms are in order of their tiles, with no tile twice, and their values are consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Term {
    pub tile: u32,
    /// Its start in [`Values::terms`].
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
    /// The start in [`Values::couplings`] of G: the output's basis by the input's. These are
    /// consecutive in the order of the blocks.
    pub coupling: u32,
    /// The start in [`Values::frames`] of W: the output's channels by the input's. It is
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

/// All finite.
#[derive(Debug)]
pub(crate) struct Values {
    /// Each D in full, exactly symmetric.
    pub row_blocks: Vec<f64>,
    /// Each L, stacked: `private_dim × p`. Empty in the framed lane.
    pub jacobians: Vec<f64>,
    pub terms: Vec<f64>,
    pub couplings: Vec<f64>,
    pub frames: Vec<f64>,
}

#[derive(Debug)]
pub(crate) struct Packed {
    pub pattern: Pattern,
    pub values: Values,
    pub gradients: Gradients,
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

impl Values {
    pub fn arrays(&self) -> [&[f64]; 5] {
        [&self.row_blocks, &self.jacobians, &self.terms, &self.couplings, &self.frames]
    }
}

impl Packed {
    pub fn new(problem: &ArrowProblem, threads: &Threads) -> Result<Self> {
        let (rows, border) = (rows::pack(problem, threads)?, border::pack(problem)?);
        let pattern = Pattern {
            lane: problem.atoms.lane,
            beta_dim: problem.beta_dim(),
            private_dim: problem.private_dim(),
            max_row_order: rows.rows.iter().map(|row| row.order as usize).max().unwrap_or(0),
            tiles: problem.atoms.tiles.clone(),
            rows: rows.rows,
            term_starts: rows.term_starts,
            terms: rows.terms,
            use_starts: rows.use_starts,
            uses: rows.uses,
            block_starts: border.block_starts,
            blocks: border.blocks,
        };
        let values = Values {
            row_blocks: rows.row_blocks,
            jacobians: rows.jacobians,
            terms: rows.term_values,
            couplings: border.couplings,
            frames: border.frames,
        };
        let gradients = Gradients::new(&pattern, &problem.rows.gradient, &problem.beta_gradient)?;
        let packed = Self { pattern, values, gradients };
        symmetry::check(&packed, problem).map(|()| packed)
    }

    /// The entry of C that `blocks` make, which all join the same two tiles. Each place is a basis
    /// function and a channel.
    pub fn border_entry(&self, blocks: &[Block], output: [usize; 2], input: [usize; 2]) -> f64 {
        blocks.iter().fold(0.0, |sum, block| {
            let (basis, channels) = self.pattern.tiles[block.input as usize].shape();
            let frame = match block.frame {
                IDENTITY => f64::from(output[1] == input[1]),
                start => self.values.frames[start as usize + output[1] * channels + input[1]],
            };
            let coupling = block.coupling as usize + output[0] * basis + input[0];
            sum + self.values.couplings[coupling] * frame
        })
    }

    /// The diagonal of C.
    pub fn border_diagonal(&self) -> Result<Vec<f64>> {
        let mut diagonal = zeroed_vec(self.pattern.beta_dim)?;
        for (index, tile) in self.pattern.tiles.iter().enumerate() {
            let (blocks, (_, channels)) = (self.pattern.blocks_between(index, index), tile.shape());
            for (at, entry) in diagonal[tile.range()].iter_mut().enumerate() {
                let place = [at / channels, at % channels];
                *entry = self.border_entry(blocks, place, place);
            }
        }
        Ok(diagonal)
    }

    /// The D of the row that the caller numbers `original`, and its order.
    pub fn row_block(&self, original: usize) -> (&[f64], usize) {
        let row = self.pattern.rows.iter().find(|row| row.original as usize == original);
        row.map_or((&[], 0), |row| (&self.values.row_blocks[row.block_range()], row.order as usize))
    }

    /// The size of the arrays.
    pub fn bytes(&self) -> usize {
        let Pattern { tiles, rows, terms, uses, blocks, .. } = &self.pattern;
        let starts = size_of::<u32>() * (rows.len() + 2 * tiles.len() + 3);
        let owners = size_of_val(&**tiles) + size_of_val(&**rows);
        let lists = size_of_val(&**terms) + size_of_val(&**uses) + size_of_val(&**blocks);
        let gradients = size_of::<f64>() * (self.pattern.private_dim + self.pattern.beta_dim);
        let values: usize = self.values.arrays().into_iter().map(size_of_val).sum();
        starts + owners + lists + gradients + values
    }
}
