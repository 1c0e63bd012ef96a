//! Fetching the next block of X into cache while the present one is multiplied.

use faer::MatRef;

const CACHE_LINE: usize = 64;

/// Hints that `address` will be read soon. It need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch neither reads nor faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// A cursor that prefetches a block in memory order, a little at each step of a hot loop.
///
/// A burst of prefetches would stall the core just as the loads themselves do.
#[derive(Clone, Copy)]
pub(crate) struct Lookahead {
    /// The stretch of memory, a row or a column, that the cursor is in.
    run: *const u8,
    offset: usize,
    bytes_per_step: usize,
    run_bytes: usize,
    run_stride: isize,
    runs_left: usize,
}

impl Lookahead {
    /// Covers `block` in about `steps` calls of [`Self::step`], at most a cache line in each.
    #[inline(always)]
    pub(crate) fn new(block: MatRef<'_, f64>, steps: usize) -> Self {
        let by_rows = block.col_stride().unsigned_abs() < block.row_stride().unsigned_abs();
        let block = if by_rows { block.transpose() } else { block };
        let block = if block.row_stride() < 0 { block.reverse_rows() } else { block };
        let run_len = block.nrows().saturating_mul(block.row_stride().unsigned_abs());
        let (run_len, runs) = if block.col_stride() == run_len as isize {
            (run_len.saturating_mul(block.ncols()), 1)
        } else {
            (run_len, block.ncols())
        };
        // A run that starts inside a cache line reaches into one more.
        let run_bytes = run_len.saturating_mul(size_of::<f64>()).saturating_add(CACHE_LINE - 1);
        let bytes_per_step = run_bytes.saturating_mul(runs).div_ceil(steps.max(1)).min(CACHE_LINE);
        Self {
            run: block.as_ptr().cast(),
            offset: 0,
            bytes_per_step: if run_len == 0 { 0 } else { bytes_per_step },
            run_bytes,
            run_stride: block.col_stride().wrapping_mul(size_of::<f64>() as isize),
            runs_left: runs,
        }
    }

    #[inline(always)]
    pub(crate) fn step(&mut self) {
        prefetch(self.run.wrapping_add(self.offset));
        self.offset += self.bytes_per_step;
        if self.offset >= self.run_bytes {
            std::hint::cold_path();
            self.offset = 0;
            self.runs_left -= 1;
            if self.runs_left == 0 {
                self.bytes_per_step = 0;
            } else {
                self.run = self.run.wrapping_offset(self.run_stride);
            }
        }
    }
}
