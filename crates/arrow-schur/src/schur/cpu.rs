//! Forming S and b on the CPU.
//!
//! A task owns whole panels. For a strip of a panel's columns it walks the rows that use the tile,
//! solves for Z = A⁻¹B on those columns, and adds BᵀZ for each of the row's tiles in the panel.

use super::Layout;
use crate::Result;
use crate::damping::damped;
use crate::packed::{Lane, Packed, Term, Use};
use crate::shaped::{self, LINE, Shaped, by_lines, fetch, fixed, load, refill, take};
use crate::small::triangle;
use gramlin_core::internal::zeroed_vec;
use gramlin_device_runtime::internal::Threads;
use gramlin_linalg_gpu::internal::prefetch;
use pulp::Simd;
use std::ops::Range;

/// The columns of a strip, which is a whole number of vectors.
const STRIP: usize = 16;
/// How many uses ahead a row's values are fetched. What leads to them comes as far ahead again.
const AHEAD: usize = 4;
/// Of a row with more terms than this, the processor finds the rest by itself.
const FETCHED_TERMS: usize = 8;

/// The operands of S and b.
#[derive(Clone, Copy)]
pub(crate) struct Operands<'a> {
    pub packed: &'a Packed,
    /// Each row's factor, at the place of its D.
    pub factors: &'a [f64],
    pub shifts: &'a [f64],
    pub ridge: f64,
}

/// The values of `layout`, and b.
pub(crate) fn form(
    threads: &Threads,
    operands: Operands,
    layout: &Layout,
) -> Result<[Vec<f64>; 2]> {
    let pattern = &operands.packed.pattern;
    let (mut values, mut by_column) = (zeroed_vec(layout.len)?, zeroed_vec(pattern.beta_dim)?);
    let (mut values_left, mut rhs_left) = (&mut values[..], &mut by_column[..]);
    let ends = |at: usize| {
        layout
            .panels
            .get(at)
            .map_or([layout.len, pattern.beta_dim], |panel| [panel.start, panel.column])
    };
    let work = operands.packed.values.terms.len().saturating_mul(STRIP).saturating_add(layout.len);
    let tasks = shaped::tasks(threads.count(), 0..layout.panels.len(), work).map(|positions| {
        let (first, end) = (ends(positions.start), ends(positions.end));
        let values = take(&mut values_left, end[0] - first[0]);
        Task { operands, layout, positions, values, rhs: take(&mut rhs_left, end[1] - first[1]) }
    });
    threads.try_for_each(tasks, |task| shaped::dispatch(pattern.uniform_shape, task))?;
    let mut rhs = zeroed_vec(pattern.beta_dim)?;
    for (unknown, sum) in layout.unknowns(pattern).zip(by_column) {
        rhs[unknown] = sum - operands.packed.gradients.beta[unknown];
    }
    Ok([values, rhs])
}

struct Task<'a> {
    operands: Operands<'a>,
    layout: &'a Layout,
    positions: Range<usize>,
    values: &'a mut [f64],
    /// Σ BᵀA⁻¹g.
    rhs: &'a mut [f64],
}

/// What a task works in.
struct Room {
    /// For each tile of the panel, its first row in `sums` and in the panel.
    rows: Vec<[u32; 2]>,
    /// Σ BᵀZ on the strip: a column-major block for each tile, padded to whole vectors.
    sums: Vec<f64>,
    /// Z, with [`STRIP`] entries a line.
    solved: Vec<f64>,
    spare: Vec<f64>,
}

impl Shaped for Task<'_> {
    #[inline(always)]
    fn run<S: Simd, const Q: usize, const L: usize>(mut self, simd: S) -> Result<()> {
        let (layout, pattern) = (self.layout, &self.operands.packed.pattern);
        let mut room = Room {
            rows: zeroed_vec(pattern.tiles.len())?,
            sums: Vec::new(),
            solved: zeroed_vec(pattern.max_row_order * STRIP)?,
            spare: Vec::new(),
        };
        for position in self.positions.clone() {
            let (panel, mut height) = (layout.panels[position], 0);
            for block in layout.blocks_at(position) {
                room.rows[block.tile as usize] = [height as u32, block.row];
                height += pattern.tiles[block.tile as usize].len().next_multiple_of(S::F64_LANES);
            }
            let len = fixed::<L>(pattern.tiles[panel.tile].len());
            for first in (0..len).step_by(STRIP) {
                let columns = if L == 0 { first..len.min(first + STRIP) } else { 0..L };
                refill(&mut room.sums, height * columns.len())?;
                let rhs = self.sum_rows::<S, Q, L>(simd, position, columns.clone(), &mut room)?;
                take(&mut self.rhs, columns.len()).copy_from_slice(&rhs[..columns.len()]);
                let strip = take(&mut self.values, columns.len() * panel.stride);
                self.write_strip(position, columns, &room, S::F64_LANES, strip);
            }
        }
        Ok(())
    }
}

