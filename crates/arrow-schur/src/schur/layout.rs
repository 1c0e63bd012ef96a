//! Where the blocks of S's lower triangle are stored.

use super::graph::Graph;
use crate::Result;
use crate::memory::{collect, group};
use crate::packed::Pattern;
use bytemuck::Zeroable;
use gramlin_core::internal::zeroed_vec;

/// One tile's columns of S: a column-major matrix, with the tile's own block above the others.
#[derive(Clone, Copy, Debug, Zeroable)]
pub(crate) struct Panel {
    pub tile: usize,
    /// Its first column.
    pub column: usize,
    /// Its start in the values.
    pub start: usize,
    pub stride: usize,
}

/// A block within its panel.
#[derive(Clone, Copy, Debug, Zeroable)]
pub(crate) struct Placed {
    pub tile: u32,
    pub row: u32,
}

/// Tiles are put in some order, and each has a panel at its position.
#[derive(Debug)]
pub(crate) struct Layout {
    /// By tile.
    pub positions: Vec<u32>,
    /// By position.
    pub panels: Vec<Panel>,
    block_starts: Vec<u32>,
    blocks: Vec<Placed>,
    /// The number of values.
    pub len: usize,
}

impl Layout {
    /// Only the graph's blocks, with the tiles in this order or in their own.
    pub(super) fn compressed(
        pattern: &Pattern,
        graph: &Graph,
        order: Option<&[usize]>,
    ) -> Result<Self> {
        Self::new(pattern, graph, order, false)
    }

    /// The whole square, by columns.
    pub(super) fn dense(pattern: &Pattern, graph: &Graph) -> Result<Self> {
        Self::new(pattern, graph, None, true)
    }

    fn new(
        pattern: &Pattern,
        graph: &Graph,
        order: Option<&[usize]>,
        is_dense: bool,
    ) -> Result<Self> {
        let tiles = &pattern.tiles;
        let tile_at = |position: usize| order.map_or(position, |order| order[position]);
        let mut positions = zeroed_vec::<u32>(tiles.len())?;
        (0..tiles.len()).for_each(|position| positions[tile_at(position)] = position as u32);
        let below = graph.pairs().map(|(a, b)| {
            let (first, second) = if positions[a] < positions[b] { (a, b) } else { (b, a) };
            (positions[first] as usize, Placed { tile: second as u32, row: 0 })
        });
        let (block_starts, mut blocks) = group(tiles.len(), below)?;
        let (mut column, mut len) = (0, 0);
        let panels = collect(block_starts.windows(2).enumerate().map(|(position, ends)| {
            let (blocks, mut height) = (&mut blocks[ends[0] as usize..ends[1] as usize], 0);
            blocks.sort_unstable_by_key(|block| positions[block.tile as usize]);
            for block in blocks {
                let tile = tiles[block.tile as usize];
                block.row = if is_dense { tile.start } else { height as u32 };
                height += tile.len();
            }
            let stride = if is_dense { pattern.beta_dim } else { height };
            let panel = Panel { tile: tile_at(position), column, start: len, stride };
            column += tiles[panel.tile].len();
            len += tiles[panel.tile].len() * stride;
            panel
        }))?;
        Ok(Self { positions, panels, block_starts, blocks, len })
    }

    /// In order of their positions, so the panel's own tile is first.
    #[inline]
    pub fn blocks_at(&self, position: usize) -> &[Placed] {
        &self.blocks[self.block_starts[position] as usize..self.block_starts[position + 1] as usize]
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub fn panel_of(&self, tile: usize) -> &Panel {
        &self.panels[self.positions[tile] as usize]
    }

    /// The entry of β that each column stands for.
    pub fn unknowns<'a>(&'a self, pattern: &'a Pattern) -> impl Iterator<Item = usize> + 'a {
        self.panels.iter().flat_map(|panel| pattern.tiles[panel.tile].range())
    }
}
