//! One system at a time, with its rows in the lanes. The order is at least [`MAX_LANES`].

mod factor;
mod noise;
mod room;
mod rows;
mod substitute;
mod update;

use super::Work;
use super::outcome::{Report, diagonal_code};
use super::square::Square;
use crate::job::{Array, MAX_ORDER, code};
use crate::lu::settings::Task;
use crate::simd::{CACHE_LINE, Float, Kernel, Lanes, Level, MAX_LANES};
use gramlin_core::Result;
use gramlin_core::internal::zeroed_vec;
use room::{MAX_STACK_ORDER, Room, with_room};
use std::mem::MaybeUninit;
use std::ops::Range;
use substitute::Factors;

/// Enough for an `f64` system of order 121. Beside larger ones an allocation is lost in the noise.
const STACK_BYTES: usize = 124 << 10;

/// Factors each matrix in an aligned and padded copy.
///
/// # Safety
/// The job must be valid, and these systems this thread's.
#[inline(never)]
pub(super) unsafe fn run<T: Float>(
    level: Level,
    work: &Work<T>,
    systems: Range<usize>,
    report: Report,
) -> Result<()> {
    let (job, line) = (&work.job, CACHE_LINE / size_of::<T>());
    let height = job.order.next_multiple_of(MAX_LANES * size_of::<f32>() / size_of::<T>());
    // Columns a large power of two apart would fight over the same cache sets.
    let column_stride = if height.is_multiple_of(4 * line) { height + line } else { height };
    let len = column_stride * job.order + line;
    let mut on_stack = MaybeUninit::<[u64; STACK_BYTES / 8]>::uninit();
    let needs_heap = work.task != Task::Substitute && len * size_of::<T>() > STACK_BYTES;
    let mut on_heap = zeroed_vec::<T>(if needs_heap { len } else { 0 })?;
    let start = if needs_heap { on_heap.as_mut_ptr() } else { on_stack.as_mut_ptr().cast() };
    let start = start.wrapping_byte_add(start.addr().wrapping_neg() % CACHE_LINE);
    let copy = Square { start, order: job.order, column_stride };

    with_room(job.order, |room| {
        for system in systems {
            // SAFETY: a mask has a byte for each system.
            if job.active.is_null() || unsafe { *job.active.add(system) } != 0 {
                match level.dispatch(Within { work, system, matrix: copy, height, room }) {
                    code::SOLVED => {}
                    code => report(system, code)?,
                }
            }
        }
        Ok(())
    })
}

/// Factors the first system's matrix where it is, and returns its code.
///
/// # Safety
/// The job must be valid, its matrix packed, and the task not [`Task::SolveOnce`].
#[inline(never)]
pub(super) unsafe fn run_in_place<T: Float>(level: Level, work: &Work<T>) -> Result<u32> {
    let order = work.job.order;
    let matrix = Square { start: work.job.matrices.address, order, column_stride: order };
    with_room(order, |room| {
        Ok(level.dispatch(Within { work, system: 0, matrix, height: order, room }))
    })
}

struct Within<'a, 'r, T> {
    work: &'a Work<T>,
    system: usize,
    /// Where to factor: the matrix itself, or room for a copy.
    matrix: Square<T>,
    /// The order, plus any rows of padding.
    height: usize,
    room: &'a mut Room<'r, T>,
}

impl<T: Float> Kernel<T> for Within<'_, '_, T> {
    type Output = u32;

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, lanes: L) -> u32 {
        let Self { work, system, matrix, height, room: Room { rows, exchanges, vectors } } = self;
        let (order, matrices) = (work.job.order, work.job.matrices);
        let rows = &mut rows[..order];
        let original = Array { address: matrices.at(system, 0), ..matrices };
        let in_place = original.address == matrix.start;
        // SAFETY: the job is valid, `matrix` has `height` rows, and `rows` is a permutation.
        unsafe {
            let factors = if work.task == Task::Substitute {
                let found = |position: usize, row| rows[position] = row as u16;
                let is_permutation = if order <= MAX_STACK_ORDER {
                    work.read_pivots::<{ MAX_STACK_ORDER / 64 }>(system, order, found)
                } else {
                    work.read_pivots::<{ MAX_ORDER.div_ceil(64) }>(system, order, found)
                };
                if !is_permutation {
                    return work.settle(system, code::INVALID_PIVOTS);
                }
                let (start, row_stride) = (original.address, original.element_stride);
                let (column_stride, logical) = (order * row_stride, work.is_logical());
                Factors { start, row_stride, column_stride, rows, logical }
            } else {
                if !in_place {
                    copy_in(original, matrix, height);
                }
                // Only a batch has a next system, and only a batch is copied.
                let next = (!in_place).then_some((matrices, system + 1));
                factor::factor(lanes, &work.settings, matrix, height, exchanges, rows, next);
                if work.settings.refuse_noise_pivots {
                    noise::zero_noise_pivots(lanes, &work.settings, matrix, height);
                }
                let Square { start, column_stride, .. } = matrix;
                Factors { start, row_stride: 1, column_stride, rows, logical: false }
            };
            let code = diagonal_code(factors.diagonal(), work.settings.singular_floor);
            let solved = code == code::SOLVED && factors.solve(lanes, work, system, *vectors);
            if work.task == Task::Factorize {
                for (position, &row) in rows.iter().enumerate() {
                    work.write_pivot(system, position, row.into());
                }
                if work.is_logical() {
                    restore_rows(matrix, rows, vectors[0]);
                }
                if !in_place {
                    copy_out(matrix, original);
                }
            }
            if solved { code::SOLVED } else { work.settle(system, code) }
        }
    }
}

/// # Safety
/// `from` must begin at a matrix of this order, and `to` have room for `height` rows.
#[inline(always)]
unsafe fn copy_in<T: Float>(from: Array<T>, to: Square<T>, height: usize) {
    for j in 0..to.order {
        // SAFETY: the caller vouches for both.
        unsafe {
            to.at(height - MAX_LANES, j).write_bytes(0, MAX_LANES);
            copy(from.at(0, j * to.order), from.element_stride, to.at(0, j), 1, to.order);
        }
    }
}

/// # Safety
/// `to` must begin at a matrix of this order.
#[inline(always)]
unsafe fn copy_out<T: Float>(from: Square<T>, to: Array<T>) {
    let order = from.order;
    for j in 0..order {
        // SAFETY: the caller vouches for both.
        unsafe { copy(from.at(0, j), 1, to.at(0, j * order), to.element_stride, order) };
    }
}

/// # Safety
/// Both must have `len` entries at their strides, and share none.
#[inline(always)]
unsafe fn copy<T: Copy>(
    from: *const T,
    from_stride: usize,
    to: *mut T,
    to_stride: usize,
    len: usize,
) {
    // SAFETY: the caller vouches for both.
    unsafe {
        if from_stride == 1 && to_stride == 1 {
            to.copy_from_nonoverlapping(from, len);
        } else {
            (0..len).for_each(|i| *to.add(i * to_stride) = *from.add(i * from_stride));
        }
    }
}

/// Moves each row back to where it came from.
///
/// # Safety
/// `rows` must be a permutation of the matrix's rows, and `column` room for as many entries.
unsafe fn restore_rows<T: Copy>(matrix: Square<T>, rows: &[u16], column: *mut T) {
    for j in 0..matrix.order {
        // SAFETY: every index is below the order, which fits the buffer.
        unsafe {
            column.copy_from_nonoverlapping(matrix.at(0, j), matrix.order);
            for (position, &row) in rows.iter().enumerate() {
                *matrix.at(row.into(), j) = *column.add(position);
            }
        }
    }
}
