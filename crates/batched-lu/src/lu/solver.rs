//! The batched solver: its options and its entry points.

use super::settings::{Settings, Task};
use super::twins::LuTwins;
use super::{LuFactors, RowInterchange};
use crate::BatchStatus;
use crate::batch::{AllSystems, AsBatch, AsBatchMut, Mask, Operand, Request};
use crate::job::check_order;
use gramlin_core::{Layout, Result, Scalar};
use gramlin_device_runtime::{AsVector, Executor};
use std::fmt;
use std::ops::Range;

const WARP: usize = 32;

/// LU with partial pivoting for many small systems of one order, with the same bits on the CPU and
/// on the GPU.
///
/// Each system has `order²` elements of `a`, `order` pivots, and `order` elements for each
/// right-hand side, one right-hand side after another. `a` says how many systems there are. See
/// [`AsBatch`] for what an operand can be.
///
/// Operands on the executor's GPU pull the work there. A batch on the host runs where the executor
/// says, and flows through a GPU in pieces, so it may be larger than the card.
///
/// ```
/// use gramlin_batched_lu::{CooperativeLUpp, Executor, Failure, Layout};
///
/// let exec = Executor::auto()?;
/// let mut a = vec![0.0, 2.0, 4.0, 0.0, /* singular: */ 1.0, 2.0, 2.0, 4.0];
/// let mut b = vec![8.0, 6.0, 1.0, 1.0];
/// let mut pivots = vec![0; 4];
///
/// let lu = CooperativeLUpp::<f64>::new(&exec, 2, Layout::ColMajor);
/// let status = lu.solve_inplace(&mut a, &mut pivots, &mut b)?;
/// assert_eq!(b[..2], [3.0, 2.0]);
/// assert!(matches!(status.failure(1), Some(Failure::Singular { column: 1, .. })));
/// # Ok::<(), gramlin_batched_lu::Error>(())
/// ```
///
/// # Errors
/// A system that cannot be solved is no error: it is named in the [`BatchStatus`]. Every call
/// refuses these before it touches an operand:
/// - [`Error::ShapeMismatch`](crate::Error::ShapeMismatch): an operand of the wrong length;
/// - [`Error::InvalidArgument`](crate::Error::InvalidArgument): an option out of range, or strides that
///   overlap or reach past their vector;
/// - [`Error::TooLarge`](crate::Error::TooLarge): an order above 46,340.
///
/// The other errors are those of memory and the device, and leave outputs partly written.
/// [`Executor::auto`] instead finishes on the CPU when every operand is on the host.
///
/// # Where a batch runs
/// [`Executor::auto`](crate::Executor::auto) asks for 10⁸ flops in all, and then predicts the time on each side from the
/// systems that are not skipped, their precision and the bytes that must cross the bus. Operands on the host
/// flow through the card in pieces of 4 to 64 MiB, or less under a memory limit. One piece goes up while
/// another is solved and a third comes down. Vectors of another executor are copied by way of the host.
///
/// - Inputs only go up, outputs only come down, and the gaps of a strided batch do not cross.
/// - Skipped systems do not cross either, unless another operand is on the device.
/// - A packed [`PinnedVector`](crate::PinnedVector) goes up from where it lies. All else is staged in pinned memory.
/// - A status costs 4 bytes a piece, and 4 a system only in a piece with a failure.
/// - A piece reaches your memory only when all of it has come back, so the CPU can finish a solve in place.
///
/// A system never gets more than one CPU thread or one block of GPU threads, so a few large systems leave the
/// machine idle. The GPU does share out the right-hand sides of a few systems, once each has at least
/// 128 · order · systems of them and no mask is on the device. A batch with no systems, or of order 0, gives
/// the empty answer.
#[derive(Clone)]
#[must_use]
pub struct CooperativeLUpp<T: Scalar, M = AllSystems> {
    executor: Executor,
    pub(super) order: usize,
    pub(super) settings: Settings<T>,
    rhs_count: usize,
    mask: M,
}

impl<T: Scalar> CooperativeLUpp<T> {
    /// A solver for matrices of this order and layout. It costs nothing to make or to clone.
    ///
    /// The array is always factored as if it were column-major. With
    /// [`Layout::RowMajor`] that is Aᵀ, and the solves allow for it.
    pub fn new(executor: &Executor, order: usize, layout: Layout) -> Self {
        let settings = Settings::new(layout);
        Self { executor: executor.clone(), order, settings, rhs_count: 1, mask: AllSystems }
    }

