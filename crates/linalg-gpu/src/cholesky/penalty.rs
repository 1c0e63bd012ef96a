//! What is added to a Gram before it is factored.

use crate::matrix::{check_finite, check_finite_vector};
use crate::symmetric::check_symmetric;
use faer::MatRef;
use gramlin_core::Result;
use gramlin_core::internal::{check_len, invalid_argument, non_finite};

/// The term S in H = XᵀWX + S. Every entry must be finite.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Penalty<'a> {
    /// S = 0.
    None,
    /// S = λI, with λ ≥ 0.
    Ridge(f64),
    /// A diagonal S, with one entry ≥ 0 for each column. A zero leaves its column unpenalised.
    Diagonal(&'a [f64]),
    /// A full S, which need not be definite itself. It must be symmetric up to rounding,
    /// as for [`cholesky()`](crate::cholesky()), and its lower triangle is used.
    Matrix(MatRef<'a, f64>),
}

impl Penalty<'_> {
    #[inline]
    pub(crate) fn entry(&self, i: usize, j: usize) -> f64 {
        match *self {
            Self::Ridge(ridge) if i == j => ridge,
            Self::Diagonal(diagonal) if i == j => diagonal[j],
            Self::Matrix(matrix) => matrix[(i.max(j), i.min(j))],
            Self::None | Self::Ridge(_) | Self::Diagonal(_) => 0.0,
        }
    }

    /// Checks that it can be added to a matrix of this order.
    pub(crate) fn check(&self, order: usize) -> Result<()> {
        match *self {
            Self::None => Ok(()),
            Self::Ridge(ridge) if !ridge.is_finite() => Err(non_finite("the ridge", None)),
            Self::Ridge(ridge) if ridge < 0.0 => {
                Err(invalid_argument("ridge", format!("{ridge:?}; it must not be negative")))
            }
            Self::Ridge(_) => Ok(()),
            Self::Diagonal(diagonal) => {
                check_len("the length of the diagonal penalty", order, diagonal.len())?;
                check_finite_vector("the diagonal penalty", diagonal)?;
                let Some(index) = diagonal.iter().position(|&entry| entry < 0.0) else {
                    return Ok(());
                };
                let reason =
                    format!("{:?} at index {index}; it must not be negative", diagonal[index]);
                Err(invalid_argument("diagonal penalty", reason))
            }
            Self::Matrix(matrix) => {
                check_len("the number of rows of the penalty matrix", order, matrix.nrows())?;
                check_len("the number of columns of the penalty matrix", order, matrix.ncols())?;
                check_finite("the penalty matrix", matrix)?;
                check_symmetric("the penalty matrix", matrix)
            }
        }
    }
}
