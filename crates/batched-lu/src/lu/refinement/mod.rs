//! One step of iterative refinement: x += A⁻¹(b − Ax), in the type's own precision.
//!
//! Partial pivoting can lose a row that is small beside the others. One step makes the backward
//! error small in each row (Skeel, 1980). Both twins take a batch in pieces, keep a copy of each
//! piece's matrices and right-hand sides, and use the plain tasks for the rest.

pub(super) mod cpu;
pub(super) mod gpu;

use super::settings::Task;
use crate::job::{Array, Job, RightHandSides};
use crate::simd::Float;
use gramlin_core::Layout;

/// Takes Ax from `b`, for a packed A. The kernel does the same, step for step.
#[inline(always)]
pub(super) fn residual<F: Float>(layout: Layout, a: &[F], x: impl Fn(usize) -> F, b: &mut [F]) {
    for (outer, line) in a.chunks_exact(b.len().max(1)).enumerate() {
        if layout == Layout::ColMajor {
            let x = x(outer);
            for (rest, &entry) in b.iter_mut().zip(line) {
                *rest = rest.sub_product(entry, x);
            }
        } else {
            for (j, &entry) in line.iter().enumerate() {
                b[outer] = b[outer].sub_product(entry, x(j));
            }
        }
    }
}

/// A correction that is not finite, as after a residual that overflowed, leaves x as it was.
#[inline(always)]
pub(super) fn corrected<F: Float>(x: F, correction: F) -> F {
    Some(x + correction).filter(|sum| sum.is_finite()).unwrap_or(x)
}

/// One piece of a batch, as its steps take it.
struct Piece<T> {
    /// The factorization and the first solve.
    first: Job<T>,
    /// The matrices that the first step does not overwrite.
    originals: Array<T>,
    /// The solve for the corrections, in place of the residuals.
    second: Job<T>,
}

impl<T: Copy> Piece<T> {
    /// The scratch has packed copies of the job's matrices and right-hand sides, and room for pivots.
    fn new(task: Task, job: &Job<T>, matrices: *mut T, pivots: *mut i32, rhs: *mut T) -> Self {
        let copy = Array::packed(matrices, job.order * job.order);
        let (first, originals) = match task {
            Task::SolveOnce => (
                Job { matrices: copy, pivots: Array::packed(pivots, job.order), ..*job },
                job.matrices,
            ),
            _ => (*job, copy),
        };
        let residuals = Array::packed(rhs, job.order * job.rhs_count);
        let second = Job { rhs: RightHandSides::Given(residuals), solutions: residuals, ..first };
        Self { first, originals, second }
    }
}

/// How many systems' copies fit in `bytes`: at least one, and at most all.
fn piece_len<T>(job: &Job<T>, bytes: usize) -> usize {
    let each = (job.order + job.rhs_count + 1).saturating_mul(job.order * size_of::<T>());
    (bytes / each).clamp(1, job.systems)
}
