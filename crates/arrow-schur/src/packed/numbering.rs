//! The caller's order of the unknowns, and the packed one, which leaves out those held constant.

use super::pattern::Pattern;
use crate::Result;
use gramlin_core::internal::zeroed_vec;
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct AtomPlace {
    /// In the caller's β.
    pub range: Range<usize>,
    /// None if it is held.
    pub tiles: Range<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Numbering {
    /// Where each of the caller's rows starts in t, and then its length. Solutions share it.
    pub row_starts: Arc<Vec<usize>>,
    pub atoms: Vec<AtomPlace>,
}

impl Numbering {
    pub fn new(
        row_lens: impl ExactSizeIterator<Item = usize>,
        atoms: Vec<AtomPlace>,
    ) -> Result<Self> {
        let mut starts = zeroed_vec(row_lens.len() + 1)?;
        row_lens.enumerate().for_each(|(row, len)| starts[row + 1] = starts[row] + len);
        Ok(Self { row_starts: Arc::new(starts), atoms })
    }

    pub fn private_dim(&self) -> usize {
        self.row_starts[self.row_starts.len() - 1]
    }

    pub fn beta_dim(&self) -> usize {
        self.atoms.last().map_or(0, |atom| atom.range.end)
    }
}

/// A stretch of unknowns: its packed place, and its start for the caller.
type Stretch = (Range<usize>, usize);

impl Pattern {
    /// The atom that has this entry of the packed β.
    pub fn atom_at(&self, index: usize) -> usize {
        let tile = self.tiles.partition_point(|tile| tile.start as usize <= index) - 1;
        self.numbering.atoms.partition_point(|atom| atom.tiles.end <= tile)
    }

    pub fn pack_rows(&self, given: &[f64]) -> Result<Vec<f64>> {
        pack(self.row_stretches(), given, self.private_dim)
    }

    pub fn pack_beta(&self, given: &[f64]) -> Result<Vec<f64>> {
        pack(self.atom_stretches(), given, self.beta_dim)
    }

    /// Unknowns that are held get 0.
    pub fn unpack_rows(&self, packed: &[f64]) -> Result<Vec<f64>> {
        unpack(self.row_stretches(), packed, self.numbering.private_dim())
    }

    /// Unknowns that are held get 0.
    pub fn unpack_beta(&self, packed: &[f64]) -> Result<Vec<f64>> {
        unpack(self.atom_stretches(), packed, self.numbering.beta_dim())
    }

    fn row_stretches(&self) -> impl Iterator<Item = Stretch> {
        let starts = &self.numbering.row_starts;
        self.rows.iter().map(|row| (row.range(), starts[row.original as usize]))
    }

    fn atom_stretches(&self) -> impl Iterator<Item = Stretch> {
        self.numbering.atoms.iter().map(|AtomPlace { range, tiles }| {
            (self.tile_start(tiles.start)..self.tile_start(tiles.end), range.start)
        })
    }
}

fn pack(stretches: impl Iterator<Item = Stretch>, given: &[f64], len: usize) -> Result<Vec<f64>> {
    let mut packed = zeroed_vec(len)?;
    for (range, start) in stretches {
        packed[range].iter_mut().zip(&given[start..]).for_each(|(to, from)| *to = *from);
    }
    Ok(packed)
}

fn unpack(
    stretches: impl Iterator<Item = Stretch>,
    packed: &[f64],
    len: usize,
) -> Result<Vec<f64>> {
    let mut given = zeroed_vec(len)?;
    for (range, start) in stretches {
        given[start..].iter_mut().zip(&packed[range]).for_each(|(to, from)| *to = *from);
    }
    Ok(given)
}
