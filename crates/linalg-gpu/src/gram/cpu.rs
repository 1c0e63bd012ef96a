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

pub(super) use cross::xt_diag_y;

use faer::{MatMut, MatRef};
use gramlin_core::Result;
use gramlin_device_runtime::internal::Threads;
use pulp::{Arch, Simd, WithSimd};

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
    Arch::new().dispatch(Job { threads, operands: Operands { x, shift, weights }, gram })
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
    fn rows(self, rows: std::ops::Range<usize>) -> Self {
        Self { x: self.x.subrows(rows.start, rows.len()), weights: &self.weights[rows], ..self }
    }

    #[inline(always)]
    fn shift_of(self, column: usize) -> f64 {
        self.shift.map_or(0.0, |shift| shift[column])
    }
}

struct Job<'a> {
    threads: &'a Threads,
    operands: Operands<'a>,
    gram: MatMut<'a, f64>,
}

impl WithSimd for Job<'_> {
    type Output = Result<()>;

    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { threads, operands, mut gram } = self;
        let route = match operands.x.shape() {
            (0, _) | (_, 0) => {
                gram.fill(0.0);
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
        route(simd, threads, operands, gram)
    }
}
