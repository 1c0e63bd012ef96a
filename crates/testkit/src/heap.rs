//! The bytes that this process holds on the heap, so a test needs a process of its own for them.
//! Counting starts at the first question.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};

static IS_COUNTING: AtomicBool = AtomicBool::new(false);
static HELD: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

/// The `#[global_allocator]` that a program needs for this module to count anything.
pub struct Counting;

fn count(freed: usize, taken: usize) {
    if IS_COUNTING.load(Relaxed) {
        let change = taken as isize - freed as isize;
        PEAK.fetch_max(HELD.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
    }
}

// SAFETY: every request goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(0, layout.size());
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(layout.size(), size);
        // SAFETY: the caller's promise.
        unsafe { System.realloc(address, layout, size) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        count(layout.size(), 0);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

/// The bytes held now, less those held when counting started.
pub fn held() -> isize {
    IS_COUNTING.store(true, Relaxed);
    HELD.load(Relaxed)
}

/// The most that `work` holds at once.
pub fn peak_of(work: impl FnOnce()) -> usize {
    let before = held();
    PEAK.store(before, Relaxed);
    work();
    PEAK.load(Relaxed).abs_diff(before)
}
