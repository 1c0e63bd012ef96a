//! Refinement on the CPU, in pieces that stay in the cache.

use super::{Piece, corrected, piece_len, residual};
use crate::float::is_f64;
use crate::job::{Array, Job};
use crate::lu::cpu;
use crate::lu::settings::{Settings, Task};
use crate::simd::{Float, Kernel, Lanes, Level, MAX_LANES, in_tasks};
use gramlin_core::internal::zeroed_vec;
use gramlin_core::{Layout, Result, Scalar};
use gramlin_device_runtime::internal::Threads;

const PIECE_BYTES: usize = 128 << 10;

type Refine<T> =
    unsafe fn(&Threads, &Settings<T>, Task, &Job<T>, Array<T>) -> Result<Vec<(usize, u32)>>;

// Through statics, it is compiled here once and not in each crate that calls it.
static REFINE_F32: Refine<f32> = refine;
static REFINE_F64: Refine<f64> = refine;

/// # Safety
/// As for [`cpu::run`]. The task must factor, and `b` be the job's right-hand sides.
pub(in crate::lu) unsafe fn run<T: Scalar>(
    threads: &Threads,
    settings: &Settings<T>,
    task: Task,
    job: &Job<T>,
    b: Array<T>,
) -> Result<Vec<(usize, u32)>> {
    // SAFETY: the caller's promises are passed on.
    unsafe {
        if is_f64::<T>() {
            REFINE_F64(threads, &settings.cast(), task, &job.cast(), b.cast())
        } else {
            REFINE_F32(threads, &settings.cast(), task, &job.cast(), b.cast())
        }
    }
}

/// # Safety
/// As for [`run`].
unsafe fn refine<T: Float>(
    threads: &Threads,
    settings: &Settings<T>,
    task: Task,
    job: &Job<T>,
    b: Array<T>,
) -> Result<Vec<(usize, u32)>> {
    let Job { order, systems, rhs_count, .. } = *job;
    let (elements, len, alone) = (order * order, order * rhs_count, &Threads::new(Some(1))?);
    let most = piece_len(job, PIECE_BYTES);
    let most = if most > MAX_LANES { most / MAX_LANES * MAX_LANES } else { most };
    // Each task reads the right-hand sides through a job, which threads may share.
    let given = &Job { solutions: b, ..*job };
    let work_each = elements.saturating_mul(3 * rhs_count + 16 + order / 3);
    in_tasks(threads, systems, work_each, |systems, failures| {
        let (mut matrices, mut rhs) =
            (zeroed_vec::<T>(most * elements)?, zeroed_vec::<T>(most * len)?);
        let (mut pivots, mut spare) =
            (zeroed_vec::<i32>(most * order)?, zeroed_vec::<T>(elements)?);
        for first in systems.clone().step_by(most) {
            let part = first..systems.end.min(first + most);
            let (job, b) = (job.part(part.clone()), given.part(part).solutions);
            // SAFETY: the job is valid, no other task has these systems, and the scratch holds them.
            unsafe {
                for system in (0..job.systems).filter(|&system| job.is_active(system)) {
                    job.matrices.read(system, &mut matrices[system * elements..][..elements]);
                    b.read(system, &mut rhs[system * len..][..len]);
                }
                let piece = Piece::new(
                    task,
                    &job,
                    matrices.as_mut_ptr(),
                    pivots.as_mut_ptr(),
                    rhs.as_mut_ptr(),
                );
                for (system, code) in cpu::run(alone, settings, Task::Factorize, &piece.first)? {
                    failures.push(first + system, code)?;
                }
                let layout = settings.layout;
                Level::best().dispatch_one_lane(Residuals {
                    layout,
                    piece: &piece,
                    spare: &mut spare,
                });
                cpu::run(alone, settings, Task::Substitute, &piece.second)?;
                for system in (0..job.systems).filter(|&system| job.is_active(system)) {
                    for (element, &correction) in rhs[system * len..][..len].iter().enumerate() {
                        let x = job.solutions.at(system, element);
                        *x = corrected(*x, correction);
                    }
                }
            }
        }
        Ok(())
    })
}

/// Turns the piece's copies of b into residuals. It is only made of a valid piece that is solved.
struct Residuals<'a, T> {
    layout: Layout,
    piece: &'a Piece<T>,
    /// Room for one matrix.
    spare: &'a mut [T],
}

impl<T: Float> Kernel<T> for Residuals<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Scalar = T>>(self, _: L) {
        let Piece { first: job, originals, second } = self.piece;
        for system in (0..job.systems).filter(|&system| job.is_active(system)) {
            // SAFETY: the piece is valid, and its residuals are packed scratch.
            unsafe {
                originals.read(system, self.spare);
                for first in (0..job.rhs_count).map(|rhs| rhs * job.order) {
                    let b = std::slice::from_raw_parts_mut(
                        second.solutions.at(system, first),
                        job.order,
                    );
                    residual(self.layout, self.spare, |j| *job.solutions.at(system, first + j), b);
                }
            }
        }
    }
}
