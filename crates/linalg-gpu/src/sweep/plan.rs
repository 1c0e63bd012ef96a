//! The launch shape of the pass. It fixes the order of each sum, and depends only on the panel's
//! shape and the number of multiprocessors.

pub(super) const THREADS: usize = 128;
/// The rows that a thread holds.
const DEPTH: usize = 8;
/// One wave of blocks, so none waits for a second turn and the partial sums stay few.
const BLOCKS_PER_MULTIPROCESSOR: usize = 3;

#[derive(Debug, PartialEq)]
pub(super) struct Plan {
    pub(super) kernel: &'static str,
    /// The threads that share a row, each with a pair of columns at a time.
    pub(super) width: usize,
    pub(super) blocks: usize,
}

impl Plan {
    pub(super) fn new(rows: usize, columns: usize, multiprocessors: usize) -> Self {
        let pairs = columns.div_ceil(2);
        let width = pairs.next_power_of_two().clamp(DEPTH, THREADS);
        let tiles = rows.div_ceil(THREADS / width * DEPTH);
        Self {
            kernel: if pairs <= THREADS { "sweep_pass" } else { "sweep_pass_wide" },
            width,
            blocks: tiles.min(multiprocessors * BLOCKS_PER_MULTIPROCESSOR),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_fits_its_threads_and_every_block_has_a_tile() {
        for columns in 1..2000 {
            for rows in [1, 9, 1000, 1 << 23] {
                let Plan { kernel, width, blocks } = Plan::new(rows, columns, 132);
                assert!(width.is_power_of_two() && (DEPTH..=THREADS).contains(&width));
                assert_eq!(kernel == "sweep_pass", 2 * width >= columns);
                assert!(kernel == "sweep_pass" || width == THREADS);
                assert!((1..=396).contains(&blocks));
                assert!((blocks - 1) * (THREADS / width * DEPTH) < rows);
            }
        }
    }
}
