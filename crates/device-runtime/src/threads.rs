//! The CPU threads that an executor may use.

use crate::fork;
use gramlin_core::Result;
use gramlin_core::internal::invalid_argument;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::{Mutex, OnceLock, PoisonError};

/// Where parallel work runs. In a forked child it always runs on the calling thread.
#[derive(Debug)]
pub struct Threads(Pool);

#[derive(Debug)]
enum Pool {
    CallingThread,
    /// The rayon pool that the caller is in, or the global one.
    Ambient,
    Own(ThreadPool),
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Ending a pool takes its workers' locks, which a forked child may have inherited locked.
        if fork::generation() > 0 {
            std::mem::forget(std::mem::replace(&mut self.0, Pool::CallingThread));
        }
    }
}

impl Threads {
    /// The caller's rayon pool, or the global one.
    pub(crate) fn ambient() -> Self {
        fork::watch();
        Self(Pool::Ambient)
    }

    /// `count` threads of its own, or the ambient ones for `None`.
    pub fn new(count: Option<usize>) -> Result<Self> {
        fork::watch();
        let refuse = |reason: String| invalid_argument("thread count", reason);
        Ok(Self(match count {
            None => Pool::Ambient,
            Some(0) => return Err(refuse("0; at least 1 is needed".to_owned())),
            Some(1) => Pool::CallingThread,
            Some(count) => {
                let pool = ThreadPoolBuilder::new().num_threads(count).build();
                Pool::Own(pool.map_err(|error| refuse(format!("{count}; {error}")))?)
            }
        }))
    }

    /// How many threads there are. When it is 1, rayon must not be called.
    pub fn count(&self) -> usize {
        match &self.0 {
            _ if fork::generation() > 0 => 1,
            Pool::CallingThread => 1,
            Pool::Ambient => rayon::current_num_threads(),
            Pool::Own(pool) => pool.current_num_threads(),
        }
    }

    /// Runs `work` where its rayon calls reach these threads, and tells it their count.
    pub fn install<R: Send>(&self, work: impl FnOnce(usize) -> R + Send) -> R {
        match (&self.0, self.count()) {
            (Pool::Own(pool), count @ 2..) => pool.install(|| work(count)),
            (_, count) => work(count),
        }
    }

    /// Hands each item to `work` on some thread. A single item never touches the pool.
    pub fn for_each<I>(&self, items: I, work: impl Fn(I::Item) + Sync)
    where
        I: ExactSizeIterator + Send,
    {
        let workers = if items.len() > 1 { self.count().min(items.len()) } else { 1 };
        if workers == 1 {
            return items.for_each(work);
        }
        let queue = Mutex::new(items);
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let drain = || std::iter::from_fn(next).for_each(&work);
        self.install(|_| {
            rayon::scope(|scope| {
                (1..workers).for_each(|_| scope.spawn(|_| drain()));
                drain();
            });
        });
    }

    /// [`Self::for_each`] for work that can fail. Every item runs, and one of the errors comes back.
    pub fn try_for_each<I>(
        &self,
        items: I,
        work: impl Fn(I::Item) -> Result<()> + Sync,
    ) -> Result<()>
    where
        I: ExactSizeIterator + Send,
    {
        let failure = OnceLock::new();
        self.for_each(items, |item| work(item).unwrap_or_else(|error| drop(failure.set(error))));
        failure.into_inner().map_or(Ok(()), Err)
    }
}
