//! A started GPU: its context, and everything cached on it.

mod block;
mod buffer;
mod call;
mod context;
mod kernels;
mod lanes;
mod libraries;
mod lines;
mod mapped;
mod pipeline;
mod room;
mod scratch;
mod slice;
mod transfer;
mod workspace;

pub(crate) use block::{PinnedBlock, bytes_of};
pub use buffer::DeviceBuffer;
pub use call::Call;
pub use kernels::{KernelArgument, KernelArguments, Ptx};
pub use lines::Lines;
pub use mapped::Readback;
pub use pipeline::{Pipeline, Sender, Stages};
pub use room::Reservation;
pub use scratch::Scratch;
pub use slice::DeviceSlice;

use crate::driver::Source;
use crate::stats::Counters;
use crate::threads::Threads;
use crate::{Card, Result};
use context::Context;
use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// An executor's GPU. Clones share it, and are equal.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>);

/// Fields drop in order: library handles, then modules and memory, and the context last.
struct Shared {
    libraries: libraries::Libraries,
    modules: Mutex<kernels::Modules>,
    workspaces: Mutex<workspace::Workspaces>,
    pool: Mutex<buffer::Pool>,
    threads: Arc<Threads>,
    memory_limit: usize,
    reserved: AtomicUsize,
    buffer_bytes: AtomicUsize,
    context: Arc<Context>,
}

impl Gpu {
    pub(crate) fn start(
        source: &Source,
        card: Card,
        memory_limit: usize,
        threads: Arc<Threads>,
        counters: Arc<Counters>,
    ) -> Result<Self> {
        let _span = tracing::info_span!("start CUDA", %card).entered();
        let context = Arc::new(Context::new(source.retain(&card)?, card, counters)?);
        Ok(Self(Arc::new(Shared {
            libraries: Default::default(),
            modules: Default::default(),
            workspaces: Default::default(),
            pool: Default::default(),
            threads,
            memory_limit,
            reserved: AtomicUsize::new(0),
            buffer_bytes: AtomicUsize::new(0),
            context,
        })))
    }

    pub fn card(&self) -> &Card {
        &self.0.context.card
    }

    /// The most device memory that the executor can hold.
    pub fn memory_limit(&self) -> usize {
        self.0.memory_limit.min(self.card().total_memory())
    }

    /// Runs `work` with the context current and this thread's scratch at hand.
    ///
    /// It waits for whatever `work` left queued, on failure too, so no operand is in use afterwards.
    pub fn enter<R>(&self, name: &'static str, work: impl FnOnce(&Call) -> Result<R>) -> Result<R> {
        let _span = tracing::debug_span!("gpu", operation = name).entered();
        self.0.context.enter(|| {
            let call = Call::new(self);
            let outcome = work(&call);
            // A device failure comes first: it would make any other outcome meaningless.
            call.wait().and(outcome)
        })
    }

    /// Refuses a forked child, which may not even have the pinned pages.
    pub fn check_usable(&self) -> Result<()> {
        self.0.context.check_not_inherited()
    }

    pub(crate) fn raw_stream(&self) -> *mut std::ffi::c_void {
        self.0.context.stream.0
    }

    /// Frees the pool, and the scratch of every thread that is not in a call.
    pub(crate) fn trim(&self) {
        if !self.0.context.is_inherited() {
            let workspaces = std::mem::take(&mut *lock(&self.0.workspaces));
            let pool = std::mem::take(&mut *lock(&self.0.pool));
            drop((workspaces, pool));
        }
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.card(), f)
    }
}

/// These locks guard caches, which a panic elsewhere leaves valid.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
