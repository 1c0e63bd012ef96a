//! The pattern that residual blocks make, and what adds into each part of it. The `repr(C)` structs
//! mirror those in `kernels/arrow/arrow_normal.cu`. Their offsets are into the problem's values.

use crate::Result;
use crate::memory::{check_entries, collect, group, reserve};
use crate::packed::{AtomPlace, Block, Lane, Numbering, Packed, Pattern, Row, Term, Tile};
use crate::packing::{Parts, RowIndex};
use crate::problem::Atoms;
use crate::residuals::{Declared, Structure};
use bytemuck::{Pod, Zeroable};
use gramlin_core::internal::zeroed_vec;

/// A residual block as its row sees it.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Visit {
    pub values: u32,
    pub len: u32,
    pub first_link: u32,
    pub end_link: u32,
}

/// An atom's Jacobian, its tile, and the start of the term that it adds into.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Link {
    pub jacobian: u32,
    pub tile: u32,
    pub term: u32,
}

/// Two Jacobians of one residual block, whose product adds into C. `input` is the second's tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Pair {
    pub input: u32,
    pub values: u32,
    pub left: u32,
    pub right: u32,
    pub len: u32,
}

/// A block of C, with its start in the frames.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Sum {
    pub output: u32,
    pub input: u32,
    pub frame: u32,
    pub first_pair: u32,
}

#[derive(Debug)]
pub(crate) struct Plan {
    /// By packed row.
    pub visit_starts: Vec<u32>,
    pub visits: Vec<Visit>,
    pub links: Vec<Link>,
    /// Without each link's pair with itself, which the CPU adds while it is at the row.
    pub border: BorderPlan,
}

#[derive(Debug)]
pub(crate) struct BorderPlan {
    /// Like the pattern's blocks, and then a mark with the ends of the frames and the pairs.
    pub sums: Vec<Sum>,
    pub pairs: Vec<Pair>,
}

/// The structure, with the tile of each atom that is not held or empty.
struct Source<'a> {
    structure: &'a Structure,
    tiles: &'a [Tile],
    tile_of: Vec<Option<u32>>,
}

impl Plan {
    /// The plan, and a system of zeros to form into.
    pub fn new(structure: &Structure) -> Result<(Self, Packed)> {
        let shapes = structure.atoms.iter().map(|atom| (atom.free_len().min(1), atom.free_len()));
        let (atoms, mut end) = (Atoms::new(Lane::Framed, shapes)?, 0);
        let places = collect(atoms.list.iter().zip(&structure.atoms).map(|(atom, declared)| {
            end += declared.len as usize;
            AtomPlace { range: end - declared.len as usize..end, tiles: atom.tiles.clone() }
        }))?;
        let numbering = Numbering::new(structure.rows.iter().map(|row| row.len as usize), places)?;
        let source = Source::new(structure, &atoms.tiles, &numbering)?;
        let mut plan = Self {
            visit_starts: Vec::new(),
            visits: Vec::new(),
            links: Vec::new(),
            border: BorderPlan::new(&source, false)?,
        };
        let (rows, term_entries) = plan.add_rows(&source)?;

        let (sums, mark) = plan.border.sums.split_at(plan.border.sums.len() - 1);
        let blocks = sums.iter().enumerate().map(|(index, &Sum { output, input, frame, .. })| {
            (output as usize, Block { input, coupling: index as u32, frame })
        });
        let ((block_starts, blocks), frames) =
            (group(atoms.tiles.len(), blocks)?, mark[0].frame as usize);
        let parts = Parts { lane: Lane::Framed, tiles: atoms.tiles, rows, block_starts, blocks };
        Ok((plan, Packed::of_zeros(Pattern::new(parts, numbering)?, term_entries, frames)?))
    }

