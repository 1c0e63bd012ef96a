//! Solves, and products with the Schur complement.

use super::ArrowSystem;
use crate::attempt::Attempt;
use crate::checks::check_vector;
use crate::damping::Shifts;
use crate::direct::gpu::Direct;
use crate::packed::Packed;
use crate::pcg::cpu::HostSteps;
use crate::pcg::gpu::DeviceSteps;
use crate::pcg::{self, Settings, State, Steps};
use crate::{
    AsVector, Damping, LadderOutcome, Method, Outcome, Pcg, Preconditioner, Result, Ridges,
};
use crate::{direct, ladder};
use gramlin_core::internal::{check_len, non_finite};
use gramlin_device_runtime::internal::ExecutorInternals;

const X: [&str; 2] = ["the vector x", "the length of x"];

/// Evaluates `$work` with `$steps` of conjugate gradients, for the side that holds `$system`, and with
/// that side's `$packed` and `$shifts`. A closure cannot be generic.
macro_rules! with_steps {
    ($system:expr, $damping:expr, $options:expr, |$steps:ident, $packed:ident, $shifts:ident| $work:expr) => {
        $system.run(
            |$packed| {
                let ($shifts, start) =
                    (&$damping.shifts($packed)?, scaled_start($options, $packed)?);
                let settings = Settings::new($options, $shifts, start.as_deref());
                let $steps = &mut HostSteps::new($system.executor().threads(), $packed, settings)?;
                $work
            },
            |resident| {
                let $packed = &$system.packed;
                let ($shifts, start) =
                    (&$damping.shifts($packed)?, scaled_start($options, $packed)?);
                let settings = Settings::new($options, $shifts, start.as_deref());
                resident.gpu().enter("conjugate gradients", |call| {
                    let $steps = &mut DeviceSteps::new(call, $packed, resident, settings)?;
                    $work
                })
            },
        )
    };
}

/// Solves at the ridges that it is given.
type Solver<'a> = &'a mut dyn FnMut(Ridges) -> Result<Outcome>;

