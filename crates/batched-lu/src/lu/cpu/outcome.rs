//! One system's pivots and status, as both kernels read and write them.

use super::Work;
use crate::job::code;
use crate::lu::RowInterchange;
use crate::simd::Float;
use gramlin_core::Result;

/// Takes a system that failed, and its code.
pub(super) type Report<'a> = &'a mut dyn FnMut(usize, u32) -> Result<()>;

/// The code that a factorization with this diagonal gets.
#[inline(always)]
pub(super) fn diagonal_code<T: Float>(diagonal: impl Iterator<Item = T>, floor: T) -> u32 {
    let mut columns = diagonal.zip(0..);
    match columns.find(|(pivot, _)| !(pivot.is_finite() && pivot.abs() >= floor)) {
        None => code::SOLVED,
        Some((pivot, column)) if pivot.is_finite() => code::SINGULAR | column << code::KIND_BITS,
        Some((_, column)) => code::NON_FINITE_MATRIX | column << code::KIND_BITS,
    }
}

impl<T: Float> Work<T> {
    #[inline(always)]
    pub(super) fn is_logical(&self) -> bool {
        self.settings.interchange == RowInterchange::Logical
    }

    /// Whether the pivots are a permutation. `found` gets positions and their original rows, all
    /// below `order` whatever the pivots are, and every position if they are a permutation.
    ///
    /// # Safety
    /// The system's pivots must be readable.
    #[inline(always)]
    pub(super) unsafe fn read_pivots<const WORDS: usize>(
        &self,
        system: usize,
        order: usize,
        mut found: impl FnMut(usize, usize),
    ) -> bool {
        let mut seen = [0_u64; WORDS];
        for index in 0..order {
            // SAFETY: the caller vouches for the pivots.
            let pivot = unsafe { *self.job.pivots.at(system, index) } as usize;
            let (word, bit) = (&mut seen[pivot / 64 % WORDS], 1 << (pivot % 64));
            if pivot >= order || *word & bit != 0 {
                return false;
            }
            *word |= bit;
            if self.is_logical() { found(pivot, index) } else { found(index, pivot) }
        }
        true
    }

    /// Records that `row` ended at `position`.
    ///
    /// # Safety
    /// Both must be below the order, and the system's pivots writable.
    #[inline(always)]
    pub(super) unsafe fn write_pivot(&self, system: usize, position: usize, row: usize) {
        let (index, pivot) = if self.is_logical() { (row, position) } else { (position, row) };
        // SAFETY: the caller vouches for the element.
        unsafe { *self.job.pivots.at(system, index) = pivot as i32 };
    }

    /// A system's final code, given that of its factors. If it failed, its solutions become NaN.
    ///
    /// # Safety
    /// The system's solutions must be writable, and if its factors are good, written up to
    /// any that is not finite.
    #[cold]
    pub(super) unsafe fn settle(&self, system: usize, factors_code: u32) -> u32 {
        let elements = 0..self.job.order * self.job.rhs_count;
        let solutions = elements.map(|element| self.job.solutions.at(system, element));
        // SAFETY: the caller vouches for the solutions.
        unsafe {
            if factors_code == code::SOLVED && solutions.clone().all(|entry| (*entry).is_finite()) {
                return code::SOLVED;
            }
            solutions.for_each(|entry| *entry = T::NAN);
        }
        if factors_code == code::SOLVED { code::NON_FINITE_SOLUTION } else { factors_code }
    }
}
