//! What the time model says about a call, and the account of time lost to a cold GPU.

use super::placement::Reason;
use super::{DeviceChoice, Executor, Placement};
use crate::gpu::Gpu;
use crate::{Card, Result};
use gramlin_policy::DispatchOp;
use gramlin_policy::internal::{Demand, Estimate, Machine, Service, Verdict};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// Starting once the savings forgone equal the start-up costs at most twice what foresight would.
#[derive(Default)]
pub(super) struct Ledger {
    /// Seconds, as the bits of an `f64`.
    forgone: AtomicU64,
    /// A call may be sent to the GPU and not start all that it was expected to. It pays only once.
    is_paid_for: [AtomicBool; Service::ALL.len()],
    /// A bit for each group of kernels that a call has been sent to.
    compiled: AtomicU64,
}

impl Ledger {
    fn forgone(&self) -> f64 {
        f64::from_bits(self.forgone.load(Relaxed))
    }

    fn add(&self, seconds: f64) {
        let sum = |bits| Some((f64::from_bits(bits) + seconds).max(0.0).to_bits());
        _ = self.forgone.try_update(Relaxed, Relaxed, sum);
    }

    fn is_paid_for(&self, service: Service, demand: &Demand) -> bool {
        match service {
            Service::Kernels => self.compiled.load(Relaxed) >> demand.kernels().group & 1 == 1,
            _ => self.is_paid_for[service as usize].load(Relaxed),
        }
    }

    /// Notes that a call follows `verdict`.
    pub(super) fn record(&self, demand: &Demand, estimate: &Estimate, verdict: Verdict) {
        match verdict {
            Verdict::TooCold(_) => self.add(estimate.saving()),
            Verdict::WaitedLongEnough(_) => self.add(estimate.saving() - estimate.start_up()),
            Verdict::CpuIsFaster | Verdict::GpuIsFaster => {}
        }
        if verdict.use_gpu() {
            self.compiled.fetch_or(1 << demand.kernels().group, Relaxed);
            let needs = estimate.needs().iter();
            needs.for_each(|service| self.is_paid_for[service as usize].store(true, Relaxed));
        }
    }
}

impl Executor {
    /// Where `op` would run now, why, and the time predicted on each side.
    ///
    /// It assumes `f64` operands and results in ordinary host memory, and designs that are uploaded
    /// once for 50 uses. It runs nothing and creates no CUDA context; if the GPU might win, it reads
    /// the card's attributes. Later calls are placed as if it had not been asked.
    ///
    /// ```
    /// use gramlin_device_runtime::{DispatchOp, Executor};
    ///
    /// let placement = Executor::auto()?.explain(DispatchOp::Gemm { m: 32, n: 32, k: 32 });
    /// assert!(placement.cpu_seconds() < placement.gpu_seconds());
    /// println!("{placement}");
    /// # Ok::<(), gramlin_device_runtime::Error>(())
    /// ```
    pub fn explain(&self, op: DispatchOp) -> Placement {
        let demand = op.into();
        let reason = self.forecast(&demand);
        let card = self.known_card().filter(|_| reason.favours_gpu());
        Placement::new(card, reason).with_estimate(self.estimate(&demand))
    }

    /// The side for `demand`, found without starting anything.
    pub(super) fn forecast(&self, demand: &Demand) -> Reason {
        let (choice, options) = (self.0.choice, &self.0.options);
        match choice {
            DeviceChoice::Auto => match demand.floor(&options.policy) {
                floor if floor.use_gpu() => self.weigh(demand).unwrap_or_else(Reason::Unavailable),
                floor => Reason::BelowFloor(floor),
            },
            _ if choice == options.device => Reason::Demanded(choice),
            _ => Reason::Variable(choice),
        }
    }

    fn weigh(&self, demand: &Demand) -> Result<Reason> {
        let (forgone, needed) = (self.0.ledger.forgone(), demand.room());
        let mut estimate = self.estimate(demand);
        // Loading the driver is slow too, so the card is looked at only once the best one would win.
        if self.0.card.get().is_none()
            && estimate.verdict(forgone).use_gpu()
            && needed <= self.room()
        {
            self.card()?;
            estimate = self.estimate(demand);
        }
        if needed > self.room() {
            return Ok(Reason::NoRoom { needed, free: self.room() });
        }
        estimate.needs().iter().try_for_each(|service| self.has_started(service).map(drop))?;
        Ok(Reason::Predicted(estimate, estimate.verdict(forgone)))
    }

    fn estimate(&self, demand: &Demand) -> Estimate {
        let (card, options) = (self.known_card(), &self.0.options);
        let is_warm = |service| {
            self.0.ledger.is_paid_for(service, demand)
                || matches!(self.has_started(service), Ok(true))
        };
        let machine = Machine {
            threads: self.0.threads.count(),
            card: card.map(|card| card.attributes),
            memory: self.capacity(),
            is_warm: Service::ALL.map(is_warm),
            measured: self.0.measured.get(),
        };
        Estimate::new(&options.policy, &machine, demand)
    }

    /// The most device memory that the executor can hold, as far as is known.
    fn capacity(&self) -> usize {
        let limit = self.0.options.memory_limit.unwrap_or(usize::MAX);
        self.known_card().map_or(limit, |card| limit.min(card.total_memory()))
    }

    /// What its own designs, vectors and factors leave of that. Caches give way.
    fn room(&self) -> usize {
        self.capacity().saturating_sub(self.started().map_or(0, Gpu::buffer_bytes))
    }

    fn known_card(&self) -> Option<&Card> {
        self.0.card.get()?.as_ref().ok()
    }

    /// The error if `service` is already known not to start.
    fn has_started(&self, service: Service) -> Result<bool> {
        match (self.0.card.get(), self.0.gpu.get()) {
            (Some(Err(error)), _) | (_, Some(Err(error))) => Err(error.clone()),
            (_, Some(Ok(gpu))) => gpu.has_started(service),
            (_, None) => Ok(false),
        }
    }
}
