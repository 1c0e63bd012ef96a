//! Fetching the next systems while the present ones are worked on.

use crate::job::Array;

pub(crate) const CACHE_LINE: usize = 64;

/// Hints that `len` elements of a system, from `first` on, will be read soon. They need not exist.
///
/// Ask for a column at a time: a longer burst stalls the core just as the loads themselves would.
#[inline(always)]
pub(crate) fn prefetch<E>(array: Array<E>, system: usize, first: usize, len: usize) {
    let stride = array.element_stride;
    let start = system.wrapping_mul(array.system_stride).wrapping_add(first.wrapping_mul(stride));
    let step = if stride == 1 { CACHE_LINE / size_of::<E>() } else { 1 };
    let mut element = 0;
    while element < len {
        hint(array.address.wrapping_add(start).wrapping_add(element.wrapping_mul(stride)));
        element += step;
    }
}

#[inline(always)]
fn hint<E>(address: *const E) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch neither reads nor faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
