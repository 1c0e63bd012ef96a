//! Which kernels compute a Gram on the device, and on what grids. Pure arithmetic.
//!
//! The Gram is cut into tiles of 128 × 128, and only those on or below the diagonal are computed.
//! A pass computes some tiles of one shape, with the rows of X split among blocks. All its blocks
//! are resident at once, so its partial sums are bounded by the card and not by the design.

pub(super) const TILE_EDGE: usize = 128;

/// What starting and gathering a pass costs, in rows of a tile.
const PASS_OVERHEAD: usize = 300;

/// The build of the kernels that a card runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Generation {
    Sm80,
    Sm90,
}

impl Generation {
    /// `None` for a card without FP64 tensor cores.
    pub(super) fn of(capability: (u32, u32), shared_memory_per_block: usize) -> Option<Self> {
        [((9, 0), Self::Sm90), ((8, 0), Self::Sm80)]
            .into_iter()
            .find(|&(least, generation)| {
                capability >= least && shared_memory_per_block >= generation.ring_bytes()
            })
            .map(|(_, generation)| generation)
    }

    /// The sm_80 build pads to 8 columns, since most cards that run it are slow in FP64. The
    /// other pads to 16.
    fn smallest(self, kernels: &'static [Kernel], columns: usize) -> &'static Kernel {
        let is_built = |covers| self == Self::Sm80 || covers % 16 != 8;
        let found =
            kernels.iter().find(|kernel| kernel.covers >= columns && is_built(kernel.covers));
        found.expect("the last kernel covers a whole tile")
    }

    /// `RingBytes` in kernels/gram/ring.cuh.
    pub(super) fn ring_bytes(self) -> usize {
        match self {
            Self::Sm80 => 98 * 1024,
            Self::Sm90 => 133 * 1024,
        }
    }
}

/// A kernel, and how it is launched.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Kernel {
    pub name: &'static str,
    /// The most columns of X that its tile's rows can stand for.
    covers: usize,
    /// The shape of its partial tile.
    pub height: usize,
    pub width: usize,
    pub threads: usize,
    /// Whether it is one of gram_tiles.cu, which stage X in shared memory, or of gram_narrow.cu.
    pub staged: bool,
    /// The blocks that fit a multiprocessor, by its launch bounds.
    resident: usize,
    /// The fewest rows that are worth a block. No stage of the ring has more.
    least_rows: usize,
}

impl Kernel {
    const fn slim(name: &'static str, covers: usize) -> Self {
        Self { covers, least_rows: 2048, ..Self::narrow(name, 8, 2, 0) }
    }

    const fn narrow(name: &'static str, edge: usize, resident: usize, least_rows: usize) -> Self {
        Self { staged: false, resident, least_rows, ..Self::triangle(name, edge, 256) }
    }

    const fn triangle(name: &'static str, edge: usize, threads: usize) -> Self {
        Self { width: edge, threads, ..Self::rectangle(name, edge) }
    }

    const fn rectangle(name: &'static str, height: usize) -> Self {
        Self {
            name,
            covers: height,
            height,
            width: TILE_EDGE,
            threads: 256,
            staged: true,
            resident: 1,
            least_rows: 96,
        }
    }
}

static ON_DIAGONAL: [Kernel; 15] = [
    Kernel::slim("gram_slim_1", 1),
    Kernel::slim("gram_slim_2", 2),
    Kernel::slim("gram_slim_4", 4),
    Kernel::slim("gram_slim_6", 6),
    Kernel::narrow("gram_narrow_8", 8, 2, 768),
    Kernel::narrow("gram_narrow_16", 16, 2, 512),
    Kernel::narrow("gram_narrow_24", 24, 2, 256),
    Kernel::narrow("gram_narrow_32", 32, 2, 192),
    Kernel::narrow("gram_narrow_40", 40, 1, 192),
    Kernel::narrow("gram_narrow_48", 48, 1, 128),
    Kernel::narrow("gram_narrow_56", 56, 1, 128),
    Kernel::narrow("gram_narrow_64", 64, 1, 128),
    Kernel::narrow("gram_narrow_72", 72, 1, 128),
    Kernel::triangle("gram_triangle_96", 96, 192),
    Kernel::triangle("gram_triangle_128", 128, 256),
];

static BELOW_DIAGONAL: [Kernel; 4] = [
    Kernel::rectangle("gram_rectangle_32", 32),
    Kernel::rectangle("gram_rectangle_64", 64),
    Kernel::rectangle("gram_rectangle_96", 96),
    Kernel::rectangle("gram_rectangle_128", 128),
];

/// A place in the grid of tiles: `Tile` in kernels/gram/pass.cuh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Tile {
    row: u32,
    column: u32,
}

impl Tile {
    fn new(row: usize, column: usize) -> Self {
        Self { row: row as u32, column: column as u32 }
    }