impl Task<'_> {
    /// Fills the room's sums, and gives Σ Zᵀg.
    #[inline(always)]
    fn sum_rows<S: Simd, const Q: usize, const L: usize>(
        &self,
        simd: S,
        position: usize,
        columns: Range<usize>,
        Room { rows, sums, solved, spare }: &mut Room,
    ) -> Result<[f64; STRIP]> {
        let Operands { packed: packed @ Packed { pattern, gradients, .. }, factors, .. } =
            self.operands;
        let (tile, width) = (self.layout.panels[position].tile, fixed::<L>(columns.len()));
        let uses = pattern.uses_of(tile);
        let len_of = |tile: usize| if L == 0 { pattern.tiles[tile].len() } else { L };
        let mut rhs = [0.0; STRIP];
        for (index, &Use { row: at, values }) in uses.iter().enumerate() {
            self.fetch_ahead::<Q, L>(&uses[index..], position);
            let (row, own) = (pattern.rows[at as usize], Term { tile: tile as u32, values });
            let (order, len) = (fixed::<Q>(row.order as usize), len_of(tile));
            let solved = &mut solved[..order * STRIP];
            let cross = padded_cross::<S>(packed, row.start, own, [order, len], spare)?;
            let factor = &factors[row.block as usize..][..triangle(order)];
            solve(simd, factor, &cross[columns.start..], [order, len, width], solved);
            for (line, &g) in gradients.rows[row.start as usize..][..order].iter().enumerate() {
                let rhs = &mut rhs[..width.next_multiple_of(S::F64_LANES)];
                shaped::add_lines(simd, rhs, [g], &solved[line * STRIP..]);
            }
            for &term in pattern.terms_of(at as usize) {
                let other = term.tile as usize;
                if self.layout.positions[other] as usize >= position {
                    let len = len_of(other);
                    let cross = padded_cross::<S>(packed, row.start, term, [order, len], spare)?;
                    let block = &mut sums[rows[other][0] as usize * width..];
                    add_product::<S, Q>(simd, block, cross, solved, [order, len, width]);
                }
            }
        }
        Ok(rhs)
    }

    /// A tile's rows may lie anywhere in memory, and each load leads to the next.
    #[inline(always)]
    fn fetch_ahead<const Q: usize, const L: usize>(&self, uses: &[Use], position: usize) {
        let Operands { packed: Packed { pattern, values, gradients, .. }, factors, .. } =
            self.operands;
        let Some(uses) = uses.first_chunk::<{ 3 * AHEAD + 1 }>() else { return };
        let (near, middle, far) =
            (uses[AHEAD], uses[2 * AHEAD].row as usize, uses[3 * AHEAD].row as usize);
        prefetch(pattern.rows.as_ptr().wrapping_add(far));
        prefetch(pattern.term_starts.as_ptr().wrapping_add(far));
        let row = pattern.rows[middle];
        fetch(factors, row.block as usize, triangle(Q) + LINE - 1);
        fetch(&gradients.rows, row.start as usize, 1);
        prefetch(pattern.terms.as_ptr().wrapping_add(pattern.term_starts[middle] as usize));
        for term in pattern.terms_of(near.row as usize).iter().take(FETCHED_TERMS) {
            let is_needed = self.layout.positions[term.tile as usize] as usize >= position;
            let start = std::hint::select_unpredictable(is_needed, term.values, near.values);
            fetch(&values.terms, start as usize, Q * L + 1);
        }
    }

    /// Writes C and the damping, less the sums.
    fn write_strip(
        &self,
        position: usize,
        columns: Range<usize>,
        room: &Room,
        lanes: usize,
        strip: &mut [f64],
    ) {
        let Operands { packed: packed @ Packed { pattern, .. }, shifts, ridge, .. } = self.operands;
        let panel = self.layout.panels[position];
        let (own, diagonal) = (pattern.tiles[panel.tile], room.rows[panel.tile][1] as usize);
        // A fresh page that is read before it is written faults twice, and interrupts the other threads.
        strip.chunks_mut(panel.stride).for_each(|column| column[diagonal..].fill(0.0));
        for blocks in pattern.blocks_of(panel.tile).chunk_by(|a, b| a.input == b.input) {
            let other = blocks[0].input as usize;
            if (self.layout.positions[other] as usize) < position {
                continue;
            }
            for (column, j) in strip.chunks_mut(panel.stride).zip(columns.clone()) {
                let entries = &mut column[room.rows[other][1] as usize..];
                let output = [j / own.shape().1, j % own.shape().1];
                for (entry, input) in entries.iter_mut().zip(pattern.tiles[other].places()) {
                    *entry = packed.border_entry(blocks, output, input);
                }
            }
        }
        for (index, column) in strip.chunks_mut(panel.stride).enumerate() {
            let j = columns.start + index;
            let entry = &mut column[diagonal + j];
            *entry = damped(*entry, shifts, own.start as usize + j, ridge);
            for block in self.layout.blocks_at(position) {
                let len = pattern.tiles[block.tile as usize].len();
                let first = room.rows[block.tile as usize][0] as usize * columns.len();
                let sums = &room.sums[first + index * len.next_multiple_of(lanes)..][..len];
                let entries = column[block.row as usize..].iter_mut();
                entries.zip(sums).for_each(|(entry, sum)| *entry -= sum);
            }
        }
    }
}