    /// A solver that works only on the systems whose entry in `active` is `true`, or not 0. The
    /// others keep every bit of every operand, and do not fail.
    ///
    /// ```
    /// # use gramlin_batched_lu::{CooperativeLUpp, Executor, Layout};
    /// let lu = CooperativeLUpp::<f64>::new(&Executor::cpu(), 1, Layout::ColMajor);
    /// let mut x = [-1.0; 3];
    /// let status = lu.only(&[true, false, true]).solve_once(&[2.0, 0.0, 4.0], &[8.0; 3], &mut x)?;
    /// assert!(status.is_ok());
    /// assert_eq!(x, [4.0, -1.0, 2.0]);
    /// # Ok::<(), gramlin_batched_lu::Error>(())
    /// ```
    pub fn only<'m, V: AsVector<u8> + ?Sized>(&self, active: &'m V) -> CooperativeLUpp<T, &'m V> {
        let Self { executor, order, settings, rhs_count, .. } = self.clone();
        CooperativeLUpp { executor, order, settings, rhs_count, mask: active }
    }

    /// Factors a copy of `a`, and keeps it on the side where it was made for any number of solves.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    pub fn factors(&self, a: &(impl AsBatch<T> + ?Sized)) -> Result<LuFactors<T>> {
        LuFactors::new(&self.executor, self.order, self.settings, self.rhs_count, a)
    }
}

impl<T: Scalar, M: Mask> CooperativeLUpp<T, M> {
    /// Sets what becomes of exchanged rows. The default is [`RowInterchange::Physical`].
    pub fn row_interchange(mut self, interchange: RowInterchange) -> Self {
        self.settings.interchange = interchange;
        self
    }

    /// Lets the row in place keep the pivot when its magnitude is at least `threshold` times the
    /// column's largest. It must be in (0, 1]. The default, 1, gives LAPACK's pivots.
    pub fn relative_pivot_threshold(mut self, threshold: T) -> Self {
        self.settings.relative_pivot_threshold = threshold;
        self
    }

    /// Makes a column singular when its largest candidate for a pivot is below `floor` in magnitude.
    /// It must be finite and positive. The default is the smallest normal number.
    pub fn singular_floor(mut self, floor: T) -> Self {
        self.settings.singular_floor = floor;
        self
    }

    /// Sets whether a pivot that is only rounding noise, |uₖₖ| ≤ 4·n·ε·Σⱼ|lₖⱼ·uⱼₖ| with ε the type's
    /// `EPSILON`, is stored as 0 and so makes its system singular. The default is `true`. Inverse
    /// iteration, which solves with a nearly singular matrix on purpose, needs `false`.
    ///
    /// In trials at orders 3, 8 and 32, the test caught 99% of random integer matrices of rank n − 1. It refuses
    /// random `f32` matrices with one small singular value at these condition numbers:
    ///
    /// | Order | 3 | 8 | 32 | 128 |
    /// |---|---|---|---|---|
    /// | none refused, up to | 10⁶ | 10⁵ | 3·10⁴ | 10⁴ |
    /// | most refused, from | 10⁷ | 3·10⁶ | 3·10⁵ | 10⁵ |
    ///
    /// With singular values spread geometrically, refusals start between 10⁶ and 3·10⁶ at these orders. The
    /// limits of `f64` are 5·10⁸ times higher. Scaling the stored array's columns by powers of two changes no
    /// verdict, short of overflow and underflow.
    pub fn refuse_noise_pivots(mut self, refuse: bool) -> Self {
        self.settings.refuse_noise_pivots = refuse;
        self
    }

    /// Sets whether [`solve`](Self::solve), [`solve_inplace`](Self::solve_inplace) and
    /// [`solve_once`](Self::solve_once) take one step of iterative refinement, x += A⁻¹(b − Ax), which
    /// mends equations in very different units. The default is `false`. Solves from factors alone have
    /// no A, and are never refined.
    ///
    /// Partial pivoting compares the entries of a column, so it can lose an equation that is small beside the
    /// others: the rows (2, 2·10¹¹) and (1, 1) give 0.300007 for a solution of 0.3. The step costs a second
    /// substitution and a copy of the operands, piece by piece. It cannot mend a matrix that is ill
    /// conditioned however its rows are scaled.
    pub fn refine(mut self, refines: bool) -> Self {
        self.settings.refines = refines;
        self
    }

    /// Gives each GPU thread this many rows, 1 or more, in place of the tuned choice. It changes no
    /// bit of any result.
    pub fn rows_per_thread(mut self, rows: usize) -> Self {
        self.settings.rows_per_thread = Some(rows);
        self
    }

    /// A solver for `count` right-hand sides of each system, in one pass. The default is 1.
    pub fn right_hand_sides(&self, count: usize) -> Self {
        Self { rhs_count: count, ..self.clone() }
    }

    /// The size of a system's group of threads in a kernel of your own that uses the header's
    /// `DynamicLU` with this order and these rows for each thread. By default it fits in a warp.
    ///
    /// # Errors
    /// For an option or an order [out of range](Self#errors).
    pub fn threads_per_system(&self) -> Result<usize> {
        check_order(self.order)?;
        self.settings.check()?;
        let order = self.order.max(1);
        Ok(order.div_ceil(self.settings.rows_per_thread.unwrap_or(order.div_ceil(WARP))))
    }

    /// How many elements of shared memory such a group needs.
    ///
    /// # Errors
    /// For an option or an order [out of range](Self#errors).
    pub fn workspace_size(&self) -> Result<usize> {
        let (order, threads) = (self.order, self.threads_per_system()?);
        Ok(if order == 0 { 0 } else { order + order.max(2 * threads + 2) })
    }

