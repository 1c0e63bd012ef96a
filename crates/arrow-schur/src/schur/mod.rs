//! S as a matrix: which of its blocks are not zero, where they are stored, and how they are formed.
//!
//! The block between two tiles is C's, less BᵀA⁻¹B for each row that has both. The order of every
//! sum follows from the pattern, so the bits do not depend on the threads.

pub(crate) mod analysis;
pub(crate) mod cpu;
pub(crate) mod diagonal;
pub(crate) mod gpu;
mod graph;
mod layout;
pub(crate) mod product;

pub(crate) use analysis::Analysis;
pub(crate) use layout::Layout;

use crate::Result;
use crate::packed::{Lane, Pattern};
use graph::Graph;
use std::sync::OnceLock;

/// Conjugate gradients form S only if that takes at most this many multiply-adds for an entry of B,
/// which is the time of a few products,
const MAX_WORK_AN_ENTRY: usize = 128;
/// and B has at least this many entries for each of S.
const MIN_SHRINKAGE: usize = 2;
const SAMPLED_TILES: usize = 32;

/// What follows from a pattern alone. Each part is found when it is first needed.
#[derive(Debug, Default)]
pub(crate) struct Plans {
    graph: OnceLock<Graph>,
    analysis: OnceLock<Analysis>,
    for_products: OnceLock<Option<Layout>>,
}

/// Threads that race each make the same value, and one is kept.
pub(crate) fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

impl Plans {
    fn graph(&self, pattern: &Pattern) -> Result<&Graph> {
        once(&self.graph, || Graph::new(pattern, 1))
    }

    /// How the direct method stores and factors S.
    pub fn analysis(&self, pattern: &Pattern) -> Result<&Analysis> {
        once(&self.analysis, || Analysis::new(pattern, self.graph(pattern)?))
    }

    /// How conjugate gradients store S, if they are better off with it than with B.
    pub fn for_products(&self, pattern: &Pattern) -> Result<Option<&Layout>> {
        let choose = || {
            let (entries, work) = pattern.pair_work();
            if pattern.lane != Lane::Framed || entries == 0 || work / entries > MAX_WORK_AN_ENTRY {
                return Ok(None);
            }
            // A sample of the tiles refuses a pattern that is far too full.
            let step = pattern.tiles.len() / SAMPLED_TILES;
            if step > 1 && Graph::new(pattern, step)?.entries(pattern) > entries / step {
                return Ok(None);
            }
            let graph = self.graph(pattern)?;
            let is_small = graph.entries(pattern) <= entries / MIN_SHRINKAGE;
            is_small.then(|| Layout::compressed(pattern, graph, None)).transpose()
        };
        once(&self.for_products, choose).map(Option::as_ref)
    }
}

impl Pattern {
    /// The entries of B in full on the rows' tiles, and the multiply-adds that forming S takes.
    pub fn pair_work(&self) -> (usize, usize) {
        self.rows.iter().enumerate().fold(
            (0, 0),
            |(entries, work): (usize, usize), (index, row)| {
                let terms = self.terms_of(index);
                let width = match self.uniform_shape[1] {
                    0 => terms.iter().map(|term| self.tiles[term.tile as usize].len()).sum(),
                    len => len * terms.len(),
                };
                let own = width * row.order as usize;
                (entries.saturating_add(own), work.saturating_add(own.saturating_mul(width) / 2))
            },
        )
    }
}
