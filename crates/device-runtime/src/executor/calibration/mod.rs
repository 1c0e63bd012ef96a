//! Measuring the rates that the time model would otherwise assume.

mod cpu;
mod gpu;

use super::{DeviceChoice, Executor, ExecutorInternals};
use crate::Result;
use crate::gpu::Call;
use gramlin_core::internal::is_device_failure;
use gramlin_policy::Rates;
use std::time::{Duration, Instant};

/// Long enough to hide the clock's grain and the waking of threads.
const LONG_ENOUGH: Duration = Duration::from_millis(10);
const REPEATS: usize = 3;

impl Executor {
    /// Measures the CPU's flops and bandwidth, and the card's `f64` flops, bus and latency. This
    /// executor and its clones use them from then on, except where the policy gives a rate itself.
    ///
    /// It takes about a second, most of it to start CUDA and cuBLAS, and up to 256 MiB on each side,
    /// which it frees with [`Executor::trim`]. The machine should be otherwise idle. It measures once:
    /// a later call returns the same. Without a GPU, or without cuBLAS, their rates are left out.
    /// Give the result to [`GpuDispatchPolicy::rates`](crate::GpuDispatchPolicy::rates) to use it again.
    ///
    /// ```no_run
    /// use gramlin_device_runtime::{Executor, Rate};
    ///
    /// let rates = Executor::auto()?.calibrate()?;
    /// println!("{:?} flops a second on each thread", rates.get(Rate::CpuFlops));
    /// # Ok::<(), gramlin_device_runtime::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) on the host. On [`Executor::gpu`], also the
    /// device's errors.
    pub fn calibrate(&self) -> Result<Rates> {
        if let Some(rates) = self.0.measured.get() {
            return Ok(*rates);
        }
        let rates = calibrate_card(self, cpu::measure(self.threads())?)?;
        Ok(*self.0.measured.get_or_init(|| rates))
    }
}

/// `rates` with those of the card. Only a demanded GPU must be measured.
pub fn calibrate_card(executor: &Executor, rates: Rates) -> Result<Rates> {
    let measure = |call: &Call| gpu::measure(call, rates);
    let outcome = executor.start().and_then(|gpu| gpu.enter("calibrate", measure));
    executor.trim();
    let is_demanded = matches!(executor.0.choice, DeviceChoice::Gpu(_));
    match outcome {
        Err(error) if !is_demanded && is_device_failure(&error) => {
            tracing::debug!(%error, "only the CPU was calibrated");
            Ok(rates)
        }
        outcome => outcome,
    }
}

/// The seconds that `work` takes at best, which leaves out any cost of a first run.
fn least_seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut least = Duration::MAX;
    for _ in 0..REPEATS {
        let start = Instant::now();
        work()?;
        least = least.min(start.elapsed());
    }
    Ok(least.max(Duration::from_nanos(1)).as_secs_f64())
}

/// Doubles a size until `work` takes long enough or the size would pass `most`. Returns the last
/// size and its seconds.
fn grow(
    first: usize,
    most: usize,
    mut work: impl FnMut(usize) -> Result<()>,
) -> Result<(f64, f64)> {
    let mut size = first.min(most);
    loop {
        let seconds = least_seconds(|| work(size))?;
        if seconds >= LONG_ENOUGH.as_secs_f64() || size > most / 2 {
            return Ok((size as f64, seconds));
        }
        size *= 2;
    }
}
