//! The preconditioner. Scalar Jacobi is block Jacobi with blocks of order 1.

mod shape;

use super::kernels::OuterProducts;
use super::operator::Operator;
use super::rows::Message;
use super::tasks::Pass;
use super::tiles::Band;
use crate::damping::damped;
use crate::packed::{Lane, MAX_TILE_BASIS, Packed, Pattern, Term, Tile, Use};
use crate::shaped::refill;
use crate::small::{self, triangle};
use crate::{Preconditioner, Result};
use gramlin_core::internal::zeroed_vec;
use pulp::Simd;
use shape::Shape;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

/// The row and column of each entry of a triangle.
fn lower(order: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..order).flat_map(|row| (0..=row).map(move |column| (row, column)))
}

pub(super) struct Jacobi {
    layout: Layout,
    entries: Vec<f64>,
}

struct Layout {
    kind: Preconditioner,
    /// By tile, and then the total.
    starts: Vec<usize>,
}

impl Jacobi {
    pub fn new(pattern: &Pattern, kind: Preconditioner) -> Result<Self> {
        let mut starts: Vec<usize> = zeroed_vec(pattern.tiles.len() + 1)?;
        for (index, &tile) in pattern.tiles.iter().enumerate() {
            let Shape { order, count, .. } = Shape::new(tile, kind);
            starts[index + 1] = starts[index] + triangle(order) * count;
        }
        Ok(Self {
            entries: zeroed_vec(starts[pattern.tiles.len()])?,
            layout: Layout { kind, starts },
        })
    }

    /// After `form`, the blocks of S. For scalar Jacobi they are its diagonal.
    pub fn entries(&self) -> &[f64] {
        &self.entries
    }

    pub fn form(&mut self, operator: &mut Operator) -> Result<()> {
        self.run(operator, Stage::Border, 16 * self.entries.len())?;
        let spread = self.entries.len() / operator.packed.pattern.beta_dim.max(1);
        for rows in operator.bands()? {
            if let Lane::Sparse { channels } = operator.packed.pattern.lane {
                operator.send(rows.clone(), None, None, Message::Curvatures(channels))?;
            }
            let work = operator.work_of(&rows).saturating_mul(spread);
            self.run(operator, Stage::Rows(operator.band(rows), &operator.factors), work)?;
        }
        Ok(())
    }

    /// Whether its blocks are worth taking from each tile's whole block of S.
    pub fn has_whole_tiles(&self, pattern: &Pattern) -> bool {
        let is_whole = |&tile: &Tile| Shape::new(tile, self.layout.kind).count == 1;
        pattern.lane == Lane::Framed && pattern.tiles.iter().all(is_whole)
    }

    /// In place of `form`, takes the blocks from each tile's block of S, with its stride.
    pub fn take_from<'a>(
        &mut self,
        pattern: &Pattern,
        block_of: impl Fn(usize) -> (&'a [f64], usize),
    ) {
        for (index, &tile) in pattern.tiles.iter().enumerate() {
            let (shape, (values, stride)) = (Shape::new(tile, self.layout.kind), block_of(index));
            let blocks = self.entries[self.layout.starts[index]..].chunks_mut(shape.count);
            for ((row, column), entries) in lower(shape.order).zip(blocks) {
                for (block, entry) in entries.iter_mut().enumerate() {
                    let at =
                        |unknown| shape.place(unknown, block).map(|place| shape.index_of(place));
                    *entry = match (at(row), at(column)) {
                        (Some(i), Some(j)) => values[j * stride + i],
                        _ => f64::from(row == column),
                    };
                }
            }
        }
    }

    /// Whether every block is positive definite.
    pub fn factor(&mut self, operator: &Operator) -> Result<bool> {
        let failed = AtomicBool::new(false);
        self.run(operator, Stage::Factor(&failed), 32 * self.entries.len())?;
        Ok(!failed.into_inner())
    }

    /// z = M⁻¹r.
    pub fn solve(&self, operator: &Operator, residual: &[f64], z: &mut [f64]) -> Result<()> {
        let pass = Solve { jacobi: self, pattern: &operator.packed.pattern, residual };
        operator.over_tiles(&pass, 4 * self.entries.len(), z)
    }

    fn run(&mut self, operator: &Operator, stage: Stage, work: usize) -> Result<()> {
        let (shifts, ridge) = (&operator.shifts.beta[..], operator.ridges.beta);
        let pass = Form { packed: operator.packed, shifts, ridge, layout: &self.layout, stage };
        operator.over_tiles(&pass, work, &mut self.entries)
    }
}

enum Stage<'a> {
    /// Starts from the damped C.
    Border,
    /// Subtracts BᵀA⁻¹B, given the rows' factors.
    Rows(Band<'a>, &'a [f64]),
    /// Notes any block that is not positive definite.
    Factor(&'a AtomicBool),
}

struct Form<'a> {
    packed: &'a Packed,
    shifts: &'a [f64],
    ridge: f64,
    layout: &'a Layout,
    stage: Stage<'a>,
}

