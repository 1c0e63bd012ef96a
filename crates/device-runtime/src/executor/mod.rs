//! The executor.

mod builder;
mod calibration;
mod choice;
mod default_gpu;
mod diagnosis;
mod dispatch;
mod forecast;
mod placement;

pub use builder::{BuilderInternals, ExecutorBuilder};
pub use calibration::calibrate_card;
pub use choice::DeviceChoice;
pub use default_gpu::{route_through_gpu, with_default_gpu};
pub use diagnosis::Finding;
pub use dispatch::ExecutorInternals;
pub use placement::Placement;

use crate::gpu::Gpu;
use crate::stats::Counters;
use crate::threads::Threads;
use crate::{Card, Rates, Result, Stats, fork};
use forecast::Ledger;
use gramlin_core::internal::gpu_unavailable;
use std::ffi::c_void;
use std::fmt;
use std::sync::{Arc, OnceLock};

/// Decides where work runs, and owns the threads, device memory and handles that it needs.
///
/// Clones are cheap and share everything. Any number of threads may use one at once. Every call
/// has finished on the device when it returns.
///
/// # Example
/// ```
/// use gramlin_device_runtime::{DeviceChoice, Executor};
///
/// let usual = Executor::auto()?;
/// let modest = Executor::builder().device(DeviceChoice::Cpu).threads(2).build()?;
/// println!("{:?} {:?}", usual.stats(), modest.stats());
/// # Ok::<(), gramlin_device_runtime::Error>(())
/// ```
///
/// # Memory
/// Each thread keeps grow-only scratch for each executor, with up to 32 MiB of pinned staging, and three pieces
/// of any batch or design that it streams, both pinned and on the device. It is freed when the thread or the
/// executor ends. Up to 512 MiB of dropped Grams, factors and vectors is kept for reuse. Both give way when
/// memory runs short, and [`Self::trim`] frees them.
///
/// # Threads and forks
/// An executor has one stream for its kernels, so threads that share it take turns on the card.
///
/// CUDA does not survive `fork`. Once any thread has begun to load it, a child's [`Self::auto`] answers on the CPU
/// and its [`Self::gpu`] returns an error, new executors included. Dropping handles there is safe, and the
/// CPU's work runs on the calling thread.
#[derive(Clone)]
pub struct Executor(Arc<Shared>);

struct Shared {
    /// The side, after `GRAMLIN_DEVICE` has had its say.
    choice: DeviceChoice,
    options: ExecutorBuilder,
    threads: Arc<Threads>,
    counters: Arc<Counters>,
    card: OnceLock<Result<Card>>,
    gpu: OnceLock<Result<Gpu>>,
    ledger: Ledger,
    measured: OnceLock<Rates>,
}

impl Executor {
    /// Runs each call on the side that is predicted to be faster; [`Executor::explain`] says why.
    ///
    /// CUDA starts only for work that repays it, in one call or over many. After a device failure the CPU answers, if the
    /// operands are still on the host. `GRAMLIN_DEVICE=cpu`, `gpu` or `gpu:N` turns this into
    /// [`Executor::cpu`] or [`Executor::gpu`].
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for an unknown value of the
    /// variable, and the errors of [`Executor::gpu`] when it demands a GPU.
    ///
    /// # How it decides
    /// 1. Work below the [policy's](crate::GpuDispatchPolicy) threshold runs on the CPU, unless an operand is on the GPU.
    /// 2. Time is predicted for the CPU and for a card faster than any there is. If the CPU wins, CUDA is not touched.
    /// 3. Otherwise the driver is loaded and the card's attributes are read, once. Time is predicted for that
    ///    card, and only if it wins is a context created.
    ///
    /// | Term of the prediction | CPU | GPU |
    /// |---|---|---|
    /// | arithmetic or memory traffic, whichever is slower | on the threads that it can keep busy | at the card's `f64` rate, or `f32` rate for such a batch |
    /// | operands and results on the host | | cross the bus, pinned ones faster |
    /// | operands and results on the device | cross the bus | |
    /// | a design | | its upload, over the expected uses; rows that do not fit, at every use |
    /// | latency | two round trips, if an operand is on the device | one or two, and the serial steps of a factorization |
    /// | start-up | | of CUDA, each library and the operation's kernels, if they are cold, over the expected uses |
    ///
    /// A symmetric result counts as one triangle. Narrow or small operations reach only part of a side's rate,
    /// and the card is charged for the columns that pad its tiles. A plain product or a factorization stays on the
    /// CPU when its matrices would not fit beside the executor's own data. What other programs hold is found out
    /// only by a failure.
    ///
    /// # A cold GPU
    /// A call that would win on a warm GPU, but not by the cost of starting it, runs on the CPU, and the executor
    /// adds up the time lost. Once that pays for the start, the next such call goes to the GPU. So a long loop
    /// loses about one start-up, and a short program never starts CUDA. cuBLAS, cuSOLVER and each group of
    /// kernels start by the same rule, and a library that is missing is tried once. That account belongs to an
    /// executor and its clones. A loop may change sides part-way, and its last bits with it.
    pub fn auto() -> Result<Self> {
        Self::builder().build()
    }

