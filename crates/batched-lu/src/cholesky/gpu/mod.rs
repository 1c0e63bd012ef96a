//! The GPU twin: one launch, of a size class in registers or of the kernel for any order.

mod job;
mod plan;

use super::task::{Settings, Task};
use crate::job::Job;
use gramlin_core::{Result, Scalar};
use gramlin_device_runtime::internal::{Call, DeviceSlice, Ptx};
use job::KernelJob;

/// The register kernel for orders up to `order`, in which `team` threads factor a system.
struct Class {
    order: usize,
    team: usize,
    module: Ptx,
}

macro_rules! module {
    ($name:literal) => {
        Ptx::new(
            concat!("batched_cholesky_", $name),
            include_str!(concat!("../../../ptx/cholesky_", $name, ".ptx")),
        )
    };
}

macro_rules! classes {
    ($($order:literal by $team:literal),*) => {
        [$(Class { order: $order, team: $team, module: module!($order) }),*]
    };
}

/// As in the first lines of kernels/batched/batched_cholesky.cu.
static CLASSES: [Class; 9] =
    classes![4 by 1, 6 by 1, 8 by 1, 12 by 4, 16 by 4, 20 by 8, 24 by 8, 32 by 16, 40 by 16];
static ANY_ORDER: Ptx = module!("any");

/// Queues `task`. It writes every system's code, and stores 1 to `any_failed` if one is not 0.
///
/// # Safety
/// The job's addresses must be the device's and stay valid until the call's next wait. `codes`
/// must have an element for each system, and `any_failed` one.
pub(crate) unsafe fn run<T: Scalar>(
    call: &Call,
    settings: &Settings,
    task: Task,
    job: &Job<T>,
    codes: &mut DeviceSlice<u32>,
    any_failed: &mut DeviceSlice<u32>,
) -> Result<()> {
    let arguments = KernelJob::new(settings, task, job, codes, any_failed)?;
    let (solver, log_determinant) = match size_of::<T>() {
        4 => ("cholesky_f32", "cholesky_log_determinant_f32"),
        _ => ("cholesky_f64", "cholesky_log_determinant_f64"),
    };
    if task == Task::LogDeterminant {
        let shape = plan::thread_per_system(&arguments)?;
        // SAFETY: the argument matches the kernel's, and the caller vouches for its addresses.
        return unsafe { call.launch(&ANY_ORDER, log_determinant, shape, (arguments,)) };
    }
    let card = call.card();
    let class = CLASSES.iter().find(|class| job.order <= class.order);
    if let Some(class) = class.filter(|_| card.compute_capability() >= (8, 0)) {
        let (shape, tile) = plan::in_registers::<T>(&arguments, class.order, class.team)?;
        // SAFETY: as above, and the shared memory is planned for this class.
        return unsafe { call.launch(&class.module, solver, shape, (arguments, tile)) };
    }
    let multiprocessors = card.multiprocessors() as usize;
    let (shape, spilled) =
        plan::in_memory::<T>(&arguments, card.shared_memory_per_block(), multiprocessors)?;
    let mut spill = (spilled > 0).then(|| call.scratch::<T>(spilled)).transpose()?;
    let spill = spill.as_mut().map_or(DeviceSlice::empty(), |scratch| scratch.slice_mut());
    // SAFETY: as above, and every team has room in shared memory or else in `spill`.
    unsafe { call.launch(&ANY_ORDER, solver, shape, (arguments, spill)) }
}
