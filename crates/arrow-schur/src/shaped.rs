//! SIMD loops over small row-major matrices, compiled apart for the sizes of bundle adjustment.

use crate::Result;
use crate::memory::reserve;
use gramlin_linalg_gpu::internal::prefetch;
use pulp::{Simd, WithSimd};
use std::ops::Range;

/// The entries in a cache line.
pub(crate) const LINE: usize = 8;
/// Fewer multiply-adds than this do not pay for waking a thread.
const MIN_TASK_WORK: usize = 1 << 18;
const TASKS_A_THREAD: usize = 16;

/// Work whose rows all have order `Q`, and whose tiles all have length `L`. Each is 0 if it varies.
pub(crate) trait Shaped {
    /// It must be `#[inline(always)]`.
    fn run<S: Simd, const Q: usize, const L: usize>(self, simd: S) -> Result<()>;
}

/// `size`, as a constant unless `N` is 0.
#[inline(always)]
pub(crate) const fn fixed<const N: usize>(size: usize) -> usize {
    if N == 0 { size } else { N }
}

struct Sized<W, const Q: usize, const L: usize>(W);

impl<W: Shaped, const Q: usize, const L: usize> WithSimd for Sized<W, Q, L> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        self.0.run::<S, Q, L>(simd)
    }
}

/// Runs `work` for a pattern's `uniform_shape`.
pub(crate) fn dispatch(shape: [usize; 2], work: impl Shaped) -> Result<()> {
    // Lines this short would leave most of a wider vector empty.
    #[cfg(target_arch = "x86_64")]
    let Some(simd) = pulp::x86::V3::try_new() else {
        return work.run::<_, 0, 0>(pulp::Scalar::new());
    };
    #[cfg(target_arch = "x86_64")]
    macro_rules! run {
        ($q:literal, $l:literal) => {
            Simd::vectorize(simd, Sized::<_, $q, $l>(work))
        };
    }
    #[cfg(not(target_arch = "x86_64"))]
    macro_rules! run {
        ($q:literal, $l:literal) => {
            pulp::Arch::new().dispatch(Sized::<_, $q, $l>(work))
        };
    }
    match shape {
        [3, 9] => run!(3, 9),
        [9, 3] => run!(9, 3),
        [3, 6] => run!(3, 6),
        _ => run!(0, 0),
    }
}

/// Cuts `items`, which take about `work` multiply-adds, into tasks for so many threads.
pub(crate) fn tasks(
    threads: usize,
    items: Range<usize>,
    work: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Send {
    let count = match threads {
        1 => 1,
        _ => (work / MIN_TASK_WORK).clamp(1, threads * TASKS_A_THREAD),
    };
    let (len, end) = (items.len().div_ceil(count).max(1), items.end);
    items.step_by(len).map(move |first| first..end.min(first + len))
}

/// Splits the first `len` entries off `rest`.
pub(crate) fn take<'a, T>(rest: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let first;
    (first, *rest) = std::mem::take(rest).split_at_mut(len);
    first
}

/// Makes `list` hold `len` zeros.
#[inline(always)]
pub(crate) fn refill(list: &mut Vec<f64>, len: usize) -> Result<()> {
    list.clear();
    if list.capacity() < len {
        reserve(list, len)?;
    }
    list.resize(len, 0.0);
    Ok(())
}

/// # Safety
/// A vector's worth of entries must be readable from `at`.
#[inline(always)]
pub(crate) unsafe fn load<S: Simd>(at: *const f64) -> S::f64s {
    // SAFETY: the caller vouches for it.
    unsafe { at.cast::<S::f64s>().read_unaligned() }
}

/// Has `len` entries fetched, which need not exist.
#[inline(always)]
pub(crate) fn fetch(values: &[f64], start: usize, len: usize) {
    for line in 0..len.div_ceil(LINE) {
        prefetch(values.as_ptr().wrapping_add(start + line * LINE));
    }
}

