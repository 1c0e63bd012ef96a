//! Few systems with very many right-hand sides, which would leave most of the card idle.
//!
//! Each system becomes a batch of its own, whose members share the matrix and take `order`
//! right-hand sides each: enough to pay for checking, or factoring, that matrix again.

use crate::job::{Array, Job, RightHandSides};
use crate::lu::settings::Task;
use gramlin_core::{Result, Scalar};
use gramlin_device_runtime::internal::{Call, DeviceSlice};

/// Each system costs launches of its own, so it must yield this many members for each system.
const MIN_GAIN: usize = 128;

/// The members could not share an entry of a mask. Canonical columns are too few to qualify.
pub(super) fn pays<T>(job: &Job<T>) -> bool {
    job.active.is_null() && job.rhs_count / job.order / MIN_GAIN >= job.systems
}

/// Does through `launch(task, job, codes, any_failed)` what one launch of the whole job would.
pub(super) fn run<T: Scalar>(
    call: &Call,
    task: Task,
    job: &Job<T>,
    codes: &mut DeviceSlice<u32>,
    any_failed: &mut DeviceSlice<u32>,
    launch: impl Fn(Task, &Job<T>, &mut DeviceSlice<u32>, &mut DeviceSlice<u32>) -> Result<()>,
) -> Result<()> {
    let (order, members) = (job.order, job.rhs_count / job.order);
    let (mut member_codes, mut flags) =
        (call.scratch::<u32>(members)?, call.scratch::<u32>(job.systems)?);
    call.fill_zero(flags.slice_mut())?;
    if task == Task::Factorize {
        launch(task, &Job { rhs_count: 0, ..*job }, codes, any_failed)?;
    }
    let task = if task == Task::Factorize { Task::Substitute } else { task };
    for system in 0..job.systems {
        let failed = flags.slice_mut().range_mut(system..system + 1);
        launch(task, &part(job, system, 0, members, order), member_codes.slice_mut(), failed)?;
        if let rest @ 1.. = job.rhs_count % order {
            let last = part(job, system, members * order, 1, rest);
            launch(task, &last, member_codes.slice_mut(), failed)?;
        }
        // A member that failed has left NaN, so solving the whole in place fails for the right
        // reason and makes the rest NaN. The flag's low byte masks that out when none did.
        let whole = part(job, system, 0, 1, job.rhs_count);
        let rhs = RightHandSides::Given(whole.solutions);
        let settling = Job { rhs, active: failed.as_ptr().cast(), ..whole };
        launch(task, &settling, codes.range_mut(system..system + 1), any_failed)?;
    }
    Ok(())
}

/// `members` with one system's matrix, and `rhs_count` each of its right-hand sides from `first` on.
fn part<T: Scalar>(
    job: &Job<T>,
    system: usize,
    first: usize,
    members: usize,
    rhs_count: usize,
) -> Job<T> {
    let vectors = |array| within(array, system, first * job.order, rhs_count * job.order);
    Job {
        systems: members,
        matrices: within(job.matrices, system, 0, 0),
        pivots: within(job.pivots, system, 0, 0),
        rhs_count,
        rhs: match job.rhs {
            RightHandSides::Given(given) => RightHandSides::Given(vectors(given)),
            canonical => canonical,
        },
        solutions: vectors(job.solutions),
        ..*job
    }
}

/// Members that start every `step` elements of one system, from its element `first` on.
fn within<E>(array: Array<E>, system: usize, first: usize, step: usize) -> Array<E> {
    let Array { address, system_stride, element_stride } = array;
    let address = address.wrapping_add(system * system_stride + first * element_stride);
    Array { address, system_stride: step * element_stride, element_stride }
}
