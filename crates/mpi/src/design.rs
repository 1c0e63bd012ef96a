//! A design whose rows lie in the ranks of a communicator.

use crate::team::{Step, Team};
use crate::{AsVector, AsVectorMut, Design, Executor, IntoMatRef, Result};
use gramlin_core::internal::{check_len, non_finite, too_large};
use gramlin_linalg_gpu::internal::Operations;
use mpi::traits::Communicator;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

/// A matrix X, n × p, of which each rank holds a run of rows: rank 0 the first, and so on.
///
/// Vectors of length n cover the rank's own rows. All other arguments must be the same on every
/// rank, and all other results have the same bits on every rank. The fits of `gramlin-regression`
/// take it as they take a [`Design`].
///
/// Every rank must make the calls that return a [`Result`], in the same order. They succeed on all
/// ranks or fail on all, and the design still works after a failure:
///
/// | Cause | Every rank gets |
/// |---|---|
/// | an error on some ranks | [`Error::OnRank`](crate::Error::OnRank), with the lowest of them and its error |
/// | a call or a shared argument unlike rank 0's | the same, with an `InvalidArgument` as its cause |
/// | the same error on all, or a fault in the summed matrix | that error, as from a [`Design`] |
///
/// It works on a duplicate of the communicator, and stays on the thread that made it. It may
/// outlive MPI, after which its calls return an error.
///
/// ```no_run
/// use gramlin_mpi::{Executor, ShardedDesign, faer::Mat, mpi};
///
/// let universe = mpi::initialize().expect("MPI starts");
/// let my_rows = Mat::<f64>::ones(1000, 3);
/// let exec = Executor::builder().threads(1).build()?;
/// let design = ShardedDesign::new(&universe.world(), &exec, &my_rows)?;
/// assert_eq!(design.gram(&[1.0; 1000])?[(0, 0)], design.nrows() as f64);
/// # Ok::<(), gramlin_mpi::Error>(())
/// ```
///
/// # Cost of a step
/// A step is `mul`, `transpose_mul` and `solve_normal_equations`. Sums go up a binomial tree in a fixed order
/// and results come down it, so R ranks take L = ⌈log₂ R⌉ levels. Each edge carries 12 messages, with
/// 4p(p + 3) + 204 bytes up and 16p + 204 down, whatever n is:
///
/// time = (n / R) · t_row + t_solve + L · (12 · latency + bytes / bandwidth)
///
/// Rank 0's factorization, p³/3 flops, does not shrink with R. A GLM step sends one triangle both ways, and
/// with an eliminated factor, every rank's sums for it to all the others. A ridge path also sends a p × p
/// basis down for each decomposition.
///
/// The same sharding and placement give the same bits on every run, and another number of ranks differs in
/// rounding. What a finished fit computes by itself, such as a prediction, involves no other rank, so its last
/// bits can differ between unlike processors. Faults of MPI itself go to the communicator's error handler,
/// which must stay the fatal default.
#[derive(Clone)]
pub struct ShardedDesign<'a> {
    pub(crate) team: Rc<Team>,
    pub(crate) local: Design<'a>,
    first_row: usize,
    rows: usize,
    /// Tells this design from shifts of it.
    serial: u64,
}

impl<'a> ShardedDesign<'a> {
    /// Borrows `x`, this rank's rows, and places them as [`Design::new`] does. There may be none.
    ///
    /// # Errors
    /// Those of [`Design::new`] on any rank, and those of [`Self::from_local`].
    pub fn new(
        communicator: &(impl Communicator + ?Sized),
        executor: &Executor,
        x: impl IntoMatRef<'a>,
    ) -> Result<Self> {
        Self::from_local(communicator, Design::new(executor, x))
    }

    /// Joins designs that the ranks have made in any way. It takes the outcome of making one, so
    /// that a rank that failed does not leave the others waiting.
    ///
    /// # Errors
    /// Any rank's `local`; `ShapeMismatch` on a rank whose number of columns is not rank 0's; and
    /// `InvalidArgument` for a [shift](Design::shifted), blocks, levels or names unlike rank 0's, for an inter-communicator,
    /// or when MPI is not running.
    pub fn from_local(
        communicator: &(impl Communicator + ?Sized),
        local: Result<Design<'a>>,
    ) -> Result<Self> {
        let (team, step) = (Rc::new(Team::new(communicator)?), Step::new("ShardedDesign::new"));
        let local = team.meet(step, local)?;
        let shapes = team.gather(step, vec![local.nrows() as u64, local.ncols() as u64])?;
        team.agree(check_len("the number of columns", shapes[1] as usize, local.ncols()))?;
        // The fits centre the rows as they are stored, and then allow for one shift.
        team.meet(step.with_numbers(local.shift().unwrap_or_default()), Ok(()))?;
        let blocks = local.schema().map(|schema| schema.digest()).unwrap_or_default();
        team.meet(step.with_numbers(&blocks), Ok(()))?;
        let count = |shapes: &[u64]| {
            let add = |sum: usize, &rows| sum.checked_add(rows as usize);
            let sum = shapes.iter().step_by(2).try_fold(0, add);
            sum.ok_or_else(|| too_large("the number of rows in all ranks", usize::MAX))
        };
        let (rows, first_row) = (count(&shapes)?, count(&shapes[..2 * team.rank()])?);
        Ok(Self { serial: team.serial(), team, local, first_row, rows })
    }

