//! The pairs of tiles that a row or a block of C joins.

use crate::Result;
use crate::memory::reserve;
use crate::packed::Pattern;
use gramlin_core::internal::zeroed_vec;

/// For each tile: itself, and then the later tiles that it is joined to, in order.
#[derive(Debug)]
pub(super) struct Graph {
    pub starts: Vec<usize>,
    pub tiles: Vec<usize>,
}

impl Graph {
    /// With a `step` above 1, only every so many tiles have their lists.
    pub fn new(pattern: &Pattern, step: usize) -> Result<Self> {
        let count = pattern.tiles.len();
        let mut graph = Self { starts: zeroed_vec(count + 1)?, tiles: Vec::new() };
        // The last tile, counted from 1, that each was joined to.
        let (mut marks, mut found) = (zeroed_vec::<u32>(count)?, zeroed_vec::<u32>(count + 1)?);
        for tile in 0..count {
            if tile % step != step / 2 {
                graph.starts[tile + 1] = graph.tiles.len();
                continue;
            }
            let (mark, mut len) = (tile as u32 + 1, 0);
            let mut join = |other: u32| {
                found[len] = other;
                len += usize::from((other as usize >= tile) & (marks[other as usize] != mark));
                marks[other as usize] = mark;
                len
            };
            let mut joined = join(tile as u32);
            pattern.blocks_of(tile).iter().for_each(|block| joined = join(block.input));
            for term in pattern.uses_of(tile) {
                if joined == count - tile {
                    break;
                }
                let terms = pattern.terms_of(term.row as usize);
                terms.iter().for_each(|term| joined = join(term.tile));
            }
            found[..joined].sort_unstable();
            reserve(&mut graph.tiles, joined)?;
            graph.tiles.extend(found[..joined].iter().map(|&other| other as usize));
            graph.starts[tile + 1] = graph.tiles.len();
        }
        Ok(graph)
    }

    /// Each pair once, the earlier tile first.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.starts.windows(2).enumerate().flat_map(|(tile, ends)| {
            self.tiles[ends[0]..ends[1]].iter().map(move |&other| (tile, other))
        })
    }

    /// The entries in the blocks of all the pairs.
    pub fn entries(&self, pattern: &Pattern) -> usize {
        self.pairs().map(|(a, b)| pattern.tiles[a].len() * pattern.tiles[b].len()).sum()
    }
}
