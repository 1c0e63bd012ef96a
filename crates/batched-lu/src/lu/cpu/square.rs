//! A column-major matrix without bounds checks.

/// Entries are scalars, or vectors with one system in each lane.
#[derive(Clone, Copy)]
pub(super) struct Square<E> {
    pub(super) start: *mut E,
    pub(super) order: usize,
    pub(super) column_stride: usize,
}

impl<E: Copy> Square<E> {
    /// # Safety
    /// The entry must lie in the matrix's allocation.
    #[inline(always)]
    pub(super) unsafe fn at(self, row: usize, column: usize) -> *mut E {
        // SAFETY: the caller vouches for the entry.
        unsafe { self.start.add(row + column * self.column_stride) }
    }
}
