//! Checking that the blocks add up to a symmetric C.

use crate::checks::{asymmetry, differ};
use crate::memory::collect;
use crate::packed::{Block, IDENTITY, Packed, Tile};
use crate::{ArrowProblem, Result};
use gramlin_core::internal::invalid_entry;
use gramlin_linalg_gpu::internal::SYMMETRY_TOLERANCE;

pub(super) fn check(packed: &Packed, problem: &ArrowProblem) -> Result<()> {
    let (pattern, diagonal) = (&packed.pattern, packed.border_diagonal()?);
    let least_root = |tile: &Tile| {
        diagonal[tile.range()].iter().fold(f64::MAX, |least, entry| entry.abs().min(least)).sqrt()
    };
    let least_roots = collect(pattern.tiles.iter().map(least_root))?;
    for a in 0..pattern.tiles.len() {
        for blocks in pattern.blocks_of(a).chunk_by(|x, y| x.input == y.input) {
            let b = blocks[0].input as usize;
            let mirrors = pattern.blocks_between(b, a);
            let is_checked = b < a && !mirrors.is_empty();
            let scale = least_roots[a] * least_roots[b] / blocks.len() as f64;
            let pair_up = || {
                blocks.len() == mirrors.len()
                    && blocks.iter().zip(mirrors).all(|(x, y)| are_mirrors(packed, x, y, scale))
            };
            if !is_checked && !pair_up() {
                check_entries(packed, problem, &diagonal, [a, b])?;
            }
        }
    }
    Ok(())
}

/// The usual case, which takes no more time than reading the two blocks. `scale` is at most the one
/// that [`differ`] gives any of their entries.
fn are_mirrors(packed: &Packed, x: &Block, y: &Block, scale: f64) -> bool {
    let [rows, columns] = [y, x].map(|block| packed.pattern.tiles[block.input as usize].shape());
    let (couplings, frames) = (&packed.values.couplings, &packed.values.frames);
    let g = [x, y].map(|block| &couplings[block.coupling as usize..][..rows.0 * columns.0]);
    let w = match [x.frame, y.frame] {
        [IDENTITY, IDENTITY] => return are_transposes(g, [rows.0, columns.0], scale),
        [IDENTITY, _] | [_, IDENTITY] => return false,
        starts => starts.map(|start| &frames[start as usize..][..rows.1 * columns.1]),
    };
    let largest =
        |[x, y]: [&[f64]; 2]| x.iter().chain(y).fold(0.0, |most, entry| entry.abs().max(most));
    are_transposes(g, [rows.0, columns.0], scale / largest(w))
        && are_transposes(w, [rows.1, columns.1], scale / largest(g))
}

/// Each of the two factors may use up half of the tolerance.
fn are_transposes([x, y]: [&[f64]; 2], [rows, columns]: [usize; 2], scale: f64) -> bool {
    let agree = |x: f64, y: f64| (x - y).abs() <= 0.5 * SYMMETRY_TOLERANCE * scale.max(x.abs());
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
