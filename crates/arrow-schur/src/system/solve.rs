//! Solves, and products with the Schur complement.

use super::ArrowSystem;
use crate::attempt::Attempt;
use crate::checks::check_vector;
use crate::pcg::cpu::HostSteps;
use crate::pcg::gpu::DeviceSteps;
use crate::pcg::{self, Settings, State, Steps};
use crate::{AsVector, LadderOutcome, Method, Outcome, Pcg, Preconditioner, Result, Ridges};
use crate::{direct, ladder};
use gramlin_core::internal::{check_len, non_finite};
use gramlin_device_runtime::internal::ExecutorInternals;

const X: [&str; 2] = ["the vector x", "the length of x"];

/// Evaluates `$work`, with `$steps` for the side that holds `$system`. A closure cannot be generic.
macro_rules! with_steps {
    ($system:expr, $settings:expr, |$steps:ident| $work:expr) => {
        $system.run(
            || {
                let threads = $system.executor().threads();
                let $steps = &mut HostSteps::new(threads, &$system.packed, $settings)?;
                $work
            },
            |resident| {
                resident.gpu().enter("conjugate gradients", |call| {
                    let $steps = &mut DeviceSteps::new(call, &$system.packed, resident, $settings)?;
                    $work
                })
            },
        )
    };
}

impl ArrowSystem {
    /// Solves for t and β at these ridges.
    ///
    /// A row block or a Schur complement that is not positive definite, and running out of
    /// iterations, are outcomes and not errors.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for a ridge or a tolerance that is
    /// negative or not finite. [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) or
    /// [`Error::NonFinite`](crate::Error::NonFinite) for a bad warm start, and the latter if the
    /// solution overflows. [`Error::TooLarge`](crate::Error::TooLarge) for a direct solve with k
    /// above 8,192, and [`Error::OutOfMemory`](crate::Error::OutOfMemory). On
    /// [`Executor::gpu`](crate::Executor::gpu), also the device's errors.
    pub fn solve(&self, ridges: Ridges, method: &Method) -> Result<Outcome> {
        ridges.check()?;
        self.with_solver(method, |solve| solve(ridges))
    }

    /// Solves at (ρ_t + τ, ρ_β + τ) for the first τ of 0, 10⁻⁸, 10⁻⁷, … 10¹³ at which the row blocks
    /// and the Schur complement are positive definite. No operand is uploaded between the rungs.
    ///
    /// # Errors
    /// Those of [`solve`](Self::solve). A spent ladder is an outcome.
    pub fn solve_with_ladder(&self, ridges: Ridges, method: &Method) -> Result<LadderOutcome> {
        ridges.check()?;
        self.with_solver(method, |solve| ladder::climb(&self.packed, ridges, solve))
    }

    /// Lends `job` a solver. After a fallback the whole job starts again, so that no part of its
    /// answer comes from the device.
    fn with_solver<R>(
        &self,
        method: &Method,
        job: impl Fn(&mut dyn FnMut(Ridges) -> Result<Outcome>) -> Result<R>,
    ) -> Result<R> {
        let (executor, packed) = (self.executor(), &self.packed);
        let run = |attempt: &mut dyn FnMut(Ridges) -> Result<Attempt>| {
            job(&mut |ridges| attempt(ridges)?.into_outcome(packed))
        };
        match method {
            Method::Direct => self.run(
                || run(&mut |ridges| direct::cpu::solve(executor, packed, ridges)),
                |resident| {
                    run(&mut |ridges| direct::gpu::solve(executor, packed, resident, ridges))
                },
            ),
            Method::Pcg(options) => {
                options.check(self.beta_dim())?;
                let start = options.start.as_ref().map(|start| packed.gradients.scaled(start));
                let start = start.transpose()?;
                let settings = Settings::new(options, start.as_deref());
                with_steps!(self, settings, |steps| {
                    run(&mut |ridges| pcg::solve(steps, options, ridges))
                })
            }
        }
    }

    /// Sx, where S = C + ρ_β I − Σ Bᵢᵀ (Dᵢ + ρ_t I)⁻¹ Bᵢ is never formed.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) or
    /// [`Error::NonFinite`](crate::Error::NonFinite) for a bad `x`, and those of
    /// [`schur_diagonal`](Self::schur_diagonal).
    pub fn schur_mul(&self, ridges: Ridges, x: &(impl AsVector + ?Sized)) -> Result<Vec<f64>> {
        let x = x.operand();
        check_len(X[1], self.beta_dim(), x.len())?;
        self.repeat_schur_mul(ridges, &x.to_host()?, 1)
    }

    pub(crate) fn repeat_schur_mul(
        &self,
        ridges: Ridges,
        x: &[f64],
        repeats: usize,
    ) -> Result<Vec<f64>> {
        check_vector(X, self.beta_dim(), x)?;
        with_steps!(self, scalar_jacobi(), |steps| {
            self.evaluate(steps, ridges, |steps| steps.multiply(x, repeats))
        })
    }

    /// The diagonal of S.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for a ridge that is negative or not
    /// finite, [`Error::InvalidEntry`](crate::Error::InvalidEntry) naming a row block that is not
    /// positive definite, and [`Error::NonFinite`](crate::Error::NonFinite) on overflow. On
    /// [`Executor::gpu`](crate::Executor::gpu), also the device's errors.
    pub fn schur_diagonal(&self, ridges: Ridges) -> Result<Vec<f64>> {
        with_steps!(self, scalar_jacobi(), |steps| self.evaluate(steps, ridges, Steps::diagonal))
    }

    /// A vector that needs only the rows' factors.
    fn evaluate<S: Steps>(
        &self,
        steps: &mut S,
        ridges: Ridges,
        vector: impl FnOnce(&mut S) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        ridges.check()?;
        steps.factor(ridges)?;
        if let State::RowFailed(row) = steps.look()?.state {
            Attempt::RowFailed(row).into_outcome(&self.packed)?.into_solution()?;
        }
        let vector = vector(steps)?;
        match vector.iter().all(|entry| entry.is_finite()) {
            true => Ok(vector),
            false => Err(non_finite("the Schur complement", None)),
        }
    }
}

fn scalar_jacobi() -> Settings<'static> {
    Settings::new(&Pcg::new().preconditioner(Preconditioner::ScalarJacobi), None)
}
