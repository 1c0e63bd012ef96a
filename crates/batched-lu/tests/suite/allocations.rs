//! Counts the allocations of each thread, and refuses its large ones on request.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
    /// The bytes from which an allocation is large, and how many more of those succeed.
    static RATION: Cell<(usize, usize)> = const { Cell::new((usize::MAX, 0)) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator as it is, or is refused.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.set(COUNT.get() + 1);
        match RATION.get() {
            (large, _) if layout.size() < large => {}
            (_, 0) => return std::ptr::null_mut(),
            (large, left) => RATION.set((large, left - 1)),
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How often `work` allocates on this thread.
pub fn allocations_in(work: impl FnOnce()) -> usize {
    let before = COUNT.get();
    work();
    COUNT.get() - before
}

/// Runs `work` with only its first `granted` allocations of `bytes` or more succeeding.
pub fn with_large_allocations<R>(bytes: usize, granted: usize, work: impl FnOnce() -> R) -> R {
    RATION.set((bytes, granted));
    let result = work();
    RATION.set((usize::MAX, 0));
    result
}
