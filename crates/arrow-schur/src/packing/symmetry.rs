//! Checking that the blocks add up to a symmetric C.

use crate::checks::{asymmetry, differ};
use crate::packed::{Block, IDENTITY, Packed};
use crate::{ArrowProblem, Result};
use gramlin_core::internal::invalid_entry;
use gramlin_linalg_gpu::internal::SYMMETRY_TOLERANCE;

/// The noise in a factor of a Kronecker product, as a share of its largest entry.
const ROUNDING: f64 = 64.0 * f64::EPSILON;

pub(super) fn check(packed: &Packed, problem: &ArrowProblem) -> Result<()> {
    let (pattern, diagonal) = (&packed.pattern, packed.border_diagonal()?);
    for a in 0..pattern.tiles.len() {
        for blocks in pattern.blocks_of(a).chunk_by(|x, y| x.input == y.input) {
            let b = blocks[0].input as usize;
            let mirrors = pattern.blocks_between(b, a);
            let is_checked = b < a && !mirrors.is_empty();
            let pair_up = || {
                blocks.len() == mirrors.len()
                    && blocks.iter().zip(mirrors).all(|(x, y)| are_mirrors(packed, x, y))
            };
            if !is_checked && !pair_up() {
                check_entries(packed, problem, &diagonal, [a, b])?;
            }
        }
    }
    Ok(())
}

/// The usual case, which takes no more time than reading the two blocks.
fn are_mirrors(packed: &Packed, x: &Block, y: &Block) -> bool {
    let [rows, columns] = [y, x].map(|block| packed.pattern.tiles[block.input as usize].shape());
    let (couplings, frames) = (&packed.values.couplings, &packed.values.frames);
    // Any other block has no more entries than values, so `check_entries` judges its small ones.
    let is_product = x.frame != IDENTITY && rows.0 * columns.0 > 1 && rows.1 * columns.1 > 1;
    let noise = if is_product { ROUNDING } else { 0.0 };
    are_transposes(couplings, [x.coupling, y.coupling], [rows.0, columns.0], noise)
        && match [x.frame, y.frame] {
            [IDENTITY, other] | [other, IDENTITY] => other == IDENTITY,
            starts => are_transposes(frames, starts, [rows.1, columns.1], noise),
        }
}

/// Each of the two factors may use up half of the tolerance.
fn are_transposes(
    values: &[f64],
    starts: [u32; 2],
    [rows, columns]: [usize; 2],
    noise: f64,
) -> bool {
    let [x, y] = starts.map(|start| &values[start as usize..][..rows * columns]);
    let slack = noise * x.iter().fold(0.0, |most, entry| entry.abs().max(most));
    let agree = |x: f64, y: f64| (x - y).abs() <= slack.max(0.5 * SYMMETRY_TOLERANCE * x.abs());
    (0..rows).all(|i| (0..columns).all(|j| agree(x[i * columns + j], y[j * rows + i])))
}

/// Compares the sums, since the two orientations may be split or scaled differently.
fn check_entries(
    packed: &Packed,
    problem: &ArrowProblem,
    diagonal: &[f64],
    [a, b]: [usize; 2],
) -> Result<()> {
    let pattern = &packed.pattern;
    let [ab, ba] = [(a, b), (b, a)].map(|(x, y)| pattern.blocks_between(x, y));
    let has_frames = ab.iter().chain(ba).any(|block| block.frame != IDENTITY);
    let places = |tile: usize| {
        let (basis, channels) = pattern.tiles[tile].shape();
        let channels = if has_frames { channels } else { 1 };
        (0..basis).flat_map(move |function| (0..channels).map(move |channel| [function, channel]))
    };
    for (i, j) in places(a).flat_map(|i| places(b).map(move |j| (i, j))) {
        let mirrored = [packed.border_entry(ab, i, j), packed.border_entry(ba, j, i)];
        let entry = [(pattern.tiles[a], i), (pattern.tiles[b], j)]
            .map(|(tile, at)| tile.start as usize + at[0] * tile.shape().1 + at[1]);
        if differ(mirrored, entry.map(|index| diagonal[index]))
            && let basis =
                [(a, i), (b, j)].map(|(tile, at)| problem.atoms.basis_of(tile).start + at[0])
            && let Some(origin) = problem.blocks.covering(basis)
        {
            let reason = asymmetry("the sum of the blocks", entry, mirrored);
            return Err(invalid_entry(origin.what, origin.place, reason));
        }
    }
    Ok(())
}
