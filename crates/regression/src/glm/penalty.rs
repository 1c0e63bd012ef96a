//! The penalty S as a diagonal plus a full matrix, either of which may be zero.

use crate::least_squares::doubled::Doubled;
use crate::{Error, Executor, Penalty, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::{invalid_argument, zeroed_vec};
use gramlin_linalg_gpu::internal::{check_penalty, factor_on_host, mirror_lower, zeros};

pub(super) struct Quadratic {
    diagonal: Vec<f64>,
    /// Exactly symmetric.
    matrix: Option<Mat<f64>>,
}

impl Quadratic {
    pub(super) fn new(penalty: &Penalty, order: usize) -> Result<Self> {
        check_penalty(penalty, order)?;
        let (mut diagonal, mut matrix) = (zeroed_vec(order)?, None);
        match *penalty {
            Penalty::None => {}
            Penalty::Ridge(ridge) => diagonal.fill(ridge),
            Penalty::Diagonal(entries) => diagonal.copy_from_slice(entries),
            Penalty::Matrix(entries) => {
                let matrix = matrix.insert(zeros(order, order)?);
                matrix.copy_from(entries);
                mirror_lower(matrix.as_mut());
            }
            _ => return Err(invalid_argument("penalty", format!("{penalty:?} is not supported"))),
        }
        Ok(Self { diagonal, matrix })
    }

    pub(super) fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    pub(super) fn matrix(&self) -> Option<MatRef<'_, f64>> {
        self.matrix.as_ref().map(Mat::as_ref)
    }

    pub(super) fn entry(&self, i: usize, j: usize) -> f64 {
        let diagonal = if i == j { self.diagonal[j] } else { 0.0 };
        diagonal + self.matrix.as_ref().map_or(0.0, |matrix| matrix[(i, j)])
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = f64> {
        let columns = self.matrix.iter().flat_map(|matrix| matrix.col_iter());
        self.diagonal.iter().chain(columns.flat_map(|column| column.iter())).copied()
    }

    /// Refuses a matrix with an eigenvalue below zero by more than rounding. It takes a
    /// factorization, so it is left until a fit has failed.
    pub(super) fn check_semidefinite(&self, executor: &Executor) -> Result<()> {
        let Some(matrix) = self.matrix() else { return Ok(()) };
        let slack = Penalty::Ridge((1e-8 * matrix.norm_max()).max(f64::MIN_POSITIVE));
        match factor_on_host(executor, matrix, &slack) {
            Err(Error::NotPositiveDefinite { pivot, .. }) => {
                let reason = format!("it is not positive semidefinite at pivot {pivot}");
                Err(invalid_argument("penalty matrix", reason))
            }
            outcome => outcome.map(drop),
        }
    }

    /// S times the coefficients among `parameters`. A heavy penalty drives them into its null space,
    /// where plain sums would cancel to noise that no step could settle.
    pub(super) fn times(&self, parameters: &[f64]) -> Vec<f64> {
        let entry = |(j, diagonal): (usize, &f64)| match &self.matrix {
            Some(matrix) => Doubled::dot(matrix.col_as_slice(j), parameters).rounded(),
            None => diagonal * parameters[j],
        };
        self.diagonal.iter().enumerate().map(entry).collect()
    }
}

/// Over the shorter length, and with the same bits on every machine.
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
