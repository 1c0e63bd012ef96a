//! The two sides as the time model sees them, and its default rates.

use crate::{Rate, Rates};

/// One core with AVX2 in a large product.
const CPU_FLOPS: f64 = 30e9;
const CPU_BANDWIDTH: f64 = 10e9;
/// More threads than this find the memory controllers busy.
const THREADS_THAT_FILL_MEMORY: usize = 8;
/// What one thread copies into pinned staging memory.
const STAGING_BANDWIDTH: f64 = 7e9;
const LATENCY: f64 = 10e-6;
/// For a card that shares the host's memory, and may report no clock for it.
const LEAST_GPU_BANDWIDTH: f64 = 50e9;
/// The shares of a card's peaks that good kernels reach.
const SHARE_OF_PEAK_FLOPS: f64 = 0.8;
const SHARE_OF_PEAK_BANDWIDTH: f64 = 0.9;

/// Something that must start before its first use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// The driver and the card's context.
    Cuda,
    /// cuBLAS.
    Blas,
    /// cuSOLVER.
    Solver,
    /// The kernels of the operation at hand, which the driver compiles.
    Kernels,
}

impl Service {
    /// All of them, each at the index that it casts to.
    pub const ALL: [Self; 4] = [Self::Cuda, Self::Blas, Self::Solver, Self::Kernels];

    pub(crate) fn name(self) -> &'static str {
        ["CUDA", "cuBLAS", "cuSOLVER", "the kernels"][self as usize]
    }

    pub(crate) fn start_up(self, rates: &Rates) -> f64 {
        let (rate, default) = match self {
            Self::Cuda => (Rate::CudaStartUp, 0.26),
            Self::Blas => (Rate::BlasStartUp, 0.55),
            Self::Solver => (Rate::SolverStartUp, 0.45),
            Self::Kernels => (Rate::KernelStartUp, 0.4),
        };
        rates.get(rate).unwrap_or(default)
    }
}

/// What the driver says about a card's speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the driver's attribute of that name")]
pub struct CardAttributes {
    pub compute_capability: (u32, u32),
    pub multiprocessors: u32,
    pub clock_kilohertz: u32,
    pub single_to_double_ratio: u32,
    pub memory_clock_kilohertz: u32,
    pub memory_bus_bits: u32,
}

impl CardAttributes {
    /// Faster than any card so far, so that what loses on it need not look at the real one.
    const BEST: Self = Self {
        compute_capability: (9, 0),
        multiprocessors: 192,
        clock_kilohertz: 3_000_000,
        single_to_double_ratio: 2,
        memory_clock_kilohertz: 5_000_000,
        memory_bus_bits: 8192,
    };

    fn single_flops(&self) -> f64 {
        let lanes = if self.compute_capability <= (8, 0) { 64.0 } else { 128.0 };
        let cycles = f64::from(self.multiprocessors) * 1e3 * f64::from(self.clock_kilohertz);
        SHARE_OF_PEAK_FLOPS * 2.0 * lanes * cycles
    }

    fn double_flops(&self) -> f64 {
        // The tensor cores of these two double the rate that the ratio implies.
        let tensor = if matches!(self.compute_capability, (8 | 9, 0)) { 2.0 } else { 1.0 };
        tensor * self.single_flops() / f64::from(self.single_to_double_ratio.max(1))
    }

    fn bandwidth(&self) -> f64 {
        let transfers = 2e3 * f64::from(self.memory_clock_kilohertz);
        let peak = transfers * f64::from(self.memory_bus_bits) / 8.0;
        SHARE_OF_PEAK_BANDWIDTH * peak.max(LEAST_GPU_BANDWIDTH)
    }

    /// No attribute gives the link, so this goes by the PCIe version of the card's generation.
    fn pinned_bus(&self) -> f64 {
        match self.compute_capability {
            (..=7, _) => 10e9,
            (8, _) => 20e9,
            _ => 40e9,
        }
    }
}

/// The state of an executor.
#[derive(Clone, Copy, Debug)]
pub struct Machine<'a> {
    /// The CPU threads.
    pub threads: usize,
    /// `None` until the card has been looked at.
    pub card: Option<CardAttributes>,
    /// The device memory that the executor may hold.
    pub memory: usize,
    /// For each [`Service`], whether its start-up is paid for.
    pub is_warm: [bool; 4],
    /// What a calibration found.
    pub measured: Option<&'a Rates>,
}

/// How many of `threads` add to the memory bandwidth.
pub fn threads_that_share_memory(threads: usize) -> f64 {
    threads.clamp(1, THREADS_THAT_FILL_MEMORY) as f64
}

/// Every rate, with the defaults filled in.
pub(crate) struct Speeds {
    pub(crate) flops_a_thread: f64,
    pub(crate) cpu_bandwidth: f64,
    pub(crate) capability: (u32, u32),
    pub(crate) multiprocessors: f64,
    pub(crate) gpu_double_flops: f64,
    pub(crate) gpu_single_flops: f64,
    pub(crate) gpu_bandwidth: f64,
    pub(crate) ordinary_bus: f64,
    pub(crate) pinned_bus: f64,
    pub(crate) latency: f64,
}

impl Speeds {
    pub(crate) fn new(machine: &Machine, rates: &Rates) -> Self {
        let card = machine.card.unwrap_or(CardAttributes::BEST);
        let rate = |rate, default| rates.get(rate).unwrap_or(default);
        let readers = threads_that_share_memory(machine.threads);
        let gpu_double_flops = rate(Rate::GpuFlops, card.double_flops());
        let pinned_bus = rate(Rate::PinnedBus, card.pinned_bus());
        let staged_bus = 1.0 / (1.0 / (readers * STAGING_BANDWIDTH) + 1.0 / pinned_bus);
        Self {
            flops_a_thread: rate(Rate::CpuFlops, CPU_FLOPS),
            cpu_bandwidth: readers * rate(Rate::CpuBandwidth, CPU_BANDWIDTH),
            capability: card.compute_capability,
            multiprocessors: f64::from(card.multiprocessors.max(1)),
            gpu_double_flops,
            gpu_single_flops: card.single_flops().max(gpu_double_flops),
            gpu_bandwidth: rate(Rate::GpuBandwidth, card.bandwidth()),
            ordinary_bus: rate(Rate::OrdinaryBus, staged_bus),
            pinned_bus,
            latency: rate(Rate::Latency, LATENCY),
        }
    }
}
