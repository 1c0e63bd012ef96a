//! The Gram of more than eight columns, by cache blocks.
//!
//! Each chunk of rows sums into its own lower triangle of cells, stored row by row. A group of
//! weighted panels stays in the first-level cache while plain panels stream past it.

use super::assemble::assemble;
use super::micro_kernel::{Cell, GROUP, PanelRow, multiply_group, panel_rows};
use super::pack::{pack, weigh, with_buffer};
use super::plan::triangle;
use super::{Job, Operands, Weigher};
use crate::design::OnHost;
use crate::simd::{Lookahead, pieces, vectorize};
use gramlin_core::Result;
use gramlin_core::internal::{checked_size, zeroed_vec};
use pulp::Simd;
use std::ops::Range;

/// The entries of a panel. A group and a plain panel fit in a 32 KiB cache, and since this is no
/// power of two they do not compete for the same sets.
pub(super) const PANEL_LEN: usize = 544;

/// The panels that are packed together.
pub(super) const BLOCK_PANELS: usize = 43 * GROUP;

#[allow(clippy::extra_unused_type_parameters, reason = "it is chosen as the routes are")]
pub(super) fn panel_count<S: Simd, const V: usize, const W: usize>(columns: usize) -> usize {
    columns.div_ceil(W)
}

/// Panels are W columns wide, which is V vectors.
pub(super) fn gram<S: Simd, const V: usize, const W: usize>(simd: S, job: Job) -> Result<()> {
    let Job { threads, x, plan, weighers, gram } = job;
    let panels = x.x.ncols().div_ceil(W);
    let len = checked_size("the Gram's partial sums", plan.chunks.len() * W * W, triangle(panels))?;
    let mut partial_sums = zeroed_vec(len)?;

    let mut rest = panel_rows::<S, V>(&mut partial_sums).as_chunks_mut().0;
    let task = |((rows, band), weigher): ((Range<usize>, usize), _)| {
        let band = plan.bands[band].clone();
        let cells = rest.split_off_mut(..triangle(band.end) - triangle(band.start));
        let (chunk, cells) =
            (OnHost { x: x.x.get(rows, ..), ..x }, cells.expect("the bands fill the triangle"));
        (Task::<S, V, W> { simd, chunk, band, cells }, weigher)
    };
    let tasks: Vec<_> = plan.tasks().zip(weighers).map(task).collect();
    threads.try_for_each(tasks.into_iter(), |(task, weigher)| task.run(weigher))?;
    assemble::<W>(threads, partial_sums.as_chunks().0.as_chunks().0, gram);
    Ok(())
}

/// One chunk's share of one band of the triangle.
struct Task<'a, S: Simd, const V: usize, const W: usize> {
    simd: S,
    chunk: OnHost<'a>,
    /// The rows of cells, which are also the panels to weigh.
    band: Range<usize>,
    cells: &'a mut [Cell<S, V, W>],
}

/// Some rows of a chunk, and the two blocks of panels to multiply over them.
struct Step {
    rows: Range<usize>,
    weighted: Range<usize>,
    plain: Range<usize>,
}

