//! The rates that the time model uses, where they are known better than by default.

use std::fmt;

/// A figure that the time model needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rate {
    /// Flops a second of one CPU thread, in a large `f64` product.
    CpuFlops,
    /// Bytes a second that one CPU thread reads from memory. Up to 8 threads add up.
    CpuBandwidth,
    /// Flops a second of the card, in a large `f64` product.
    GpuFlops,
    /// Bytes a second that the card reads from its own memory.
    GpuBandwidth,
    /// Bytes a second between ordinary host memory and the card.
    OrdinaryBus,
    /// Bytes a second between pinned memory and the card.
    PinnedBus,
    /// Seconds to queue work on the card and wait for it.
    Latency,
    /// Seconds to start CUDA.
    CudaStartUp,
    /// Seconds to start cuBLAS.
    BlasStartUp,
    /// Seconds to start cuSOLVER.
    SolverStartUp,
    /// Seconds for the driver to compile a typical operation's kernels, at their first use.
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
