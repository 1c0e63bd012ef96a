//! What the sibling crates need. Nothing here is a stable API.

pub use crate::design::host_runs::{for_each_host_run, split_shift};
pub use crate::design::panel::PanelView;
pub use crate::design::{Collective, OnDevice, OnHost};
pub use crate::matrix::{check_finite, check_finite_vector, zeros};
pub use crate::parallel::{is_worth_threads, with_parallelism, with_stack};
pub use crate::simd::partition::{pieces, task_count};
pub use crate::symmetric::host::mirror_lower;

use crate::{Design, Executor, Penalty, ResidentGram, Result};
use faer::Mat;
use gramlin_device_runtime::internal::Call;

/// Runs the twin for the side that holds `design`, and the CPU's if the executor falls back.
pub fn run_on<R>(
    design: &Design,
    name: &'static str,
    cpu: impl FnOnce(OnHost) -> Result<R>,
    gpu: impl FnOnce(&Call, OnDevice) -> Result<R>,
) -> Result<R> {
    design.run(name, cpu, gpu)
}

/// `gram` must be finite and exactly symmetric.
pub fn gram_on_host(executor: &Executor, gram: Mat<f64>) -> ResidentGram {
    ResidentGram::on_host(executor, gram)
}

/// Checks that `penalty` can be added to a matrix of this order.
pub fn check_penalty(penalty: &Penalty, order: usize) -> Result<()> {
    penalty.check(order)
}
