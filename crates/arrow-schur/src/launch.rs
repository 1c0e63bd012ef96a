//! The modules of kernels, and the shapes of their launches.

use gramlin_device_runtime::internal::{Launch, Ptx};

macro_rules! module {
    ($name:literal) => {
        Ptx::new(concat!("arrow_", $name), include_str!(concat!("../ptx/", $name, ".ptx")))
    };
}

pub(crate) static CG: Ptx = module!("cg");
pub(crate) static DIRECT: Ptx = module!("direct");
pub(crate) static FACTORS: Ptx = module!("factors");
pub(crate) static FRAMED: Ptx = module!("framed");
pub(crate) static NORMAL: Ptx = module!("normal");
pub(crate) static SPARSE_ROWS: Ptx = module!("sparse_rows");
pub(crate) static SPARSE_TILES: Ptx = module!("sparse_tiles");

pub(crate) const WARP: usize = 32;
/// The most rows of L, and the most channels, that a warp holds at once in the sparse lane.
pub(crate) const WINDOW: (usize, usize) = (4, 64);
const THREADS: u32 = 256;

/// The lanes that share a matrix of `order`: a power of two up to a warp.
pub(crate) fn team_size(order: usize) -> u32 {
    order.min(WARP).next_power_of_two() as u32
}

/// A team of `size` lanes for each of `count` items, and at least one block.
pub(crate) fn teams(count: usize, size: u32) -> Launch {
    let blocks = count.div_ceil((THREADS / size) as usize).max(1);
    Launch { grid: [blocks as u32, 1, 1], block: [THREADS, 1, 1], shared_bytes: 0 }
}

/// The same, but the teams take turns if there are more items than the card runs at once.
pub(crate) fn one_wave_of_teams(count: usize, size: u32, multiprocessors: u32) -> Launch {
    let mut shape = teams(count, size);
    shape.grid[0] = shape.grid[0].min(4 * multiprocessors);
    shape
}

/// The sparse lane's pass over `rows`: at most one block for each multiprocessor.
pub(crate) fn runs_of_rows(rows: usize, multiprocessors: u32) -> Launch {
    const WARPS: usize = 24;
    let blocks = rows.div_ceil(WARPS).clamp(1, multiprocessors as usize);
    Launch { grid: [blocks as u32, 1, 1], block: [32 * WARPS as u32, 1, 1], shared_bytes: 0 }
}
