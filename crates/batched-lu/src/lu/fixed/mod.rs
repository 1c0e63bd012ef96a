//! The entry points for one system whose order is known at compile time.
//!
//! The kernels take the usual case. Whatever they cannot vouch for, such as a small pivot, is done
//! again by [`SingleLu`] from the untouched operands.

mod eliminate;
mod kernels;

use super::settings::Settings;
use super::{RowInterchange, SingleLu};
use crate::Failure;
use crate::float::is_f64;
use gramlin_core::{Layout, Result, Scalar};
use kernels::{Correct, Factorize, Kernel, Residual, SolveOnce, Substitute};

/// Up to this order [`SingleLu`] allocates nothing, and so has no error to give.
const MAX_ORDER: usize = 1024;

/// LU with partial pivoting for one system of order `N`, on arrays, as in a material routine.
///
/// It needs no executor and allocates nothing. Its factors, pivots and solutions have the bits of
/// [`CooperativeLUpp`](crate::CooperativeLUpp)'s, and either can use the other's. A matrix is `N` rows
/// with [`Layout::RowMajor`], and `N` columns with [`Layout::ColMajor`].
///
/// Up to order 12, with the default interchange and threshold, it runs unrolled code with no branch
/// on the pivots. Otherwise it has the speed of [`SingleLu`]. `N` is at most 1,024.
///
/// ```
/// use gramlin_batched_lu::{Failure, FixedLu, Layout};
///
/// let lu = FixedLu::<f64, 2>::new(Layout::RowMajor);
/// assert_eq!(lu.solve_once(&[[0.0, 2.0], [4.0, 0.0]], &[4.0, 12.0])?, [3.0, 2.0]);
///
/// let outcome = lu.factorize(&mut [[1.0, 2.0], [2.0, 4.0]], &mut [0; 2]);
/// assert!(matches!(outcome, Err(Failure::Singular { column: 1, .. })));
/// # Ok::<(), Failure>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct FixedLu<T: Scalar, const N: usize> {
    settings: Settings<T>,
}

impl<T: Scalar, const N: usize> FixedLu<T, N> {
    /// A solver for matrices of this layout.
    #[inline]
    pub fn new(layout: Layout) -> Self {
        const { assert!(N <= MAX_ORDER, "the order of a FixedLu is at most 1,024") };
        Self { settings: Settings::new(layout) }
    }

    /// See [`CooperativeLUpp::row_interchange`](crate::CooperativeLUpp::row_interchange).
    pub fn row_interchange(mut self, interchange: RowInterchange) -> Self {
        self.settings.interchange = interchange;
        self
    }

