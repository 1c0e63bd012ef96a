//! Taking the blocks of C.

use super::ArrowProblem;
use super::atoms::Atom;
use crate::checks::{check_matrix, check_symmetric, mirrored};
use crate::memory::reserve;
use crate::packed::{IDENTITY, Lane};
use crate::{Place, Result};
use gramlin_core::internal::invalid_entry;
use std::ops::Range;

const SMOOTH: &str = "smooth block";
const SPARSE_G: &str = "sparse G block";
const FRAME: &str = "frame block";
const DENSE: &str = "dense block";

/// The call that gave a block, as errors name it.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub what: &'static str,
    pub place: Place,
}

/// G ⊗ W on any two ranges of basis functions. With a W, each range is one atom.
#[derive(Clone)]
pub(crate) struct Given {
    pub origin: Origin,
    pub output: Range<usize>,
    pub input: Range<usize>,
    pub coupling: usize,
    pub frame: u32,
}

#[derive(Clone, Default)]
pub(crate) struct Blocks {
    pub list: Vec<Given>,
    pub couplings: Vec<f64>,
    pub frames: Vec<f64>,
    pub has_dense_border: bool,
    smooth_count: usize,
    other_count: usize,
}

impl Blocks {
    fn next(&self, what: &'static str) -> Origin {
        let index = if what == SMOOTH { self.smooth_count } else { self.other_count };
        Origin { what, place: Place::Block(index) }
    }

    fn reserve(&mut self, blocks: usize, couplings: usize, frames: usize) -> Result<()> {
        reserve(&mut self.list, blocks)?;
        reserve(&mut self.couplings, couplings)?;
        reserve(&mut self.frames, frames)
    }

    /// Starts a block whose values the caller then appends, in room already reserved.
    fn start(&mut self, origin: Origin, [output, input]: [Range<usize>; 2], has_frame: bool) {
        let frame = if has_frame { self.frames.len() as u32 } else { IDENTITY };
        self.list.push(Given { origin, output, input, coupling: self.couplings.len(), frame });
    }

    /// A block that covers the entry between two basis functions, or else its mirror image. Smooth
    /// blocks are symmetric, so they are named last.
    pub fn covering(&self, [a, b]: [usize; 2]) -> Option<Origin> {
        let covers = |block: &Given, a, b| block.output.contains(&a) && block.input.contains(&b);
        let blocks = self.list.iter().filter(|block| covers(block, a, b) || covers(block, b, a));
        blocks.map(|block| block.origin).min_by_key(|origin| origin.what == SMOOTH)
    }
}

impl ArrowProblem {
    /// Adds P ⊗ I to C, in either lane. `penalty` is the symmetric P, `order × order`, with λ
    /// multiplied in. It covers consecutive basis functions, from the one that starts at entry
    /// `offset` of β, and I has their number of channels.
    ///
    /// # Errors
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a wrong length, a P that is not
    /// symmetric, an offset at which no basis function starts, or basis functions that are out of
    /// range or differ in rank. [`Error::NonFinite`](crate::Error::NonFinite) for a NaN or an
    /// infinity. Both name the block.
    pub fn add_smooth_block(&mut self, offset: usize, order: usize, penalty: &[f64]) -> Result<()> {
        let origin = self.blocks.next(SMOOTH);
        check_symmetric(SMOOTH, origin.place, order, penalty)?;
        let basis = self
            .smoothed_basis(offset, order)
            .map_err(|reason| invalid_entry(SMOOTH, origin.place, reason))?;
        self.blocks.reserve(1, penalty.len(), 0)?;
        self.blocks.start(origin, [basis.clone(), basis], false);
        self.blocks.couplings.extend(mirrored(order, penalty));
        self.blocks.smooth_count += 1;
        self.counts.smooth_bytes += size_of_val(penalty);
        Ok(())
    }

    fn smoothed_basis(&self, offset: usize, order: usize) -> Result<Range<usize>, String> {
        let (atoms, k) = (&self.atoms, self.beta_dim());
        if offset <= k && (order == 0 || atoms.lane == Lane::Sparse { channels: 0 }) {
            return Ok(0..0);
        } else if offset >= k {
            return Err(format!("offset {offset}, but β has length {k}"));
        }
        let tile = atoms.tile_at(offset);
        let (within, rank) =
            (offset - atoms.tiles[tile].start as usize, atoms.tiles[tile].shape().1);
        if within % rank != 0 {
            return Err(format!("offset {offset}, at which no basis function starts"));
        }
        let basis = self.basis_range(atoms.basis_of(tile).start + within / rank, order)?;
        match atoms.tiles[atoms.tiles_over(&basis)].iter().find(|tile| tile.shape().1 != rank) {
            Some(other) => Err(format!("it covers atoms of ranks {rank} and {}", other.channels)),
            None => Ok(basis),
        }
    }

    fn basis_range(&self, first: usize, len: usize) -> Result<Range<usize>, String> {
        let count = self.atoms.basis_count;
        let end = first.checked_add(len).filter(|&end| end <= count);
        let reason = || format!("{len} basis functions from number {first}, but there are {count}");
        end.map(|end| first..end).ok_or_else(reason)
    }

