//! The rates that the time model uses, where they are known better than by default.

use std::fmt;

/// A figure that the time model needs.
///
/// The defaults are assumptions about typical hardware, not measurements of gramlin. An executor's `calibrate`
/// measures all but `GpuBandwidth` and the start-ups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rate {
    /// Flops a second of one CPU thread, in a large `f64` product.
    /// The default is 30·10⁹.
    CpuFlops,
    /// Bytes a second that one CPU thread reads from memory. Up to 8 threads add up.
    /// The default is 10¹⁰.
    CpuBandwidth,
    /// Flops a second of the card, in a large `f64` product.
    /// The default is 80% of the peak that its multiprocessors, clock and single-to-double ratio give, and twice
    /// that for the tensor cores of sm_80 and sm_90.
    GpuFlops,
    /// Bytes a second that the card reads from its own memory.
    /// The default is 90% of the peak that the memory's clock and width give.
    GpuBandwidth,
    /// Bytes a second between ordinary host memory and the card.
    /// The default is a copy at 7 GB/s a thread, for up to 8, and then the pinned bus.
    OrdinaryBus,
    /// Bytes a second between pinned memory and the card.
    /// The default is 10 GB/s before sm_80, 20 before sm_90, and then 40.
    PinnedBus,
    /// Seconds to queue work on the card and wait for it.
    /// The default is 10 µs.
    Latency,
    /// Seconds to start CUDA.
    /// The default is 0.26.
    CudaStartUp,
    /// Seconds to start cuBLAS.
    /// The default is 0.55.
    BlasStartUp,
    /// Seconds to start cuSOLVER.
    /// The default is 0.45.
    SolverStartUp,
    /// Seconds for the driver to compile a typical operation's kernels, at their first use.
    /// The default is 0.4, and small systems of order 16 to 48 count up to ten times that. The driver caches
    /// kernels on disk, so a program that is run often can set it to 0.
    KernelStartUp,
}

impl Rate {
    const ALL: [Self; 11] = [
        Self::CpuFlops,
        Self::CpuBandwidth,
        Self::GpuFlops,
        Self::GpuBandwidth,
        Self::OrdinaryBus,
        Self::PinnedBus,
        Self::Latency,
        Self::CudaStartUp,
        Self::BlasStartUp,
        Self::SolverStartUp,
        Self::KernelStartUp,
    ];

    fn allows(self, value: f64) -> bool {
        use Rate::{BlasStartUp, CudaStartUp, KernelStartUp, Latency, SolverStartUp};
        let is_a_time =
            matches!(self, Latency | CudaStartUp | BlasStartUp | SolverStartUp | KernelStartUp);
        value.is_finite() && (value > 0.0 || is_a_time && value == 0.0)
    }
}

/// Values for some of the [`Rate`]s. The others keep their defaults, or follow from the card.
///
/// Each must be finite and positive, though a time may be 0; building an executor checks that.
///
/// ```
/// use gramlin_policy::{GpuDispatchPolicy, Rate, Rates};
///
/// let rates = Rates::default().with(Rate::PinnedBus, 12e9).with(Rate::CudaStartUp, 0.0);
/// assert_eq!((rates.get(Rate::PinnedBus), rates.get(Rate::Latency)), (Some(12e9), None));
/// let policy = GpuDispatchPolicy::default().rates(rates);
/// ```
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Rates([Option<f64>; Rate::ALL.len()]);

impl Rates {
    /// Sets one rate.
    #[must_use]
    pub fn with(mut self, rate: Rate, value: f64) -> Self {
        self.0[rate as usize] = Some(value);
        self
    }

    /// The value of `rate`, if it was set.
    pub fn get(&self, rate: Rate) -> Option<f64> {
        self.0[rate as usize]
    }

    pub(crate) fn or(&self, others: &Self) -> Self {
        Self(Rate::ALL.map(|rate| self.get(rate).or(others.get(rate))))
    }

    fn given(&self) -> impl Iterator<Item = (Rate, f64)> {
        Rate::ALL.into_iter().filter_map(|rate| Some((rate, self.get(rate)?)))
    }

    pub(crate) fn first_invalid(&self) -> Option<(Rate, f64)> {
        self.given().find(|&(rate, value)| !rate.allows(value))
    }
}

impl fmt::Debug for Rates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.given()).finish()
    }
}
