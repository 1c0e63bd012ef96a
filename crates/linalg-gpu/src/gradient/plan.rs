//! The launch shape of the pass over one panel. It fixes the order of each sum.

pub(super) const THREADS: usize = 256;
/// The rows that a block works on at a time.
const STAGE_ROWS: usize = 256;

#[derive(Debug, PartialEq)]
pub(super) struct Plan {
    /// How many threads share a row: a power of two up to a warp.
    pub(super) lanes: usize,
    /// One for each block, and at most `most_slabs`.
    pub(super) slabs: usize,
    pub(super) slab_rows: usize,
}

/// One wave of blocks, unless the design has too few rows for that.
pub(super) fn most_slabs(rows: usize, multiprocessors: usize) -> usize {
    const BLOCKS_PER_MULTIPROCESSOR: usize = 4;
    rows.div_ceil(STAGE_ROWS).min(multiprocessors * BLOCKS_PER_MULTIPROCESSOR)
}

impl Plan {
    pub(super) fn new(rows: usize, columns: usize, most_slabs: usize) -> Self {
        // A group reads whole sectors, and each lane has several entries to outweigh its shuffles.
        let width = columns.next_power_of_two();
        let lanes = (width / 8).clamp(width.min(4), 32);
        let slab_rows = rows.div_ceil(most_slabs).next_multiple_of(STAGE_ROWS);
        Self { lanes, slabs: rows.div_ceil(slab_rows), slab_rows }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slabs_cover_the_rows_and_fit_their_room() {
        for rows in [1, 255, 256, 257, 135_169, 1 << 23] {
            for columns in [1, 2, 3, 64, 257, 46_340] {
                let room = most_slabs(rows, 132);
                let Plan { lanes, slabs, slab_rows } = Plan::new(rows, columns, room);
                assert!(lanes.is_power_of_two() && lanes <= 32 && slabs <= room);
                assert!((slabs - 1) * slab_rows < rows && rows <= slabs * slab_rows);
            }
        }
    }
}