    /// n, the number of rows in all ranks.
    pub fn nrows(&self) -> usize {
        self.rows
    }

    /// p, the number of columns.
    pub fn ncols(&self) -> usize {
        self.local.ncols()
    }

    /// This rank's rows. Calls on them involve no other rank.
    pub fn local(&self) -> &Design<'a> {
        &self.local
    }

    /// Which of the n rows this rank holds.
    pub fn local_rows(&self) -> Range<usize> {
        self.first_row..self.first_row + self.local.nrows()
    }

    /// The bytes that this rank has handed to MPI for this design and for all that was made from it.
    pub fn bytes_sent(&self) -> u64 {
        self.team.bytes_sent()
    }

    /// This design with `shift[j]` subtracted from column j, sharing its data.
    ///
    /// # Errors
    /// Those of [`Design::shifted`] on any rank.
    pub fn shifted(&self, shift: &(impl AsVector + ?Sized)) -> Result<Self> {
        let local = self.with_shared("shifted", shift, self.local.shifted(shift))?;
        Ok(Self { local, serial: self.team.serial(), ..self.clone() })
    }

    /// This rank's rows of Xβ.
    ///
    /// # Errors
    /// Those of [`Design::mul`] on any rank.
    pub fn mul(&self, beta: &(impl AsVector + ?Sized)) -> Result<Vec<f64>> {
        self.with_shared("mul", beta, self.local.mul(beta))
    }

    /// This rank's rows of Xβ, written to `out`.
    ///
    /// # Errors
    /// Those of [`Design::mul_into`] on any rank.
    pub fn mul_into(
        &self,
        beta: &(impl AsVector + ?Sized),
        out: &mut (impl AsVectorMut + ?Sized),
    ) -> Result<()> {
        self.with_shared("mul", beta, self.local.mul_into(beta, out))
    }

    /// Xᵀv over all ranks, given this rank's entries of `v`.
    ///
    /// # Errors
    /// Those of [`Design::transpose_mul`] on any rank.
    pub fn transpose_mul(&self, v: &(impl AsVector + ?Sized)) -> Result<Vec<f64>> {
        let term = self.local.transpose_mul(v);
        let sum = self.team.end(self.team.sum(self.step("transpose_mul"), term))?;
        check_sum("the product", &sum).map(|()| sum)
    }

    /// `outcome` if it is a success on every rank. It is for work that can fail on one rank alone.
    ///
    /// A rank may skip any calls on this design on its way here with an error: the others fail in
    /// the first of them, and should pass that error here too.
    ///
    /// ```no_run
    /// # use gramlin_mpi::{DeviceVector, Result, ShardedDesign, faer::Mat};
    /// fn gram_of_device_weights(design: &ShardedDesign, weights: &[f64]) -> Result<Mat<f64>> {
    ///     let weights = DeviceVector::from_slice(design.local().executor(), weights);
    ///     design.agree(weights.and_then(|weights| design.gram(&weights)))
    /// }
    /// ```
    ///
    /// # Errors
    /// Any rank's `outcome`.
    #[track_caller]
    pub fn agree<T>(&self, outcome: Result<T>) -> Result<T> {
        self.team.agree(outcome)
    }

    pub(crate) fn step(&self, name: &'static str) -> Step {
        Step::new(name).with(self.serial)
    }

    /// Ends a call that worked on this rank's rows with a vector that all ranks must share.
    fn with_shared<T>(
        &self,
        name: &'static str,
        shared: &(impl AsVector + ?Sized),
        outcome: Result<T>,
    ) -> Result<T> {
        let mut step = self.step(name);
        let outcome = outcome.and_then(|result| {
            step = step.with_numbers(&*shared.operand().to_host()?);
            Ok(result)
        });
        self.team.end(self.team.meet(step, outcome))
    }
}

/// Refuses a sum of finite terms that has overflowed.
pub(crate) fn check_sum(what: &'static str, sum: &[f64]) -> Result<()> {
    if sum.iter().all(|entry| entry.is_finite()) { Ok(()) } else { Err(non_finite(what, None)) }
}

impl fmt::Debug for ShardedDesign<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShardedDesign")
            .field("nrows", &self.rows)
            .field("rank", &self.team.rank())
            .field("local", &self.local)
            .finish_non_exhaustive()
    }
}
