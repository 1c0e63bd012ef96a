//! Vectors from memory with any stride.

use bytemuck::Zeroable;
use pulp::Simd;

/// Runs `work` with the instructions of `simd`. The bound spares the closure a shim, which an
/// incremental build would not inline, and so would call each instruction as a function.
#[inline(always)]
pub(crate) fn vectorize<S: Simd, R>(simd: S, work: impl FnOnce() -> R) -> R {
    simd.vectorize(work)
}

/// [`vectorize`] with the best instructions that this CPU has.
#[inline(always)]
pub(crate) fn dispatch<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// The vector whose lanes are `lane(0)`, `lane(1)` and so on.
#[inline(always)]
pub(crate) fn from_lanes<S: Simd>(lane: impl Fn(usize) -> f64) -> S::f64s {
    let mut vector = S::f64s::zeroed();
    let lanes: &mut [f64] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut vector));
    for (index, value) in lanes.iter_mut().enumerate() {
        *value = lane(index);
    }
    vector
}

/// Entries `at..at + S::F64_LANES` of the line that begins at `start`.
///
/// # Safety
/// Those entries must be readable, and `CONTIGUOUS` needs a stride of 1.
#[inline(always)]
pub(crate) unsafe fn load<S: Simd, const CONTIGUOUS: bool>(
    start: *const f64,
    stride: isize,
    at: usize,
) -> S::f64s {
    // SAFETY: both branches read just the entries that the caller vouches for.
    unsafe {
        if CONTIGUOUS {
            start.add(at).cast::<S::f64s>().read_unaligned()
        } else {
            let first = start.offset(at as isize * stride);
            from_lanes::<S>(|lane| *first.offset(lane as isize * stride))
        }
    }
}
