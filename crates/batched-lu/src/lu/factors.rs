//! LU factors that stay where they were made.

use super::settings::{Settings, Task};
use super::twins::LuTwins;
use super::{Determinant, RowInterchange, condition, determinant};
use crate::BatchStatus;
use crate::batch::{AllSystems, AsBatch, AsBatchMut, Mask, Operand, Request, Stored};
use gramlin_core::{Layout, Result, Scalar};
use gramlin_device_runtime::{AsVector, Executor, Placement};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

/// The factors of a batch, from [`CooperativeLUpp::factors`](crate::CooperativeLUpp::factors).
///
/// All work on them is done on the side where they were made, so only right-hand sides and
/// solutions cross the bus. A system whose factorization failed fails in every solve, for the same
/// reason. Clones share the factors. Operands and errors are as for the solver.
///
/// Factors on a GPU must fit in it.
///
/// ```
/// use gramlin_batched_lu::{CooperativeLUpp, Executor, Layout};
///
/// let lu = CooperativeLUpp::<f64>::new(&Executor::auto()?, 2, Layout::RowMajor);
/// let factors = lu.factors(&[0.0, 2.0, 4.0, 0.0])?;
/// let mut x = [0.0; 2];
/// for step in [1.0, 2.0, 3.0] {
///     assert!(factors.solve(&[2.0 * step, 4.0], &mut x)?.is_ok());
///     assert_eq!(x, [1.0, step]);
/// }
/// assert_eq!(factors.determinants()?[0].value(), -8.0);
/// # Ok::<(), gramlin_batched_lu::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct LuFactors<T: Scalar, M = AllSystems> {
    stored: Arc<Stored<T>>,
    settings: Settings<T>,
    rhs_count: usize,
    mask: M,
}

impl<T: Scalar> LuFactors<T> {
    pub(super) fn new(
        exec: &Executor,
        order: usize,
        settings: Settings<T>,
        rhs_count: usize,
        a: &(impl AsBatch<T> + ?Sized),
    ) -> Result<Self> {
        // Nobody sees these pivots, and the interchange changes no bit of a solution.
        let settings = Settings { interchange: RowInterchange::Physical, ..settings };
        let twins = LuTwins::new(settings, Task::Factorize)?;
        // SAFETY: a factorization alone needs only the matrices and the pivots, which it writes.
        let stored = Arc::new(unsafe {
            Stored::factorize(exec, (order, settings.layout), a, true, &twins)
        }?);
        Ok(Self { stored, settings, rhs_count, mask: AllSystems })
    }

    /// The same factors, solving only the systems whose entry in `active` is `true`, or not 0. The
    /// others keep every bit of every operand, and do not fail.
    pub fn only<'m, V: AsVector<u8> + ?Sized>(&self, active: &'m V) -> LuFactors<T, &'m V> {
        let Self { stored, settings, rhs_count, .. } = self.clone();
        LuFactors { stored, settings, rhs_count, mask: active }
    }

    /// The number of systems.
    pub fn systems(&self) -> usize {
        self.stored.systems
    }

    /// The systems whose factorization failed.
    pub fn status(&self) -> &BatchStatus {
        &self.stored.status
    }

    /// Where the factors are, and why.
    pub fn placement(&self) -> &Placement {
        &self.stored.placement
    }

    /// Each matrix's determinant. It is NaN where the factorization failed, a singular one included.
    ///
    /// # Errors
    /// When memory runs out or the device fails.
    pub fn determinants(&self) -> Result<Vec<Determinant>> {
        determinant::of_each(&self.stored)
    }

    /// An estimate of each matrix's reciprocal condition number, 1 / (‖A‖₁ ‖A⁻¹‖₁), as from LAPACK's
    /// `gecon`. It is never below the true one, up to rounding, and seldom above three times that. It
    /// is 0 for a singular matrix, and NaN for one that is not finite.
    ///
    /// It takes about a dozen substitutions, and multiplies the factors out to find ‖A‖₁.
    ///
    /// # Errors
    /// When memory runs out or the device fails.
    pub fn reciprocal_conditions(&self) -> Result<Vec<T>> {
        condition::of_each(&self.stored, self.settings.layout)
    }
}

impl<T: Scalar, M: Mask> LuFactors<T, M> {
    /// The same factors, solving `count` right-hand sides of each system in one pass. Until then
    /// the count is that of the solver that made them.
    pub fn right_hand_sides(&self, count: usize) -> Self {
        Self { rhs_count: count, ..self.clone() }
    }

    /// x = A⁻¹b.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn solve(
        &self,
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let (b, x) = (Operand::read(b), Operand::written(x));
        self.substitute(self.settings, self.stored.request().solve(self.rhs_count, b, x))
    }

    /// Overwrites `b` with A⁻¹b.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn solve_inplace(&self, b: &mut (impl AsBatchMut<T> + ?Sized)) -> Result<BatchStatus> {
        let request = self.stored.request().solve_inplace(self.rhs_count, Operand::updated(b));
        self.substitute(self.settings, request)
    }

    /// x = A⁻ᵀb, as for an adjoint.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn solve_transposed(
        &self,
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        self.transposed().solve(b, x)
    }

    /// Overwrites `b` with A⁻ᵀb.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn solve_transposed_inplace(
        &self,
        b: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        self.transposed().solve_inplace(b)
    }

    /// The same array in the other layout is Aᵀ.
    fn transposed(&self) -> Self {
        let layout = match self.settings.layout {
            Layout::ColMajor => Layout::RowMajor,
            Layout::RowMajor => Layout::ColMajor,
        };
        Self { settings: Settings { layout, ..self.settings }, ..self.clone() }
    }

    /// Writes these columns of A⁻¹, one after another. They must lie within `0..order`.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn solve_canonical(
        &self,
        columns: Range<usize>,
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let request = self.stored.request().solve_canonical(columns, Operand::written(x));
        self.substitute(self.settings, request)
    }

    /// Writes each A⁻¹, in the layout of the matrices.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn inverse(&self, inverses: &mut (impl AsBatchMut<T> + ?Sized)) -> Result<BatchStatus> {
        let (columns, inverses) = (0..self.stored.order, Operand::written(inverses));
        // The columns of the inverse of Aᵀ are the rows of the inverse of A.
        let settings = Settings { layout: Layout::ColMajor, ..self.settings };
        let request = self.stored.request().layouts(Layout::ColMajor, self.settings.layout);
        self.substitute(settings, request.solve_canonical(columns, inverses))
    }

    fn substitute(&self, settings: Settings<T>, request: Request) -> Result<BatchStatus> {
        let twins = LuTwins::new(settings, Task::Substitute)?;
        // SAFETY: each caller adds solutions to the stored factors, and only those are written.
        unsafe { self.stored.run(request.mask(&self.mask), &twins) }
    }
}

impl<T: Scalar, M> fmt::Debug for LuFactors<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LuFactors")
            .field("order", &self.stored.order)
            .field("systems", &self.stored.systems)
            .field("on_gpu", &self.stored.placement.is_on_gpu())
            .finish_non_exhaustive()
    }
}