    /// The tile `count` places later along the diagonal, or else row by row below the diagonal.
    fn after(self, count: usize) -> Self {
        let (mut row, mut column) = (self.row as usize, self.column as usize + count);
        if self.row == self.column {
            return Self::new(column, column);
        }
        while column >= row {
            column -= row;
            row += 1;
        }
        Self::new(row, column)
    }
}

/// One launch of `tiles` × `splits` blocks, and the gather that follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pass {
    pub kernel: &'static Kernel,
    pub first_tile: Tile,
    pub tiles: usize,
    pub splits: usize,
}

impl Pass {
    /// The doubles of scratch that it writes.
    pub(super) fn partials(&self) -> usize {
        self.tiles * self.splits * self.kernel.height * self.kernel.width
    }
}

/// A gather's grid and block, for partial tiles of `entries` entries. A warp takes 32 entries and
/// about eight of their splits.
pub(super) fn gather_shape(
    tiles: usize,
    splits: usize,
    entries: usize,
) -> ([usize; 3], [usize; 3]) {
    let strands = splits.div_ceil(8).next_power_of_two().min(32);
    let patches_per_block = 8_usize.div_ceil(strands);
    ([(entries / 32).div_ceil(patches_per_block), tiles, 1], [32, strands, patches_per_block])
}

/// Whether one tile, and so one reading of X and the weights, makes the whole Gram.
pub(super) fn is_one_tile(columns: usize) -> bool {
    columns <= TILE_EDGE
}

/// The passes that together compute each tile once.
pub(super) fn passes(
    generation: Generation,
    rows: usize,
    columns: usize,
    multiprocessors: usize,
) -> Vec<Pass> {
    let smallest = |kernels, columns| generation.smallest(kernels, columns);
    let mut passes = Vec::new();
    let mut add = |kernel: &'static Kernel, mut first_tile: Tile, tiles: usize| {
        let slots = multiprocessors * kernel.resident;
        for wave in waves(tiles, rows, slots, rows.div_ceil(kernel.least_rows)) {
            passes.push(Pass { kernel, first_tile, tiles: wave.tiles, splits: wave.splits });
            first_tile = first_tile.after(wave.tiles);
        }
    };
    // The last row of tiles has kernels of its own where smaller ones cover it.
    let last = (columns - 1) / TILE_EDGE;
    let height = columns - last * TILE_EDGE;
    let [corner, edge] = [&ON_DIAGONAL[..], &BELOW_DIAGONAL].map(|all| smallest(all, height));
    let whole = if edge.height == TILE_EDGE { last + 1 } else { last };
    add(smallest(&ON_DIAGONAL, TILE_EDGE), Tile::new(0, 0), whole);
    add(smallest(&BELOW_DIAGONAL, TILE_EDGE), Tile::new(1, 0), whole * whole.saturating_sub(1) / 2);
    if whole == last {
        add(edge, Tile::new(last, 0), last);
        add(corner, Tile::new(last, last), 1);
    }
    passes
}

