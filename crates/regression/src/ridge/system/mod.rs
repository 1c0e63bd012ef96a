//! (A + λI)·x = b for an ascending grid of λ, where A is a Gram or a dual matrix.
//!
//! An eigenvalue is only known to ε times the largest. That is no loss while A's diagonal entries
//! are of one size. When they are not, the small λ take a Cholesky factor, whose accuracy does not
//! depend on the scales.

mod factor;
mod spectrum;
mod stage;

pub(super) use spectrum::{Reach, dependent_column};
pub(super) use stage::Stage;

use super::{RidgeForm, RidgeRoute};
use crate::{Error, Executor, Result};
use factor::Factor;
use faer::Mat;
use gramlin_core::internal::singular;
use spectrum::Spectrum;

/// Diagonal entries further apart than this are worth the Cholesky factor.
const GRADED: f64 = 1e3;

pub(super) struct System<'a> {
    pub(super) executor: &'a Executor,
    pub(super) form: RidgeForm,
    /// Finite and exactly symmetric.
    pub(super) matrix: Mat<f64>,
    pub(super) rhs: Mat<f64>,
    pub(super) lambdas: &'a [f64],
    /// The rank that λ = 0 needs.
    pub(super) columns: usize,
    /// Whether stages must carry the inverse.
    pub(super) is_scored: bool,
    /// A dual system's way back to X.
    pub(super) reach: Option<Reach<'a>>,
}

/// Hands out a system's stages in the order of its grid.
pub(super) struct Solver<'a> {
    system: &'a System<'a>,
    route: RidgeRoute,
    is_forced: bool,
    spectrum: Option<Spectrum>,
}

impl<'a> Solver<'a> {
    pub(super) fn new(system: &'a System, cheaper: RidgeRoute, forced: Option<RidgeRoute>) -> Self {
        Self {
            system,
            route: forced.unwrap_or(cheaper),
            is_forced: forced.is_some(),
            spectrum: None,
        }
    }

    /// The stage that starts at the λ `first`, or [`Error::Singular`] if that λ leaves the
    /// coefficients undetermined.
    pub(super) fn stage(&mut self, first: usize) -> Result<Stage> {
        let (system, lambda) = (self.system, self.system.lambdas[first]);
        if lambda == 0.0 && system.order() < system.columns {
            return Err(singular(system.order()));
        }
        if self.route == RidgeRoute::Solve {
            match Factor::new(system, lambda)? {
                Some(factor) if self.is_forced || factor.is_sound() => return factor.alone(first),
                None if self.is_forced => return Err(singular(0)),
                // Only the eigenvectors can tell an exact dependence from noise.
                _ => self.route = RidgeRoute::Eigen,
            }
        }
        let spectrum = match &mut self.spectrum {
            Some(spectrum) => spectrum,
            empty => empty.insert(Spectrum::new(system)?),
        };
        let unresolved = system.lambdas.partition_point(|&lambda| !spectrum.resolves(lambda));
        if first >= unresolved || !system.is_graded() {
            return spectrum.stage(system, first..system.lambdas.len());
        }
        // Repeated rows make a dual matrix singular, and a factor would magnify the noise.
        let is_usable = |factor: &Factor| match system.form {
            RidgeForm::Primal => factor.is_cholesky(),
            RidgeForm::Dual => factor.is_sound(),
        };
        match Factor::new(system, lambda)?.filter(is_usable) {
            Some(factor) => factor.with_neighbours(first..unresolved),
            None => spectrum.stage(system, first..first + 1),
        }
    }
}

impl System<'_> {
    pub(super) fn order(&self) -> usize {
        self.matrix.nrows()
    }

    fn is_graded(&self) -> bool {
        let diagonal = || (0..self.order()).map(|j| self.matrix[(j, j)]);
        let largest = diagonal().fold(0.0, f64::max);
        diagonal().any(|entry| entry > 0.0 && entry * GRADED < largest)
    }
}

/// Turns a solver's [`Error::Singular`] into one that names a dependent `column`.
pub(super) fn or_rank_deficient(
    outcome: Result<Stage>,
    column: impl FnOnce() -> Result<usize>,
) -> Result<Stage> {
    match outcome {
        Err(Error::Singular { .. }) => Err(gramlin_core::internal::rank_deficient(column()?)),
        outcome => outcome,
    }
}
