//! (A + λI)·x = b for an ascending grid of λ, where A is a Gram or a dual matrix.
//!
//! An eigenvalue is only known to ε times the largest. That is no loss while A's diagonal entries
//! are of one size. When they are not, the small λ take a Cholesky factor, whose accuracy does not
//! depend on the scales.

mod factor;
mod spectrum;
mod stage;

pub(super) use factor::is_sound;
pub(super) use spectrum::{Reach, dependent_column};
pub(super) use stage::Stage;

use super::plan::MAX_EIGEN_ORDER;
use super::{RidgeForm, RidgeRoute};
use crate::{Executor, Result};
use factor::Factor;
use faer::Mat;
use spectrum::Spectrum;

/// Diagonal entries further apart than this are worth the Cholesky factor.
const GRADED: f64 = 1e3;
/// With a pivot or an eigenvalue below this share, a solution that is not refined has fewer than five
/// digits.
const LEAST_UNREFINED: f64 = 1e-11;

pub(super) struct System<'a> {
    pub(super) executor: &'a Executor,
    pub(super) form: RidgeForm,
    /// Finite and exactly symmetric.
    pub(super) matrix: Mat<f64>,
    pub(super) rhs: Mat<f64>,
    pub(super) lambdas: &'a [f64],
    /// How many products were added up for each entry of the matrix.
    pub(super) terms: usize,
    /// The rank that λ = 0 needs.
    pub(super) columns: usize,
    /// Whether stages must carry the inverse.
    pub(super) is_scored: bool,
    /// A dual system's way back to X, unless its large columns have been kept apart. The eigenvalues
    /// then say nothing of the others.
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
            is_forced: forced.is_some() || system.order() > MAX_EIGEN_ORDER,
            spectrum: None,
        }
    }

    /// The stage that starts at the first λ from `first` on that determines the coefficients.
    pub(super) fn stage_from(&mut self, first: usize) -> Result<Option<Stage>> {
        (first..self.system.lambdas.len())
            .find_map(|first| self.stage(first).transpose())
            .transpose()
    }

    fn stage(&mut self, first: usize) -> Result<Option<Stage>> {
        let (system, lambda) = (self.system, self.system.lambdas[first]);
        if lambda == 0.0 && system.order() < system.columns {
            return Ok(None);
        }
        if self.route == RidgeRoute::Solve {
            let is_usable = |factor: &Factor| match self.is_forced {
                true => factor.is_usable(),
                false => factor.is_sound(),
            };
            let factor = Factor::new(system, lambda)?.filter(is_usable);
            if factor.is_some() || self.is_forced {
                return factor.map(|factor| factor.alone(first)).transpose();
            }
            // Only the eigenvectors can tell an exact dependence from noise.
            self.route = RidgeRoute::Eigen;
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
        let is_usable = |factor: &Factor| {
            if system.reach.is_some() { factor.is_sound() } else { factor.is_usable() }
        };
        match Factor::new(system, lambda)?.filter(is_usable) {
            Some(factor) => factor.with_neighbours(first..unresolved).map(Some),
            None if system.form == RidgeForm::Dual && system.reach.is_none() => Ok(None),
            None => spectrum.stage(system, first..first + 1),
        }
    }
}

impl System<'_> {
    pub(super) fn order(&self) -> usize {
        self.matrix.nrows()
    }

    /// How far the rounding of its sums may have moved the matrix, relative to its size.
    fn rounding(&self) -> f64 {
        4.0 * ((self.terms + self.order()) as f64).sqrt() * f64::EPSILON
    }

    fn is_graded(&self) -> bool {
        let diagonal = || (0..self.order()).map(|j| self.matrix[(j, j)]);
        let largest = diagonal().fold(0.0, f64::max);
        diagonal().any(|entry| entry > 0.0 && entry * GRADED < largest)
    }
}