    /// Overwrites `a` with its factors L and U, and writes the pivots.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    pub fn factorize(
        &self,
        a: &mut (impl AsBatchMut<T> + ?Sized),
        pivots: &mut (impl AsBatchMut<i32> + ?Sized),
    ) -> Result<BatchStatus> {
        self.factor_then(a, pivots, |request| request)
    }

    /// [`factorize`](Self::factorize) and [`substitute`](Self::substitute) in one pass.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    pub fn solve(
        &self,
        a: &mut (impl AsBatchMut<T> + ?Sized),
        pivots: &mut (impl AsBatchMut<i32> + ?Sized),
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let (b, x) = (Operand::read(b), Operand::written(x));
        self.factor_then(a, pivots, |request| request.solve(self.rhs_count, b, x))
    }

    /// [`factorize`](Self::factorize) and [`substitute_inplace`](Self::substitute_inplace) in one
    /// pass, with the same bits.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    pub fn solve_inplace(
        &self,
        a: &mut (impl AsBatchMut<T> + ?Sized),
        pivots: &mut (impl AsBatchMut<i32> + ?Sized),
        b: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let b = Operand::updated(b);
        self.factor_then(a, pivots, |request| request.solve_inplace(self.rhs_count, b))
    }

    /// x = A⁻¹b, leaving `a` alone and writing no factors: the fastest way when they are not needed
    /// again. The bits are those of [`solve`](Self::solve).
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    pub fn solve_once(
        &self,
        a: &(impl AsBatch<T> + ?Sized),
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let request = Request::new(self.order, Operand::read(a));
        let request = request.solve(self.rhs_count, Operand::read(b), Operand::written(x));
        // SAFETY: this task reads the matrices and right-hand sides, and writes the solutions.
        unsafe { self.run(Task::SolveOnce, request) }
    }

    /// x = A⁻¹b, from factors and pivots made with the same layout and interchange.
    ///
    /// The pivots are not trusted, and a system whose factorization failed fails again.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    pub fn substitute(
        &self,
        factors: &(impl AsBatch<T> + ?Sized),
        pivots: &(impl AsBatch<i32> + ?Sized),
        b: &(impl AsBatch<T> + ?Sized),
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let (b, x) = (Operand::read(b), Operand::written(x));
        self.substitute_with(factors, pivots, |request| request.solve(self.rhs_count, b, x))
    }

    /// As [`substitute`](Self::substitute), overwriting `b` with the solutions.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    pub fn substitute_inplace(
        &self,
        factors: &(impl AsBatch<T> + ?Sized),
        pivots: &(impl AsBatch<i32> + ?Sized),
        b: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let b = Operand::updated(b);
        self.substitute_with(factors, pivots, |request| request.solve_inplace(self.rhs_count, b))
    }

    /// As [`substitute`](Self::substitute) for these columns of the identity, which are never
    /// stored: `x` gets the same columns of A⁻¹, one after another.
    ///
    /// `columns` must lie within `0..order`, and takes the place of the count of right-hand sides.
    ///
    /// # Errors
    /// [Those of every call](Self#errors).
    pub fn substitute_canonical(
        &self,
        factors: &(impl AsBatch<T> + ?Sized),
        pivots: &(impl AsBatch<i32> + ?Sized),
        columns: Range<usize>,
        x: &mut (impl AsBatchMut<T> + ?Sized),
    ) -> Result<BatchStatus> {
        let x = Operand::written(x);
        self.substitute_with(factors, pivots, |request| request.solve_canonical(columns, x))
    }

    fn factor_then<'a>(
        &self,
        a: &'a mut (impl AsBatchMut<T> + ?Sized),
        pivots: &'a mut (impl AsBatchMut<i32> + ?Sized),
        solves: impl FnOnce(Request<'a>) -> Request<'a>,
    ) -> Result<BatchStatus> {
        let request =
            Request::new(self.order, Operand::updated(a)).pivots(Operand::written(pivots));
        // SAFETY: this task writes the matrices, the pivots and any solutions.
        unsafe { self.run(Task::Factorize, solves(request)) }
    }

    fn substitute_with<'a>(
        &self,
        factors: &'a (impl AsBatch<T> + ?Sized),
        pivots: &'a (impl AsBatch<i32> + ?Sized),
        solves: impl FnOnce(Request<'a>) -> Request<'a>,
    ) -> Result<BatchStatus> {
        let request =
            Request::new(self.order, Operand::read(factors)).pivots(Operand::read(pivots));
        // SAFETY: this task writes only the solutions.
        unsafe { self.run(Task::Substitute, solves(request)) }
    }

    /// # Safety
    /// As [`Request::run`].
    unsafe fn run(&self, task: Task, request: Request) -> Result<BatchStatus> {
        let twins = LuTwins::new(self.settings, task)?;
        let request = request.layouts(self.settings.layout, Layout::ColMajor);
        // SAFETY: the caller vouches for the operands.
        unsafe { request.mask(&self.mask).run(&self.executor, &twins) }
    }
}

impl<T: Scalar, M> fmt::Debug for CooperativeLUpp<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CooperativeLUpp")
            .field("order", &self.order)
            .field("right_hand_sides", &self.rhs_count)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
