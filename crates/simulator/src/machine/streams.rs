//! Queued work, which runs only when something waits for it.

use super::{Handle, Machine};
use crate::error::{Code, Error, Result, require};
use crate::ptx::{Fault, GlobalMemory};
use std::collections::VecDeque;

/// `CU_STREAM_LEGACY`, another name for the null stream.
const LEGACY_STREAM: Handle = Handle(1);
/// Polling in a loop is a way to wait. Asking once is not.
const POLLS_THAT_MAKE_A_WAIT: u32 = 3;

pub(crate) struct Stream {
    /// Whether it takes turns with the null stream.
    pub is_blocking: bool,
}

type Action = Box<dyn FnOnce(&dyn GlobalMemory) -> std::result::Result<(), Fault> + Send>;

/// A kernel, a copy or a library call.
pub(crate) struct Work {
    /// The blocks, modules and library handles that must outlive it.
    uses: Vec<Handle>,
    after: Vec<Mark>,
    action: Action,
}

impl Work {
    /// Work whose operands were checked when it was queued.
    pub fn new(uses: impl Into<Vec<Handle>>, action: impl FnOnce() + Send + 'static) -> Self {
        Self::kernel(uses.into(), |_| {
            action();
            Ok(())
        })
    }

    pub fn kernel(
        uses: Vec<Handle>,
        action: impl FnOnce(&dyn GlobalMemory) -> std::result::Result<(), Fault> + Send + 'static,
    ) -> Self {
        Self { uses, after: Vec::new(), action: Box::new(action) }
    }

    /// Nothing but a wait for `mark`.
    pub fn wait_for(mark: Option<Mark>) -> Self {
        Self { after: mark.into_iter().collect(), ..Self::new([], || ()) }
    }
}

/// The point just after one piece of work.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    queue: Handle,
    work: Handle,
}

/// A stream's pending work, never empty. It outlives a destroyed stream, as on a real driver.
pub(super) struct Queue {
    context: Handle,
    /// Fresh handles ascend, so they number the work in order.
    pending: VecDeque<(Handle, Work)>,
    polls: u32,
}

impl Machine {
    /// The name of `stream`'s queue. The null stream's queue is named after its context.
    pub fn queue_of(&mut self, context: Handle, stream: Handle) -> Result<Handle> {
        match stream {
            Handle::NULL | LEGACY_STREAM => Ok(context),
            _ => self.streams.get(context, stream).map(|_| stream),
        }
    }

    pub fn submit(&mut self, context: Handle, stream: Handle, mut work: Work) -> Result<Mark> {
        let queue = self.queue_of(context, stream)?;
        if queue == context {
            let blocking = self.streams.in_context(context).filter(|(_, s)| s.is_blocking);
            work.after.extend(blocking.filter_map(|(stream, _)| self.end_of(stream)));
        } else if self.streams.get(context, stream)?.is_blocking {
            work.after.extend(self.end_of(context));
        }
        let mark = Mark { queue, work: Handle::fresh() };
        let new = || Queue { context, pending: VecDeque::new(), polls: 0 };
        self.queues.entry(queue).or_insert_with(new).pending.push_back((mark.work, work));
        Ok(mark)
    }

    /// The point after all that is pending in `queue`, if anything is.
    pub fn end_of(&self, queue: Handle) -> Option<Mark> {
        let &(work, _) = self.queues.get(&queue)?.pending.back()?;
        Some(Mark { queue, work })
    }

    fn is_pending(&self, mark: Mark) -> bool {
        let first = self.queues.get(&mark.queue).and_then(|queue| queue.pending.front());
        first.is_some_and(|&(work, _)| work <= mark.work)
    }

    /// Runs the work up to `mark`, and what that waits for. A fault fails its context.
    pub fn run_until(&mut self, mark: Mark) {
        while self.is_pending(mark) {
            let first = self.queues.get_mut(&mark.queue).and_then(|q| q.pending.front_mut());
            match first.and_then(|(_, work)| work.after.pop()) {
                Some(earlier) => self.run_until(earlier),
                None => self.run_first(mark.queue),
            }
        }
    }

    fn run_first(&mut self, name: Handle) {
        let Some(queue) = self.queues.get_mut(&name) else { return };
        let (context, first) = (queue.context, queue.pending.pop_front());
        if queue.pending.is_empty() {
            self.queues.remove(&name);
        }
        let Some((_, work)) = first else { return };
        let outcome = (work.action)(&self.memory.seen_from(context));
        if let Err(fault) = outcome {
            self.log.violation(fault.to_string());
            self.fail_context(context, Error::because(Code::LAUNCH_FAILED, fault.to_string()));
        }
    }

    /// Whether the work up to `mark` is done, as `cuStreamQuery` and `cuEventQuery` answer.
    pub fn poll(&mut self, mark: Option<Mark>) -> Result {
        if let Some(mark) = mark.filter(|&mark| self.is_pending(mark))
            && let Some(queue) = self.queues.get_mut(&mark.queue)
        {
            queue.polls += 1;
            if queue.polls % POLLS_THAT_MAKE_A_WAIT != 0 {
                return Err(Error::new(Code::NOT_READY));
            }
            self.run_until(mark);
        }
        self.working_context().map(|_| ())
    }

    /// Runs all of a context's work. The stream used last goes first, to expose a missing wait.
    pub fn finish_context(&mut self, context: Handle) {
        let queues = self.queues.iter().filter(|(_, queue)| queue.context == context);
        let mut ends: Vec<_> = queues.filter_map(|(&name, _)| self.end_of(name)).collect();
        ends.sort_by_key(|end| end.work);
        for end in ends.into_iter().rev() {
            self.run_until(end);
        }
    }

    pub(super) fn discard_work(&mut self, context: Handle) {
        self.queues.retain(|_, queue| queue.context != context);
    }

    /// Fails if queued work needs `object`, which an error calls `what`.
    pub fn require_unused(&self, what: &str, object: Handle) -> Result {
        let mut pending = self.queues.values().flat_map(|queue| &queue.pending);
        let is_used = object != Handle::NULL && pending.any(|(_, w)| w.uses.contains(&object));
        require!(!is_used, "pending work uses the {what}");
        Ok(())
    }
}
