//! The one place that decides where work runs.

use super::placement::Reason;
use super::{DeviceChoice, Executor, Placement};
use crate::gpu::{Call, Gpu};
use crate::threads::Threads;
use crate::{Error, Result};
use gramlin_core::internal::is_device_failure;
use gramlin_policy::DispatchOp::*;
use gramlin_policy::internal::Demand;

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
        Placement::new(Some(gpu), Reason::AlreadyThere)
    }

    /// The placement of a matrix with no entries.
    fn placement_of_empty(&self) -> Placement {
        Placement::new(None, Reason::Empty)
    }

    /// Whether `gpu` is this executor's.
    fn owns(&self, gpu: &Gpu) -> bool;

    /// Whether the CPU ever answers for the GPU, so that host copies are worth keeping.
    fn may_fall_back(&self) -> bool;

    /// Whether the CPU should answer after `error`. If so, the fallback is counted and traced.
    fn falls_back(&self, error: &Error) -> bool;
}

impl Executor {
    fn decide(&self, op: Demand) -> Result<(Option<&Gpu>, Reason)> {
        let (choice, options) = (self.0.choice, &self.0.options);
        let demanded =
            if options.device == choice { Reason::Demanded } else { Reason::Variable(choice) };
        let (gpu, reason) = match choice {
            DeviceChoice::Cpu => (None, demanded),
            DeviceChoice::Gpu(_) => (Some(self.start()?), demanded),
            DeviceChoice::Auto => {
                let decision = match op.traffic() {
                    (
                        op @ (SmallDenseBatchedPotrf { .. }
                        | BatchedLuFactor { .. }
                        | BatchedLuSubstitute { .. }),
                        bytes,
                    ) => options.policy.decide_streamed(op, bytes as u128),
                    (op, _) => options.policy.decide(op),
                };
                match decision.use_gpu().then(|| self.start()).transpose() {
                    Ok(gpu) => (gpu, Reason::Policy(decision)),
                    Err(error) => (None, Reason::Unavailable(error)),
                }
            }
        };
        tracing::debug!(?op, gpu = gpu.is_some(), %reason, "dispatch");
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

    fn run<R>(
        &self,
        op: impl Into<Demand>,
        cpu: impl FnOnce() -> Result<R>,
        gpu: impl FnOnce(&Call) -> Result<R>,
    ) -> Result<R> {
        let op = op.into();
        let _span = tracing::debug_span!("run", ?op).entered();
        match self.decide(op)?.0.map(|device| device.enter("run", gpu)) {
            Some(Err(error)) if self.falls_back(&error) => cpu(),
            Some(outcome) => outcome,
            None => cpu(),
        }
    }

    fn place<R>(
        &self,
        op: impl Into<Demand>,
        upload: impl FnOnce(&Call) -> Result<R>,
    ) -> Result<(Option<R>, Placement)> {
        let (gpu, reason) = self.decide(op.into())?;
        match gpu.map(|gpu| gpu.enter("upload", upload)).transpose() {
            Ok(resident) => Ok((resident, Placement::new(gpu, reason))),
            Err(error) if self.falls_back(&error) => {
                Ok((None, Placement::new(None, Reason::FellBack(error))))
            }
            Err(error) => Err(error),
        }
    }

    fn owns(&self, gpu: &Gpu) -> bool {
        self.started() == Some(gpu)
    }

    fn may_fall_back(&self) -> bool {
        self.0.choice == DeviceChoice::Auto
    }

    fn falls_back(&self, error: &Error) -> bool {
        let falls_back = self.may_fall_back() && is_device_failure(error);
        if falls_back {
            self.0.counters.fallbacks.add(1);
            tracing::warn!(%error, "the GPU failed, so the CPU answers");
        }
        falls_back
    }
}
