//! The normal equations on the CPU. A pass over the rows forms D, B and their gradient, and each
//! Jacobian's product with itself. One over the tiles adds whatever else C has.

use super::plan::{BorderPlan, Plan};
use crate::Result;
use crate::packed::{Packed, Pattern};
use crate::shaped::{self, LINE, Shaped, add_transposed_product, fetch, fixed, mirror, take};
use crate::shares::{Shares, square_starts};
use gramlin_device_runtime::internal::Threads;
use pulp::Simd;
use std::ops::Range;

/// How many residual blocks ahead their values are fetched, and their tiles' sums.
const VALUES_AHEAD: usize = 12;
const SUMS_AHEAD: usize = 2;

/// Overwrites the values and the gradients of `packed`, from the problem's `values`.
pub(crate) fn form(
    threads: &Threads,
    plan: &Plan,
    values: &[f64],
    packed: &mut Packed,
) -> Result<()> {
    let Packed { pattern, values: formed, gradients, .. } = packed;
    let pattern = &**pattern;

    let ends = [formed.row_blocks.len(), formed.terms.len(), pattern.private_dim];
    let starts = |index: usize| {
        let Some(row) = pattern.rows.get(index) else { return ends };
        let term = pattern.terms.get(pattern.term_starts[index] as usize);
        [row.block as usize, term.map_or(ends[1], |term| term.values as usize), row.start as usize]
    };
    let mut rest = [&mut formed.row_blocks[..], &mut formed.terms[..], &mut gradients.rows[..]];
    let squares = &square_starts(pattern)?[..];
    let mut shares = Shares::new(values.len(), squares[pattern.tiles.len()])?;
    let tasks = shares.split(pattern).map(|(rows, sums)| {
        let (first, end) = (starts(rows.start), starts(rows.end));
        let [blocks, terms, gradient] =
            [0, 1, 2].map(|at| take(&mut rest[at], end[at] - first[at]));
        Rows { pattern, plan, values, squares, rows, blocks, terms, gradient, sums }
    });
    threads.try_for_each(tasks, |task| shaped::dispatch(pattern.uniform_shape, task))?;

    let (plan, shares) = (&plan.border, &shares);
    let frame_of = |tile: usize| plan.sums[pattern.block_starts[tile] as usize].frame as usize;
    let (mut frames, mut gradient) = (&mut formed.frames[..], &mut gradients.beta[..]);
    let work = (values.len() / 8).saturating_add(plan.pairs.len().saturating_mul(128));
    let tasks = shaped::tasks(threads.count(), 0..pattern.tiles.len(), work).map(|tiles| {
        let frames = take(&mut frames, frame_of(tiles.end) - frame_of(tiles.start));
        let len = pattern.tile_start(tiles.end) - pattern.tile_start(tiles.start);
        Border {
            pattern,
            plan,
            values,
            squares,
            shares,
            tiles,
            frames,
            gradient: take(&mut gradient, len),
        }
    });
    threads.try_for_each(tasks, |task| shaped::dispatch(pattern.uniform_shape, task))?;
    gradients.rescale();
    Ok(())
}

/// [`add_transposed_product`], unrolled for the two residuals of a point in an image.
#[inline(always)]
fn add<S: Simd, const IS_LOWER: bool>(
    simd: S,
    sums: &mut [f64],
    [height, width, len]: [usize; 3],
    [left, right]: [&[f64]; 2],
) {
    match len {
        2 => add_transposed_product::<S, IS_LOWER>(simd, sums, [height, width, 2], left, right),
        _ => add_transposed_product::<S, IS_LOWER>(simd, sums, [height, width, len], left, right),
    }
}

struct Rows<'a> {
    pattern: &'a Pattern,
    plan: &'a Plan,
    values: &'a [f64],
    squares: &'a [usize],
    rows: Range<usize>,
    blocks: &'a mut [f64],
    terms: &'a mut [f64],
    gradient: &'a mut [f64],
    /// The lower triangle of each tile's own block of C, and its gradient, from these rows.
    sums: &'a mut [f64],
}

