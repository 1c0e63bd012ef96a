//! What the sibling crates need. Nothing here is a stable API.

pub use crate::design::panel::PanelView;
pub use crate::design::{Collective, OnDevice, OnHost};

use crate::{Design, Executor, ResidentGram, Result};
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
