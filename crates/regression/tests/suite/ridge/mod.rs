//! Ridge paths.

mod bad_input;
mod conditioning;
mod folds;
mod hard_inputs;
mod known_answers;
mod oracle;
mod residency;
mod sharded;
mod sweeps;
mod undetermined;

use gramlin_regression::{Criterion, Ridge, RidgeForm, RidgePath, RidgeRoute};

/// `ridge` as it is, and forced through each form and route.
fn every_way<'a>(ridge: &Ridge<'a>) -> Vec<Ridge<'a>> {
    let forms = [RidgeForm::Primal, RidgeForm::Dual].map(|form| ridge.clone().form(form));
    let forced = forms.iter().flat_map(|ridge| routes(ridge));
    [ridge.clone()].into_iter().chain(forced).collect()
}

fn routes<'a>(ridge: &Ridge<'a>) -> [Ridge<'a>; 2] {
    [RidgeRoute::Eigen, RidgeRoute::Solve].map(|route| ridge.clone().route(route))
}

/// A target's scores, all of which must be defined.
#[track_caller]
fn scores(path: &RidgePath, criterion: Criterion, target: usize) -> Vec<f64> {
    let scores = path.scores(criterion, target).unwrap();
    scores.iter().map(|score| score.unwrap_or_else(|| panic!("{scores:?}"))).collect()
}

/// The coefficients, and then the intercept.
fn terms(path: &RidgePath, index: usize, target: usize) -> Vec<f64> {
    let model = path.model(index, target).unwrap();
    [model.coefficients(), &[model.intercept()]].concat()
}

/// The edf, the GCV and the leave-one-out error of the first target.
#[track_caller]
fn summary(path: &RidgePath, index: usize) -> [f64; 3] {
    let score = |criterion| path.scores(criterion, 0).unwrap()[index].unwrap();
    [path.edf()[index].unwrap(), score(Criterion::Gcv), score(Criterion::LeaveOneOut)]
}
