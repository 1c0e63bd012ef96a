//! Between packed systems and vectors that hold the same element of each.
//!
//! An array goes through a [`Block`] at a time. Plain indexing says what moves where, and on x86-64
//! the same moves are spelled out as shuffles, which the compiler does not find by itself.

use super::{Lanes, MAX_LANES};

/// This many consecutive elements of each system move together.
pub(super) const BLOCK: usize = 4;

type Block<L> = [<L as Lanes>::Vector; BLOCK];

/// Elements `at..at + BLOCK` after each lane's start.
///
/// # Safety
/// They must be readable.
#[inline(always)]
pub(super) unsafe fn load<L: Lanes>(starts: &[*mut L::Scalar; MAX_LANES], at: usize) -> Block<L> {
    // SAFETY: both ways read just those elements, and only AVX2's lanes have 32 bytes.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if size_of::<L::Vector>() == 32 {
            return std::mem::transmute_copy(&avx::load(starts, at));
        }
        std::array::from_fn(|offset| L::from_fn(|lane| *starts[lane].add(at + offset)))
    }
}

/// The reverse of [`load`].
///
/// # Safety
/// The elements must be writable.
#[inline(always)]
pub(super) unsafe fn store<L: Lanes>(
    starts: &[*mut L::Scalar; MAX_LANES],
    at: usize,
    block: Block<L>,
) {
    // SAFETY: as in `load`.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if size_of::<L::Vector>() == 32 {
            return avx::store(starts, at, std::mem::transmute_copy(&block));
        }
        for (offset, vector) in block.iter().enumerate() {
            for (start, &value) in starts.iter().zip(L::scalars(vector)) {
                *start.add(at + offset) = value;
            }
        }
    }
}

/// Each half of a register is loaded or stored apart, so no shuffle has to cross the halves.
#[cfg(target_arch = "x86_64")]
mod avx {
    use super::MAX_LANES;
    use bytemuck::cast;
    use std::arch::x86_64::*;

    /// The addresses of register `k`'s high and low halves.
    #[inline(always)]
    fn halves<T>(starts: &[*mut T; MAX_LANES], at: usize, k: usize) -> (*mut f32, *mut f32) {
        let (low, high, at) =
            if size_of::<T>() == 8 { (k % 2, k % 2 + 2, at + k / 2 * 2) } else { (k, k + 4, at) };
        (starts[high].wrapping_add(at).cast(), starts[low].wrapping_add(at).cast())
    }

    /// Transposes the square tiles within each half, and so is its own inverse.
    #[inline(always)]
    unsafe fn shuffle<T>([a, b, c, d]: [__m256; 4]) -> [__m256; 4] {
        // SAFETY: the caller has AVX.
        unsafe {
            let registers = if size_of::<T>() == 8 {
                [a, b, c, d]
            } else {
                let (ab, cd) = (_mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
                [ab, cd, _mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d)]
            };
            let [a, b, c, d]: [__m256d; 4] = cast(registers);
            let (first, second) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
            cast([first, second, _mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d)])
        }
    }

    #[inline(always)]
    pub(super) unsafe fn load<T>(starts: &[*mut T; MAX_LANES], at: usize) -> [__m256; 4] {
        let mut registers: [__m256; 4] = bytemuck::Zeroable::zeroed();
        // SAFETY: the caller has AVX, and the halves lie within its block.
        unsafe {
            for (k, register) in registers.iter_mut().enumerate() {
                let (high, low) = halves(starts, at, k);
                *register = _mm256_loadu2_m128(high, low);
            }
            shuffle::<T>(registers)
        }
    }

    #[inline(always)]
    pub(super) unsafe fn store<T>(starts: &[*mut T; MAX_LANES], at: usize, block: [__m256; 4]) {
        // SAFETY: as in `load`.
        unsafe {
            for (k, &register) in shuffle::<T>(block).iter().enumerate() {
                let (high, low) = halves(starts, at, k);
                _mm256_storeu2_m128(high, low, register);
            }
        }
    }
}