    /// Orders the rows by their first tile. Also gives the entries of all their terms.
    fn add_rows(&mut self, source: &Source) -> Result<(RowIndex, usize)> {
        let Source { structure, tiles, .. } = *source;
        let in_rows =
            structure.blocks.iter().enumerate().filter(|(_, block)| source.is_free(block.row));
        // Everything that follows reads the blocks in the packed order, so they are gathered in it.
        let mut keys = collect(structure.rows.iter().map(|_| u32::MAX))?;
        for (index, block) in in_rows.clone() {
            let key = &mut keys[block.row as usize];
            source.jacobians(index).for_each(|(tile, _)| *key = (*key).min(tile as u32));
        }
        let keyed =
            keys.iter().enumerate().map(|(row, key)| (key.wrapping_add(1) as usize, row as u32));
        let order = group(tiles.len() + 1, keyed)?.1;
        order.iter().enumerate().for_each(|(at, &row)| keys[row as usize] = at as u32);
        let place = |block: &Declared| keys[block.row as usize] as usize;
        let links = in_rows.clone().flat_map(|(index, block)| {
            let link = |(tile, jacobian)| Link { jacobian, tile: tile as u32, term: 0 };
            source.jacobians(index).map(move |found| (place(block), link(found)))
        });
        let visits = in_rows.map(|(index, block @ &Declared { values, len, .. })| {
            let end_link = source.jacobians(index).count() as u32;
            (place(block), Visit { values, len, first_link: 0, end_link })
        });
        let link_starts;
        (link_starts, self.links) = group(order.len(), links)?;
        (self.visit_starts, self.visits) = group(order.len(), visits)?;
        self.visits.iter_mut().fold(0, |first_link, visit| {
            (visit.first_link, visit.end_link) = (first_link, first_link + visit.end_link);
            visit.end_link
        });

        let mut index = RowIndex::with_room(order.len(), self.links.len())?;
        // For each tile, the last row that had it, counted from 1, and that row's term.
        let mut latest = zeroed_vec::<[u32; 2]>(tiles.len())?;
        let (mut start, mut block, mut entries) = (0, 0, 0);
        for (at, &original) in order.iter().enumerate() {
            let (row, first) = (original as usize, index.terms.len());
            let q = structure.rows[row].free_len();
            index.rows.push(Row {
                order: q as u32,
                start: start as u32,
                block: block as u32,
                original,
            });
            (start, block) = (start + q, block + q * q);
            let links = &mut self.links[link_starts[at] as usize..link_starts[at + 1] as usize];
            links.iter().for_each(|&Link { tile, .. }| {
                if std::mem::replace(&mut latest[tile as usize][0], original + 1) != original + 1 {
                    index.terms.push(Term { tile, values: 0 });
                }
            });
            index.terms[first..].sort_unstable_by_key(|term| term.tile);
            for term in &mut index.terms[first..] {
                (term.values, latest[term.tile as usize][1]) = (entries as u32, entries as u32);
                entries += q * tiles[term.tile as usize].len();
            }
            check_entries(block.max(entries))?;
            links.iter_mut().for_each(|link| link.term = latest[link.tile as usize][1]);
            index.term_starts[at + 1] = index.terms.len() as u32;
        }
        Ok((index, entries))
    }
}

impl BorderPlan {
    /// With every pair, as the device takes it.
    pub fn whole(structure: &Structure, pattern: &Pattern) -> Result<Self> {
        Self::new(&Source::new(structure, &pattern.tiles, &pattern.numbering)?, true)
    }

    /// Every tile has its own block, if only of zeros.
    fn new(source: &Source, is_whole: bool) -> Result<Self> {
        let Source { structure, tiles, .. } = *source;
        let omits = |block: &Declared| !is_whole && source.is_free(block.row);
        let has_pairs = |&(index, block): &(usize, &Declared)| {
            structure.atoms_of(index).len() > 1 || !omits(block)
        };
        let pairs =
            structure.blocks.iter().enumerate().filter(has_pairs).flat_map(|(index, block)| {
                let (jacobians, omits) = (source.jacobians(index), omits(block));
                let Declared { values, len, .. } = *block;
                jacobians.clone().flat_map(move |own @ (output, left)| {
                    let pair = move |(input, right)| Pair {
                        input: input as u32,
                        values,
                        left,
                        right,
                        len,
                    };
                    let others = jacobians.clone().filter(move |&other| !omits || other != own);
                    others.map(move |other| (output, pair(other)))
                })
            });
        let ((starts, mut pairs), mut sums) = (group(tiles.len(), pairs)?, Vec::new());
        let (mut frame, mut first_pair) = (0, 0);
        for (tile, ends) in starts.windows(2).enumerate() {
            let (pairs, output) = (&mut pairs[ends[0] as usize..ends[1] as usize], tile as u32);
            pairs.sort_unstable();
            let (before, rest) = pairs.split_at(pairs.partition_point(|pair| pair.input < output));
            let (own, after) = rest.split_at(rest.partition_point(|pair| pair.input == output));
            let [before, after] = [before, after].map(|pairs| {
                pairs.chunk_by(|a, b| a.input == b.input).map(|run| (run[0].input, run.len()))
            });
            for (input, count) in before.chain([(output, own.len())]).chain(after) {
                reserve(&mut sums, 1)?;
                sums.push(Sum { output, input, frame: frame as u32, first_pair });
                frame += tiles[tile].len() * tiles[input as usize].len();
                check_entries(frame)?;
                first_pair += count as u32;
            }
        }
        reserve(&mut sums, 1)?;
        sums.push(Sum { output: 0, input: 0, frame: frame as u32, first_pair });
        Ok(Self { sums, pairs })
    }
}

impl<'a> Source<'a> {
    fn new(structure: &'a Structure, tiles: &'a [Tile], numbering: &Numbering) -> Result<Self> {
        let tile = |atom: &AtomPlace| atom.tiles.clone().next().map(|tile| tile as u32);
        Ok(Self { structure, tiles, tile_of: collect(numbering.atoms.iter().map(tile))? })
    }

    /// Whether it is a row with unknowns to solve for.
    #[inline]
    fn is_free(&self, row: u32) -> bool {
        self.structure.rows.get(row as usize).is_some_and(|row| row.free_len() > 0)
    }

    /// Each tile of a block, with the start of its Jacobian.
    #[inline]
    fn jacobians(&self, block: usize) -> impl Iterator<Item = (usize, u32)> + Clone {
        let on_tile = |(atom, start): (usize, u32)| Some((self.tile_of[atom]? as usize, start));
        self.structure.jacobians(block).filter_map(on_tile)
    }
}