/// Calls `$step::<H>` with `$first` at the start of each group of up to four of `$count` lines.
macro_rules! by_lines {
    ($count:expr, |$first:ident, $height:ident| $step:expr) => {{
        let (count, mut $first) = ($count, 0);
        while $first + 4 <= count {
            const $height: usize = 4;
            $step;
            $first += 4;
        }
        match count - $first {
            3 => {
                const $height: usize = 3;
                $step
            }
            2 => {
                const $height: usize = 2;
                $step
            }
            1 => {
                const $height: usize = 1;
                $step
            }
            _ => {}
        }
    }};
}
pub(crate) use by_lines;

/// y += wᵀX, where X is the first `H` lines of `lines`, each as long as y.
#[inline(always)]
pub(crate) fn add_lines<S: Simd, const H: usize>(
    simd: S,
    y: &mut [f64],
    weights: [f64; H],
    lines: &[f64],
) {
    let len = y.len();
    let (lines, (vectors, rest)) = (lines[..H * len].as_ptr(), S::as_mut_simd_f64s(y));
    let whole = len - rest.len();
    for (index, sum) in vectors.iter_mut().enumerate() {
        for (line, &weight) in weights.iter().enumerate() {
            // SAFETY: the vector lies within the line.
            let x = unsafe { load::<S>(lines.add(line * len + index * S::F64_LANES)) };
            *sum = simd.mul_add_e_f64s(simd.splat_f64s(weight), x, *sum);
        }
    }
    for (index, sum) in rest.iter_mut().enumerate() {
        for (line, &weight) in weights.iter().enumerate() {
            // SAFETY: the entry lies within the line.
            *sum =
                multiply_add::<S>(weight, unsafe { *lines.add(line * len + whole + index) }, *sum);
        }
    }
}

/// a·b + c, fused where the vectors are.
#[inline(always)]
pub(crate) fn multiply_add<S: Simd>(a: f64, b: f64, c: f64) -> f64 {
    if S::F64_LANES > 1 { a.mul_add(b, c) } else { a * b + c }
}

/// `sums` += LᵀR, for a `len × height` L and a `len × width` R. With `IS_LOWER`, entries above the
/// diagonal may be left out.
#[inline(always)]
pub(crate) fn add_transposed_product<S: Simd, const IS_LOWER: bool>(
    simd: S,
    sums: &mut [f64],
    [height, width, len]: [usize; 3],
    left: &[f64],
    right: &[f64],
) {
    let (sums, whole) = (&mut sums[..height * width], width - width % S::F64_LANES);
    by_lines!(len, |first, H| {
        let (left, right) =
            (&left[first * height..][..H * height], &right[first * width..][..H * width]);
        for vector in 0..width / S::F64_LANES {
            add_strip::<S, H, IS_LOWER>(
                simd,
                sums,
                [height, width, vector * S::F64_LANES],
                left,
                right,
            );
        }
        for j in whole..width {
            let column: [f64; H] = std::array::from_fn(|line| right[line * width + j]);
            for i in if IS_LOWER { j } else { 0 }..height {
                let sum = &mut sums[i * width + j];
                for (line, &entry) in column.iter().enumerate() {
                    *sum = multiply_add::<S>(left[line * height + i], entry, *sum);
                }
            }
        }
    });
}

/// The same for `H` lines, and one vector's columns from `j` on.
#[inline(always)]
fn add_strip<S: Simd, const H: usize, const IS_LOWER: bool>(
    simd: S,
    sums: &mut [f64],
    [height, width, j]: [usize; 3],
    left: &[f64],
    right: &[f64],
) {
    let mut parts = [simd.splat_f64s(0.0); H];
    for (line, part) in parts.iter_mut().enumerate() {
        *part = S::as_simd_f64s(&right[line * width + j..][..S::F64_LANES]).0[0];
    }
    for i in if IS_LOWER { j } else { 0 }..height {
        let to = &mut S::as_mut_simd_f64s(&mut sums[i * width + j..][..S::F64_LANES]).0[0];
        let mut sum = *to;
        for (line, &part) in parts.iter().enumerate() {
            sum = simd.mul_add_e_f64s(simd.splat_f64s(left[line * height + i]), part, sum);
        }
        *to = sum;
    }
}

/// Copies a square's lower triangle to its upper one.
#[inline(always)]
pub(crate) fn mirror(square: &mut [f64], order: usize) {
    for i in 0..order {
        (0..i).for_each(|j| square[j * order + i] = square[i * order + j]);
    }
}
