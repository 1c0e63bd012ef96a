//! The predicted time on each side, and what follows from it.

use crate::demand::{Demand, Library};
use crate::machine::{Machine, Service, Speeds};
use crate::work::Work;
use crate::{DispatchOp, GpuDispatchPolicy};
use std::fmt;

/// The seconds that one use of a [`Demand`] takes on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    cpu: f64,
    /// With its share of any one-off upload.
    warm_gpu: f64,
    /// The whole cost of starting what is `cold`.
    start_up: f64,
    uses: usize,
    needs: Services,
    cold: Services,
    /// The card is not known, so the best one stands in.
    is_best_case: bool,
}

/// A set of services.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Services([bool; Service::ALL.len()]);

/// The side that an estimate favours. `Display` gives the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The CPU beats even a warm GPU.
    CpuIsFaster,
    /// The GPU wins, any start-up included.
    GpuIsFaster,
    /// A warm GPU would win, but these are cold.
    TooCold(Services),
    /// The time already lost for want of these pays for starting them.
    WaitedLongEnough(Services),
}

impl Estimate {
    /// Rates that the policy gives come before measured ones.
    pub fn new(policy: &GpuDispatchPolicy, machine: &Machine, demand: &Demand) -> Self {
        let rates = machine.measured.map_or(policy.rates, |measured| policy.rates.or(measured));
        let speeds = Speeds::new(machine, &rates);
        let (mut cpu, mut warm_gpu) = (0.0, speeds.latency);
        for op in [Some(demand.op), demand.follow_up].into_iter().flatten() {
            let [on_cpu, on_gpu] = Work::of(op, speeds.capability).seconds(
                &speeds,
                machine.threads,
                demand.is_single_precision,
            );
            (cpu, warm_gpu) = (cpu + on_cpu, warm_gpu + on_gpu);
        }
        if demand.resident_bytes > 0 {
            // Fetching and writing back each wait for the card.
            cpu += 2.0 * speeds.latency + demand.resident_bytes as f64 / speeds.ordinary_bus;
        }
        // What does not fit on the card crosses again at every use.
        let kept = demand.one_off_bytes.min(machine.memory);
        let streamed = (demand.one_off_bytes - kept) as f64;
        let ordinary = demand.ordinary_bytes as f64 + streamed + kept as f64 / demand.uses as f64;
        warm_gpu += ordinary / speeds.ordinary_bus + demand.pinned_bytes as f64 / speeds.pinned_bus;
        if demand.ordinary_bytes > 0 || demand.pinned_bytes > 0 {
            warm_gpu += speeds.latency;
        }

        let needs = Services::needed_by(demand, machine);
        let cold = Services(std::array::from_fn(|k| needs.0[k] && !machine.is_warm[k]));
        let size = |service| if service == Service::Kernels { demand.kernels().size } else { 1.0 };
        let start_up = cold.iter().fold(0.0, |sum, cold| sum + size(cold) * cold.start_up(&rates));
        let (uses, is_best_case) = (demand.uses, machine.card.is_none());
        Self { cpu, warm_gpu, start_up, uses, needs, cold, is_best_case }
    }

    /// The time on the CPU.
    pub fn cpu_seconds(&self) -> f64 {
        self.cpu
    }

    /// The time on the GPU, with this use's share of the start-up.
    pub fn gpu_seconds(&self) -> f64 {
        self.warm_gpu + self.start_up / self.uses as f64
    }

    /// What a warm GPU would save over all the uses.
    pub fn saving(&self) -> f64 {
        (self.cpu - self.warm_gpu) * self.uses as f64
    }

    /// The whole time to start what is needed and cold.
    pub fn start_up(&self) -> f64 {
        self.start_up
    }

    /// What a GPU run needs, whether it has started or not.
    pub fn needs(&self) -> Services {
        self.needs
    }

    /// The side, after earlier calls have `forgone` that many seconds of savings.
    pub fn verdict(&self, forgone: f64) -> Verdict {
        match self.saving() {
            saving if saving > self.start_up => Verdict::GpuIsFaster,
            saving if saving > 0.0 && saving + forgone >= self.start_up => {
                Verdict::WaitedLongEnough(self.cold)
            }
            saving if saving > 0.0 => Verdict::TooCold(self.cold),
            _ => Verdict::CpuIsFaster,
        }
    }
}

impl Verdict {
    /// Whether the GPU should take the operation.
    pub fn use_gpu(self) -> bool {
        matches!(self, Self::GpuIsFaster | Self::WaitedLongEnough(_))
    }
}

impl Services {
    fn needed_by(demand: &Demand, machine: &Machine) -> Self {
        use DispatchOp::{BlockXtDiagX, JointHessian2x2, XtDiagX, XtDiagY};
        let is_weighted = matches!(
            demand.op,
            XtDiagX { .. } | BlockXtDiagX { .. } | XtDiagY { .. } | JointHessian2x2 { .. }
        );
        let lacks_kernels = machine.card.is_some_and(|card| card.compute_capability < (8, 0));
        let calls = |library: Library| demand.libraries[library as usize];
        let calls_blas = calls(Library::Blas) || is_weighted && lacks_kernels;
        Self([true, calls_blas, calls(Library::Solver), demand.kernels().size > 0.0])
    }

    /// The members, in the order in which they start.
    pub fn iter(self) -> impl Iterator<Item = Service> {
        Service::ALL.into_iter().filter(move |&service| self.0[service as usize])
    }
}

impl fmt::Display for Services {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().enumerate().try_for_each(|(index, service)| {
            write!(f, "{}{}", if index == 0 { "" } else { " and " }, service.name())
        })
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CpuIsFaster | Self::GpuIsFaster => f.write_str("it is predicted to be faster"),
            Self::TooCold(cold) => {
                write!(f, "starting {cold} would take longer than the GPU saves")
            }
            Self::WaitedLongEnough(cold) => {
                write!(f, "earlier calls have lost as much time as starting {cold} takes")
            }
        }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = if self.is_best_case { "at best " } else { "" };
        write!(f, "CPU {}, GPU {bound}{}", Time(self.cpu), Time(self.gpu_seconds()))?;
        if self.start_up > 0.0 {
            write!(f, " with {} of start-up", Time(self.start_up / self.uses as f64))?;
        }
        if self.uses > 1 {
            write!(f, ", for each of {} uses", self.uses)?;
        }
        Ok(())
    }
}

struct Time(f64);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, unit) = match self.0 {
            seconds if seconds >= 1.0 => (seconds, "s"),
            seconds if seconds >= 1e-3 => (1e3 * seconds, "ms"),
            seconds => (1e6 * seconds, "µs"),
        };
        write!(f, "{value:.*} {unit}", usize::from(value < 10.0))
    }
}
