//! The steps of the matrix-free route, which the CPU and the device each implement.

use crate::damping::Shifts;
use crate::{Preconditioner, Result, Ridges};

/// What holds for every rung of one solve.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings<'a> {
    pub preconditioner: Preconditioner,
    pub tolerance: f64,
    pub shifts: &'a Shifts,
    /// The β to start from.
    pub start: Option<&'a [f64]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum State {
    #[default]
    Running,
    /// r is within the tolerance of b in both norms, or they have left the range of doubles.
    Paused,
    /// The lowest `Row::original` whose block has a pivot at or below 4·q·ε times its diagonal entry.
    RowFailed(usize),
    /// A pivot of the preconditioner fails that rule against the diagonal of the damped C, or a
    /// curvature is not finite and positive.
    SchurFailed,
}

impl State {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Running | Self::Paused)
    }
}

/// Two squared norms of a vector v.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Norms {
    /// vᵀv.
    pub squared: f64,
    /// vᵀM⁻¹v, which does not depend on the units of the unknowns.
    pub energy: f64,
}

impl Norms {
    pub fn are_finite(self) -> bool {
        self.squared.is_finite() && self.energy.is_finite()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Progress {
    pub state: State,
    /// The updates of β since the start.
    pub iterations: usize,
    /// The true one after a start or a restart, and the recurrence's after an iteration.
    pub residual: Norms,
    pub rhs: Norms,
    /// Σ |bⱼ|.
    pub rhs_magnitude: f64,
    /// bᵀβ at the last `restart`. The whole step's slope is −bᵀβ − Σ gᵀA⁻¹g.
    pub descent: f64,
    /// βᵀSβ at the last `restart`.
    pub curvature: f64,
}

/// Only the steps that return values wait for the device. The first failure stays until `factor`.
pub(crate) trait Steps {
    /// How many iterations are worth queueing between two looks.
    const ITERATIONS_A_LOOK: usize;

    /// Clears the state, takes the ridges, and factors each A, the damped D.
    fn factor(&mut self, ridges: Ridges) -> Result<()>;

    /// Forms the preconditioner M, and b.
    fn prepare(&mut self) -> Result<()>;

    /// Multiplies b by `rhs_scale` and measures it. Sets the iterations and β to 0, and the residual,
    /// the direction and the state as `restart` would.
    fn start_cold(&mut self, rhs_scale: f64) -> Result<()>;

    /// After `start_cold`, restarts from the β of the settings, which have one.
    fn start_warm(&mut self) -> Result<()>;

    /// Sets r = b − Sβ and the direction to M⁻¹r. Unless something has failed, the state becomes
    /// `Paused` or `Running` by that residual.
    fn restart(&mut self) -> Result<()>;

    /// Takes up to `count` iterations, each only while the state is `Running`.
    fn iterate(&mut self, count: usize) -> Result<()>;

    fn look(&mut self) -> Result<Progress>;

    fn set_beta(&mut self, beta: &[f64]) -> Result<()>;

    /// t, by back-substitution and in packed order, and β.
    fn finish(&mut self) -> Result<(Vec<f64>, Vec<f64>)>;

    /// Sx, after `factor`. Benchmarks have it formed `repeats` times between one upload and one
    /// download.
    fn multiply(&mut self, x: &[f64], repeats: usize) -> Result<Vec<f64>>;

    /// The diagonal of S whatever its signs, after `factor`, with settings for scalar Jacobi.
    fn diagonal(&mut self) -> Result<Vec<f64>>;
}
