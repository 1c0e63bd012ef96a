//! The batched solver and its entry points.

use super::task::{Settings, Task};
use super::twins::CholeskyTwins;
use crate::BatchStatus;
use crate::batch::{AllSystems, AsBatch, AsBatchMut, Mask, Operand, Request};
use gramlin_core::{Layout, Result, Scalar};
use gramlin_device_runtime::{AsVector, Executor};
use std::fmt;
use std::marker::PhantomData;

/// A = LLᵀ for many small symmetric positive definite systems of one order, with the same bits on
/// the CPU and on the GPU.
///
/// Each system has `order²` elements of `a`, of which only the lower triangle counts, and `order`
/// elements for each right-hand side. Operands, where the work runs and the errors are as for
/// [`CooperativeLUpp`](crate::CooperativeLUpp). Factors in a [`DeviceVector`](crate::DeviceVector)
/// stay on the device between calls.
///
/// Symmetry is not checked. One block of GPU threads takes all of a system's right-hand sides, so a card needs
/// hundreds of systems to be busy. With every operand there, a call is one launch and one wait.
///
/// ```
/// use gramlin_batched_lu::{BatchedCholesky, Executor, Failure, Layout};
///
/// let exec = Executor::auto()?;
/// let mut a = vec![4.0, 2.0, 2.0, 17.0, /* singular: */ 4.0, 6.0, 6.0, 9.0];
/// let mut b = vec![8.0, 36.0, 1.0, 1.0];
///
/// let cholesky = BatchedCholesky::<f64>::new(&exec, 2, Layout::RowMajor);
/// let status = cholesky.solve_inplace(&mut a, &mut b)?;
/// assert_eq!(a[..4], [2.0, 0.0, 1.0, 4.0]);
/// assert_eq!(b[..2], [1.0, 2.0]);
/// assert!(matches!(status.failure(1), Some(Failure::NotPositiveDefinite { column: 1, .. })));
/// # Ok::<(), gramlin_batched_lu::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct BatchedCholesky<T: Scalar, M = AllSystems> {
    executor: Executor,
    order: usize,
    settings: Settings,
    rhs_count: usize,
    mask: M,
    scalar: PhantomData<T>,
}

impl<T: Scalar> BatchedCholesky<T> {
    /// A solver for matrices and factors of this order and layout. It costs nothing to make or to
    /// clone.
    pub fn new(executor: &Executor, order: usize, layout: Layout) -> Self {
        let settings = Settings { layout, rhs_layout: Layout::ColMajor, refuse_noise_pivots: true };
        Self {
            executor: executor.clone(),
            order,
            settings,
            rhs_count: 1,
            mask: AllSystems,
            scalar: PhantomData,
        }
    }

    /// A solver that works only on the systems whose entry in `active` is `true`, or not 0. The
    /// others keep every bit of every operand, and do not fail.
    pub fn only<'m, V: AsVector<u8> + ?Sized>(&self, active: &'m V) -> BatchedCholesky<T, &'m V> {
        let Self { executor, order, settings, rhs_count, scalar, .. } = self.clone();
        BatchedCholesky { executor, order, settings, rhs_count, mask: active, scalar }
    }
}

impl<T: Scalar, M: Mask> BatchedCholesky<T, M> {
    /// A solver for `count` right-hand sides of each system, in one pass. The default is 1.
    pub fn right_hand_sides(&self, count: usize) -> Self {
        Self { rhs_count: count, ..self.clone() }
    }

    /// Sets the layout of each system's `order` by `count` block of right-hand sides, and of its
    /// solutions. The default is [`Layout::ColMajor`]: one right-hand side after another. Packed
    /// row-major blocks stack into one tall row-major matrix.
    pub fn right_hand_side_layout(mut self, layout: Layout) -> Self {
        self.settings.rhs_layout = layout;
        self
    }

    /// Sets whether a pivot that is only rounding noise, at or below 4·n·ε times its diagonal entry
    /// with ε the type's `EPSILON`, counts as not positive. The default is `true`. With `false` any
    /// positive pivot is accepted, as in LAPACK.
    pub fn refuse_noise_pivots(mut self, refuse: bool) -> Self {
        self.settings.refuse_noise_pivots = refuse;
        self
    }

