//! Launch shapes for the matrix-vector kernels. They fix the order of each sum, and depend only on
//! the panel's shape and the number of multiprocessors.

pub(super) const THREADS: usize = 256;

/// A row is read in pairs of entries, or as one entry when there is no other.
fn packs(columns: usize) -> usize {
    columns.div_ceil(2)
}

/// The shape of Xβ.
#[derive(Debug, PartialEq)]
pub(super) struct MulPlan {
    /// How many threads share a row: a power of two up to a warp, or the whole block.
    pub(super) lanes: usize,
    pub(super) blocks: usize,
}

impl MulPlan {
    pub(super) fn new(rows: usize, columns: usize) -> Self {
        const ROWS_PER_GROUP: usize = 4;
        // A group reads at least a cache line at a time where the row has one. Past that, each
        // lane takes several packs, which leaves fewer lanes idle and fewer sums to shuffle.
        let lanes = match packs(columns).next_power_of_two() {
            width @ ..=8 => width,
            width @ ..=512 => (width / 4).clamp(8, 32),
            _ => THREADS,
        };
        Self { lanes, blocks: rows.div_ceil(THREADS / lanes * ROWS_PER_GROUP) }
    }
}

/// The shape of Xᵀv: a grid of slabs of rows by tiles of columns.
#[derive(Debug, PartialEq)]
pub(super) struct TransposeMulPlan {
    pub(super) tiles: usize,
    /// In packs.
    pub(super) tile_width: usize,
    pub(super) slabs: usize,
    pub(super) slab_rows: usize,
    /// How many entries of v a block holds at a time.
    pub(super) stage_rows: usize,
}

impl TransposeMulPlan {
    pub(super) fn new(rows: usize, columns: usize, multiprocessors: usize) -> Self {
        const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
        const LOADS_IN_FLIGHT: usize = 8;
        // Short enough that waits for v are spread among the reads of X.
        const STAGE_ROWS: usize = 512;

        let tiles = packs(columns).div_ceil(THREADS);
        let tile_width = packs(columns).div_ceil(tiles);
        // The rows that a block covers with one round of loads.
        let round = THREADS / tile_width * LOADS_IN_FLIGHT;
        // One wave of blocks, so none waits for a second turn and the partial sums stay few.
        let most_slabs = (multiprocessors * BLOCKS_PER_MULTIPROCESSOR / tiles).max(1);
        let slab_rows = rows.div_ceil(most_slabs).next_multiple_of(round);
        let stage_rows = (STAGE_ROWS / round).max(1) * round;
        Self { tiles, tile_width, slabs: rows.div_ceil(slab_rows), slab_rows, stage_rows }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: [usize; 4] = [1, 1000, 65_537, 1 << 23];

    #[test]
    fn groups_fit_a_warp_or_fill_the_block() {
        for columns in 1..=46_340 {
            let MulPlan { lanes, .. } = MulPlan::new(1, columns);
            assert!(lanes.is_power_of_two() && (lanes <= 32 || lanes == THREADS));
            assert!(lanes < 2 * packs(columns), "half the lanes idle at {columns} columns");
        }
    }

    #[test]
    fn slabs_and_tiles_cover_the_panel_with_bounded_partial_sums() {
        for (columns, rows) in (1..=46_340).flat_map(|columns| ROWS.map(|rows| (columns, rows))) {
            let plan = TransposeMulPlan::new(rows, columns, 132);
            assert!(plan.tile_width <= THREADS && plan.tiles * plan.tile_width >= packs(columns));
            assert!(
                plan.slabs * plan.slab_rows >= rows && (plan.slabs - 1) * plan.slab_rows < rows
            );
            assert!(plan.stage_rows <= 2048, "more than the kernel's shared memory holds");
            assert!(plan.slabs * columns <= 132 * 4 * 2 * THREADS);
        }
    }
}
