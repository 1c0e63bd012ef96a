//! The state behind the stand-ins.

mod context;
mod log;
mod memory;
mod objects;
mod streams;

pub(crate) use memory::{Kind, Span};
pub(crate) use objects::{Handle, Objects};
pub(crate) use streams::{Mark, Stream, Work};

use crate::SimulatorBuilder;
use crate::driver::{Function, LoadedModule};
use crate::failure::Failures;
use context::{Context, Device};
use std::collections::BTreeMap;

pub(crate) struct Machine {
    pub setup: SimulatorBuilder,
    pub failures: Failures,
    pub log: log::Log,
    pub memory: memory::Memory,
    pub streams: Objects<Stream>,
    /// What each event was last recorded behind.
    pub events: Objects<Option<Mark>>,
    pub modules: Objects<LoadedModule>,
    pub functions: Objects<Function>,
    /// The stream of each cuBLAS handle.
    pub blas_handles: Objects<Handle>,
    /// The stream of each cuSOLVER handle.
    pub solver_handles: Objects<Handle>,
    pub launch_count: u64,
    initialised: bool,
    devices: Vec<Device>,
    contexts: BTreeMap<Handle, Context>,
    /// Each thread's stack of contexts. Kept here, a stack outlives its thread's destructors.
    stacks: BTreeMap<Handle, Vec<Handle>>,
    queues: BTreeMap<Handle, streams::Queue>,
}

/// Counts of what has been created and not released. Releasing a context does not lower the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Live {
    /// Primary contexts that are retained.
    pub contexts: usize,
    /// Blocks of device memory.
    pub allocations: usize,
    /// The bytes in those blocks.
    pub allocated_bytes: usize,
    /// Blocks of pinned host memory.
    pub pinned_blocks: usize,
    /// Streams, the null stream aside.
    pub streams: usize,
    /// Events.
    pub events: usize,
    /// Loaded modules.
    pub modules: usize,
    /// cuBLAS and cuSOLVER handles.
    pub handles: usize,
}

impl Live {
    /// Whether everything has been released.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Machine {
    pub fn new(setup: SimulatorBuilder) -> Self {
        Self {
            devices: setup.cards.iter().map(|_| Device::default()).collect(),
            setup,
            failures: Failures::default(),
            log: log::Log::default(),
            memory: memory::Memory::default(),
            streams: Objects::new("stream"),
            events: Objects::new("event"),
            modules: Objects::new("module"),
            functions: Objects::new("function"),
            blas_handles: Objects::new("cuBLAS handle"),
            solver_handles: Objects::new("cuSOLVER handle"),
            launch_count: 0,
            initialised: false,
            contexts: BTreeMap::new(),
            stacks: BTreeMap::new(),
            queues: BTreeMap::new(),
        }
    }

    pub fn live(&self) -> Live {
        Live {
            contexts: self.contexts.len(),
            allocations: self.memory.sizes(Kind::Device, None).count(),
            allocated_bytes: self.memory.sizes(Kind::Device, None).sum(),
            pinned_blocks: self.memory.sizes(Kind::Pinned, None).count(),
            streams: self.streams.len(),
            events: self.events.len(),
            modules: self.modules.len(),
            handles: self.blas_handles.len() + self.solver_handles.len(),
        }
    }
}