    /// Adds G ⊗ I_p to C, in the sparse lane. `g` has the given `shape`, and its first row and
    /// column are the basis functions μ in `offsets`. A block off the diagonal needs its mirror
    /// image too, by the time that the system is made.
    ///
    /// # Errors
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a wrong length, basis functions out
    /// of range, or the wrong lane. [`Error::NonFinite`](crate::Error::NonFinite) for a NaN or an
    /// infinity. Both name the block.
    pub fn add_sparse_g_block(
        &mut self,
        offsets: (usize, usize),
        shape: (usize, usize),
        g: &[f64],
    ) -> Result<()> {
        let origin @ Origin { what, place } = self.blocks.next(SPARSE_G);
        self.sparse_channels(what, place)?;
        let range = |first, len| {
            self.basis_range(first, len).map_err(|reason| invalid_entry(what, place, reason))
        };
        let ranges = [range(offsets.0, shape.0)?, range(offsets.1, shape.1)?];
        check_matrix(what, place, shape, g)?;
        self.blocks.reserve(1, g.len(), 0)?;
        self.blocks.start(origin, ranges, false);
        self.blocks.couplings.extend_from_slice(g);
        self.blocks.other_count += 1;
        self.counts.sparse_g_bytes += size_of_val(g);
        Ok(())
    }

    /// Adds G ⊗ W to C between `atoms` (a, b), in the framed lane. `g` is M_a × M_b, and `w` is
    /// r_a × r_b. A block off the diagonal needs its mirror image too, by the time that the system
    /// is made.
    ///
    /// # Errors
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a wrong length, an atom out of range,
    /// or the wrong lane. [`Error::NonFinite`](crate::Error::NonFinite) for a NaN or an infinity.
    /// Both name the block.
    pub fn add_frame_block(&mut self, atoms: (usize, usize), g: &[f64], w: &[f64]) -> Result<()> {
        let origin = self.blocks.next(FRAME);
        let [a, b] = self.atom_pair(origin, atoms)?;
        check_matrix("G of the frame block", origin.place, (a.basis.len(), b.basis.len()), g)?;
        check_matrix("W of the frame block", origin.place, (a.channels, b.channels), w)?;
        self.add_product(origin, [a.basis, b.basis], g, w)
    }

    /// Adds `c` to the part of C between `atoms` (a, b) of a [`plain`](Self::plain) problem. A block
    /// off the diagonal needs its mirror image too, by the time that the system is made.
    ///
    /// # Errors
    /// Those of [`add_frame_block`](Self::add_frame_block), and
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for an atom of several basis functions.
    pub fn add_dense_block(&mut self, atoms: (usize, usize), c: &[f64]) -> Result<()> {
        let origin = self.blocks.next(DENSE);
        let [a, b] = self.atom_pair(origin, atoms)?;
        check_plain(origin, [&a, &b])?;
        check_matrix(DENSE, origin.place, (a.len(), b.len()), c)?;
        let one = &[1.0][..a.basis.len() * b.basis.len()];
        self.add_product(origin, [a.basis, b.basis], one, c)
    }

    /// Adds the symmetric k × k matrix `c` to the C of a [`plain`](Self::plain) problem. Only the
    /// pairs of atoms on which it is not zero are kept.
    ///
    /// # Errors
    /// Those of [`add_dense_block`](Self::add_dense_block), and
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) if `c` is not symmetric.
    pub fn add_dense_border(&mut self, c: &[f64]) -> Result<()> {
        let (origin, k) = (self.blocks.next(DENSE), self.beta_dim());
        self.check_framed(DENSE, origin.place)?;
        check_plain(origin, &self.atoms.list)?;
        check_symmetric(DENSE, origin.place, k, c)?;
        let (atoms, blocks) = (&self.atoms, &mut self.blocks);
        let entries = |[a, b]: [usize; 2]| {
            let columns = atoms.tiles[b].range();
            let line = move |i: usize| columns.clone().map(move |j| c[i.max(j) * k + i.min(j)]);
            atoms.tiles[a].range().flat_map(line)
        };
        let count = atoms.tiles.len();
        let pairs = (0..count).flat_map(|a| (0..count).map(move |b| [a, b]));
        let kept = pairs.filter(|&pair| entries(pair).any(|entry| entry != 0.0));
        let (count, len) = kept.clone().fold((0, 0), |(count, len), [a, b]| {
            (count + 1, len + atoms.tiles[a].len() * atoms.tiles[b].len())
        });
        blocks.reserve(count, count, len)?;
        for pair in kept {
            blocks.start(origin, pair.map(|tile| atoms.basis_of(tile)), true);
            blocks.couplings.push(1.0);
            blocks.frames.extend(entries(pair));
        }
        blocks.has_dense_border = true;
        blocks.other_count += 1;
        self.counts.frame_blocks_bytes += size_of::<f64>() * (count + len);
        Ok(())
    }

    fn atom_pair(
        &self,
        Origin { what, place }: Origin,
        (a, b): (usize, usize),
    ) -> Result<[Atom; 2]> {
        self.check_framed(what, place)?;
        Ok([self.atoms.get(what, place, a)?.clone(), self.atoms.get(what, place, b)?.clone()])
    }

    fn add_product(
        &mut self,
        origin: Origin,
        ranges: [Range<usize>; 2],
        g: &[f64],
        w: &[f64],
    ) -> Result<()> {
        self.blocks.reserve(1, g.len(), w.len())?;
        self.blocks.start(origin, ranges, true);
        self.blocks.couplings.extend_from_slice(g);
        self.blocks.frames.extend_from_slice(w);
        self.blocks.other_count += 1;
        self.counts.frame_blocks_bytes += size_of_val(g) + size_of_val(w);
        Ok(())
    }
}

fn check_plain<'a>(origin: Origin, atoms: impl IntoIterator<Item = &'a Atom>) -> Result<()> {
    match atoms.into_iter().map(|atom| atom.basis.len()).find(|&basis| basis > 1) {
        Some(basis) => {
            let reason = format!("it covers an atom of {basis} basis functions; the most is 1");
            Err(invalid_entry(origin.what, origin.place, reason))
        }
        None => Ok(()),
    }
}
