//! Which source of symbols serves the calling thread.

use crate::entry_points::ENTRY_COUNT;
use crate::source::{DRIVER_FILE, SymbolSource, System};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, LazyLock};

thread_local! {
    // No destructor, so it still works while other thread-locals free device memory.
    static SELECTED: Cell<*const Symbols> = const { Cell::new(ptr::null()) };
}

static SYSTEM: LazyLock<Arc<Symbols>> = LazyLock::new(|| Symbols::new(Arc::new(System::default())));

/// A source of symbols, with the driver functions found in it so far.
pub struct Symbols {
    source: Arc<dyn SymbolSource>,
    resolved: [AtomicPtr<c_void>; ENTRY_COUNT],
}

impl Symbols {
    /// Symbols from `source`.
    pub fn new(source: Arc<dyn SymbolSource>) -> Arc<Self> {
        Arc::new(Self { source, resolved: std::array::from_fn(|_| AtomicPtr::default()) })
    }

    /// The machine's own libraries, which serve every thread that has selected nothing else.
    pub fn system() -> Arc<Self> {
        SYSTEM.clone()
    }

    /// The source behind these symbols.
    pub fn source(&self) -> &dyn SymbolSource {
        &*self.source
    }

    /// Runs `work` with this thread's driver calls going to these symbols. Calls may nest.
    pub fn select<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore(*const Symbols);
        impl Drop for Restore {
            fn drop(&mut self) {
                SELECTED.set(self.0);
            }
        }
        let _restore = Restore(SELECTED.replace(self));
        work()
    }

    pub(crate) fn entry(&self, index: usize, name: &str) -> Option<NonNull<c_void>> {
        NonNull::new(self.resolved[index].load(Ordering::Acquire)).or_else(|| {
            let address = self.source.symbol(DRIVER_FILE, name)?;
            self.resolved[index].store(address.as_ptr(), Ordering::Release);
            Some(address)
        })
    }
}

pub(crate) fn with_selected<R>(work: impl FnOnce(&Symbols) -> R) -> R {
    // SAFETY: a pointer is there only while `Symbols::select` borrows its target on this thread.
    work(unsafe { SELECTED.get().as_ref() }.unwrap_or_else(|| &SYSTEM))
}

/// Runs `work` on the source that serves this thread, so that a stand-in can find its own state.
pub fn with_selected_source<R>(work: impl FnOnce(&dyn SymbolSource) -> R) -> R {
    with_selected(|symbols| work(symbols.source()))
}
