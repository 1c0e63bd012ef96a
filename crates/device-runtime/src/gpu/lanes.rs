//! The streams that copy beside the executor's own, and the events that order them.

use super::context::Context;
use crate::Result;
use crate::driver::RawHandle;
use std::sync::Arc;

/// Both streams are idle whenever no pipeline is running.
pub(super) struct Lanes {
    pub(super) upload: Stream,
    pub(super) download: Stream,
    pub(super) events: Vec<Event>,
}

impl Lanes {
    pub(super) fn new(context: &Arc<Context>, events: usize) -> Result<Self> {
        Ok(Self {
            upload: Stream::new(context)?,
            download: Stream::new(context)?,
            events: (0..events).map(|_| Event::new(context)).collect::<Result<_>>()?,
        })
    }
}

pub(super) struct Stream {
    context: Arc<Context>,
    pub(super) handle: RawHandle,
}

impl Stream {
    fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self { handle: context.driver().create_stream()?, context: context.clone() })
    }

    pub(super) fn wait(&self) -> Result<()> {
        self.context.counters.waits.add(1);
        // SAFETY: the handle is this stream's own.
        unsafe { self.context.driver().synchronize(self.handle) }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is this stream's own.
        self.context.release(|driver| unsafe { driver.destroy_stream(self.handle) });
    }
}

pub(super) struct Event {
    context: Arc<Context>,
    handle: RawHandle,
}

impl Event {
    fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self { handle: context.driver().create_event()?, context: context.clone() })
    }

    /// Makes the event stand for the work now queued on `stream`.
    ///
    /// # Safety
    /// The stream must be a live one of this context.
    pub(super) unsafe fn record(&self, stream: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        unsafe { self.context.driver().record(self.handle, stream) }
    }

    /// Holds back later work on `second` until the work now queued on `first` is done.
    ///
    /// # Safety
    /// Both streams must be live ones of this context.
    pub(super) unsafe fn order(&self, first: RawHandle, second: RawHandle) -> Result<()> {
        // SAFETY: the caller vouches for the streams.
        unsafe {
            self.record(first)?;
            self.context.driver().queue_after(self.handle, second)
        }
    }

    pub(super) fn wait(&self) -> Result<()> {
        self.context.counters.waits.add(1);
        // SAFETY: the handle is this event's own.
        unsafe { self.context.driver().wait_for(self.handle) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is this event's own.
        self.context.release(|driver| unsafe { driver.destroy_event(self.handle) });
    }
}
