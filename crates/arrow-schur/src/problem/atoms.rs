//! How β divides into atoms, and those into tiles.

use crate::memory::reserve;
use crate::packed::{Lane, MAX_JACOBI_ORDER, MAX_TILE_BASIS, Tile};
use crate::{Place, Result};
use gramlin_core::internal::{invalid_entry, too_large};
use std::ops::Range;

pub(crate) const MAX_BETA_DIM: usize = i32::MAX as usize;

#[derive(Clone, Debug)]
pub(crate) struct Atom {
    /// The numbers μ of its basis functions.
    pub basis: Range<usize>,
    pub channels: usize,
    /// Its start in β.
    pub start: usize,
    pub tiles: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Atoms {
    pub lane: Lane,
    pub list: Vec<Atom>,
    pub tiles: Vec<Tile>,
    /// The μ at which each tile starts.
    first_basis: Vec<usize>,
    pub basis_count: usize,
    pub beta_dim: usize,
}

impl Atom {
    pub fn len(&self) -> usize {
        self.basis.len() * self.channels
    }
}

impl Atoms {
    /// Each shape is a number of basis functions and of channels.
    pub fn new(lane: Lane, shapes: impl Iterator<Item = (usize, usize)>) -> Result<Self> {
        if lane.channels() > MAX_BETA_DIM {
            return Err(too_large("the number of channels", MAX_BETA_DIM));
        }
        let (mut list, mut basis_count, mut beta_dim, mut tile_count) = (Vec::new(), 0, 0, 0);
        for (index, (basis, channels)) in shapes.enumerate() {
            if lane == Lane::Framed && channels == 0 && basis > 0 {
                let reason = "0, which only an atom with no basis functions may have";
                return Err(invalid_entry("rank", Place::Index(index), reason));
            }
            let len = basis.saturating_mul(channels);
            if len > MAX_BETA_DIM - beta_dim || basis > MAX_BETA_DIM - basis_count {
                return Err(too_large("the length of β", MAX_BETA_DIM));
            }
            let tiles = tile_count..tile_count + basis.min(len).div_ceil(MAX_TILE_BASIS);
            let atom =
                Atom { basis: basis_count..basis_count + basis, channels, start: beta_dim, tiles };
            (basis_count, beta_dim, tile_count) = (atom.basis.end, beta_dim + len, atom.tiles.end);
            reserve(&mut list, 1)?;
            list.push(atom);
        }
        let (mut tiles, mut first_basis) = (Vec::new(), Vec::new());
        reserve(&mut tiles, tile_count)?;
        reserve(&mut first_basis, tile_count)?;
        for atom in &list {
            let cut = |part: usize| part * atom.basis.len() / atom.tiles.len();
            for part in 0..atom.tiles.len() {
                let (start, basis) =
                    (atom.start + cut(part) * atom.channels, cut(part + 1) - cut(part));
                let jacobi_channels = jacobi_channels(lane, basis, atom.channels);
                let [start, basis, channels, jacobi_channels] =
                    [start, basis, atom.channels, jacobi_channels].map(|size| size as u32);
                tiles.push(Tile { start, basis, channels, jacobi_channels });
                first_basis.push(atom.basis.start + cut(part));
            }
        }
        Ok(Self { lane, list, tiles, first_basis, basis_count, beta_dim })
    }

    /// The tile that holds entry `index` of β, which must exist.
    pub fn tile_at(&self, index: usize) -> usize {
        self.tiles.partition_point(|tile| tile.start as usize <= index) - 1
    }

    /// The atom that has this tile.
    pub fn atom_of(&self, tile: usize) -> usize {
        self.list.partition_point(|atom| atom.tiles.end <= tile)
    }

    /// The numbers μ of a tile's basis functions.
    pub fn basis_of(&self, tile: usize) -> Range<usize> {
        self.first_basis[tile]..self.first_basis[tile] + self.tiles[tile].basis as usize
    }

    /// The tiles that hold any of these basis functions.
    pub fn tiles_over(&self, basis: &Range<usize>) -> Range<usize> {
        let started_before = |limit| self.first_basis.partition_point(|&first| first < limit);
        match basis.is_empty() {
            true => 0..0,
            false => started_before(basis.start + 1).saturating_sub(1)..started_before(basis.end),
        }
    }

    /// The atom that `place` refers to.
    pub fn get(&self, what: &'static str, place: Place, atom: usize) -> Result<&Atom> {
        let reason = || format!("atom {atom}, but there are {} atoms", self.list.len());
        self.list.get(atom).ok_or_else(|| invalid_entry(what, place, reason()))
    }
}

/// In the sparse lane C keeps channels apart, and the rows join them weakly when there are many.
fn jacobi_channels(lane: Lane, basis: usize, channels: usize) -> usize {
    let most = MAX_JACOBI_ORDER / basis;
    match lane {
        _ if channels <= most => channels,
        Lane::Sparse { .. } => 1,
        Lane::Framed => channels.div_ceil(channels.div_ceil(most)),
    }
}