impl Pass for Form<'_> {
    fn start_of(&self, tile: usize) -> usize {
        self.layout.starts[tile]
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, tiles: Range<usize>, mut output: &mut [f64]) -> Result<()> {
        let pattern = &self.packed.pattern;
        let mut sums = OuterProducts::new(simd, pattern.lane.channels());
        let mut spare = [Vec::new(), Vec::new()];
        for tile in tiles {
            let shape = Shape::new(pattern.tiles[tile], self.layout.kind);
            let blocks;
            (blocks, output) = output.split_at_mut(triangle(shape.order) * shape.count);
            match &self.stage {
                Stage::Border => self.start(tile, shape, blocks),
                Stage::Rows(band, _) if pattern.lane != Lane::Framed && shape.width <= 1 => {
                    add_by_channel(&mut sums, band, tile, shape, blocks);
                }
                Stage::Rows(band, factors) => {
                    subtract_grams(band, factors, tile, shape, &mut spare, blocks)?;
                }
                Stage::Factor(failed) => {
                    failed.fetch_or(!self.factor(tile, shape, blocks), Ordering::Relaxed);
                }
            }
        }
        Ok(())
    }
}

impl Form<'_> {
    /// Damps the diagonal entry of C at a tile's `place`.
    fn damped(&self, entry: f64, tile: usize, shape: Shape, place: [usize; 2]) -> f64 {
        let index = self.packed.pattern.tile_start(tile) + shape.index_of(place);
        damped(entry, self.shifts, index, self.ridge)
    }

    fn start(&self, tile: usize, shape: Shape, blocks: &mut [f64]) {
        let border = self.packed.pattern.blocks_between(tile, tile);
        for ((row, column), entries) in lower(shape.order).zip(blocks.chunks_mut(shape.count)) {
            for (block, entry) in entries.iter_mut().enumerate() {
                *entry = match (shape.place(row, block), shape.place(column, block)) {
                    (Some(i), Some(j)) => {
                        let entry = self.packed.border_entry(border, i, j);
                        if row == column { self.damped(entry, tile, shape, i) } else { entry }
                    }
                    _ => f64::from(row == column),
                };
            }
        }
    }

    /// S is a difference, so its pivots are measured against the diagonal of the damped C.
    #[inline(always)]
    fn factor(&self, tile: usize, shape: Shape, blocks: &mut [f64]) -> bool {
        let border = self.packed.pattern.blocks_between(tile, tile);
        (0..shape.count).all(|block| {
            let entry = |place| {
                self.damped(self.packed.border_entry(border, place, place), tile, shape, place)
            };
            let diagonal = |row| shape.place(row, block).map_or(1.0, entry);
            small::factor(&mut blocks[block..], shape.order, shape.count, diagonal)
        })
    }
}

/// In the sparse lane, blocks of one channel gain ψψᵀ times that channel's curvature.
#[inline(always)]
fn add_by_channel<'s, S: Simd>(
    sums: &mut OuterProducts<'s, S>,
    band: &'s Band,
    tile: usize,
    shape: Shape,
    blocks: &'s mut [f64],
) {
    let mut entries = lower(shape.order);
    for output in blocks.chunks_mut(MAX_TILE_BASIS * shape.channels) {
        let pairs: [_; MAX_TILE_BASIS] = std::array::from_fn(|row| match shape.width {
            0 => (row, row),
            _ => entries.next().unwrap_or_default(),
        });
        let pairs = &pairs[..output.len() / shape.channels];
        band.add_messages(sums, tile, output, |psi, weights| {
            weights.iter_mut().zip(pairs).for_each(|(weight, &(i, j))| *weight = psi[i] * psi[j]);
        });
    }
}

/// Subtracts YᵀY, with Y = R⁻¹B, for each term.
#[inline(always)]
fn subtract_grams(
    band: &Band,
    factors: &[f64],
    tile: usize,
    shape: Shape,
    [whitened, line]: &mut [Vec<f64>; 2],
    blocks: &mut [f64],
) -> Result<()> {
    let pattern = &band.packed.pattern;
    let (count, len) = (shape.count, pattern.tiles[tile].len());
    for &Use { row, values } in band.uses_of(tile) {
        let row = pattern.rows[row as usize];
        let order = row.order as usize;
        refill(whitened, order * len)?;
        band.packed.write_cross(row.start, Term { tile: tile as u32, values }, whitened);
        small::whiten(&factors[row.block_range()], order, whitened);
        for y in whitened.chunks(len) {
            shape.interleave(y, line)?;
            for (i, own) in line.chunks(count).enumerate() {
                let entries = &mut blocks[triangle(i) * count..][..(i + 1) * count];
                if let [own] = own {
                    entries.iter_mut().zip(&*line).for_each(|(entry, other)| *entry -= own * other);
                    continue;
                }
                for (entries, others) in entries.chunks_mut(count).zip(line.chunks(count)) {
                    let products = own.iter().zip(others).map(|(own, other)| own * other);
                    entries.iter_mut().zip(products).for_each(|(entry, product)| *entry -= product);
                }
            }
        }
    }
    Ok(())
}

struct Solve<'a> {
    jacobi: &'a Jacobi,
    pattern: &'a Pattern,
    residual: &'a [f64],
}

impl Pass for Solve<'_> {
    fn start_of(&self, tile: usize) -> usize {
        self.pattern.tile_start(tile)
    }

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, tiles: Range<usize>, output: &mut [f64]) -> Result<()> {
        let (Jacobi { layout, entries }, first, mut x) =
            (self.jacobi, self.start_of(tiles.start), Vec::new());
        for index in tiles {
            let tile = self.pattern.tiles[index];
            let (shape, z) =
                (Shape::new(tile, layout.kind), &mut output[tile.start as usize - first..]);
            shape.interleave(&self.residual[tile.range()], &mut x)?;
            small::solve_interleaved(&entries[layout.starts[index]..], shape.count, &mut x);
            match shape.is_in_place() {
                true => z[..x.len()].copy_from_slice(&x),
                false => shape.for_each_entry(|entry, interleaved| z[entry] = x[interleaved]),
            }
        }
        Ok(())
    }
}
