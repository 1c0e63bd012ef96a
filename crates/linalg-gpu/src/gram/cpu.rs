//! The Gram on the CPU.
//!
//! The rows are cut into chunks by the shape alone. Each chunk is summed in a fixed order, and the
//! chunks are then added in order, so the bits depend neither on the threads nor on X's strides.

#![allow(clippy::needless_range_loop, reason = "constant trip counts keep arrays in registers")]

mod assemble;
mod blocked;
mod cross;
mod micro_kernel;
mod narrow;
mod pack;
mod plan;
#[cfg(test)]
mod tests;

pub(crate) use cross::xt_diag_y;
pub(crate) use plan::triangle;

use crate::design::OnHost;
use faer::{MatMut, MatRef};
use gramlin_core::Result;
use gramlin_device_runtime::internal::Threads;
use pulp::{Arch, Simd, WithSimd};
use std::ops::Range;

/// Overwrites `gram` with (X − 1·shiftᵀ)ᵀ diag(weights) (X − 1·shiftᵀ), exactly symmetric.
///
/// The caller has checked the shapes, and checks that the result is finite.
pub fn gram(
    threads: &Threads,
    x: MatRef<'_, f64>,
    shift: Option<&[f64]>,
    weights: &[f64],
    gram: MatMut<'_, f64>,
) -> Result<()> {
    let mut of_chunk = |rows: Range<usize>, _| Ok(&weights[rows]);
    weighed_gram(threads, OnHost { x, shift }, &mut of_chunk, gram).map(drop)
}

/// Gives a task the weights of its rows, a block at a time, just before they are multiplied.
pub(crate) trait Weigher: Send {
    /// The rows count from the chunk's first. They are the last call's again, or those after them.
    fn weigh(&mut self, rows: Range<usize>) -> &[f64];
}

impl Weigher for &[f64] {
    fn weigh(&mut self, rows: Range<usize>) -> &[f64] {
        &self[rows]
    }
}

/// [`gram`] with weights that are made on the way. `of_chunk` is called for each task in the order of
/// the rows, and hears whether the task is the first for them. Those tasks' weighers are returned.
pub(crate) fn weighed_gram<T: Weigher>(
    threads: &Threads,
    x: OnHost,
    of_chunk: &mut dyn FnMut(Range<usize>, bool) -> Result<T>,
    gram: MatMut<'_, f64>,
) -> Result<Vec<T>> {
    let plan = Arch::new().dispatch(Planning { threads, shape: x.x.shape() });
    let tasks = plan.tasks().map(|(rows, band)| of_chunk(rows, band == 0));
    let mut weighers = tasks.collect::<Result<Vec<T>>>()?;
    let lent = weighers.iter_mut().map(|weigher| weigher as &mut dyn Weigher).collect();
    Arch::new().dispatch(Job { threads, x, plan: &plan, weighers: lent, gram })?;
    Ok(weighers.into_iter().step_by(plan.bands.len()).collect())
}

/// The instance of `$route` whose panels suit the instruction set `$simd`.
///
/// The micro-kernel keeps 3·V·W vectors of sums: 24 of the 32 registers of AVX-512 and NEON, and 12
/// of the 16 of AVX2 and scalar code.
macro_rules! with_panels {
    ($($route:ident)::+, $simd:ty) => {
        match () {
            _ if const { <$simd>::F64_LANES == 8 } => $($route)::+::<$simd, 1, 8>,
            _ if const { <$simd>::F64_LANES == 4 } => $($route)::+::<$simd, 1, 4>,
            _ if const { <$simd>::F64_LANES == 2 } => $($route)::+::<$simd, 2, 4>,
            _ => $($route)::+::<$simd, 2, 2>,
        }
    };
}
use with_panels;

#[derive(Clone, Copy)]
struct Operands<'a> {
    x: MatRef<'a, f64>,
    shift: Option<&'a [f64]>,
    weights: &'a [f64],
}

impl Operands<'_> {
    #[inline(always)]
    fn rows(self, rows: Range<usize>) -> Self {
        Self { x: self.x.subrows(rows.start, rows.len()), weights: &self.weights[rows], ..self }
    }

    #[inline(always)]
    fn shift_of(self, column: usize) -> f64 {
        self.shift.map_or(0.0, |shift| shift[column])
    }
}

/// The tasks of a Gram: each chunk of rows, with each band of the triangle's panels.
struct Plan {
    chunks: Vec<Range<usize>>,
    bands: Vec<Range<usize>>,
}

impl Plan {
    fn tasks(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        self.chunks.iter().flat_map(|rows| (0..self.bands.len()).map(|band| (rows.clone(), band)))
    }
}

struct Planning<'a> {
    threads: &'a Threads,
    shape: (usize, usize),
}

impl WithSimd for Planning<'_> {
    type Output = Plan;

    fn with_simd<S: Simd>(self, _: S) -> Plan {
        let Self { threads, shape: (n, p) } = self;
        if n == 0 || p == 0 {
            return Plan { chunks: Vec::new(), bands: Vec::from_iter(Some(0..0)) };
        }
        let (work, panels) = (plan::Work::gram(n, p), with_panels!(blocked::panel_count, S)(p));
        let bands = if p > narrow::MOST_COLUMNS { work.band_count(|| threads.count()) } else { 1 };
        Plan {
            chunks: crate::simd::pieces(0..n, work.chunk_rows()).collect(),
            bands: plan::bands(panels, bands).collect(),
        }
    }
}

struct Job<'a> {
    threads: &'a Threads,
    x: OnHost<'a>,
    plan: &'a Plan,
    /// One for each of the plan's tasks.
    weighers: Vec<&'a mut dyn Weigher>,
    gram: MatMut<'a, f64>,
}

impl WithSimd for Job<'_> {
    type Output = Result<()>;

    fn with_simd<S: Simd>(mut self, simd: S) -> Result<()> {
        let route = match self.x.x.shape() {
            (0, _) | (_, 0) => {
                self.gram.fill(0.0);
                return Ok(());
            }
            (_, 1) => narrow::gram::<S, 1>,
            (_, 2) => narrow::gram::<S, 2>,
            (_, 3) => narrow::gram::<S, 3>,
            (_, 4) => narrow::gram::<S, 4>,
            (_, 5) => narrow::gram::<S, 5>,
            (_, 6) => narrow::gram::<S, 6>,
            (_, 7) => narrow::gram::<S, 7>,
            (_, 8) => narrow::gram::<S, 8>,
            _ => with_panels!(blocked::gram, S),
        };
        route(simd, self)
    }
}
