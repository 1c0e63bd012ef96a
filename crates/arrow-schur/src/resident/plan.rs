//! How the work on the tiles is cut up among warps. This fixes the order of each sum, and depends
//! only on the pattern and the number of multiprocessors.
//!
//! A tile is cut into **strips** that fit a warp's registers, and its uses or its blocks of C into
//! **runs**. A **share** is one strip over one run. Each run writes a whole partial tile, and a
//! later kernel adds a tile's partial results in order. The `repr(C)` structs mirror those in
//! `kernels/arrow/system.cuh`.

use crate::Result;
use crate::launch::{WARP, WINDOW};
use crate::memory::{collect, reserve};
use crate::packed::{Lane, Pattern, Tile};
use bytemuck::{Pod, Zeroable};
use gramlin_core::internal::zeroed_vec;

const STRIP_BASIS: usize = 8;
/// A shorter run would not pay for writing and adding its partial result.
const LEAST_RUN_COST: usize = 32;

/// A block of block Jacobi. The patches cover β, so kernels on vectors walk them too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Patch {
    tile: u32,
    first_channel: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Share {
    /// The start of its run's partial tile.
    partial: u64,
    tile: u32,
    /// Whether `first..end` are blocks of C, and not uses.
    is_border: u32,
    first: u32,
    end: u32,
    first_basis: u32,
    /// For the framed lane's product with Bᵀ, which takes a tile as one line, the first entry.
    first_channel: u32,
}

/// A tile's partial results, which are consecutive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Runs {
    start: u64,
    count: u64,
}

#[derive(Debug)]
pub(crate) struct Split {
    pub shares: Vec<Share>,
    /// By tile.
    pub runs: Vec<Runs>,
    pub partial_len: usize,
}

/// The ways that kernels cut a tile and its items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cut {
    SparseUses,
    SparseBlocks,
    FramedUses,
    FramedBlocks,
    PatchUses,
}

impl Cut {
    fn is_border(self) -> bool {
        matches!(self, Self::SparseBlocks | Self::FramedBlocks)
    }

    /// The extent and the step of the strips, along the basis and along the channels.
    fn strips(self, tile: &Tile) -> [(usize, usize); 2] {
        let (basis, channels) = tile.shape();
        match self {
            Self::SparseUses | Self::SparseBlocks => [(basis, STRIP_BASIS), (channels, WINDOW.1)],
            Self::FramedUses => [(1, 1), (tile.len(), 2 * WARP)],
            Self::FramedBlocks => [(basis, STRIP_BASIS), (channels, WARP)],
            Self::PatchUses => [(1, 1), (channels, tile.jacobi_channels as usize)],
        }
    }

    /// The tile's first item, how many it has, and what they cost one strip, counted in uses.
    fn items(self, pattern: &Pattern, tile: usize) -> (usize, usize, usize) {
        let starts = if self.is_border() { &pattern.block_starts } else { &pattern.use_starts };
        let (first, count) = (starts[tile] as usize, (starts[tile + 1] - starts[tile]) as usize);
        let each = if self.is_border() { pattern.tiles[tile].basis as usize } else { 1 };
        (first, count, count * each)
    }
}

impl Split {
    /// For C x − Σ Bᵀ z.
    pub fn of_product(pattern: &Pattern, multiprocessors: usize) -> Result<Self> {
        // As many warps as the kernel's registers let run at once, so none waits for a second turn.
        match pattern.lane {
            Lane::Sparse { .. } => {
                Self::new(pattern, &[Cut::SparseUses, Cut::SparseBlocks], multiprocessors * 16)
            }
            Lane::Framed => {
                Self::new(pattern, &[Cut::FramedUses, Cut::FramedBlocks], multiprocessors * 24)
            }
        }
    }

    /// For Σ Bᵀ A⁻¹ B on the patches. Each column of a patch has partial results of its own.
    pub fn of_patches(pattern: &Pattern, multiprocessors: usize) -> Result<Self> {
        match has_patches_of_one_channel(pattern) {
            // Each column also has warps of its own.
            true => Self::new(pattern, &[Cut::SparseUses], multiprocessors * 4),
            false => Self::new(pattern, &[Cut::PatchUses], multiprocessors * 16),
        }
    }