impl ArrowSystem {
    /// Solves for t and β with this [`Damping`], or at these [`Ridges`].
    ///
    /// A row block or a Schur complement that is not positive definite, and running out of
    /// iterations, are outcomes and not errors.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for a ridge, a λ or a tolerance that
    /// is negative or not finite. [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) or
    /// [`Error::NonFinite`](crate::Error::NonFinite) for a bad warm start or diagonal, and
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) for a negative entry of the diagonal.
    /// [`Error::NonFinite`](crate::Error::NonFinite) if the damping or the solution overflows, and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory). On [`Executor::gpu`](crate::Executor::gpu),
    /// also the device's errors.
    pub fn solve<'d>(&self, damping: impl Into<Damping<'d>>, method: &Method) -> Result<Outcome> {
        let damping = damping.into();
        self.with_solver(&damping, method, &|_, _, solve| solve(damping.ridges))
    }

    /// Solves with τ added to both of the damping's ridges, for the first τ of 0, 10⁻⁸, 10⁻⁷, … 10¹³
    /// at which the row blocks and the Schur complement are positive definite. Nothing is uploaded
    /// between the rungs.
    ///
    /// After a row fails, the host factors that one block at the rungs below Gershgorin's bound, and skips those
    /// at which it would fail again.
    ///
    /// # Errors
    /// Those of [`solve`](Self::solve). A spent ladder is an outcome.
    ///
    /// # Example
    /// ```
    /// use gramlin_arrow_schur::{ArrowProblem, ArrowSystem, Executor, LadderOutcome, Method, Pcg, Ridges};
    ///
    /// // Atoms of 2 and 1 basis functions, and p = 2 channels, so k = 6.
    /// let mut problem = ArrowProblem::sparse(&[2, 1], 2)?;
    /// // D, g, the (base, weight) pairs of ψ, and L.
    /// problem.push_sparse_row(&[6.0], &[1.0], &[(0, 1.0), (2, 2.0)], &[1.0, 2.0])?;
    /// problem.add_sparse_g_block((0, 0), (2, 2), &[1.0, 2.0, 2.0, 4.0])?;
    /// problem.add_smooth_block(0, 2, &[1.0, -1.0, -1.0, 1.0])?;
    /// problem.set_beta_gradient(&[1.0, 0.0, 0.0, 1.0, -1.0, 0.0])?;
    ///
    /// // Nothing holds the second atom, so S is singular until the ladder adds 10⁻⁸.
    /// let system = ArrowSystem::new(&Executor::auto()?, &problem)?;
    /// let outcome = system.solve_with_ladder(Ridges::default(), &Method::Pcg(Pcg::new()))?;
    /// assert!(matches!(outcome, LadderOutcome::Held { rung: 1, .. }));
    /// # Ok::<(), gramlin_arrow_schur::Error>(())
    /// ```
    pub fn solve_with_ladder<'d>(
        &self,
        damping: impl Into<Damping<'d>>,
        method: &Method,
    ) -> Result<LadderOutcome> {
        let damping = damping.into();
        self.with_solver(&damping, method, &|packed, shifts, solve| {
            ladder::climb(packed, shifts, damping.ridges, solve)
        })
    }

    /// Lends `job` a solver. After a fallback the whole job starts again, so that no part of its
    /// answer comes from the device.
    fn with_solver<R>(
        &self,
        damping: &Damping,
        method: &Method,
        job: &dyn Fn(&Packed, &Shifts, Solver) -> Result<R>,
    ) -> Result<R> {
        let executor = self.executor();
        let run = |packed: &Packed,
                   shifts: &Shifts,
                   attempt: &mut dyn FnMut(Ridges) -> Result<Attempt>| {
            job(packed, shifts, &mut |ridges| attempt(ridges)?.into_outcome(packed, shifts, ridges))
        };
        match method {
            Method::Direct => self.run(
                |packed| {
                    let (threads, shifts) = (executor.threads(), &damping.shifts(packed)?);
                    run(packed, shifts, &mut |ridges| {
                        direct::cpu::solve(threads, packed, shifts, ridges).map(Attempt::from)
                    })
                },
                |resident| {
                    let (packed, shifts) = (&self.packed, &damping.shifts(&self.packed)?);
                    resident.gpu().enter("direct solve", |call| {
                        let mut direct = Direct::new(executor, call, packed, resident, shifts)?;
                        run(packed, shifts, &mut |ridges| direct.solve(ridges).map(Attempt::from))
                    })
                },
            ),
            Method::Pcg(options) => {
                options.check(self.beta_dim())?;
                with_steps!(self, damping, options, |steps, packed, shifts| {
                    run(packed, shifts, &mut |ridges| pcg::solve(steps, options, ridges))
                })
            }
        }
    }

    /// Sx, where S = C − Σ Bᵢᵀ Dᵢ⁻¹ Bᵢ is never formed, and C and each Dᵢ are damped.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) or
    /// [`Error::NonFinite`](crate::Error::NonFinite) for a bad `x`, and those of
    /// [`schur_diagonal`](Self::schur_diagonal).
    pub fn schur_mul<'d>(
        &self,
        damping: impl Into<Damping<'d>>,
        x: &(impl AsVector + ?Sized),
    ) -> Result<Vec<f64>> {
        let x = x.operand();
        check_len(X[1], self.beta_dim(), x.len())?;
        self.repeat_schur_mul(damping.into(), &x.to_host()?, 1)
    }

    pub(crate) fn repeat_schur_mul(
        &self,
        damping: Damping,
        x: &[f64],
        repeats: usize,
    ) -> Result<Vec<f64>> {
        check_vector(X, self.beta_dim(), x)?;
        let x = &self.packed.pattern.pack_beta(x)?;
        with_steps!(self, damping, &scalar_jacobi(), |steps, packed, shifts| {
            evaluate(steps, packed, shifts, damping.ridges, |steps| steps.multiply(x, repeats))
        })
    }

    /// The diagonal of S. Its entries for an atom that is held are 0, as they are in a product.
    ///
    /// # Errors
    /// Those of [`solve`](Self::solve) for the damping,
    /// [`Error::InvalidEntry`](crate::Error::InvalidEntry) naming a row block that is not positive
    /// definite, and [`Error::NonFinite`](crate::Error::NonFinite) on overflow. On
    /// [`Executor::gpu`](crate::Executor::gpu), also the device's errors.
    pub fn schur_diagonal<'d>(&self, damping: impl Into<Damping<'d>>) -> Result<Vec<f64>> {
        let damping = damping.into();
        with_steps!(self, damping, &scalar_jacobi(), |steps, packed, shifts| {
            evaluate(steps, packed, shifts, damping.ridges, Steps::diagonal)
        })
    }
}

/// A vector that needs only the rows' factors.
fn evaluate<S: Steps>(
    steps: &mut S,
    packed: &Packed,
    shifts: &Shifts,
    ridges: Ridges,
    vector: impl FnOnce(&mut S) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    steps.factor(ridges)?;
    if let State::RowFailed(row) = steps.look()?.state {
        return Err(Attempt::row_error(packed, shifts, row));
    }
    let vector = vector(steps)?;
    match vector.iter().all(|entry| entry.is_finite()) {
        true => packed.pattern.unpack_beta(&vector),
        false => Err(non_finite("the Schur complement", None)),
    }
}

fn scaled_start(options: &Pcg, packed: &Packed) -> Result<Option<Vec<f64>>> {
    options.start.as_ref().map(|start| packed.gradients.scaled(&packed.pattern, start)).transpose()
}

fn scalar_jacobi() -> Pcg {
    Pcg::new().preconditioner(Preconditioner::ScalarJacobi)
}
