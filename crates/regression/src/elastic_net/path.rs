//! The result of an elastic net.

use crate::{CrossValidation, Model};

/// The fits of an [`ElasticNet`](crate::ElasticNet), from the largest λ down.
#[derive(Clone, Debug)]
pub struct ElasticNetPath {
    pub(super) points: Vec<PathPoint>,
}

/// The fit at one λ.
#[derive(Clone, Debug)]
pub struct PathPoint {
    pub(super) lambda: f64,
    pub(super) deviance: f64,
    pub(super) model: Model,
    pub(super) validation: Option<CrossValidation>,
}

impl ElasticNetPath {
    /// One for each λ, or for those that were done when the callback stopped it.
    pub fn points(&self) -> &[PathPoint] {
        &self.points
    }

    /// The point of the least finite deviance across the folds. `None` without them.
    pub fn best(&self) -> Option<&PathPoint> {
        self.scored().min_by(|a, b| a.1.deviance().total_cmp(&b.1.deviance())).map(|best| best.0)
    }

    /// The point of the largest λ whose deviance is within one standard error of that.
    pub fn within_one_error(&self) -> Option<&PathPoint> {
        let best = self.best()?.validation()?;
        self.scored()
            .find(|point| point.1.deviance() <= best.deviance() + best.standard_error())
            .map(|point| point.0)
    }

    fn scored(&self) -> impl Iterator<Item = (&PathPoint, &CrossValidation)> {
        self.points
            .iter()
            .filter_map(|point| Some((point, point.validation()?)))
            .filter(|point| point.1.deviance().is_finite())
    }
}

impl PathPoint {
    /// λ.
    pub fn lambda(&self) -> f64 {
        self.lambda
    }

    /// Without the penalty.
    pub fn deviance(&self) -> f64 {
        self.deviance
    }

    /// A coefficient that the lasso leaves out is exactly 0.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// `None` without folds, or if the callback stopped them.
    pub fn validation(&self) -> Option<&CrossValidation> {
        self.validation.as_ref()
    }
}
