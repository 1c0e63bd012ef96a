//! Xᵀ diag(w) Y on the CPU, from the Gram's panels and micro-kernel.
//!
//! Each chunk of rows sums into its own rectangle of cells, stored row by row. A block of Y is
//! packed and stays in the second-level cache; X is packed and weighted a group at a time.

use super::assemble::{store_cells, sum_chunks};
use super::blocked::{BLOCK_PANELS, PANEL_LEN};
use super::micro_kernel::{Cell, GROUP, PanelRow, multiply_group, panel_rows};
use super::pack::{pack, with_buffer};
use super::plan::Work;
use super::{Operands, with_panels};
use crate::design::OnHost;
use crate::simd::{Lookahead, pieces, vectorize};
use faer::{MatMut, MatRef};
use gramlin_core::Result;
use gramlin_core::internal::{checked_size, zeroed_vec};
use gramlin_device_runtime::internal::Threads;
use pulp::{Arch, Simd, WithSimd};
use std::ops::Range;

/// The panels of X that are prefetched together.
const STRIP_PANELS: usize = 16 * GROUP;

/// Overwrites `product` with Xᵀ diag(weights) Y, each less its shift.
///
/// The caller has checked the shapes, and checks that the result is finite.
pub(crate) fn xt_diag_y(
    threads: &Threads,
    x: OnHost,
    weights: &[f64],
    y: OnHost,
    product: MatMut<'_, f64>,
) -> Result<()> {
    let x = Operands { x: x.x, shift: x.shift, weights };
    let y = Operands { x: y.x, shift: y.shift, weights };
    Arch::new().dispatch(Job { threads, x, y, product })
}

pub(super) struct Job<'a> {
    pub threads: &'a Threads,
    pub x: Operands<'a>,
    pub y: Operands<'a>,
    pub product: MatMut<'a, f64>,
}

impl WithSimd for Job<'_> {
    type Output = Result<()>;

    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { threads, x, y, mut product } = self;
        if x.weights.is_empty() || product.nrows().min(product.ncols()) == 0 {
            product.fill(0.0);
            return Ok(());
        }
        // The wider matrix fills the micro-kernel's groups, and can be cut into more bands.
        let route = with_panels!(multiply, S);
        if x.x.ncols() >= y.x.ncols() {
            route(simd, threads, x, y, product)
        } else {
            route(simd, threads, y, x, product.transpose_mut())
        }
    }
}

fn multiply<S: Simd, const V: usize, const W: usize>(
    simd: S,
    threads: &Threads,
    x: Operands<'_>,
    y: Operands<'_>,
    product: MatMut<'_, f64>,
) -> Result<()> {
    let (n, (p, q)) = (x.weights.len(), product.shape());
    let (down, across, work) = (p.div_ceil(W), q.div_ceil(W), Work::cross(n, p, q));
    let chunks = pieces(0..n, work.chunk_rows());
    let band_len = down.div_ceil(work.band_count(|| threads.count())).next_multiple_of(GROUP);
    let len = checked_size("the product's partial sums", chunks.len() * W * W, down * across)?;
    let mut partial_sums = zeroed_vec(len)?;

    let mut tasks = Vec::new();
    let cells = panel_rows::<S, V>(&mut partial_sums).as_chunks_mut().0;
    for (rows, cells) in chunks.zip(cells.chunks_mut(down * across)) {
        let (x, y) = (x.rows(rows.clone()), y.rows(rows));
        let bands = pieces(0..down, band_len).zip(cells.chunks_mut(band_len * across));
        tasks.extend(bands.map(|(band, cells)| Task::<S, V, W> { simd, x, y, band, cells }));
    }
    threads.try_for_each(tasks.into_iter(), Task::run)?;
    let cells: &[[[f64; W]; W]] = partial_sums.as_chunks().0.as_chunks().0;
    let total = |row, column| sum_chunks(cells, row * across + column, down * across);
    store_cells(threads, cells.len(), product, total);
    Ok(())
}

/// One chunk's share of one band of the product.
struct Task<'a, S: Simd, const V: usize, const W: usize> {
    simd: S,
    x: Operands<'a>,
    y: Operands<'a>,
    /// The rows of cells, which are also the panels of X.
    band: Range<usize>,
    cells: &'a mut [Cell<S, V, W>],
}

/// Some rows of a chunk, and the panels of X and of Y to multiply over them.
struct Step {
    rows: Range<usize>,
    weighted: Range<usize>,
    plain: Range<usize>,
    /// Otherwise the step before has left these panels of Y packed.
    packs_plain: bool,
}

