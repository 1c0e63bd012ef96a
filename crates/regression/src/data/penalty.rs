//! Entries and products of a penalty S that has been checked.

use crate::{Error, Penalty, Result};
use faer::Mat;
use gramlin_core::internal::invalid_argument;
use gramlin_linalg_gpu::internal::{Doubled, Sharded, copy_of, factor_on_host, zeros};

pub(crate) use gramlin_linalg_gpu::internal::penalty_entry as entry;

#[derive(Clone)]
pub(crate) enum OwnedPenalty {
    Diagonal(Vec<f64>),
    Matrix(Mat<f64>),
}

impl OwnedPenalty {
    pub(crate) fn of(penalty: &Penalty, order: usize) -> Result<Self> {
        Ok(match *penalty {
            Penalty::Matrix(matrix) => Self::Matrix(copy_of(matrix)?),
            _ => Self::Diagonal(entries(penalty, order)),
        })
    }

    pub(crate) fn borrowed(&self) -> Penalty<'_> {
        match self {
            Self::Diagonal(diagonal) => Penalty::Diagonal(diagonal),
            Self::Matrix(matrix) => Penalty::Matrix(matrix.as_ref()),
        }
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

/// Refuses a matrix that, scaled to a unit diagonal, has an eigenvalue below 0 by more than rounding.
/// It is collective.
pub(crate) fn check_semidefinite(design: Sharded, penalty: &Penalty) -> Result<()> {
    const ROUNDING: f64 = 1e-8;
    let Penalty::Matrix(matrix) = *penalty else { return Ok(()) };
    let indefinite = |pivot: usize| {
        let reason = format!("it is not positive semidefinite at pivot {pivot}");
        invalid_argument("penalty matrix", reason)
    };
    let check = || {
        let order = matrix.nrows();
        let roots: Vec<f64> = (0..order).map(|j| matrix[(j, j)].abs().sqrt()).collect();
        let mut scaled = zeros(order, order)?;
        for (i, j) in (0..order).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            if matrix[(i, j)] != 0.0 {
                scaled[(i, j)] = matrix[(i, j)] / roots[i] / roots[j];
            }
            if scaled[(i, j)].abs() > 2.0 {
                return Err(indefinite(i));
            }
        }
        match factor_on_host(design.local().executor(), scaled.as_ref(), &Penalty::Ridge(ROUNDING))
        {
            Err(Error::NotPositiveDefinite { pivot, .. }) => Err(indefinite(pivot)),
            outcome => outcome.map(|_| Vec::new()),
        }
    };
    design.broadcast(check).map(drop)
}

/// Sβ. A heavy penalty drives the coefficients into its null space, where plain sums would cancel to
/// noise.
pub(crate) fn pull(penalty: &Penalty, coefficients: &[f64]) -> Vec<f64> {
    (0..coefficients.len()).map(|j| times(penalty, coefficients, j).rounded()).collect()
}

/// Over the shorter length, and with the same bits on every machine.
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
