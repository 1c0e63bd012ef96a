//! A factorization that is kept.

use super::ArrowSystem;
use crate::attempt::Attempt;
use crate::damping::Shifts;
use crate::direct::covariance::Covariance;
use crate::direct::cpu::{self, HostFactors};
use crate::direct::gpu::{DeviceFactors, Direct};
use crate::direct::{Failure, PivotRule, Reduced, Verdict};
use crate::packed::Packed;
use crate::{AsVector, Damping, Place, Result, Ridges, Solution};
use gramlin_core::internal::invalid_entry;
use gramlin_device_runtime::internal::ExecutorInternals;
use std::fmt;

/// An atom of β, or a row's private unknown, by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unknown {
    /// An atom.
    Atom(usize),
    /// A row.
    Row(usize),
}

/// The factors of a damped system, from [`ArrowSystem::factor`]. They stay where they were made.
///
/// # Example
/// ```
/// use gramlin_arrow_schur::{ArrowProblem, ArrowSystem, Damping, Executor, Unknown};
///
/// // The whole matrix is [2 1; 1 3].
/// let mut problem = ArrowProblem::plain(&[1])?;
/// problem.push_dense_row(&[2.0], &[0.0], &[1.0])?;
/// problem.add_dense_border(&[3.0])?;
/// let system = ArrowSystem::new(&Executor::auto()?, &problem)?;
///
/// let factor = system.factor(Damping::default())?;
/// assert!((factor.solve(&[3.0], &[4.0])?.beta()[0] + 1.0).abs() < 1e-12);
/// let joint = factor.covariance(&[Unknown::Row(0), Unknown::Atom(0)])?;
/// assert!(joint.iter().zip([0.6, -0.2, -0.2, 0.4]).all(|(a, b)| (a - b).abs() < 1e-12));
/// # Ok::<(), gramlin_arrow_schur::Error>(())
/// ```
pub struct ArrowFactor<'a> {
    system: &'a ArrowSystem,
    shifts: Shifts,
    ridges: Ridges,
    kept: Kept,
}

enum Kept {
    Host(HostFactors),
    Device(DeviceFactors),
}

impl ArrowSystem {
    /// Factors the damped system as [`Method::Direct`](crate::Method::Direct) does, and keeps the
    /// factors.
    ///
    /// # Errors
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) if it is not positive definite. The place is
    /// [`Place::Row`] for a row block, and for S it is [`Place::Index`] with the atom whose pivot
    /// failed. Also those of [`solve`](Self::solve).
    pub fn factor<'d>(&self, damping: impl Into<Damping<'d>>) -> Result<ArrowFactor<'_>> {
        let (damping, executor) = (damping.into(), self.executor());
        let ridges = damping.ridges;
        let (kept, shifts) = self.run(
            |packed| {
                let shifts = damping.shifts(packed)?;
                Ok((Kept::Host(self.factor_on_host(packed, &shifts, ridges)?), shifts))
            },
            |resident| {
                let (packed, shifts) = (&self.packed, damping.shifts(&self.packed)?);
                let verdict = resident.gpu().enter("factor", |call| {
                    Direct::new(executor, call, packed, resident, &shifts)?.keep(ridges)
                })?;
                Ok((Kept::Device(named(verdict, packed, &shifts)?), shifts))
            },
        )?;
        Ok(ArrowFactor { system: self, shifts, ridges, kept })
    }

    fn factor_on_host(
        &self,
        packed: &Packed,
        shifts: &Shifts,
        ridges: Ridges,
    ) -> Result<HostFactors> {
        let verdict = cpu::factor(self.executor().threads(), packed, shifts, ridges)?;
        Ok(named(verdict, packed, shifts)?.0)
    }
}

/// Turns a failure into an error that names its row or atom.
fn named<T>(verdict: Verdict<T>, packed: &Packed, shifts: &Shifts) -> Result<T> {
    verdict.map_err(|failure| match failure {
        Failure::Row(row) => Attempt::row_error(packed, shifts, row),
        Failure::Pivot(unknown) => {
            let reason = "the Schur complement is not positive definite at its pivot; \
                          damp the system, or hold what the data leave free";
            invalid_entry("atom", Place::Index(packed.pattern.atom_at(unknown)), reason)
        }
    })
}

