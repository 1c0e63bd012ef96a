//! The launch shapes of a sweep. They fix the order of each sum, and depend only on the panel's shape
//! and the card. Each is one wave of blocks, so none waits for a turn and the partial sums stay few.

const PAIR_BYTES: usize = 16;

/// The pass of kernels/gram/sweep.cuh, which a Gram follows.
#[derive(Debug, PartialEq)]
pub(super) struct Pass {
    pub(super) kernel: &'static str,
    pub(super) threads: usize,
    /// The threads that share a row, each with a pair of columns at a time.
    pub(super) width: usize,
    /// The threads that add up a row's products: a power of two.
    pub(super) team: usize,
    pub(super) blocks: usize,
}

impl Pass {
    /// The rows that a thread holds.
    const DEPTH: usize = 8;
    /// Their registers fill a multiprocessor.
    const RESIDENT_THREADS: usize = 384;
    const BLOCK_SIZES: [usize; 3] = [192, 96, 128];

    pub(super) fn new(rows: usize, columns: usize, multiprocessors: usize) -> Self {
        let pairs = columns.div_ceil(2).max(Self::DEPTH);
        let is_wide = pairs > Self::BLOCK_SIZES[0];
        // The pairs that a multiprocessor loads at a turn.
        let busy = |threads: usize| match is_wide {
            true => pairs * Self::RESIDENT_THREADS / pairs.next_multiple_of(threads),
            false => threads / pairs * pairs * (Self::RESIDENT_THREADS / threads),
        };
        let threads = Self::BLOCK_SIZES.into_iter().max_by_key(|&threads| busy(threads));
        let threads = threads.expect("there are block sizes");
        let width = if is_wide { threads } else { pairs };
        let tile_rows = threads / width * Self::DEPTH;
        Self {
            kernel: if is_wide { "sweep_pass_wide" } else { "sweep_pass" },
            threads,
            width,
            team: 1 << (threads / tile_rows).ilog2(),
            blocks: rows
                .div_ceil(tile_rows)
                .min(multiprocessors * (Self::RESIDENT_THREADS / threads)),
        }
    }

    /// `Exchange` in kernels/gram/sweep.cuh.
    pub(super) fn shared_bytes(&self) -> usize {
        (4 * self.threads + self.threads / self.width * Self::DEPTH * (self.width | 1)) * PAIR_BYTES
    }
}

/// The whole sweep of kernels/gram/sweep_narrow.cuh.
#[derive(Debug, PartialEq)]
pub(super) struct Narrow {
    pub(super) blocks: usize,
    pub(super) shared_bytes: usize,
}

impl Narrow {
    pub(super) const MOST_COLUMNS: usize = 64;
    pub(super) const THREADS: usize = 128;

    /// A multiprocessor has a little more shared memory than `most_shared`, what one block may take.
    pub(super) fn new(
        rows: usize,
        edge: usize,
        multiprocessors: usize,
        most_shared: usize,
    ) -> Self {
        const OVERHEAD: usize = 3 << 10;
        let shared_bytes = Self::THREADS * (edge / 2 + 2) * PAIR_BYTES;
        let by_registers = match edge {
            ..=24 => 4,
            25..=40 => 3,
            _ => 2,
        };
        let resident = (most_shared / (shared_bytes + OVERHEAD)).clamp(1, by_registers);
        Self { blocks: rows.div_ceil(Self::THREADS).min(multiprocessors * resident), shared_bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_fits_its_threads_and_every_block_has_a_tile() {
        for columns in 1..2000 {
            for rows in [1, 9, 1000, 1 << 23] {
                let pass @ Pass { kernel, threads, width, team, blocks } =
                    Pass::new(rows, columns, 132);
                let tile_rows = threads / width * Pass::DEPTH;
                assert_eq!(kernel == "sweep_pass", 2 * width >= columns);
                assert!(team <= 32 && (1..=threads).contains(&(team * tile_rows)));
                assert!((1..=4 * 132).contains(&blocks) && (blocks - 1) * tile_rows < rows);
                assert!(pass.shared_bytes() <= 40 << 10);
            }
        }
    }

    #[test]
    fn at_least_two_thirds_of_the_threads_have_columns() {
        for columns in 16..=384 {
            let Pass { threads, width, .. } = Pass::new(1, columns, 1);
            assert!(3 * (threads / width * columns.div_ceil(2)) >= 2 * threads, "{columns}");
        }
    }

    #[test]
    fn a_card_with_little_shared_memory_gets_fewer_narrow_blocks() {
        let blocks = |edge, kib: usize| Narrow::new(1 << 23, edge, 1, kib << 10).blocks;
        assert_eq!([16, 32, 48, 64].map(|edge| blocks(edge, 227)), [4, 3, 2, 2]);
        assert_eq!([16, 32, 48, 64].map(|edge| blocks(edge, 99)), [4, 2, 1, 1]);
    }
}