impl<S: Simd, const V: usize, const W: usize> Task<'_, S, V, W> {
    fn run(mut self, weigher: &mut dyn Weigher) -> Result<()> {
        let depth = self.chunk.x.nrows().min(PANEL_LEN / W);
        let block_len = depth * self.band.end.min(BLOCK_PANELS);
        let only_diagonal = self.band.start == 0 && self.band.end <= BLOCK_PANELS;
        let blocks = if only_diagonal { 1 } else { 2 };
        with_buffer((GROUP * depth + blocks * block_len) * W, |buffer| {
            let (group, buffer) = panel_rows::<S, V>(buffer).split_at_mut(GROUP * depth);
            let (diagonal, left) = buffer.split_at_mut(block_len);
            vectorize(
                self.simd,
                #[inline(always)]
                || self.add_steps(weigher, depth, group, diagonal, left),
            );
        })
    }

    #[inline(always)]
    fn add_steps(
        &mut self,
        weigher: &mut dyn Weigher,
        depth: usize,
        group: &mut [PanelRow<S, V>],
        diagonal: &mut [PanelRow<S, V>],
        left: &mut [PanelRow<S, V>],
    ) {
        let x = self.chunk.x;
        let mut steps = steps(x.nrows(), depth, self.band.clone()).peekable();
        while let Some(step) = steps.next() {
            let (simd, weights) = (self.simd, weigher.weigh(step.rows.clone()));
            let block =
                Operands { x: x.get(step.rows.clone(), ..), shift: self.chunk.shift, weights };
            let next = steps.peek().map_or(x.get(..0, ..0), |Step { rows, plain, .. }| {
                x.get(rows.clone(), plain.start * W..x.ncols().min(plain.end * W))
            });
            let depth = step.rows.len();
            let products: usize = groups(&step).map(|(_, plain)| plain.len()).sum();
            let passes = step.plain.len() + products;
            let mut lookahead = Lookahead::new(next, passes * depth);
            let on_diagonal = step.plain == step.weighted;
            if !on_diagonal {
                for (panel, packed) in step.plain.clone().zip(left.chunks_exact_mut(depth)) {
                    pack::<S, V, W>(simd, block, panel, Some(packed), None, &mut lookahead);
                }
            }
            for (weighted, plain_panels) in groups(&step) {
                let group = &mut group[..weighted.len() * depth];
                for (panel, target) in weighted.clone().zip(group.chunks_exact_mut(depth)) {
                    let packed = &mut diagonal[(panel - step.weighted.start) * depth..][..depth];
                    // A group meets no panel to its right, so each is packed at its first use.
                    if on_diagonal {
                        pack::<S, V, W>(
                            simd,
                            block,
                            panel,
                            Some(packed),
                            Some(target),
                            &mut lookahead,
                        );
                    } else {
                        weigh::<S, V>(simd, packed, block.weights, target);
                    }
                }
                let plain = if on_diagonal { &*diagonal } else { &*left };
                for (column, plain) in plain_panels.zip(plain.chunks_exact(depth)) {
                    let first = weighted.start.max(column);
                    let group = &group[(first - weighted.start) * depth..];
                    self.add_cells(first..weighted.end, column, group, plain, &mut lookahead);
                }
            }
        }
    }

    #[inline(always)]
    fn add_cells(
        &mut self,
        rows: Range<usize>,
        column: usize,
        weighted: &[PanelRow<S, V>],
        plain: &[PanelRow<S, V>],
        lookahead: &mut Lookahead,
    ) {
        let at = |panel| triangle(rows.start + panel) - triangle(self.band.start) + column;
        multiply_group::<S, V, W>(
            self.simd,
            rows.len(),
            weighted,
            plain,
            self.cells,
            at,
            lookahead,
        );
    }
}

/// Each block of the band meets itself first, which packs it, and then the blocks to its left.
fn steps(rows: usize, depth: usize, band: Range<usize>) -> impl Iterator<Item = Step> {
    pieces(0..rows, depth).flat_map(move |rows| {
        pieces_short_first(band.clone(), BLOCK_PANELS).flat_map(move |weighted| {
            let rows = rows.clone();
            std::iter::once(weighted.clone())
                .chain(pieces(0..weighted.start, BLOCK_PANELS))
                .map(move |plain| Step { rows: rows.clone(), weighted: weighted.clone(), plain })
        })
    })
}

/// Each group of a step's weighted panels, with the plain panels that it meets in the triangle.
#[inline(always)]
fn groups(step: &Step) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    pieces_short_first(step.weighted.clone(), GROUP)
        .map(|group| (group.clone(), step.plain.start..step.plain.end.min(group.end)))
}

/// Ascending pieces, with the short one at the top of the triangle, where there is least to do.
#[inline(always)]
fn pieces_short_first(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    pieces(0..range.len(), len)
        .rev()
        .map(move |piece| range.end - piece.end..range.end - piece.start)
}