impl ArrowFactor<'_> {
    /// The log determinant of the whole damped matrix, less the unknowns that are held.
    pub fn log_det(&self) -> f64 {
        match &self.kept {
            Kept::Host(factors) => factors.log_det,
            Kept::Device(factors) => factors.log_det,
        }
    }

    /// The step for other gradients, laid out as t and β: the solution for the right-hand side −g.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) or
    /// [`Error::NonFinite`](crate::Error::NonFinite) for bad gradients, the latter if the solution
    /// overflows, and [`Error::OutOfMemory`](crate::Error::OutOfMemory). On
    /// [`Executor::gpu`](crate::Executor::gpu), also the device's errors.
    pub fn solve(
        &self,
        rows: &(impl AsVector + ?Sized),
        beta: &(impl AsVector + ?Sized),
    ) -> Result<Solution> {
        let (system, gradients) = (self.system, &self.system.gradients_of(rows, beta)?);
        let (executor, threads) = (system.executor(), system.executor().threads());
        let on_host = |packed: &Packed| {
            self.with_host_factors(packed, |factors| {
                factors.solve(threads, packed, gradients, None)
            })
        };
        let step = match &self.kept {
            Kept::Host(_) => system.on_host(on_host),
            Kept::Device(factors) => system.run(on_host, |resident| {
                resident.gpu().enter("solve", |call| {
                    // The rows' factors hold all the damping that these passes meet.
                    Direct::new(executor, call, &system.packed, resident, &Shifts::default())?
                        .solve_again(factors, gradients)
                })
            }),
        }?;
        step.into_solution(&system.packed.pattern, gradients, &self.shifts, self.ridges)
    }

    /// The joint covariance of `unknowns`: their rows and columns of the inverse of the whole matrix,
    /// in the order given, as one row-major matrix. Those of an unknown that is held are 0.
    ///
    /// It assumes residuals of unit variance, and a factor with no damping. It takes a solve with S
    /// for each entry of the atoms that are chosen, or that a chosen row depends on.
    ///
    /// A free gauge, such as a scene's scale, can pass the factorization by rounding. So it is an error if S⁻¹
    /// magnifies the rounding of C more than 10¹² times.
    ///
    /// # Errors
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for an index out of range, or with an
    /// atom that the data leave free but for rounding;
    /// [`Error::NonFinite`](crate::Error::NonFinite) on overflow, and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory). On [`Executor::gpu`](crate::Executor::gpu),
    /// also the device's errors.
    pub fn covariance(&self, unknowns: &[Unknown]) -> Result<Vec<f64>> {
        self.invert(unknowns, |covariance, reduced| covariance.joint(reduced))
    }

    /// The [`covariance`](Self::covariance) of each of `unknowns` by itself. They share their solves,
    /// so there are at most k however many are chosen.
    ///
    /// # Errors
    /// Those of [`covariance`](Self::covariance).
    pub fn marginal_covariances(&self, unknowns: &[Unknown]) -> Result<Vec<Vec<f64>>> {
        self.invert(unknowns, |covariance, reduced| covariance.marginal(reduced))
    }

    fn invert<R>(
        &self,
        unknowns: &[Unknown],
        blocks: impl Fn(&Covariance, &Reduced) -> Result<R>,
    ) -> Result<R> {
        let work = |packed: &Packed| {
            let chosen = &Covariance::new(packed, &self.shifts, self.ridges, unknowns)?;
            let rule = PivotRule::new(packed, &self.shifts.beta, self.ridges.beta)?;
            let blocks = |chosen: &Covariance, reduced: &Reduced| {
                named(rule.judge_inverse(packed, reduced)?, packed, &self.shifts)?;
                blocks(chosen, reduced)
            };
            let on_host =
                || self.with_host_factors(packed, |factors| blocks(chosen, &factors.reduced));
            match &self.kept {
                Kept::Host(_) => on_host(),
                Kept::Device(factors) => {
                    self.system.executor().or_on_cpu(blocks(chosen, &factors.reduced), on_host)
                }
            }
        };
        self.system.on_host(work)
    }

    /// After a failure of the device, the host factors the system afresh.
    fn with_host_factors<R>(
        &self,
        packed: &Packed,
        work: impl FnOnce(&HostFactors) -> Result<R>,
    ) -> Result<R> {
        match &self.kept {
            Kept::Host(factors) => work(factors),
            Kept::Device(_) => {
                work(&self.system.factor_on_host(packed, &self.shifts, self.ridges)?)
            }
        }
    }
}

impl fmt::Debug for ArrowFactor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrowFactor")
            .field("log_det", &self.log_det())
            .field("on_gpu", &matches!(self.kept, Kept::Device(_)))
            .finish_non_exhaustive()
    }
}
