//! The one place that decides where work runs.

use super::placement::Reason;
use super::{DeviceChoice, Executor, Placement};
use crate::gpu::{Call, Gpu};
use crate::threads::Threads;
use crate::{Error, Result};
use gramlin_core::internal::is_device_failure;
use gramlin_policy::internal::Demand;
use tracing::Level;

/// What the sibling crates ask of an executor.
pub trait ExecutorInternals {
    /// The threads for work on the CPU.
    fn threads(&self) -> &Threads;

    /// The GPU, started if need be, whatever the policy says.
    fn start_gpu(&self) -> Result<Gpu>;

    /// Runs the twin on the side that `op` belongs on, with the CPU's as the fallback.
    fn run<R>(
        &self,
        op: impl Into<Demand>,
        cpu: impl FnOnce() -> Result<R>,
        gpu: impl FnOnce(&Call) -> Result<R>,
    ) -> Result<R>;

    /// Makes something resident with `upload` if `op` belongs on the GPU; `None` means the CPU.
    fn place<R>(
        &self,
        op: impl Into<Demand>,
        upload: impl FnOnce(&Call) -> Result<R>,
    ) -> Result<(Option<R>, Placement)>;

    /// The placement of data that was on `gpu` to begin with.
    fn placement_on(&self, gpu: &Gpu) -> Placement {
        Placement::new(Some(gpu.card()), Reason::AlreadyThere)
    }

    /// The placement of a matrix with no entries.
    fn placement_of_empty(&self) -> Placement {
        Placement::new(None, Reason::Empty)
    }

    /// Whether `gpu` is this executor's.
    fn owns(&self, gpu: &Gpu) -> bool;

    /// Whether the CPU ever answers for the GPU, so that host copies are worth keeping.
    fn may_fall_back(&self) -> bool;

    /// The GPU's `outcome`, unless the device failed and this executor falls back: then what `cpu`
    /// gives. The fallback is counted and traced only if the CPU could answer.
    fn or_on_cpu<R>(&self, outcome: Result<R>, cpu: impl FnOnce() -> Result<R>) -> Result<R>;
}

impl Executor {
    /// Whether `demand` is the CPU's with nothing to predict or trace: all that a small call pays for.
    #[inline(always)]
    fn is_plainly_for_cpu(&self, demand: &Demand) -> bool {
        let is_for_cpu = match self.0.choice {
            DeviceChoice::Cpu => true,
            DeviceChoice::Auto => !demand.floor(&self.0.options.policy).use_gpu(),
            DeviceChoice::Gpu(_) => false,
        };
        is_for_cpu && !tracing::enabled!(Level::DEBUG)
    }

    /// Out of line, so that a small call need not even finish building its demand.
    #[inline(never)]
    fn run_as_decided<R>(
        &self,
        demand: Demand,
        cpu: impl FnOnce() -> Result<R>,
        gpu: impl FnOnce(&Call) -> Result<R>,
    ) -> Result<R> {
        let _span = tracing::debug_span!("run", ?demand).entered();
        match self.decide(&demand)?.0.map(|device| device.enter("run", gpu)) {
            Some(outcome) => self.or_on_cpu(outcome, cpu),
            None => cpu(),
        }
    }

    /// Follows the forecast, and starts CUDA if it favours the GPU.
    fn decide(&self, demand: &Demand) -> Result<(Option<&Gpu>, Reason)> {
        let reason = self.forecast(demand);
        if let Reason::Predicted(estimate, verdict) = &reason {
            self.0.ledger.record(demand, estimate, *verdict);
        }
        let (gpu, reason) = match reason.favours_gpu().then(|| self.start()).transpose() {
            Ok(gpu) => (gpu, reason),
            Err(error) if self.may_fall_back() => (None, Reason::Unavailable(error)),
            Err(error) => return Err(error),
        };
        tracing::debug!(?demand, placement = %Placement::new(gpu.map(Gpu::card), reason.clone()), "dispatch");
        Ok((gpu, reason))
    }
}

impl ExecutorInternals for Executor {
    fn threads(&self) -> &Threads {
        &self.0.threads
    }

    fn start_gpu(&self) -> Result<Gpu> {
        self.start().cloned()
    }

    #[inline(always)]
    fn run<R>(
        &self,
        op: impl Into<Demand>,
        cpu: impl FnOnce() -> Result<R>,
        gpu: impl FnOnce(&Call) -> Result<R>,
    ) -> Result<R> {
        let demand = op.into();
        if self.is_plainly_for_cpu(&demand) {
            return cpu();
        }
        self.run_as_decided(demand, cpu, gpu)
    }

    fn place<R>(
        &self,
        op: impl Into<Demand>,
        upload: impl FnOnce(&Call) -> Result<R>,
    ) -> Result<(Option<R>, Placement)> {
        let (gpu, reason) = self.decide(&op.into())?;
        match gpu.map(|gpu| gpu.enter("upload", upload)).transpose() {
            Ok(resident) => Ok((resident, Placement::new(gpu.map(Gpu::card), reason))),
            Err(error) => self.or_on_cpu(Err(error.clone()), || {
                Ok((None, Placement::new(None, Reason::FellBack(error))))
            }),
        }
    }

    fn owns(&self, gpu: &Gpu) -> bool {
        self.started() == Some(gpu)
    }

    fn may_fall_back(&self) -> bool {
        self.0.choice == DeviceChoice::Auto
    }

    fn or_on_cpu<R>(&self, outcome: Result<R>, cpu: impl FnOnce() -> Result<R>) -> Result<R> {
        let error = match outcome {
            Err(error) if self.may_fall_back() && is_device_failure(&error) => error,
            outcome => return outcome,
        };
        let answer = cpu();
        // An error that the input is at fault for is an answer too.
        let is_no_answer =
            |error: &Error| is_device_failure(error) || matches!(error, Error::OutOfMemory { .. });
        if !answer.as_ref().is_err_and(is_no_answer) {
            self.0.counters.fallbacks.add(1);
            tracing::warn!(%error, "the GPU failed, so the CPU answers");
        }
        answer
    }
}
