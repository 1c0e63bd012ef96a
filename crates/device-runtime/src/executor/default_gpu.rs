//! The process's default GPU, for callers who hold no executor.

use super::{DeviceChoice, Executor};
use crate::gpu::lock;
use crate::{Result, fork};
use gramlin_core::internal::gpu_unavailable;
use gramlin_policy::DispatchOp;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Mutex;

thread_local! {
    static STAND_IN: RefCell<Option<Executor>> = const { RefCell::new(None) };
}

/// The process's default GPU, if the default policy admits as much work as `op`.
///
/// The executor is shared, and behaves as [`Executor::gpu`]. `GRAMLIN_DEVICE=gpu:N` picks the card,
/// but does not lower the thresholds. `None` means too little work, no usable GPU,
/// `GRAMLIN_DEVICE=cpu` or an unknown value of that variable; the reason is traced.
///
/// # Example
/// ```
/// use gramlin_device_runtime::{DispatchOp, route_through_gpu};
///
/// assert!(route_through_gpu(DispatchOp::Gemm { m: 8, n: 8, k: 8 }).is_none()); // too little work
/// ```
pub fn route_through_gpu(op: DispatchOp) -> Option<Executor> {
    let policy = stand_in().map(|gpu| gpu.0.options.policy.clone());
    let decision = policy.unwrap_or_default().decide(op);
    if !decision.use_gpu() {
        tracing::debug!(?op, reason = %decision, "not routed through the GPU");
        return None;
    }
    default_gpu()
        .inspect_err(|reason| tracing::debug!(?op, %reason, "not routed through the GPU"))
        .ok()
}

fn stand_in() -> Option<Executor> {
    STAND_IN.try_with(|stand_in| stand_in.borrow().clone()).ok()?
}

fn default_gpu() -> Result<Executor> {
    static BY_ORDINAL: Mutex<BTreeMap<usize, Result<Executor>>> = Mutex::new(BTreeMap::new());

    let ordinal = match DeviceChoice::from_environment(|| Ok(0))? {
        DeviceChoice::Cpu => return Err(gpu_unavailable("GRAMLIN_DEVICE=cpu")),
        DeviceChoice::Auto => 0,
        DeviceChoice::Gpu(ordinal) => ordinal,
    };
    if let Some(executor) = stand_in() {
        return Ok(executor);
    }
    fork::claim_cuda()?;
    lock(&BY_ORDINAL).entry(ordinal).or_insert_with(|| Executor::gpu(ordinal)).clone()
}

/// Runs `work` with `executor` as this thread's default GPU and its policy as the default one, so
/// that tests can use a simulated card.
pub fn with_default_gpu<R>(executor: &Executor, work: impl FnOnce() -> R) -> R {
    let previous = STAND_IN.replace(Some(executor.clone()));
    let outcome = work();
    STAND_IN.set(previous);
    outcome
}
