//! Entries and products of a penalty S that has been checked.

use crate::Penalty;
use crate::doubled::Doubled;

/// Entry (i, j), from the lower triangle.
pub(crate) fn entry(penalty: &Penalty, i: usize, j: usize) -> f64 {
    match *penalty {
        Penalty::Ridge(ridge) if i == j => ridge,
        Penalty::Diagonal(diagonal) if i == j => diagonal[j],
        Penalty::Matrix(matrix) => matrix[(i.max(j), i.min(j))],
        _ => 0.0,
    }
}

/// The diagonal, and for a matrix, what lies below it.
pub(crate) fn entries(penalty: &Penalty, order: usize) -> Vec<f64> {
    let end = |j: usize| if matches!(penalty, Penalty::Matrix(_)) { order } else { j + 1 };
    (0..order).flat_map(|j| (j..end(j)).map(move |i| entry(penalty, i, j))).collect()
}

pub(crate) fn is_zero(penalty: &Penalty, order: usize) -> bool {
    !matches!(penalty, Penalty::Matrix(_)) && (0..order).all(|j| entry(penalty, j, j) == 0.0)
}

/// Entry j of Sβ.
pub(crate) fn times(penalty: &Penalty, coefficients: &[f64], j: usize) -> Doubled {
    match *penalty {
        Penalty::Matrix(matrix) => {
            Doubled::dot(coefficients, matrix.get(j, ..j).iter().chain(matrix.get(j.., j).iter()))
        }
        _ => Doubled::product(entry(penalty, j, j), coefficients[j]),
    }
}