impl Shaped for Rows<'_> {
    #[inline(always)]
    fn run<S: Simd, const Q: usize, const L: usize>(mut self, simd: S) -> Result<()> {
        let Self { pattern, plan, values, .. } = self;
        self.sums.fill(0.0);
        for index in self.rows.filter(|&index| pattern.rows[index].order > 0) {
            let (order, terms) =
                (fixed::<Q>(pattern.rows[index].order as usize), pattern.terms_of(index));
            let first_term = terms.first().map_or(0, |term| term.values as usize);
            let end = terms.last().map_or(0, |term| {
                term.values as usize + order * pattern.tiles[term.tile as usize].len()
            });
            let block = take(&mut self.blocks, order * order);
            let cross = take(&mut self.terms, end - first_term);
            let gradient = take(&mut self.gradient, order);
            block.fill(0.0);
            cross.fill(0.0);
            gradient.fill(0.0);
            for at in plan.visit_starts[index] as usize..plan.visit_starts[index + 1] as usize {
                if let Some(later) = plan.visits.get(at + VALUES_AHEAD) {
                    fetch(values, later.values as usize, 2 * (1 + Q + L) + LINE - 1);
                }
                if let Some(later) =
                    plan.links.get(plan.visits[at].first_link as usize + SUMS_AHEAD)
                {
                    fetch(self.sums, self.squares[later.tile as usize], L * (L + 1));
                }
                let (visit, len) = (plan.visits[at], plan.visits[at].len as usize);
                let (residual, own) = values[visit.values as usize..].split_at(len);
                add::<S, true>(simd, block, [order, order, len], [own, own]);
                add::<S, false>(simd, gradient, [1, order, len], [residual, own]);
                for link in &plan.links[visit.first_link as usize..visit.end_link as usize] {
                    let term = &mut cross[link.term as usize - first_term..];
                    let (tile, jacobian) = (link.tile as usize, &values[link.jacobian as usize..]);
                    let width = fixed::<L>(pattern.tiles[tile].len());
                    let (square, line) =
                        self.sums[self.squares[tile]..].split_at_mut(width * width);
                    add::<S, false>(simd, term, [order, width, len], [own, jacobian]);
                    add::<S, true>(simd, square, [width, width, len], [jacobian, jacobian]);
                    add::<S, false>(simd, line, [1, width, len], [residual, jacobian]);
                }
            }
            mirror(block, order);
        }
        Ok(())
    }
}

struct Border<'a> {
    pattern: &'a Pattern,
    plan: &'a BorderPlan,
    values: &'a [f64],
    squares: &'a [usize],
    shares: &'a Shares,
    tiles: Range<usize>,
    frames: &'a mut [f64],
    gradient: &'a mut [f64],
}

impl Shaped for Border<'_> {
    #[inline(always)]
    fn run<S: Simd, const Q: usize, const L: usize>(mut self, simd: S) -> Result<()> {
        let Self { pattern, plan, values, .. } = self;
        let len_of = |tile: usize| fixed::<L>(pattern.tiles[tile].len());
        for tile in self.tiles {
            let (height, gradient) = (len_of(tile), take(&mut self.gradient, len_of(tile)));
            gradient.fill(0.0);
            let sums =
                pattern.block_starts[tile] as usize..=pattern.block_starts[tile + 1] as usize;
            for ends in plan.sums[sums].windows(2) {
                let width = len_of(ends[0].input as usize);
                let frame = take(&mut self.frames, height * width);
                let is_own = ends[0].input as usize == tile;
                frame.fill(0.0);
                if is_own {
                    self.shares.add_to(self.squares[tile], frame);
                    mirror(frame, height);
                    self.shares.add_to(self.squares[tile] + frame.len(), gradient);
                }
                for pair in &plan.pairs[ends[0].first_pair as usize..ends[1].first_pair as usize] {
                    let len = pair.len as usize;
                    let (left, right) =
                        (&values[pair.left as usize..], &values[pair.right as usize..]);
                    add::<S, false>(simd, frame, [height, width, len], [left, right]);
                    // An atom that a block names twice also pairs with its other Jacobian.
                    if pair.left == pair.right && is_own {
                        add::<S, false>(
                            simd,
                            gradient,
                            [1, height, len],
                            [&values[pair.values as usize..], left],
                        );
                    }
                }
            }
        }
        Ok(())
    }
}