/// A term's `order × len` part of B, and then a vector's worth of finite entries that mean nothing.
/// `start` is its row's.
#[inline(always)]
fn padded_cross<'a, S: Simd>(
    packed: &'a Packed,
    start: u32,
    term: Term,
    [order, len]: [usize; 2],
    spare: &'a mut Vec<f64>,
) -> Result<&'a [f64]> {
    let padded = order * len + S::F64_LANES;
    match packed.values.terms.get(term.values as usize..term.values as usize + padded) {
        Some(cross) if packed.pattern.lane == Lane::Framed => Ok(cross),
        _ => {
            refill(spare, padded)?;
            packed.write_cross(start, term, &mut spare[..order * len]);
            Ok(&spare[..padded])
        }
    }
}

/// Solves RRᵀZ = B for the first `width` columns of `cross`, whose lines are `stride` apart, and
/// for the rest of their last vector.
#[inline(always)]
fn solve<S: Simd>(
    simd: S,
    factor: &[f64],
    cross: &[f64],
    [order, stride, width]: [usize; 3],
    solved: &mut [f64],
) {
    let (lanes, z) = (S::F64_LANES, S::as_mut_simd_f64s(solved).0);
    let entry = |i: usize, j: usize| simd.splat_f64s(factor[triangle(i) + j]);
    for vector in 0..width.div_ceil(lanes) {
        let at = |line: usize| line * (STRIP / lanes) + vector;
        for i in 0..order {
            let mut rest = S::as_simd_f64s(&cross[i * stride + vector * lanes..][..lanes]).0[0];
            for j in 0..i {
                rest = simd.negate_mul_add_e_f64s(entry(i, j), z[at(j)], rest);
            }
            z[at(i)] = simd.mul_f64s(rest, entry(i, i));
        }
        for i in (0..order).rev() {
            let mut rest = z[at(i)];
            for j in (i + 1..order).rev() {
                rest = simd.negate_mul_add_e_f64s(entry(j, i), z[at(j)], rest);
            }
            z[at(i)] = simd.mul_f64s(rest, entry(i, i));
        }
    }
}

/// Adds BᵀZ to a padded block, for an `order × len` B from [`padded_cross`].
#[inline(always)]
fn add_product<S: Simd, const Q: usize>(
    simd: S,
    block: &mut [f64],
    cross: &[f64],
    solved: &[f64],
    [order, len, width]: [usize; 3],
) {
    let vectors = len.div_ceil(S::F64_LANES);
    let block = S::as_mut_simd_f64s(&mut block[..width * vectors * S::F64_LANES]).0;
    if Q != 0 && vectors == 1 {
        return add_tile::<S, Q, 1>(simd, block, cross, solved, [len, width, vectors, 0]);
    }
    by_lines!(order, |line, H| {
        let (cross, solved, mut first) = (&cross[line * len..], &solved[line * STRIP..], 0);
        while first + 3 <= vectors {
            add_tile::<S, H, 3>(simd, block, cross, solved, [len, width, vectors, first]);
            first += 3;
        }
        match vectors - first {
            2 => add_tile::<S, H, 2>(simd, block, cross, solved, [len, width, vectors, first]),
            1 => add_tile::<S, H, 1>(simd, block, cross, solved, [len, width, vectors, first]),
            _ => {}
        }
    });
}

/// The same for `H` lines of B, and `V` of each column's `vectors` from `first` on.
#[inline(always)]
fn add_tile<S: Simd, const H: usize, const V: usize>(
    simd: S,
    block: &mut [S::f64s],
    cross: &[f64],
    solved: &[f64],
    [len, width, vectors, first]: [usize; 4],
) {
    let cross = &cross[first * S::F64_LANES..][..H.saturating_sub(1) * len + V * S::F64_LANES];
    let (solved, mut lines) = (&solved[..H * STRIP], [[simd.splat_f64s(0.0); V]; H]);
    for (line, parts) in lines.iter_mut().enumerate() {
        for (index, part) in parts.iter_mut().enumerate() {
            // SAFETY: `cross` reaches to the last vector of the last line.
            *part = unsafe { load::<S>(cross.as_ptr().add(line * len + index * S::F64_LANES)) };
        }
    }
    for column in 0..width.min(STRIP) {
        let sums = &mut block[column * vectors + first..][..V];
        let mut totals = [simd.splat_f64s(0.0); V];
        totals.copy_from_slice(sums);
        for (line, parts) in lines.iter().enumerate() {
            let z = simd.splat_f64s(solved[line * STRIP + column]);
            for (total, &part) in totals.iter_mut().zip(parts) {
                *total = simd.mul_add_e_f64s(part, z, *total);
            }
        }
        sums.copy_from_slice(&totals);
    }
}
