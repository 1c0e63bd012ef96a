//! One operation's stay on the GPU.

use super::block::DeviceBlock;
use super::context::Context;
use super::workspace::Workspace;
use super::{Gpu, PinnedBlock};
use crate::threads::Threads;
use crate::{Card, Error, Result};
use std::cell::{Cell, RefCell};
use std::sync::Arc;

/// Proof that the context is current, and the way to queue work. See [`Gpu::enter`].
pub struct Call<'gpu> {
    gpu: &'gpu Gpu,
    pub(super) workspace: RefCell<Workspace>,
    pub(super) mapped_used: Cell<usize>,
    /// The bytes at the start of the staging block that queued copies may still touch.
    pub(super) staging_used: Cell<usize>,
    pending: Cell<bool>,
}

impl<'gpu> Call<'gpu> {
    pub(super) fn new(gpu: &'gpu Gpu) -> Self {
        Self {
            gpu,
            workspace: RefCell::new(gpu.take_workspace()),
            mapped_used: Cell::new(0),
            staging_used: Cell::new(0),
            pending: Cell::new(false),
        }
    }

    pub fn gpu(&self) -> &'gpu Gpu {
        self.gpu
    }

    pub fn card(&self) -> &'gpu Card {
        self.gpu.card()
    }

    pub fn threads(&self) -> &'gpu Threads {
        &self.gpu.0.threads
    }

    /// Waits for everything that this call has queued. It is free when there is nothing.
    pub fn wait(&self) -> Result<()> {
        if self.pending.get() {
            let context = self.context();
            context.counters.waits.add(1);
            // SAFETY: the stream lives as long as the context.
            unsafe { context.driver().synchronize(context.stream) }?;
            self.pending.set(false);
        }
        self.staging_used.set(0);
        Ok(())
    }

    pub(super) fn context(&self) -> &'gpu Arc<Context> {
        &self.gpu.0.context
    }

    /// The context, for queueing work that a wait must then cover.
    pub(super) fn queue(&self) -> &'gpu Context {
        self.pending.set(true);
        self.context()
    }

    /// When memory is short, frees whatever is only cached and tries once more.
    pub(super) fn allocate_block(&self, bytes: usize) -> Result<DeviceBlock> {
        let allocate = || DeviceBlock::new(self.context(), bytes, self.gpu.0.memory_limit);
        match allocate() {
            Err(Error::OutOfMemory { .. }) => {
                self.release_caches();
                allocate()
            }
            outcome => outcome,
        }
    }

    pub(crate) fn allocate_pinned(&self, bytes: usize) -> Result<PinnedBlock> {
        PinnedBlock::new(self.context(), bytes)
    }

    /// The block in `slot`, first replaced if it has fewer than `bytes`.
    pub(super) fn grow_pinned<'s>(
        &self,
        slot: &'s mut Option<PinnedBlock>,
        bytes: usize,
    ) -> Result<&'s PinnedBlock> {
        let kept = slot.take().filter(|block| block.bytes >= bytes);
        Ok(slot.insert(kept.map_or_else(|| self.allocate_pinned(bytes), Ok)?))
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        // After a panic or a failed wait, queued work may still hold the operands.
        let drained = self.wait().is_ok();
        let workspace = self.workspace.take();
        if drained {
            self.gpu.store_workspace(workspace);
        }
    }
}
