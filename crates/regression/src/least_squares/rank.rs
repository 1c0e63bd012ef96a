//! Whether a triangular factor R shows a dependent column.

use super::problem::Problem;
use crate::data::penalty;
use crate::data::rank::uncertainty;
use crate::inference::condition::weakest_direction;
use faer::MatRef;

/// A column that the others reproduce to within its [`uncertainty`].
pub(super) fn dependent_column(
    problem: &Problem,
    upper: MatRef<f64>,
    norms: &[f64],
) -> Option<usize> {
    let p = norms.len();
    let of_column = |j: usize| {
        let is_free = penalty::entry(&problem.penalty, j, j) == 0.0;
        let offset = if is_free { problem.centre[j].abs() } else { 0.0 };
        uncertainty(problem.weights.count + p, norms[j], offset * problem.weights.sum.sqrt())
    };
    let uncertainties: Vec<f64> = (0..p).map(of_column).collect();
    if let Some(column) = (0..p).find(|&j| upper[(j, j)].abs() <= uncertainties[j]) {
        return Some(column);
    }
    // Columns can be dependent though no pivot is small.
    let (growth, direction) = weakest_direction(upper, &uncertainties);
    if growth < 1.0 {
        return None;
    }
    let pivot = |j: usize| upper[(j, j)].abs() / uncertainties[j];
    let substantial = 0.1 * direction.norm_max();
    let last_involved = (0..p).rfind(|&j| direction[j].abs() > substantial);
    last_involved.or_else(|| (0..p).min_by(|&a, &b| pivot(a).total_cmp(&pivot(b))))
}