    /// Runs everything on the CPU, and never touches CUDA.
    pub fn cpu() -> Self {
        Self::builder().device(DeviceChoice::Cpu).assemble(DeviceChoice::Cpu, Threads::ambient())
    }

    /// Runs everything on the GPU with this ordinal, however small, and never falls back.
    ///
    /// # Errors
    /// [`Error::GpuUnavailable`](crate::Error::GpuUnavailable) when the build, the driver or the
    /// card will not do, and [`Error::Device`](crate::Error::Device) when starting it fails.
    pub fn gpu(ordinal: usize) -> Result<Self> {
        Self::builder().device(DeviceChoice::Gpu(ordinal)).build()
    }

    /// An executor with options.
    pub fn builder() -> ExecutorBuilder {
        ExecutorBuilder::default()
    }

    /// The counters: bytes each way, launches, waits, allocations and fallbacks.
    pub fn stats(&self) -> Stats {
        self.0.counters.snapshot()
    }

    /// Frees the device and pinned memory that is kept only for reuse. Threads that are inside a
    /// call keep their scratch.
    pub fn trim(&self) {
        if let Some(gpu) = self.started() {
            gpu.trim();
        }
    }

    /// The `CUstream` that all of this executor's work runs on, or `None` before CUDA has started.
    ///
    /// It is non-blocking, and belongs to the card's primary context. Work that you queue on it
    /// runs before the executor's next call.
    ///
    /// # Safety
    /// Do not destroy it, capture it, or use it after the executor is dropped.
    pub unsafe fn raw_stream(&self) -> Option<*mut c_void> {
        self.started().map(Gpu::raw_stream)
    }

    /// The GPU, if CUDA has started and can be used from this process.
    pub(crate) fn started(&self) -> Option<&Gpu> {
        self.0.gpu.get()?.as_ref().ok().filter(|gpu| gpu.check_usable().is_ok())
    }

    /// Where this executor's vectors go. They never start CUDA, but a demanded GPU is not skipped.
    pub(crate) fn home_of_vectors(&self) -> Result<Option<&Gpu>> {
        match self.0.choice {
            DeviceChoice::Gpu(_) => self.start().map(Some),
            _ => Ok(self.started()),
        }
    }

    /// Reads the card's attributes once, which loads the driver but creates no context.
    fn card(&self) -> Result<&Card> {
        let Shared { choice, options, card, .. } = &*self.0;
        let ordinal = match choice {
            DeviceChoice::Cpu => return Err(gpu_unavailable("the executor is for the CPU only")),
            DeviceChoice::Auto => None,
            DeviceChoice::Gpu(ordinal) => Some(*ordinal),
        };
        start_once(card, || {
            let ordinal = ordinal.map_or_else(|| options.own_card(), Ok)?;
            let mut card = options.source.usable_card(ordinal)?;
            if let Some(ceiling) = options.ceiling {
                card.lower_to(ceiling);
            }
            Ok(card)
        })
    }

    /// Starts CUDA once. A failure is remembered, so a loop does not pay for it again.
    fn start(&self) -> Result<&Gpu> {
        let Shared { options, threads, counters, gpu, .. } = &*self.0;
        let card = self.card()?;
        let gpu = start_once(gpu, || {
            let limit = options.memory_limit.unwrap_or(usize::MAX);
            Gpu::start(&options.source, card.clone(), limit, threads.clone(), counters.clone())
        })?;
        gpu.check_usable().map(|()| gpu)
    }
}

fn start_once<T>(cell: &OnceLock<Result<T>>, start: impl FnOnce() -> Result<T>) -> Result<&T> {
    if cell.get().is_none() {
        fork::claim_cuda()?;
    }
    cell.get_or_init(start).as_ref().map_err(Clone::clone)
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor")
            .field("device", &self.0.choice)
            .field("gpu", &self.0.gpu.get())
            .finish_non_exhaustive()
    }
}
