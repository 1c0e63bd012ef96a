//! A card's context and the executor's one stream on it.

use crate::driver::{Driver, RawHandle};
use crate::stats::Counters;
use crate::{Card, Result, fork};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

/// Everything on the device holds one of these, so it is released last.
pub(crate) struct Context {
    driver: ManuallyDrop<Box<dyn Driver>>,
    pub(crate) stream: RawHandle,
    pub(crate) card: Card,
    pub(crate) counters: Arc<Counters>,
    /// The first address of each pinned block, and the one past its last.
    pub(super) pinned: Mutex<BTreeMap<usize, usize>>,
    fork_generation: u32,
}

impl Context {
    pub(crate) fn new(
        driver: Box<dyn Driver>,
        card: Card,
        counters: Arc<Counters>,
    ) -> Result<Self> {
        let stream = with_current(&*driver, || driver.create_stream())?;
        let driver = ManuallyDrop::new(driver);
        let pinned = Mutex::default();
        Ok(Self { driver, stream, card, counters, pinned, fork_generation: fork::generation() })
    }

    /// The driver, for use inside [`Self::enter`].
    pub(crate) fn driver(&self) -> &dyn Driver {
        &**self.driver
    }

    /// Whether this is a forked child, where CUDA must not be called and any lock may be stuck.
    pub(crate) fn is_inherited(&self) -> bool {
        self.fork_generation != fork::generation()
    }

    pub(crate) fn check_not_inherited(&self) -> Result<()> {
        fork::check_same_process(self.fork_generation)
    }

    pub(crate) fn enter<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.check_not_inherited()?;
        with_current(self.driver(), work)
    }

    /// Gives a resource back once queued work is done with it. A drop can only trace a failure.
    pub(crate) fn release(&self, release: impl FnOnce(&dyn Driver) -> Result<()>) {
        if self.is_inherited() {
            return;
        }
        let outcome = self.enter(|| {
            // SAFETY: the stream lives as long as `self`.
            let drained = unsafe { self.driver.synchronize(self.stream) };
            release(self.driver()).and(drained)
        });
        if let Err(error) = outcome {
            tracing::debug!(%error, "releasing a device resource failed");
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.is_inherited() {
            return;
        }
        // SAFETY: every user of the stream holds the context, so none is left.
        self.release(|driver| unsafe { driver.destroy_stream(self.stream) });
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.driver) };
    }
}

fn with_current<R>(driver: &dyn Driver, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let (mut work, mut outcome) = (Some(work), None);
    driver.with_current(&mut || outcome = work.take().map(|work| work()))?;
    outcome.expect("a driver that reports success has run the work")
}
