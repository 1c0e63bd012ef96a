//! Cutting the blocks of C at the tiles' edges, and grouping them by output.

use crate::memory::reserve;
use crate::packed::{Block, IDENTITY};
use crate::{ArrowProblem, Result};
use gramlin_core::internal::{non_finite, zeroed_vec};
use std::ops::Range;

pub(super) struct PackedBorder {
    pub block_starts: Vec<u32>,
    pub blocks: Vec<Block>,
    pub couplings: Vec<f64>,
    pub frames: Vec<f64>,
}

/// The part of a given block between two tiles. The order of the fields is that of the layout.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    output: usize,
    input: usize,
    has_frame: bool,
    given: usize,
}

pub(super) fn pack(problem: &ArrowProblem) -> Result<PackedBorder> {
    let (atoms, given, pieces) = (&problem.atoms, &problem.blocks, pieces(problem)?);
    let (mut blocks, mut couplings, mut frames) = (Vec::new(), Vec::new(), Vec::new());
    reserve(&mut frames, given.frames.len())?;
    // Each W goes where it is first used, so that the order of the caller's blocks leaves no trace.
    let mut frame_ends = zeroed_vec::<u32>(given.list.len())?;
    let mut block_starts = zeroed_vec::<u32>(atoms.tiles.len() + 1)?;
    let adds_up = |a: &Piece, b: &Piece| (a.output, a.input) == (b.output, b.input) && !b.has_frame;
    for summands in pieces.chunk_by(adds_up) {
        let Piece { output, input, .. } = summands[0];
        let (rows, columns) = (atoms.basis_of(output), atoms.basis_of(input));
        let (start, first) = (couplings.len(), summands[0].given);
        let frame = match given.list[first].frame {
            IDENTITY => IDENTITY,
            from => {
                let len = atoms.tiles[output].shape().1 * atoms.tiles[input].shape().1;
                if frame_ends[first] == 0 {
                    frames.extend_from_slice(&given.frames[from as usize..][..len]);
                    frame_ends[first] = frames.len() as u32;
                }
                frame_ends[first] - len as u32
            }
        };
        reserve(&mut blocks, 1)?;
        reserve(&mut couplings, rows.len() * columns.len())?;
        blocks.push(Block { input: input as u32, coupling: start as u32, frame });
        block_starts[output + 1] += 1;
        couplings.resize(start + rows.len() * columns.len(), 0.0);
        for block in summands.iter().map(|piece| &given.list[piece.given]) {
            let shared = overlap(&columns, &block.input);
            for row in overlap(&rows, &block.output) {
                let to = start + (row - rows.start) * columns.len() + shared.start - columns.start;
                let from = block.coupling + (row - block.output.start) * block.input.len();
                let from =
                    &given.couplings[from + shared.start - block.input.start..][..shared.len()];
                couplings[to..].iter_mut().zip(from).for_each(|(sum, entry)| *sum += entry);
            }
        }
        if !couplings[start..].iter().all(|sum: &f64| sum.is_finite()) {
            let place = given.list[summands[summands.len() - 1].given].origin.place;
            return Err(non_finite("the sum of overlapping blocks", Some(place)));
        }
    }
    (1..block_starts.len()).for_each(|tile| block_starts[tile] += block_starts[tile - 1]);
    Ok(PackedBorder { block_starts, blocks, couplings, frames })
}

fn pieces(problem: &ArrowProblem) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for (given, block) in problem.blocks.list.iter().enumerate() {
        let [outputs, inputs] = [&block.output, &block.input].map(|b| problem.atoms.tiles_over(b));
        let has_frame = block.frame != IDENTITY;
        reserve(&mut pieces, outputs.len() * inputs.len())?;
        for output in outputs.filter(|_| !inputs.is_empty()) {
            pieces.extend(inputs.clone().map(|input| Piece { output, input, has_frame, given }));
        }
    }
    pieces.sort_unstable();
    Ok(pieces)
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}
