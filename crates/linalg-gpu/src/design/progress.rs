//! Telling the user how far an upload has come.

use std::fmt;
use std::sync::Arc;

/// How far an upload, or one pass over streamed rows, has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The rows that have crossed the bus. It rises with each report, and ends at `total_rows`.
    pub rows_done: usize,
    /// The rows that must cross it.
    pub total_rows: usize,
}

/// The user's callback, if there is one.
#[derive(Clone, Default)]
pub(crate) struct Reporter(Option<Arc<dyn Fn(Progress) + Send + Sync>>);

impl Reporter {
    pub(crate) fn new(callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    pub(crate) fn is_heard(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn report(&self, rows_done: usize, total_rows: usize) {
        if let Some(callback) = &self.0 {
            callback(Progress { rows_done, total_rows });
        }
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.is_heard().fmt(f)
    }
}