impl<'a, S: Simd, const V: usize, const W: usize> Task<'a, S, V, W> {
    fn run(mut self) -> Result<()> {
        let (depth, across) =
            (self.x.weights.len().min(PANEL_LEN / W), self.y.x.ncols().div_ceil(W));
        with_buffer((GROUP + across.min(BLOCK_PANELS)) * depth * W, |buffer| {
            let (group, block) = panel_rows::<S, V>(buffer).split_at_mut(GROUP * depth);
            let mut steps =
                steps(self.x.weights.len(), depth, self.band.clone(), across).peekable();
            while let Some(step) = steps.next() {
                let ahead = self.ahead(&step, steps.peek());
                vectorize(
                    self.simd,
                    #[inline(always)]
                    || self.add_step(&step, group, block, ahead),
                );
            }
        })
    }

    #[inline(always)]
    fn add_step(
        &mut self,
        step: &Step,
        group: &mut [PanelRow<S, V>],
        block: &mut [PanelRow<S, V>],
        mut ahead: Ahead,
    ) {
        let (simd, depth, across) = (self.simd, step.rows.len(), self.y.x.ncols().div_ceil(W));
        let (x, y) = (self.x.rows(step.rows.clone()), self.y.rows(step.rows.clone()));
        if step.packs_plain {
            for (panel, packed) in step.plain.clone().zip(block.chunks_exact_mut(depth)) {
                pack::<S, V, W>(simd, y, panel, Some(packed), None, ahead.pass());
            }
        }
        for panels in groups(step.weighted.clone()) {
            let group = &mut group[..panels.len() * depth];
            for (panel, packed) in panels.clone().zip(group.chunks_exact_mut(depth)) {
                pack::<S, V, W>(simd, x, panel, None, Some(packed), ahead.pass());
            }
            let (first, count) = (panels.start - self.band.start, panels.len());
            for (column, plain) in step.plain.clone().zip(block.chunks_exact(depth)) {
                let at = |panel| (first + panel) * across + column;
                multiply_group::<S, V, W>(simd, count, group, plain, self.cells, at, ahead.pass());
            }
        }
    }

    /// Spreads what the `next` step reads over the passes that `step` makes down its rows.
    fn ahead(&self, step: &Step, next: Option<&Step>) -> Ahead {
        let block = |matrix: MatRef<'a, f64>, rows: &Range<usize>, panels: &Range<usize>| {
            matrix.get(rows.clone(), panels.start * W..matrix.ncols().min(panels.end * W))
        };
        let nothing = self.x.x.get(..0, ..0);
        let x = next.map_or(nothing, |next| block(self.x.x, &next.rows, &next.weighted));
        let next = next.filter(|next| next.packs_plain);
        let y = next.map_or(nothing, |next| block(self.y.x, &next.rows, &next.plain));

        let plain_passes = step.weighted.len().div_ceil(GROUP) + usize::from(step.packs_plain);
        let passes = step.weighted.len() + plain_passes * step.plain.len();
        let y_passes =
            (passes * y.ncols()).div_ceil((x.ncols() + y.ncols()).max(1)).min(passes - 1);
        let over = |block, passes: usize| Lookahead::new(block, passes * step.rows.len());
        Ahead { y: over(y, y_passes), x: over(x, passes - y_passes), y_passes }
    }
}

/// Prefetches a block of Y during the first passes of a step, and a block of X during the others.
struct Ahead {
    y: Lookahead,
    x: Lookahead,
    y_passes: usize,
}

impl Ahead {
    #[inline(always)]
    fn pass(&mut self) -> &mut Lookahead {
        if self.y_passes == 0 {
            return &mut self.x;
        }
        self.y_passes -= 1;
        &mut self.y
    }
}

/// Whole groups, but a last four panels go as two and two: one alone has too few sums to hide the
/// latency of its multiply-adds.
#[inline(always)]
fn groups(mut panels: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let len = if panels.len() == GROUP + 1 { 2 } else { panels.len().min(GROUP) };
        panels.start += len;
        (len > 0).then(|| panels.start - len..panels.start)
    })
}

/// Each block of Y's `across` panels meets every strip of the band.
fn steps(
    rows: usize,
    depth: usize,
    band: Range<usize>,
    across: usize,
) -> impl Iterator<Item = Step> {
    let blocks = pieces(0..rows, depth).flat_map(move |rows| {
        pieces(0..across, BLOCK_PANELS).map(move |plain| (rows.clone(), plain))
    });
    blocks.flat_map(move |(rows, plain)| {
        pieces(band.clone(), STRIP_PANELS).enumerate().map(move |(index, weighted)| Step {
            rows: rows.clone(),
            weighted,
            plain: plain.clone(),
            packs_plain: index == 0,
        })
    })
}

#[cfg(test)]
mod tests;
