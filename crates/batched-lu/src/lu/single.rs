//! The entry points for one system alone.

use super::settings::{Settings, Task};
use super::{RowInterchange, cpu};
use crate::Failure;
use crate::job::{Array, Job, RightHandSides, check_columns, check_order};
use gramlin_core::internal::{check_len, checked_size};
use gramlin_core::{Layout, Result, Scalar};
use std::ops::Range;
use std::ptr;

/// Whether the system was solved.
type Outcome = std::result::Result<(), Failure>;

/// LU with partial pivoting for one system, to call inside a loop of your own.
///
/// It needs no executor, stays on the calling thread, and up to order 1,024 allocates nothing. Its
/// factors, pivots and solutions have the bits of [`CooperativeLUpp`](crate::CooperativeLUpp)'s, and
/// either can use the other's.
///
/// Where systems can be gathered into a batch, that is several times faster. For a small order that
/// is known at compile time, so is [`FixedLu`](crate::FixedLu).
///
/// ```
/// use gramlin_batched_lu::{Failure, Layout, SingleLu};
///
/// let lu = SingleLu::<f64>::new(2, Layout::RowMajor);
/// let (mut a, mut pivots, mut b) = ([0.0, 2.0, 4.0, 0.0], [0; 2], [4.0, 12.0]);
/// lu.solve_inplace(&mut a, &mut pivots, &mut b)??;
/// assert_eq!(b, [3.0, 2.0]);
///
/// let outcome = lu.factorize(&mut [1.0, 2.0, 2.0, 4.0], &mut pivots)?;
/// assert!(matches!(outcome, Err(Failure::Singular { column: 1, .. })));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// The outer error is a mistake in the call, and nothing has been written:
/// - [`Error::ShapeMismatch`](crate::Error::ShapeMismatch): a slice of the wrong length;
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument): an option or a column out of range;
/// - [`Error::TooLarge`](crate::Error::TooLarge): an order above 46,340.
///
/// The inner [`Failure`] is a system that cannot be solved. Its solutions are then NaN.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SingleLu<T: Scalar> {
    order: usize,
    settings: Settings<T>,
    rhs_count: usize,
}

impl<T: Scalar> SingleLu<T> {
    /// A solver for a matrix of this order and layout.
    pub fn new(order: usize, layout: Layout) -> Self {
        Self::with_settings(order, Settings::new(layout))
    }

    pub(super) fn with_settings(order: usize, settings: Settings<T>) -> Self {
        Self { order, settings, rhs_count: 1 }
    }

    /// See [`CooperativeLUpp::row_interchange`](crate::CooperativeLUpp::row_interchange).
    pub fn row_interchange(mut self, interchange: RowInterchange) -> Self {
        self.settings.interchange = interchange;
        self
    }

    /// See [`CooperativeLUpp::relative_pivot_threshold`](crate::CooperativeLUpp::relative_pivot_threshold).
    pub fn relative_pivot_threshold(mut self, threshold: T) -> Self {
        self.settings.relative_pivot_threshold = threshold;
        self
    }

    /// See [`CooperativeLUpp::singular_floor`](crate::CooperativeLUpp::singular_floor).
    pub fn singular_floor(mut self, floor: T) -> Self {
        self.settings.singular_floor = floor;
        self
    }

    /// See [`CooperativeLUpp::refuse_noise_pivots`](crate::CooperativeLUpp::refuse_noise_pivots).
    pub fn refuse_noise_pivots(mut self, refuse: bool) -> Self {
        self.settings.refuse_noise_pivots = refuse;
        self
    }

    /// A solver for `count` right-hand sides, one after another. The default is 1.
    pub fn right_hand_sides(self, count: usize) -> Self {
        Self { rhs_count: count, ..self }
    }

    /// Overwrites `a` with its factors L and U, and writes the pivots.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    #[inline]
    pub fn factorize(&self, a: &mut [T], pivots: &mut [i32]) -> Result<Outcome> {
        self.right_hand_sides(0).solve_inplace(a, pivots, &mut [])
    }

    /// [`factorize`](Self::factorize), then [`substitute`](Self::substitute).
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    #[inline]
    pub fn solve(&self, a: &mut [T], pivots: &mut [i32], b: &[T], x: &mut [T]) -> Result<Outcome> {
        // SAFETY: what this task writes is borrowed mutably.
        unsafe { self.run(Task::Factorize, a, pivots, self.given(b)?, x) }
    }

