//! The Gram of a sharded design, summed on rank 0's host.

use crate::design::check_sum;
use crate::factor::{ShardedFactor, with_penalty};
use crate::faer::Mat;
use crate::first::OnFirst;
use crate::team::Step;
use crate::{AsVector, Penalty, Result, ShardedDesign};
use gramlin_linalg_gpu::ResidentGram;
use gramlin_linalg_gpu::internal::{
    check_penalty, checked_rhs, gram_on_host, mirror_lower, pack_lower, unpack_lower,
};
use std::fmt;

/// Xᵀ diag(w) X from [`ShardedDesign::resident_gram`], kept on rank 0. It outlives the design.
///
/// Its calls are collective and fail as those of a [`ShardedDesign`] do.
///
/// ```no_run
/// # use gramlin_mpi::{Penalty, Result, ShardedDesign};
/// fn log_dets(design: &ShardedDesign, weights: &[f64], ridges: &[f64]) -> Result<Vec<f64>> {
///     let gram = design.resident_gram(weights)?;
///     ridges.iter().map(|&ridge| Ok(gram.factor(&Penalty::Ridge(ridge))?.log_det())).collect()
/// }
/// ```
pub struct ShardedGram(OnFirst<ResidentGram>);

impl ShardedGram {
    /// p, the number of rows and of columns.
    pub fn order(&self) -> usize {
        self.0.order
    }

    /// A copy on every rank.
    ///
    /// # Errors
    /// When memory runs out on any rank.
    pub fn to_mat(&self) -> Result<Mat<f64>> {
        self.0.ask_symmetric("to_mat", ResidentGram::to_mat)
    }

    /// The Cholesky factor of this matrix plus `penalty`. Every rank passes the whole penalty, and
    /// it is added once.
    ///
    /// # Errors
    /// [`Error::NotPositiveDefinite`](crate::Error::NotPositiveDefinite), with the pivot, and the
    /// errors of a bad [`Penalty`] on any rank.
    pub fn factor(&self, penalty: &Penalty) -> Result<ShardedFactor> {
        let (checked, mut made) = (check_penalty(penalty, self.order()), None);
        let digest = |step, _: &()| with_penalty(step, penalty);
        let log_det = self.0.ask("factor", checked, digest, |gram, ()| {
            Ok(vec![made.insert(gram.factor(penalty)?).log_det()])
        })?;
        Ok(ShardedFactor::new(OnFirst::new(&self.0.team, self.order(), made), log_det[0]))
    }
}

impl fmt::Debug for ShardedGram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ShardedGram").field("order", &self.order()).finish_non_exhaustive()
    }
}

impl ShardedDesign<'_> {
    /// Xᵀ diag(w) X over all ranks, exactly symmetric, given the weights of this rank's rows.
    ///
    /// # Errors
    /// Those of [`Design::gram`](crate::Design::gram) on any rank.
    pub fn gram(&self, weights: &(impl AsVector + ?Sized)) -> Result<Mat<f64>> {
        let (term, packed) = packed(self.local.gram(weights));
        let sum = self.team.end(self.team.sum(self.step("gram"), packed))?;
        unpack_sum(&sum, term)
    }

    /// Xᵀ diag(w) X, left on rank 0, to factor under any number of penalties.
    ///
    /// # Errors
    /// As [`Self::gram`].
    pub fn resident_gram(&self, weights: &(impl AsVector + ?Sized)) -> Result<ShardedGram> {
        let (term, mut kept) = (self.local.gram(weights), None);
        self.team.end(with_sum(self, self.step("resident_gram"), term, |sum| {
            kept = Some(sum);
            Ok(Vec::new())
        }))?;
        Ok(ShardedGram(OnFirst::new(&self.team, self.ncols(), kept)))
    }

    /// The β that solves (Xᵀ diag(w) X + ridge·I) β = rhs. Rank 0 solves, on its CPU.
    ///
    /// Every rank passes the whole `rhs`, such as [`Self::transpose_mul`] returns, and the whole
    /// `ridge`.
    ///
    /// # Errors
    /// Those of [`Design::solve_normal_equations`](crate::Design::solve_normal_equations) on any
    /// rank.
    pub fn solve_normal_equations(
        &self,
        weights: &(impl AsVector + ?Sized),
        rhs: &(impl AsVector + ?Sized),
        ridge: f64,
    ) -> Result<Vec<f64>> {
        let (rhs, penalty) = (rhs.operand(), Penalty::Ridge(ridge));
        let (mut step, mut on_host) = (self.step("solve_normal_equations"), Default::default());
        let term = checked_rhs(self.ncols(), &rhs).and_then(|rhs| {
            check_penalty(&penalty, self.ncols())?;
            (step, on_host) = (with_penalty(step.with_numbers(&*rhs), &penalty), rhs);
            self.local.gram(weights)
        });
        let solve = |gram: ResidentGram| gram.factor(&penalty)?.solve(&*on_host);
        self.team.end(with_sum(self, step, term, solve))
    }
}

/// What rank 0's `work` makes of the sum of the ranks' Grams, on every rank.
fn with_sum(
    design: &ShardedDesign,
    step: Step,
    term: Result<Mat<f64>>,
    work: impl FnOnce(ResidentGram) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    let (term, packed) = packed(term);
    let sum = design.team.sum_on_first(step, packed)?;
    design.team.broadcast(step, Ok(sum), |sum| {
        work(gram_on_host(design.local.executor(), unpack_sum(&sum, term)?))
    })
}

/// A rank's Gram, which later takes the sum so that nothing can then run out, and its triangle.
fn packed(term: Result<Mat<f64>>) -> (Mat<f64>, Result<Vec<f64>>) {
    let packed = term.as_ref().map_err(Clone::clone).and_then(|term| pack_lower(term.as_ref()));
    (term.unwrap_or_else(|_| Mat::new()), packed)
}

fn unpack_sum(packed: &[f64], mut room: Mat<f64>) -> Result<Mat<f64>> {
    check_sum("the Gram matrix", packed)?;
    unpack_lower(packed, &mut room);
    mirror_lower(room.as_mut());
    Ok(room)
}
