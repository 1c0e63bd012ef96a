//! Each thread's grow-only memory on one GPU.
//!
//! The GPU stores it and the thread holds the key. So it is freed by whichever ends first, the
//! thread or the executor, and `trim` reaches the threads that are idle.

use super::block::{DeviceBlock, PinnedBlock};
use super::lanes::Lanes;
use super::{Gpu, Shared, lock};
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::thread::ThreadId;

pub(super) type Workspaces = HashMap<ThreadId, Workspace>;

#[derive(Default)]
pub(super) struct Workspace {
    pub(super) scratch: Vec<ScratchSlot>,
    /// Pinned blocks for small operands and results, in the order that a call asks for them.
    pub(super) mapped: Vec<Option<PinnedBlock>>,
    pub(super) staging: Option<PinnedBlock>,
    /// A pipeline's staging and streams. It takes them out while it runs.
    pub(super) ring: Option<PinnedBlock>,
    pub(super) lanes: Option<Lanes>,
}

#[derive(Default)]
pub(super) struct ScratchSlot {
    pub(super) block: Option<DeviceBlock>,
    pub(super) in_use: bool,
}

/// Frees this thread's workspaces when it ends.
struct ThreadKey {
    id: ThreadId,
    gpus: RefCell<Vec<Weak<Shared>>>,
}

thread_local! {
    static KEY: ThreadKey = ThreadKey { id: std::thread::current().id(), gpus: RefCell::default() };
}

impl Drop for ThreadKey {
    fn drop(&mut self) {
        for gpu in self.gpus.get_mut().iter().filter_map(Weak::upgrade) {
            if !gpu.context.is_inherited() {
                let workspace = lock(&gpu.workspaces).remove(&self.id);
                drop(workspace);
            }
        }
    }
}

impl Gpu {
    pub(super) fn take_workspace(&self) -> Workspace {
        let stored = KEY.try_with(|key| lock(&self.0.workspaces).remove(&key.id));
        stored.ok().flatten().unwrap_or_default()
    }

    /// On a thread that is already ending, the workspace is freed instead.
    pub(super) fn store_workspace(&self, workspace: Workspace) {
        let _ = KEY.try_with(|key| {
            let mut gpus = key.gpus.borrow_mut();
            if !gpus.iter().any(|gpu| gpu.as_ptr() == Arc::as_ptr(&self.0)) {
                gpus.retain(|gpu| gpu.strong_count() > 0);
                gpus.push(Arc::downgrade(&self.0));
            }
            lock(&self.0.workspaces).insert(key.id, workspace)
        });
    }
}
