//! Refinement on the device, in pieces that bound its scratch.

use super::{Piece, piece_len};
use crate::batch::{launch_over, pack_on_device};
use crate::job::{Array, Job};
use crate::lu::gpu::{self, ACCURACY};
use crate::lu::settings::{Settings, Task};
use gramlin_core::{Layout, Result, Scalar};
use gramlin_device_runtime::internal::{Call, DeviceSlice};

const MAX_PIECE_BYTES: usize = 256 << 20;
/// Under a memory limit, the copies take this part of it.
const LIMIT_SHARE: usize = 8;

/// # Safety
/// As for [`gpu::run`]. The task must factor, and `b` be the job's right-hand sides.
pub(in crate::lu) unsafe fn run<T: Scalar>(
    call: &Call,
    settings: &Settings<T>,
    (task, job, b): (Task, &Job<T>, Array<T>),
    codes: &mut DeviceSlice<u32>,
    any_failed: &mut DeviceSlice<u32>,
) -> Result<()> {
    let (order, elements, len) = (job.order, job.order * job.order, job.order * job.rhs_count);
    let most = piece_len(job, MAX_PIECE_BYTES.min(call.gpu().memory_limit() / LIMIT_SHARE));
    let (mut matrices, mut rhs) =
        (call.scratch::<T>(most * elements)?, call.scratch::<T>(most * len)?);
    let (mut pivots, mut unread) =
        (call.scratch::<i32>(most * order)?, call.scratch::<u32>(most + 1)?);
    let (matrices, rhs) = (matrices.slice_mut().as_mut_ptr(), rhs.slice_mut().as_mut_ptr());
    for first in (0..job.systems).step_by(most) {
        let part = first..job.systems.min(first + most);
        let (job, systems) = (job.part(part.clone()), part.len());
        let piece = Piece::new(task, &job, matrices, pivots.slice_mut().as_mut_ptr(), rhs);
        let (active, x) = (job.active.addr(), job.solutions.words());
        let is_row_major = u32::from(settings.layout == Layout::RowMajor);
        let residual = (
            rhs.addr(),
            piece.originals.words(),
            x,
            active,
            systems,
            len,
            order as u32,
            is_row_major,
        );
        let [unread_codes, unread_flag] = unread.slice_mut().split_mut([systems, 1]);
        // SAFETY: the job is valid, the scratch holds its systems, and the arguments are the kernels'.
        unsafe {
            pack_on_device(call, matrices, job.matrices, elements, systems)?;
            pack_on_device(call, rhs, b.starting_at(first), len, systems)?;
            gpu::run(
                call,
                settings,
                Task::Factorize,
                &piece.first,
                codes.range_mut(part),
                any_failed,
            )?;
            launch_over::<T>(
                call,
                &ACCURACY,
                ["residual_f32", "residual_f64"],
                systems * len,
                residual,
            )?;
            gpu::run(call, settings, Task::Substitute, &piece.second, unread_codes, unread_flag)?;
            let arguments = (x, rhs.addr(), active, systems, len);
            launch_over::<T>(
                call,
                &ACCURACY,
                ["correct_f32", "correct_f64"],
                systems * len,
                arguments,
            )?;
        }
    }
    Ok(())
}
