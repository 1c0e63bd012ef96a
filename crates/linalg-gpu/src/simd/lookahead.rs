//! Fetching the next block of X into cache while the present one is multiplied.

use faer::MatRef;

const CACHE_LINE: usize = 64;

/// Hints that `address` will be read soon. It need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch neither reads nor faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Hints that as many entries again as `run` has, which follow it, will be read soon.
#[inline(always)]
pub fn prefetch_after(run: &[f64]) {
    let end = run.as_ptr_range().end.cast::<u8>();
    (0..size_of_val(run)).step_by(CACHE_LINE).for_each(|at| prefetch(end.wrapping_add(at)));
}

/// Prefetches a block in memory order, a little at each step of a hot loop.
///
/// A burst of prefetches would stall the core just as the loads themselves do.
pub struct Lookahead {
    /// The stretch of memory, a row or a column, that is being fetched.
    run: *const u8,
    run_stride: isize,
    runs_left: usize,
    steps_per_run: usize,
    steps_done: usize,
    bytes_per_step: usize,
}

impl Lookahead {
    /// Covers `block` in about `steps` steps, or as much of it as a cache line a step allows.
    pub fn new(block: MatRef<'_, f64>, steps: usize) -> Self {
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
        let run_bytes = run_len.saturating_mul(size_of::<f64>()).saturating_add(CACHE_LINE);
        let steps_per_run = (steps / runs.max(1)).max(run_bytes.div_ceil(CACHE_LINE));
        Self {
            run: block.as_ptr().cast(),
            run_stride: block.col_stride().wrapping_mul(size_of::<f64>() as isize),
            runs_left: if run_len == 0 { 0 } else { runs },
            steps_per_run,
            steps_done: 0,
            bytes_per_step: run_bytes.div_ceil(steps_per_run),
        }
    }

    /// Calls `body` with `0..count`, taking a step for each.
    #[inline(always)]
    pub fn repeat(&mut self, count: usize, mut body: impl FnMut(usize)) {
        let mut done = 0;
        while done < count {
            let (steps, mut address, bytes_per_step) = self.take_steps(count - done);
            // With no branch in this loop, a body that needs every register does not spill.
            for index in done..count.min(done + steps) {
                prefetch(address);
                address = address.wrapping_add(bytes_per_step);
                body(index);
            }
            done += steps;
        }
    }

    /// Up to `limit` steps within one run: their count, first address and length.
    #[inline(always)]
    fn take_steps(&mut self, limit: usize) -> (usize, *const u8, usize) {
        if self.runs_left == 0 {
            return (limit, std::ptr::from_ref(self).cast(), 0);
        }
        let address = self.run.wrapping_add(self.steps_done.wrapping_mul(self.bytes_per_step));
        let steps = limit.min(self.steps_per_run - self.steps_done);
        self.steps_done += steps;
        if self.steps_done == self.steps_per_run {
            self.run = self.run.wrapping_offset(self.run_stride);
            self.runs_left -= 1;
            self.steps_done = 0;
        }
        (steps, address, self.bytes_per_step)
    }
}
