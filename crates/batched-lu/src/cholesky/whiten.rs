//! Factors, forward solves and log determinants, for a sibling crate that has chosen its side.

use super::task::{Settings, Task};
use super::{cpu, gpu};
use crate::job::{Array, Job, RightHandSides, check_order};
use gramlin_core::internal::{check_len, checked_size};
use gramlin_core::{Layout, Result};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Threads};

const SETTINGS: Settings =
    Settings { layout: Layout::RowMajor, rhs_layout: Layout::RowMajor, refuse_noise_pivots: true };

/// Overwrites each packed `a` with its factor L, and its row-major block of `columns` in `b` with
/// L⁻¹b. There is a log determinant for each system, which is NaN where it has no factor.
pub fn whiten_on_host(
    threads: &Threads,
    (order, columns): (usize, usize),
    [a, b, log_dets]: [&mut [f64]; 3],
) -> Result<()> {
    let operands = [a, b, log_dets].map(|all| (all.as_mut_ptr(), all.len()));
    for (task, job) in jobs(order, columns, operands)? {
        // SAFETY: the operands are distinct, writable and of the job's lengths.
        unsafe { cpu::run(threads, &SETTINGS, task, &job) }?;
    }
    Ok(())
}

/// Queues [`whiten_on_host`] on the device.
pub fn whiten_on_device(
    call: &Call,
    (order, columns): (usize, usize),
    operands: [&mut DeviceSlice<f64>; 3],
) -> Result<()> {
    let systems = operands[2].len();
    let mut status = call.scratch(systems + 1)?;
    let (codes, any_failed) = status.slice_mut().split_at_mut(systems);
    for (task, job) in jobs(order, columns, operands.map(|all| (all.as_mut_ptr(), all.len())))? {
        // SAFETY: the operands have the job's lengths, and freeing one waits for the stream.
        unsafe { gpu::run(call, &SETTINGS, task, &job, codes, any_failed) }?;
    }
    Ok(())
}

fn jobs(
    order: usize,
    columns: usize,
    [a, b, log_dets]: [(*mut f64, usize); 3],
) -> Result<impl Iterator<Item = (Task, Job<f64>)>> {
    const WHAT: &str = "the size of a batch";
    check_order(order)?;
    let systems = log_dets.1;
    let packed = |(address, len), each| {
        check_len(WHAT, checked_size(WHAT, systems, each)?, len)?;
        Result::Ok(Array { address, system_stride: each, element_stride: 1 })
    };
    let (matrices, b) =
        (packed(a, order * order)?, packed(b, checked_size(WHAT, order, columns)?)?);
    let job = |rhs_count, solutions| Job {
        order,
        systems,
        matrices,
        pivots: Array { address: std::ptr::null_mut(), system_stride: 0, element_stride: 0 },
        rhs_count,
        rhs: RightHandSides::Given(solutions),
        solutions,
        active: std::ptr::null(),
    };
    let jobs = [
        (Task::Factorize, job(0, b)),
        (Task::Forward, job(columns, b)),
        (Task::LogDeterminant, job(0, packed(log_dets, 1)?)),
    ];
    Ok(jobs.into_iter().filter(move |_| order > 0 && systems > 0))
}
