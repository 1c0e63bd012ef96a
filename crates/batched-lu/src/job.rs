//! A checked batch, as the CPU and GPU twins take it.
//!
//! An interleaved batch cannot be cut into slices for threads, so operands are raw addresses: the
//! host's for a CPU twin, the device's for a GPU twin. Whoever makes a job has checked that every
//! element lies in its allocation and that no element that is written has a second name.

use gramlin_core::Result;
use gramlin_core::internal::{invalid_argument, too_large};
use std::ops::Range;

/// The largest order: the kernels count a matrix's entries in an `int`, and the CPU rows in a `u16`.
pub(crate) const MAX_ORDER: usize = i32::MAX.isqrt() as usize;

#[inline]
pub(crate) fn check_order(order: usize) -> Result<()> {
    if order <= MAX_ORDER { Ok(()) } else { Err(too_large("the order of a system", MAX_ORDER)) }
}

/// Refuses a range that is not one of the identity's columns.
pub(crate) fn check_columns(columns: &Range<usize>, order: usize) -> Result<()> {
    if columns.start > columns.end || columns.end > order {
        let reason = format!("{columns:?}; they must be a range within 0..{order}");
        return Err(invalid_argument("canonical columns", reason));
    }
    Ok(())
}

/// One operand of every system. Element e of system s is at `s·system_stride + e·element_stride`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Array<T> {
    /// Null when the task has no such operand. It is aligned to `T`, and may be to no more.
    pub(crate) address: *mut T,
    pub(crate) system_stride: usize,
    pub(crate) element_stride: usize,
}

impl<T> Array<T> {
    pub(crate) fn packed(address: *mut T, elements: usize) -> Self {
        Self { address, system_stride: elements, element_stride: 1 }
    }

    /// The same, once `T` is known to be `U`.
    pub(crate) fn cast<U>(&self) -> Array<U> {
        let Self { address, system_stride, element_stride } = *self;
        Array { address: address.cast(), system_stride, element_stride }
    }

    /// Where an element of a system is.
    #[inline(always)]
    pub(crate) fn at(&self, system: usize, element: usize) -> *mut T {
        self.address.wrapping_add(system * self.system_stride + element * self.element_stride)
    }

    /// The systems from this one on. An operand that is absent stays so.
    pub(crate) fn starting_at(&self, system: usize) -> Self {
        let address = if self.address.is_null() { self.address } else { self.at(system, 0) };
        Self { address, ..*self }
    }

    /// As a kernel takes it.
    pub(crate) fn words(&self) -> [u64; 3] {
        [self.address.addr(), self.system_stride, self.element_stride].map(|word| word as u64)
    }

    /// Fills `to` with a system's first elements.
    ///
    /// # Safety
    /// They must be readable on the host.
    #[inline(always)]
    pub(crate) unsafe fn read(&self, system: usize, to: &mut [T]) {
        for (element, to) in to.iter_mut().enumerate() {
            // SAFETY: the caller vouches for the element.
            *to = unsafe { self.at(system, element).read() };
        }
    }
}

/// Where the right-hand sides come from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RightHandSides<T> {
    /// Read from here, which for a solve in place is exactly `solutions`.
    Given(Array<T>),
    /// The columns of the identity from this one on.
    Canonical { first: usize },
}

/// At least one system, of order 1 or more.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Job<T> {
    pub(crate) order: usize,
    pub(crate) systems: usize,
    /// `order²` elements each.
    pub(crate) matrices: Array<T>,
    /// `order` elements each.
    pub(crate) pivots: Array<i32>,
    /// How many right-hand sides each system has, one after another; 0 for a factorization alone.
    pub(crate) rhs_count: usize,
    pub(crate) rhs: RightHandSides<T>,
    /// `order · rhs_count` elements each.
    pub(crate) solutions: Array<T>,
    /// Null, or a byte for each system. Where it is 0 the system is left alone and does not fail.
    pub(crate) active: *const u8,
}

impl<T> Job<T> {
    /// The same job, once `T` is known to be `U`. The CPU twins are compiled for `f32` and `f64`
    /// here, and not again in each crate that calls them.
    pub(crate) fn cast<U>(&self) -> Job<U> {
        debug_assert_eq!(size_of::<T>(), size_of::<U>());
        let cast = Array::cast;
        Job {
            order: self.order,
            systems: self.systems,
            matrices: cast(&self.matrices),
            pivots: self.pivots,
            rhs_count: self.rhs_count,
            rhs: match &self.rhs {
                RightHandSides::Given(array) => RightHandSides::Given(cast(array)),
                &RightHandSides::Canonical { first } => RightHandSides::Canonical { first },
            },
            solutions: cast(&self.solutions),
            active: self.active,
        }
    }

    /// The job for some of its systems.
    pub(crate) fn part(&self, systems: Range<usize>) -> Self {
        let first = systems.start;
        Self {
            systems: systems.len(),
            matrices: self.matrices.starting_at(first),
            pivots: self.pivots.starting_at(first),
            rhs: match &self.rhs {
                RightHandSides::Given(array) => RightHandSides::Given(array.starting_at(first)),
                &RightHandSides::Canonical { first } => RightHandSides::Canonical { first },
            },
            solutions: self.solutions.starting_at(first),
            active: if self.active.is_null() {
                self.active
            } else {
                self.active.wrapping_add(first)
            },
            ..*self
        }
    }

    /// For a job on the host.
    #[inline(always)]
    pub(crate) fn is_active(&self, system: usize) -> bool {
        // SAFETY: a mask has a byte for each system.
        system < self.systems && (self.active.is_null() || unsafe { *self.active.add(system) } != 0)
    }
}

// SAFETY: a twin gives each system to one thread, and systems share nothing that is written.
unsafe impl<T: Send + Sync> Send for Job<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Job<T> {}

/// A system's outcome as the twins and the header report it: `kind | column << KIND_BITS`.
pub(crate) mod code {
    pub(crate) const KIND_BITS: u32 = 3;

    pub(crate) const SOLVED: u32 = 0;
    pub(crate) const SINGULAR: u32 = 1;
    pub(crate) const NON_FINITE_MATRIX: u32 = 2;
    /// The factors are good, but a right-hand side is not finite or a solution overflowed.
    pub(crate) const NON_FINITE_SOLUTION: u32 = 3;
    pub(crate) const INVALID_PIVOTS: u32 = 4;
    pub(crate) const NOT_POSITIVE_DEFINITE: u32 = 5;
}