    /// [`factorize`](Self::factorize), then [`substitute_inplace`](Self::substitute_inplace).
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    #[inline]
    pub fn solve_inplace(&self, a: &mut [T], pivots: &mut [i32], b: &mut [T]) -> Result<Outcome> {
        let b = ptr::from_mut(b);
        // SAFETY: what this task writes is borrowed mutably.
        unsafe { self.run(Task::Factorize, a, pivots, self.given(b)?, b) }
    }

    /// x = A⁻¹b, from factors and pivots made with the same layout and interchange.
    ///
    /// The pivots are not trusted, and a system whose factorization failed fails again.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    #[inline]
    pub fn substitute(
        &self,
        factors: &[T],
        pivots: &[i32],
        b: &[T],
        x: &mut [T],
    ) -> Result<Outcome> {
        // SAFETY: this task writes only the solutions.
        unsafe {
            self.run(Task::Substitute, only_read(factors), only_read(pivots), self.given(b)?, x)
        }
    }

    /// As [`substitute`](Self::substitute), overwriting `b` with the solutions.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    #[inline]
    pub fn substitute_inplace(
        &self,
        factors: &[T],
        pivots: &[i32],
        b: &mut [T],
    ) -> Result<Outcome> {
        let b = ptr::from_mut(b);
        // SAFETY: this task writes only the solutions.
        unsafe {
            self.run(Task::Substitute, only_read(factors), only_read(pivots), self.given(b)?, b)
        }
    }

    /// As [`substitute`](Self::substitute) for these columns of the identity: `x` gets the same
    /// columns of A⁻¹, one after another.
    ///
    /// `columns` must lie within `0..order`, and takes the place of the count of right-hand sides.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    #[inline]
    pub fn substitute_canonical(
        &self,
        factors: &[T],
        pivots: &[i32],
        columns: Range<usize>,
        x: &mut [T],
    ) -> Result<Outcome> {
        check_columns(&columns, self.order)?;
        let rhs = RightHandSides::Canonical { first: columns.start };
        let solver = self.right_hand_sides(columns.len());
        // SAFETY: this task writes only the solutions.
        unsafe { solver.run(Task::Substitute, only_read(factors), only_read(pivots), rhs, x) }
    }

    #[inline]
    fn rhs_len(&self) -> Result<usize> {
        check_order(self.order)?;
        checked_size("the size of a system's right-hand sides", self.order, self.rhs_count)
    }

    #[inline]
    fn given(&self, b: *const [T]) -> Result<RightHandSides<T>> {
        check_len("the length of the right-hand sides", self.rhs_len()?, b.len())?;
        Ok(RightHandSides::Given(packed(b.cast_mut())))
    }

    /// # Safety
    /// The slices must be readable, and writable if the task writes them. Given right-hand sides
    /// must be as long as the solutions.
    #[inline]
    unsafe fn run(
        &self,
        task: Task,
        a: *mut [T],
        pivots: *mut [i32],
        rhs: RightHandSides<T>,
        x: *mut [T],
    ) -> Result<Outcome> {
        let Self { order, rhs_count, .. } = *self;
        self.settings.check()?;
        check_len("the length of the solutions", self.rhs_len()?, x.len())?;
        check_len("the length of the matrix", order * order, a.len())?;
        check_len("the length of the pivots", order, pivots.len())?;
        if order == 0 {
            return Ok(Ok(()));
        }
        let (matrices, pivots, solutions) = (packed(a), packed(pivots), packed(x));
        let job = Job {
            order,
            systems: 1,
            matrices,
            pivots,
            rhs_count,
            rhs,
            solutions,
            active: ptr::null(),
        };
        // SAFETY: the lengths and the options were checked, and the caller vouches for the rest.
        Ok(Failure::check(unsafe { cpu::run_alone(&self.settings, task, &job) }?))
    }
}

fn packed<E>(elements: *mut [E]) -> Array<E> {
    Array::packed(elements.cast(), elements.len())
}

fn only_read<E>(elements: &[E]) -> *mut [E] {
    ptr::from_ref(elements).cast_mut()
}
