//! Passes over the rows.

use super::kernels::{combine, dot, prefetch_all};
use super::tasks::Pass;
use crate::memory::clear_for;
use crate::packed::{MAX_ROW_ORDER, Packed};
use crate::shaped::LINE;
use crate::{Result, small};
use gramlin_linalg_gpu::internal::prefetch;
use pulp::Simd;
use std::iter::once;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// How far on in L, in the weights and factors, and in the terms, the fetching runs.
const JACOBIANS_AHEAD: usize = 512;
const WEIGHTS_AHEAD: usize = 128;
const TERMS_AHEAD: usize = 32;

/// Factors each A, the damped D.
pub(super) struct Factor<'a> {
    pub packed: &'a Packed,
    pub shifts: &'a [f64],
    pub ridge: f64,
    /// The lowest of the caller's rows that failed.
    pub failed: &'a AtomicUsize,
}

impl Pass for Factor<'_> {
    fn start_of(&self, row: usize) -> usize {
        let Packed { pattern, values, .. } = self.packed;
        pattern.rows.get(row).map_or(values.row_blocks.len(), |row| row.block as usize)
    }

    #[inline(always)]
    fn run<S: Simd>(&self, _: S, rows: Range<usize>, factors: &mut [f64]) -> Result<()> {
        let first = self.start_of(rows.start);
        for row in &self.packed.pattern.rows[rows] {
            let block = &self.packed.values.row_blocks[row.block_range()];
            let factor = &mut factors[row.block as usize - first..];
            let shifts = self.shifts.get(row.range()).unwrap_or_default();
            // A constant order unrolls the factorization.
            let is_positive = match row.order {
                3 => small::factor_row(block, 3, shifts, self.ridge, factor),
                order => small::factor_row(block, order as usize, shifts, self.ridge, factor),
            };
            if !is_positive {
                self.failed.fetch_min(row.original as usize, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}

/// What a row writes, given z = −A⁻¹(g + Bx).
#[derive(Clone, Copy)]
pub(super) enum Message {
    /// z.
    Private,
    /// Lᵀz, of this length.
    Channels(usize),
    /// The diagonal of −LᵀA⁻¹L, of this length, whatever z is.
    Curvatures(usize),
}

/// Solves each row of the sparse lane for its private unknown. An absent x or gradient is 0.
pub(super) struct Eliminate<'a> {
    pub packed: &'a Packed,
    pub factors: &'a [f64],
    pub x: Option<&'a [f64]>,
    pub gradient: Option<&'a [f64]>,
    pub message: Message,
}

impl Pass for Eliminate<'_> {
    fn start_of(&self, row: usize) -> usize {
        match self.message {
            Message::Private => self.packed.pattern.private_start(row),
            Message::Channels(channels) | Message::Curvatures(channels) => row * channels,
        }
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, rows: Range<usize>, messages: &mut [f64]) -> Result<()> {
        let Packed { pattern, values, .. } = self.packed;
        let channels = pattern.lane.channels();
        let (first, mut private, mut spare) =
            (self.start_of(rows.start), [0.0; MAX_ROW_ORDER], Vec::new());
        for index in rows {
            let row = pattern.rows[index];
            let message =
                &mut messages[self.start_of(index) - first..self.start_of(index + 1) - first];
            let (z, factor) =
                (&mut private[..row.order as usize], &self.factors[row.block_range()]);
            let jacobian = &values.jacobians[row.start as usize * channels..][..z.len() * channels];
            if let Message::Curvatures(_) = self.message {
                curvatures(factor, jacobian, &mut spare, message)?;
                continue;
            }
            match self.gradient {
                Some(gradient) => z.copy_from_slice(&gradient[row.range()]),
                None => z.fill(0.0),
            }
            if let Some(x) = self.x {
                let mixed = if let Message::Private = self.message {
                    clear_for(&mut spare, channels)?;
                    spare.resize(channels, 0.0);
                    &mut spare[..]
                } else {
                    &mut *message
                };
                self.mix(simd, index, x, jacobian.as_ptr().wrapping_add(JACOBIANS_AHEAD), mixed);
                for (line, z) in z.iter_mut().enumerate() {
                    *z += dot(simd, mixed, &jacobian[line * channels..]);
                }
            }
            prefetch(factor.as_ptr().wrapping_add(WEIGHTS_AHEAD));
            prefetch(factor.as_ptr().wrapping_add(WEIGHTS_AHEAD + LINE));
            small::solve_any(factor, z);
            z.iter_mut().for_each(|z| *z = -*z);
            match self.message {
                Message::Private => message.copy_from_slice(z),
                _ => combine(simd, message, once((&*z, jacobian)), jacobian.as_ptr()),
            }
        }
        Ok(())
    }
}

impl Eliminate<'_> {
    /// Sets `mixed` to Σ ψ_μ x_μ.
    #[inline(always)]
    fn mix<S: Simd>(&self, simd: S, row: usize, x: &[f64], ahead: *const f64, mixed: &mut [f64]) {
        let Packed { pattern, values, .. } = self.packed;
        let terms = pattern.terms_of(row);
        prefetch(terms.as_ptr().wrapping_add(TERMS_AHEAD));
        let parts = terms.iter().map(|term| {
            let tile = pattern.tiles[term.tile as usize];
            (
                &values.terms[term.values as usize..][..tile.basis as usize],
                &x[tile.start as usize..],
            )
        });
        if let [first, .., last] = terms {
            let later =
                first.values as usize + WEIGHTS_AHEAD..last.values as usize + WEIGHTS_AHEAD + 1;
            prefetch_all(values.terms.get(later).unwrap_or_default());
        }
        combine(simd, mixed, parts, ahead);
    }
}

#[inline(always)]
fn curvatures(
    factor: &[f64],
    jacobian: &[f64],
    whitened: &mut Vec<f64>,
    message: &mut [f64],
) -> Result<()> {
    let channels = message.len().max(1);
    clear_for(whitened, jacobian.len())?;
    whitened.extend_from_slice(jacobian);
    small::whiten(factor, jacobian.len() / channels, whitened);
    message.fill(0.0);
    for line in whitened.chunks(channels) {
        message.iter_mut().zip(line).for_each(|(sum, entry)| *sum -= entry * entry);
    }
    Ok(())
}
