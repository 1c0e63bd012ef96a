//! The steps of the matrix-free route, which the CPU and the device each implement.

use crate::{Preconditioner, Result, Ridges};

/// What holds for every rung of one solve.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings<'a> {
    pub preconditioner: Preconditioner,
    pub tolerance: f64,
    /// The β to start from.
    pub start: Option<&'a [f64]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    /// ‖r‖² ≤ tolerance² · ‖b‖².
    Converged,
    /// The lowest `Row::original` whose block has a pivot at or below 4·q·ε times its diagonal entry.
    RowFailed(usize),
    /// A pivot of the preconditioner, by the same rule, or a curvature is not finite and positive.
    SchurFailed,
    /// ‖b‖² or ‖r‖² is not finite.
    Overflowed,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Progress {
    pub state: State,
    /// The updates of β since `prepare`.
    pub iterations: usize,
    /// ‖r‖²: the true one after `restart`, and the recurrence's after an iteration.
    pub residual_squared: f64,
    pub rhs_squared: f64,
}

/// Only the steps that return values wait for the device. The first failure stays until `factor`.
pub(crate) trait Steps {
    /// How many iterations are worth queueing between two looks.
    const ITERATIONS_A_LOOK: usize;

    /// Clears the state, takes the ridges, and factors each A = D + ρ_t I.
    fn factor(&mut self, ridges: Ridges) -> Result<()>;

    /// Forms the preconditioner and b. Sets the iterations to 0, and β to the start if `is_warm`
    /// (then there is one) and otherwise to 0.
    fn prepare(&mut self, is_warm: bool) -> Result<()>;

    /// Sets r = b − Sβ and the direction to M⁻¹r. Unless something has failed, the state becomes
    /// `Converged` or `Running` by that residual.
    fn restart(&mut self) -> Result<()>;

    /// Takes up to `count` iterations, each only while the state is `Running`.
    fn iterate(&mut self, count: usize) -> Result<()>;

    fn look(&mut self) -> Result<Progress>;

    /// Replaces β, so that the direct route can `finish` straight after `factor`.
    fn set_beta(&mut self, beta: &[f64]) -> Result<()>;

    /// t, by back-substitution and in packed order, and β.
    fn finish(&mut self) -> Result<(Vec<f64>, Vec<f64>)>;

    /// Sx, after `factor`. Benchmarks have it formed `repeats` times between one upload and one
    /// download.
    fn multiply(&mut self, x: &[f64], repeats: usize) -> Result<Vec<f64>>;

    /// The diagonal of S whatever its signs, after `factor`, with settings for scalar Jacobi.
    fn diagonal(&mut self) -> Result<Vec<f64>>;
}
