//! An executor's options.

use super::{DeviceChoice, Executor, Shared};
use crate::Result;
use crate::card::CardCeiling;
use crate::driver::Source;
use crate::threads::Threads;
use gramlin_core::internal::invalid_argument;
use gramlin_policy::GpuDispatchPolicy;
use gramlin_policy::internal::invalid_rate;
use std::sync::{Arc, OnceLock};

/// Options for an [`Executor`]. With none set it builds [`Executor::auto`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ExecutorBuilder {
    pub(super) device: DeviceChoice,
    pub(super) policy: GpuDispatchPolicy,
    pub(super) memory_limit: Option<usize>,
    pub(super) source: Source,
    pub(super) ceiling: Option<CardCeiling>,
    threads: Option<usize>,
    turn: usize,
}

impl ExecutorBuilder {
    /// Sets where work runs. Only [`DeviceChoice::Auto`] reads `GRAMLIN_DEVICE`.
    pub fn device(self, device: DeviceChoice) -> Self {
        Self { device, ..self }
    }

    /// Sets the policy that [`DeviceChoice::Auto`] follows.
    pub fn policy(self, policy: GpuDispatchPolicy) -> Self {
        Self { policy, ..self }
    }

    /// Caps the device memory that the executor holds, scratch included. What CUDA and its
    /// libraries take for themselves is not counted.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Gives the executor `count` CPU threads of its own; with 1, work stays on the calling thread.
    /// By default it uses the caller's rayon pool, or the global one.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: Some(count), ..self }
    }

    /// Makes the executor. It starts CUDA now only if a GPU was demanded.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for 0 threads, an impossible rate
    /// or an unknown value of `GRAMLIN_DEVICE`, and the errors of [`Executor::gpu`] if a
    /// GPU was demanded.
    pub fn build(self) -> Result<Executor> {
        if let Some((rate, value)) = invalid_rate(&self.policy) {
            let reason =
                format!("{rate:?} is {value}; it must be finite and positive, or 0 for a time");
            return Err(invalid_argument("rate", reason));
        }
        let threads = Threads::new(self.threads)?;
        let choice = match self.device {
            DeviceChoice::Auto => DeviceChoice::from_environment(|| self.own_card())?,
            demanded => demanded,
        };
        let executor = self.assemble(choice, threads);
        if let DeviceChoice::Gpu(_) = choice {
            executor.start()?;
        }
        Ok(executor)
    }

    /// The ordinal of the card to use where none is named.
    pub(super) fn own_card(&self) -> Result<usize> {
        if self.turn == 0 {
            return Ok(0);
        }
        self.source.check_driver()?;
        Ok(self.turn % self.source.card_count()?.max(1) as usize)
    }

    pub(super) fn assemble(self, choice: DeviceChoice, threads: Threads) -> Executor {
        Executor(Arc::new(Shared {
            choice,
            options: self,
            threads: Arc::new(threads),
            counters: Arc::default(),
            card: OnceLock::new(),
            gpu: OnceLock::new(),
            ledger: Default::default(),
            measured: OnceLock::new(),
        }))
    }
}

/// Options for the sibling crates, tests and benchmarks.
pub trait BuilderInternals {
    /// Takes CUDA from `source`, such as the simulator.
    fn source(self, source: Source) -> Self;
    /// Treats the card as an older one.
    fn card_ceiling(self, ceiling: CardCeiling) -> Self;
    /// Where no card is named, takes the one that falls to process `turn` when they are dealt round.
    fn card_in_turn(self, turn: usize) -> Self;
}

impl BuilderInternals for ExecutorBuilder {
    fn source(self, source: Source) -> Self {
        Self { source, ..self }
    }

    fn card_ceiling(self, ceiling: CardCeiling) -> Self {
        Self { ceiling: Some(ceiling), ..self }
    }

    fn card_in_turn(self, turn: usize) -> Self {
        Self { turn, ..self }
    }
}