    fn new(pattern: &Pattern, cuts: &[Cut], warps: usize) -> Result<Self> {
        let mut total_cost = 0_usize;
        for (index, tile) in pattern.tiles.iter().enumerate() {
            for cut in cuts {
                let [down, across] = cut.strips(tile).map(|(extent, step)| extent.div_ceil(step));
                let cost = cut.items(pattern, index).2.saturating_mul(down * across);
                total_cost = total_cost.saturating_add(cost);
            }
        }
        let run_cost = total_cost.div_ceil(warps).max(LEAST_RUN_COST);

        let mut split =
            Self { shares: Vec::new(), runs: zeroed_vec(pattern.tiles.len())?, partial_len: 0 };
        for (index, tile) in pattern.tiles.iter().enumerate() {
            let mut runs = Runs { start: split.partial_len as u64, count: 0 };
            for &cut in cuts {
                let (first, items, cost) = cut.items(pattern, index);
                // One thread adds up an entry's partial results, so they must not be too many.
                let count = (cost / run_cost).min(2 * cost.isqrt()).max(1).min(items);
                for run in 0..count {
                    let [first, end] = [run, run + 1].map(|run| first + items * run / count);
                    split.push_run(cut, index, tile, first as u32, end as u32)?;
                }
                runs.count += count as u64;
            }
            split.runs[index] = runs;
        }
        // Neighbouring warps then read the same lines of w or x, which the caches can serve.
        split.shares.sort_unstable_by_key(|share| {
            let read = match share.is_border {
                0 => pattern.uses[share.first as usize].row,
                _ => pattern.blocks[share.first as usize].input,
            };
            (share.is_border, read, share.partial, share.first_basis, share.first_channel)
        });
        Ok(split)
    }

    fn push_run(
        &mut self,
        cut: Cut,
        index: usize,
        tile: &Tile,
        first: u32,
        end: u32,
    ) -> Result<()> {
        let [down, across] = cut.strips(tile).map(|(extent, step)| (0..extent).step_by(step));
        reserve(&mut self.shares, down.len() * across.len())?;
        for first_basis in down {
            self.shares.extend(across.clone().map(|first_channel| Share {
                partial: self.partial_len as u64,
                tile: index as u32,
                is_border: cut.is_border().into(),
                first,
                end,
                first_basis: first_basis as u32,
                first_channel: first_channel as u32,
            }));
        }
        self.partial_len += tile.len();
        Ok(())
    }
}

/// Whether a row adds ψψᵀ times one number to each patch, which is far cheaper than the general sum.
pub(crate) fn has_patches_of_one_channel(pattern: &Pattern) -> bool {
    pattern.lane != Lane::Framed && pattern.tiles.iter().all(|tile| tile.jacobi_channels == 1)
}

pub(crate) fn patches(pattern: &Pattern) -> Result<Vec<Patch>> {
    let mut patches = Vec::new();
    for (index, tile) in pattern.tiles.iter().enumerate() {
        let starts = (0..tile.channels).step_by(tile.jacobi_channels as usize);
        reserve(&mut patches, starts.len())?;
        patches.extend(starts.map(|first_channel| Patch { tile: index as u32, first_channel }));
    }
    Ok(patches)
}

/// The order in which the sparse lane takes its rows, which moves none before `first_coupled`.
///
/// Tiles are put in small groups, and rows sorted by the groups of all their tiles but the last, and
/// then by that one. While those groups stay in L1, a row has only its last tile of x to fetch. No
/// sum depends on this order.
pub(crate) fn visiting_order(pattern: &Pattern, first_coupled: usize) -> Result<Vec<u32>> {
    const GROUP_BYTES: usize = 24 << 10;
    const KEY_TILES: usize = 4;
    let tile_bytes = size_of::<f64>() * pattern.beta_dim / pattern.tiles.len().max(1);
    let group = (GROUP_BYTES / tile_bytes.max(1)).max(1) as u32;
    let mut keys: Vec<([u32; KEY_TILES], u32)> = zeroed_vec(pattern.rows.len())?;
    for (row, (key, number)) in keys.iter_mut().enumerate() {
        let terms = pattern.terms_of(row);
        let last = terms.len().min(KEY_TILES).saturating_sub(1);
        for (place, (key, term)) in key.iter_mut().zip(terms).enumerate() {
            *key = if place == last { term.tile } else { term.tile / group };
        }
        *number = row as u32;
    }
    keys[first_coupled..].sort_unstable();
    collect(keys.iter().map(|&(_, row)| row))
}

#[cfg(test)]
mod tests;