/// The rows that cuBLAS scales and multiplies at a time: 16 MiB of them, but enough that a wide
/// product is not spent on reading and writing the Gram.
pub(super) fn blas_run_rows(stride: usize) -> usize {
    ((1 << 21) / stride).max(256)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Wave {
    pub tiles: usize,
    pub splits: usize,
}

/// Shares out `tiles` so as to keep `slots` resident blocks busy. On 132 slots, 120 tiles would
/// leave a tenth idle; they go as 66 in two splits, 44 in three and 10 in thirteen.
pub(super) fn waves(tiles: usize, rows: usize, slots: usize, most_splits: usize) -> Vec<Wave> {
    let mut whole = vec![Wave { tiles: slots, splits: 1 }; tiles / slots];
    let tiles = tiles % slots;
    if tiles == 0 {
        return whole;
    }
    let cost = |waves: &[Wave]| -> usize {
        waves.iter().map(|wave| rows.div_ceil(wave.splits) + PASS_OVERHEAD).sum()
    };
    let splits = (slots / tiles).min(most_splits);
    let mut best = vec![Wave { tiles, splits }];
    let finer = Wave { tiles: slots / (splits + 1), splits: splits + 1 };
    if splits < most_splits && finer.tiles > 0 {
        let divided = [vec![finer], waves(tiles - finer.tiles, rows, slots, most_splits)].concat();
        if cost(&divided) < cost(&best) {
            best = divided;
        }
    }
    whole.append(&mut best);
    whole
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    fn outline(rows: usize, columns: usize) -> Vec<(&'static str, usize, usize)> {
        let outline = |pass: Pass| (pass.kernel.name, pass.tiles, pass.splits);
        passes(Generation::Sm90, rows, columns, 132).into_iter().map(outline).collect()
    }

    #[test]
    fn cards_get_the_newest_build_that_fits() {
        for (capability, kib, expected) in [
            ((7, 0), 96, None),
            ((7, 5), 64, None),
            ((8, 0), 163, Some(Generation::Sm80)),
            ((8, 6), 99, Some(Generation::Sm80)),
            ((9, 0), 227, Some(Generation::Sm90)),
            ((10, 0), 227, Some(Generation::Sm90)),
            ((12, 0), 99, Some(Generation::Sm80)),
            ((12, 0), 48, None),
        ] {
            assert_eq!(Generation::of(capability, kib * 1024), expected, "{capability:?}");
        }
    }

    #[test]
    fn every_tile_is_covered_once_within_bounded_scratch() {
        for columns in (1..=520).chain([1024, 2048, 2049, 4096, 46_340]) {
            for (rows, multiprocessors) in [(1, 132), (97, 1), (5000, 7), (1 << 23, 132)] {
                let mut seen = HashSet::new();
                let generation = [Generation::Sm80, Generation::Sm90][rows % 2];
                for pass in passes(generation, rows, columns, multiprocessors) {
                    assert!(pass.partials() <= multiprocessors * TILE_EDGE * TILE_EDGE);
                    assert!(pass.tiles * pass.splits <= multiprocessors * pass.kernel.resident);
                    assert!((1..=rows.div_ceil(32)).contains(&pass.splits), "an empty split");
                    for tile in (0..pass.tiles).map(|count| pass.first_tile.after(count)) {
                        let height = (columns - tile.row as usize * TILE_EDGE).min(TILE_EDGE);
                        assert!(tile.column <= tile.row && height <= pass.kernel.covers);
                        assert_eq!(ON_DIAGONAL.contains(pass.kernel), tile.row == tile.column);
                        assert!(seen.insert(tile), "{tile:?} of {columns} columns comes twice");
                    }
                }
                let side = columns.div_ceil(TILE_EDGE);
                assert_eq!(seen.len(), side * (side + 1) / 2);
                assert_eq!(is_one_tile(columns), seen.len() == 1);
            }
        }
    }

    #[test]
    fn the_policy_charges_what_the_kernels_multiply() {
        for (generation, capability) in [(Generation::Sm80, (8, 9)), (Generation::Sm90, (9, 0))] {
            let products = |pass: &Pass| {
                let Kernel { covers, staged, .. } = *pass.kernel;
                let square = match covers {
                    ..=6 => 1,
                    _ if generation == Generation::Sm80 && !staged => 8,
                    _ => 16,
                };
                let is_triangle = pass.first_tile.row == pass.first_tile.column;
                pass.tiles * covers * if is_triangle { covers + square } else { 2 * TILE_EDGE } / 2
            };
            for columns in 1..=520 {
                let planned: usize = passes(generation, 1, columns, 132).iter().map(products).sum();
                let charged = gramlin_policy::internal::gram_products(columns as f64, capability);
                assert_eq!(charged, planned as f64, "{columns} columns, {generation:?}");
            }
        }
    }

    #[test]
    fn a_ragged_edge_takes_smaller_kernels() {
        assert_eq!(outline(1 << 20, 5), [("gram_slim_6", 1, 264)]);
        assert_eq!(outline(1 << 20, 100), [("gram_triangle_128", 1, 132)]);
        assert_eq!(
            outline(1 << 20, 300),
            [
                ("gram_triangle_128", 2, 66),
                ("gram_rectangle_128", 1, 132),
                ("gram_rectangle_64", 2, 66),
                ("gram_narrow_48", 1, 132),
            ]
        );
    }

    #[test]
    fn waves_fill_the_card_only_where_that_pays() {
        let shapes = |rows: usize| -> Vec<_> {
            waves(120, rows, 132, rows.div_ceil(96)).iter().map(|w| (w.tiles, w.splits)).collect()
        };
        assert_eq!(shapes(50_000), [(66, 2), (44, 3), (10, 13)]);
        assert_eq!(shapes(1000), [(120, 1)]);
    }

    #[test]
    fn a_small_design_gets_one_block() {
        for columns in [1, 16, 64, 128] {
            assert!(matches!(outline(90, columns)[..], [(_, 1, 1)]));
        }
    }

    #[test]
    fn the_gather_reaches_every_entry_with_a_legal_block() {
        for kernel in ON_DIAGONAL.iter().chain(&BELOW_DIAGONAL) {
            for splits in 1..600 {
                let pass = Pass { kernel, first_tile: Tile::new(0, 0), tiles: 1, splits };
                let (grid, block) =
                    gather_shape(pass.tiles, pass.splits, pass.kernel.height * pass.kernel.width);
                assert!(block.iter().product::<usize>() <= 1024);
                assert!(grid[0] * block[2] * 32 >= kernel.height * kernel.width);
            }
        }
    }
}