    /// See [`CooperativeLUpp::relative_pivot_threshold`](crate::CooperativeLUpp::relative_pivot_threshold).
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) unless it is in (0, 1].
    pub fn relative_pivot_threshold(mut self, threshold: T) -> Result<Self> {
        self.settings.relative_pivot_threshold = threshold;
        self.settings.check().map(|()| self)
    }

    /// See [`CooperativeLUpp::singular_floor`](crate::CooperativeLUpp::singular_floor).
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) unless it is finite and positive.
    pub fn singular_floor(mut self, floor: T) -> Result<Self> {
        self.settings.singular_floor = floor;
        self.settings.check().map(|()| self)
    }

    /// See [`CooperativeLUpp::refuse_noise_pivots`](crate::CooperativeLUpp::refuse_noise_pivots).
    pub fn refuse_noise_pivots(mut self, refuse: bool) -> Self {
        self.settings.refuse_noise_pivots = refuse;
        self
    }

    /// See [`CooperativeLUpp::refine`](crate::CooperativeLUpp::refine).
    pub fn refine(mut self, refines: bool) -> Self {
        self.settings.refines = refines;
        self
    }

    /// x = A⁻¹b, keeping no factors: the fastest way when they are not needed again.
    ///
    /// # Errors
    /// Why the system has no solution.
    #[inline]
    pub fn solve_once(&self, a: &[[T; N]; N], b: &[T; N]) -> Result<[T; N], Failure> {
        let mut x = [T::zeroed(); N];
        match !self.settings.refines && self.run(SolveOnce { a, b, x: &mut x }) {
            true => Ok(x),
            false => self.solve_a_copy(a, b),
        }
    }

    /// Overwrites `a` with its factors L and U, and writes the pivots.
    ///
    /// # Errors
    /// Why the system has no solution.
    #[inline]
    pub fn factorize(&self, a: &mut [[T; N]; N], pivots: &mut [i32; N]) -> Result<(), Failure> {
        match self.is_physical() && self.run(Factorize { a, pivots, solve: None }) {
            true => Ok(()),
            false => checked(self.single().factorize(a.as_flattened_mut(), pivots)),
        }
    }

    /// [`factorize`](Self::factorize), then [`substitute`](Self::substitute).
    ///
    /// # Errors
    /// Why the system has no solution.
    #[inline]
    pub fn solve(
        &self,
        a: &mut [[T; N]; N],
        pivots: &mut [i32; N],
        b: &[T; N],
    ) -> Result<[T; N], Failure> {
        if !self.settings.refines {
            return self.solve_plainly(a, pivots, b);
        }
        let (original, mut residual) = (*a, *b);
        let mut x = self.solve_plainly(a, pivots, b)?;
        self.run(Residual { a: &original, x: &x, b: &mut residual });
        if let Ok(correction) = self.substitute(a, pivots, &residual) {
            self.run(Correct { x: &mut x, correction: &correction });
        }
        Ok(x)
    }

    /// x = A⁻¹b, from factors and pivots made with the same interchange. With the other layout than
    /// theirs, it is A⁻ᵀb.
    ///
    /// # Errors
    /// Why the system has no solution. The pivots are not trusted, and a system whose factorization
    /// failed fails again.
    #[inline]
    pub fn substitute(
        &self,
        factors: &[[T; N]; N],
        pivots: &[i32; N],
        b: &[T; N],
    ) -> Result<[T; N], Failure> {
        let mut x = [T::zeroed(); N];
        if !(self.is_physical() && self.run(Substitute { factors, pivots, b, x: &mut x })) {
            checked(self.single().substitute(factors.as_flattened(), pivots, b, &mut x))?;
        }
        Ok(x)
    }

    #[inline(never)]
    fn solve_a_copy(&self, a: &[[T; N]; N], b: &[T; N]) -> Result<[T; N], Failure> {
        self.solve(&mut a.clone(), &mut [0; N], b)
    }

    #[inline]
    fn solve_plainly(
        &self,
        a: &mut [[T; N]; N],
        pivots: &mut [i32; N],
        b: &[T; N],
    ) -> Result<[T; N], Failure> {
        let mut x = [T::zeroed(); N];
        if !(self.is_physical() && self.run(Factorize { a, pivots, solve: Some((b, &mut x)) })) {
            checked(self.single().solve(a.as_flattened_mut(), pivots, b, &mut x))?;
        }
        Ok(x)
    }

    #[inline]
    fn is_physical(&self) -> bool {
        self.settings.interchange == RowInterchange::Physical
    }

    #[cold]
    fn single(&self) -> SingleLu<T> {
        SingleLu::with_settings(N, self.settings)
    }

    /// Whether the kernel did its work.
    #[inline]
    fn run(&self, kernel: impl Kernel<T>) -> bool {
        if is_f64::<T>() {
            kernels::run::<T, f64>(&self.settings, kernel)
        } else {
            kernels::run::<T, f32>(&self.settings, kernel)
        }
    }
}

/// Arrays have the right lengths, and each option was checked when it was set.
fn checked(outcome: Result<Result<(), Failure>>) -> Result<(), Failure> {
    outcome.expect("the call is well formed")
}
