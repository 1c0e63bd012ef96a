//! Which kernels compute Xᵀ diag(w) Y on the device, and on what grids. Pure arithmetic.
//!
//! The columns of each matrix are whole tiles and a shorter rest, so the product has up to four
//! regions, each with tiles of one shape. Scratch is bounded by the card, as for the Gram.

use crate::gram::gpu::plan::{TILE_EDGE, waves};
use std::ops::Range;

/// A kernel, and how it is launched.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Kernel {
    pub name: &'static str,
    /// The most columns that its tile can span on the left and on the right.
    covers: [usize; 2],
    /// The shape of its partial tile.
    pub height: usize,
    pub width: usize,
    /// Whether it is one of cross_tiles.cu, which stage both matrices in shared memory.
    pub staged: bool,
}

impl Kernel {
    pub(super) const THREADS: usize = 256;

    const fn thin(name: &'static str, covers: [usize; 2]) -> Self {
        Self { name, covers, height: TILE_EDGE, width: 8, staged: false }
    }

    const fn tile(name: &'static str, height: usize, width: usize) -> Self {
        Self { name, covers: [height, width], height, width, staged: true }
    }

    /// The blocks that fit a multiprocessor, by its launch bounds.
    fn resident(&self) -> usize {
        if self.staged { 1 } else { 2 }
    }

    /// The fewest rows that are worth a block. No stage of a ring has more.
    fn least_rows(&self, left_columns: usize) -> usize {
        if self.staged { 96.max(4096 / self.height) } else { 4096 / left_columns }
    }
}

/// The cheapest first.
static KERNELS: [Kernel; 12] = [
    Kernel::thin("cross_thin_1_1", [1, 1]),
    Kernel::thin("cross_thin_2_1", [TILE_EDGE, 1]),
    Kernel::thin("cross_thin_2_2", [TILE_EDGE, 2]),
    Kernel::thin("cross_thin_2_4", [TILE_EDGE, 4]),
    Kernel::tile("cross_tile_16_16", 16, 16),
    Kernel::tile("cross_tile_32_32", 32, 32),
    Kernel::tile("cross_tile_64_32", 64, 32),
    Kernel::tile("cross_tile_128_32", 128, 32),
    Kernel::tile("cross_tile_64_64", 64, 64),
    Kernel::tile("cross_tile_128_64", 128, 64),
    Kernel::tile("cross_tile_128_96", 128, 96),
    Kernel::tile("cross_tile_128_128", 128, 128),
];

/// One launch of `tiles.len()` × `splits` blocks, and the gather that follows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pass {
    pub kernel: &'static Kernel,
    /// Whether Y is on the left and X on the right.
    pub swapped: bool,
    /// The region's columns of the matrix on the left, and of that on the right.
    pub left: Range<usize>,
    pub right: Range<usize>,
    /// Counted column by column through the region.
    pub tiles: Range<usize>,
    pub splits: usize,
}

impl Pass {
    /// The doubles of scratch that it writes.
    pub(super) fn partials(&self) -> usize {
        self.tiles.len() * self.splits * self.kernel.height * self.kernel.width
    }
}

/// Whether one tile makes the whole product, and reads the weights once and in whole lines.
pub(super) fn reads_weights_once(p: usize, q: usize) -> bool {
    p.max(q) <= TILE_EDGE && cheapest(p.max(q), p.min(q)).staged
}

/// The passes that together compute each entry of a `p` × `q` product once.
pub(super) fn passes(rows: usize, p: usize, q: usize, multiprocessors: usize) -> Vec<Pass> {
    let mut passes = Vec::new();
    for (x, y) in parts(p).flat_map(|x| parts(q).map(move |y| (x.clone(), y))) {
        let swapped = span(&x) < span(&y);
        let (left, right) = if swapped { (y, x) } else { (x, y) };
        let kernel = cheapest(span(&left), span(&right));
        let tiles = left.len().div_ceil(TILE_EDGE) * right.len().div_ceil(TILE_EDGE);
        let (slots, mut first) = (multiprocessors * kernel.resident(), 0);
        for wave in waves(tiles, rows, slots, rows.div_ceil(kernel.least_rows(span(&left)))) {
            let (left, right, tiles) = (left.clone(), right.clone(), first..first + wave.tiles);
            first = tiles.end;
            passes.push(Pass { kernel, swapped, left, right, tiles, splits: wave.splits });
        }
    }
    passes
}

/// The most columns of a part that one of its tiles spans.
pub(super) fn span(part: &Range<usize>) -> usize {
    part.len().min(TILE_EDGE)
}

/// The columns in whole tiles, and then the rest if a smaller kernel covers it.
fn parts(columns: usize) -> impl Iterator<Item = Range<usize>> {
    let rest = columns % TILE_EDGE;
    let whole = if rest > 96 { columns } else { columns - rest };
    [0..whole, whole..columns].into_iter().filter(|part| !part.is_empty())
}

fn cheapest(left: usize, right: usize) -> &'static Kernel {
    let covers = |kernel: &&Kernel| left <= kernel.covers[0] && right <= kernel.covers[1];
    KERNELS.iter().find(covers).expect("the last kernel covers any tile")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_is_covered_within_bounded_scratch() {
        let widths = [1, 2, 5, 17, 64, 65, 97, 128, 129, 200, 250, 2049, 46_340];
        for (p, q) in widths.into_iter().flat_map(|p| widths.map(|q| (p, q))) {
            for (rows, multiprocessors) in [(1, 132), (5000, 7), (1 << 23, 132)] {
                let mut covered = 0;
                for pass in passes(rows, p, q, multiprocessors) {
                    assert!(pass.partials() <= multiprocessors * TILE_EDGE * TILE_EDGE);
                    assert!(
                        !pass.kernel.staged || pass.splits <= rows.div_ceil(64),
                        "an empty split"
                    );
                    let (left, right) = (pass.left.len(), pass.right.len());
                    let down = left.div_ceil(TILE_EDGE);
                    let side = |len: usize, tile: usize| (len - tile * TILE_EDGE).min(TILE_EDGE);
                    let area = |tile| side(left, tile % down) * side(right, tile / down);
                    covered += pass.tiles.map(area).sum::<usize>();
                }
                assert_eq!(covered, p * q);
            }
        }
    }

    #[test]
    fn a_ragged_edge_takes_smaller_kernels() {
        let outline = |p, q| -> Vec<_> {
            let outline =
                |pass: Pass| (pass.kernel.name, pass.swapped, pass.tiles.len(), pass.splits);
            passes(1 << 20, p, q, 132).into_iter().map(outline).collect()
        };
        assert_eq!(outline(64, 64), [("cross_tile_64_64", false, 1, 132)]);
        assert_eq!(outline(1, 250), [("cross_thin_2_1", true, 2, 132)]);
        assert_eq!(
            outline(300, 130),
            [
                ("cross_tile_128_128", false, 2, 66),
                ("cross_thin_2_2", false, 2, 132),
                ("cross_tile_128_64", true, 1, 132),
                ("cross_thin_2_2", false, 1, 264),
            ]
        );
    }
}
