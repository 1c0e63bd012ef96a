//! Turning a problem into its packed arrays.

mod border;
mod rows;
mod symmetry;

use crate::memory::{collect, copy_of, group, reserve};
use crate::packed::{
    AtomPlace, Block, Gradients, Lane, Numbering, Packed, Pattern, Row, Term, Tile, Use, Values,
};
use crate::{ArrowProblem, Result};
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use std::sync::Arc;

/// The rows in their packed order, and their terms.
pub(crate) struct RowIndex {
    pub rows: Vec<Row>,
    pub term_starts: Vec<u32>,
    pub terms: Vec<Term>,
}

impl RowIndex {
    /// Empty lists with this much room, and starts that are all 0.
    pub fn with_room(rows: usize, terms: usize) -> Result<Self> {
        let mut index =
            Self { rows: Vec::new(), term_starts: zeroed_vec(rows + 1)?, terms: Vec::new() };
        reserve(&mut index.rows, rows)?;
        reserve(&mut index.terms, terms).map(|()| index)
    }
}

/// The fields of a pattern that the others follow from.
pub(crate) struct Parts {
    pub lane: Lane,
    pub tiles: Vec<Tile>,
    pub rows: RowIndex,
    pub block_starts: Vec<u32>,
    pub blocks: Vec<Block>,
}

impl Pattern {
    pub fn new(parts: Parts, numbering: Numbering) -> Result<Self> {
        let Parts {
            lane,
            tiles,
            rows: RowIndex { rows, term_starts, terms },
            block_starts,
            blocks,
        } = parts;
        let uses = term_starts.windows(2).enumerate().flat_map(|(row, ends)| {
            let terms = terms[ends[0] as usize..ends[1] as usize].iter();
            terms
                .map(move |term| (term.tile as usize, Use { row: row as u32, values: term.values }))
        });
        let (use_starts, uses) = group(tiles.len(), uses)?;
        let orders = rows.iter().map(|row| row.order as usize).filter(|&order| order > 0);
        Ok(Self {
            lane,
            beta_dim: tiles.last().map_or(0, |tile| tile.range().end),
            private_dim: rows.last().map_or(0, |row| row.range().end),
            max_row_order: orders.clone().max().unwrap_or(0),
            uniform_shape: [common(orders), common(tiles.iter().map(Tile::len))],
            numbering,
            tiles,
            rows,
            term_starts,
            terms,
            use_starts,
            uses,
            block_starts,
            blocks,
        })
    }
}

/// The size that all have, or 0.
fn common(mut sizes: impl Iterator<Item = usize>) -> usize {
    sizes.next().filter(|&first| sizes.all(|size| size == first)).unwrap_or(0)
}

impl Packed {
    pub fn new(problem: &ArrowProblem, threads: &Threads) -> Result<Self> {
        let (rows, border) = (rows::pack(problem, threads)?, border::pack(problem)?);
        let (atoms, orders) =
            (&problem.atoms, problem.rows.list.iter().map(|row| row.order as usize));
        let places = collect(atoms.list.iter().map(|atom| AtomPlace {
            range: atom.start..atom.start + atom.len(),
            tiles: atom.tiles.clone(),
        }))?;
        let parts = Parts {
            lane: atoms.lane,
            tiles: copy_of(&atoms.tiles)?,
            rows: rows.index,
            block_starts: border.block_starts,
            blocks: border.blocks,
        };
        let pattern = Arc::new(Pattern::new(parts, Numbering::new(orders, places)?)?);
        let values = Values {
            row_blocks: rows.row_blocks,
            jacobians: rows.jacobians,
            terms: rows.term_values,
            couplings: border.couplings,
            frames: border.frames,
        };
        let gradients = Gradients::new(&pattern, &problem.rows.gradient, &problem.beta_gradient)?;
        let packed = Self { pattern, plans: Arc::default(), values, gradients };
        symmetry::check(&packed, problem).map(|()| packed)
    }

    /// Plain atoms with these many entries of B and of C, all 0.
    pub fn of_zeros(pattern: impl Into<Arc<Pattern>>, terms: usize, frames: usize) -> Result<Self> {
        let pattern: Arc<Pattern> = pattern.into();
        let values = Values {
            row_blocks: zeroed_vec(pattern.rows.last().map_or(0, |row| row.block_range().end))?,
            jacobians: Vec::new(),
            terms: zeroed_vec(terms)?,
            couplings: collect(pattern.blocks.iter().map(|_| 1.0))?,
            frames: zeroed_vec(frames)?,
        };
        let (rows, beta) = (zeroed_vec(pattern.private_dim)?, zeroed_vec(pattern.beta_dim)?);
        let gradients = Gradients { rows, beta, scale: 1.0 };
        Ok(Self { pattern, plans: Arc::default(), values, gradients })
    }
}