    /// Overwrites `a` with L, which has zeros above its diagonal.
    ///
    /// What a system that fails leaves in `a` is fit only to make later calls fail for the same
    /// reason.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn factorize(&self, a: &mut (impl AsBatchMut<T> + ?Sized)) -> Result<BatchStatus> {
        // SAFETY: this task writes the matrices.
        unsafe { self.run(Task::Factorize, Request::new(self.order, Operand::updated(a))) }
    }

    /// [`factorize`](Self::factorize) and [`substitute`](Self::substitute) in one pass, with the
    /// same bits.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn solve(
        &self,
        a: &mut (impl AsBatchMut<T> + ?Sized),
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let request = Request::new(self.order, Operand::updated(a));
        let request = request.solve(self.rhs_count, Operand::read(b), Operand::written(x));
        // SAFETY: this task writes the matrices and the solutions.
        unsafe { self.run(Task::Factorize, request) }
    }

    /// As [`solve`](Self::solve), overwriting `b` with the solutions.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn solve_inplace(
        &self,
        a: &mut (impl AsBatchMut<T> + ?Sized),
        b: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let request = Request::new(self.order, Operand::updated(a));
        let request = request.solve_inplace(self.rhs_count, Operand::updated(b));
        // SAFETY: this task writes the matrices and the solutions.
        unsafe { self.run(Task::Factorize, request) }
    }

    /// x = A⁻¹b, leaving `a` alone and writing no factors: the fastest way when they are not needed
    /// again. The bits are those of [`solve`](Self::solve).
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn solve_once(
        &self,
        a: &(impl AsBatch<T> + ?Sized),
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        self.apply(Task::SolveOnce, a, b, x)
    }

    /// x = A⁻¹b, from the factors.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn substitute(
        &self,
        factors: &(impl AsBatch<T> + ?Sized),
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        self.apply(Task::Substitute, factors, b, x)
    }

    /// As [`substitute`](Self::substitute), overwriting `b` with the solutions.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn substitute_inplace(
        &self,
        factors: &(impl AsBatch<T> + ?Sized),
        b: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        self.apply_inplace(Task::Substitute, factors, b)
    }

    /// x = L⁻¹b: the first half of [`substitute`](Self::substitute).
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn forward_substitute(
        &self,
        factors: &(impl AsBatch<T> + ?Sized),
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        self.apply(Task::Forward, factors, b, x)
    }

    /// As [`forward_substitute`](Self::forward_substitute), overwriting `b` with the solutions.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn forward_substitute_inplace(
        &self,
        factors: &(impl AsBatch<T> + ?Sized),
        b: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        self.apply_inplace(Task::Forward, factors, b)
    }

    /// x = L⁻ᵀb: the second half of [`substitute`](Self::substitute).
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn back_substitute(
        &self,
        factors: &(impl AsBatch<T> + ?Sized),
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        self.apply(Task::Backward, factors, b, x)
    }

    /// As [`back_substitute`](Self::back_substitute), overwriting `b` with the solutions.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn back_substitute_inplace(
        &self,
        factors: &(impl AsBatch<T> + ?Sized),
        b: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        self.apply_inplace(Task::Backward, factors, b)
    }

    /// Writes ln det A for each system, from the diagonal of its factor. It never overflows, and is
    /// NaN where the factorization failed.
    ///
    /// # Errors
    /// [Those of `CooperativeLUpp`](crate::CooperativeLUpp#errors).
    pub fn log_dets(
        &self,
        factors: &(impl AsBatch<T> + ?Sized),
        results: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let request = Request::new(self.order, Operand::read(factors));
        // SAFETY: this task writes only one result for each system.
        unsafe { self.run(Task::LogDeterminant, request.results(1, Operand::written(results))) }
    }

    /// Runs a task that solves and only reads the matrices.
    fn apply(
        &self,
        task: Task,
        matrices: &(impl AsBatch<T> + ?Sized),
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let request = Request::new(self.order, Operand::read(matrices));
        let request = request.solve(self.rhs_count, Operand::read(b), Operand::written(x));
        // SAFETY: such a task writes only the solutions.
        unsafe { self.run(task, request) }
    }

    fn apply_inplace(
        &self,
        task: Task,
        factors: &(impl AsBatch<T> + ?Sized),
        b: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let request = Request::new(self.order, Operand::read(factors));
        // SAFETY: as in `apply`.
        unsafe { self.run(task, request.solve_inplace(self.rhs_count, Operand::updated(b))) }
    }

    /// # Safety
    /// As [`Request::run`].
    unsafe fn run(&self, task: Task, request: Request) -> Result<BatchStatus> {
        let twins = CholeskyTwins { settings: self.settings, task };
        let request = request.layouts(self.settings.layout, self.settings.rhs_layout);
        // SAFETY: the caller vouches for the operands.
        unsafe { request.mask(&self.mask).run::<T>(&self.executor, &twins) }
    }
}

impl<T: Scalar, M> fmt::Debug for BatchedCholesky<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchedCholesky")
            .field("order", &self.order)
            .field("right_hand_sides", &self.rhs_count)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
