//! A factor that was found in other coordinates, where it has more digits than L can hold.

use crate::Result;
use crate::doubled::{self, Doubled};
use crate::matrix::zeros;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use gramlin_device_runtime::internal::Threads;

/// The share of its terms below which a penalty's value is only the rounding of its entries.
pub fn penalty_rounding(order: usize) -> f64 {
    8.0 * (order as f64).sqrt() * f64::EPSILON
}

/// TᵀHT = L̃L̃ᵀ.
pub(crate) struct Basis {
    /// T.
    pub(crate) vectors: Mat<f64>,
    /// The columns of T whose products with the rows of a design cancel.
    pub(crate) exact: Vec<usize>,
    /// L̃.
    pub(crate) inner: Mat<f64>,
}

impl Basis {
    /// Overwrites `out` with (`x` − 1·shiftᵀ)·T.
    pub(crate) fn rows_in(
        &self,
        threads: &Threads,
        x: MatRef<f64>,
        shift: Option<&[f64]>,
        mut out: MatMut<f64>,
    ) -> Result<()> {
        let mut shifted = zeros(x.nrows(), x.ncols())?;
        faer::zip!(shifted.as_mut(), x).for_each_with_index(|_, j, faer::unzip!(to, from)| {
            *to = from - shift.map_or(0.0, |shift| shift[j])
        });
        matmul(out.as_mut(), Accum::Replace, shifted, &self.vectors, 1.0, Par::Seq);
        for &j in &self.exact {
            doubled::multiply(
                threads,
                x,
                shift,
                self.vectors.get(.., j..j + 1),
                out.as_mut().get_mut(.., j..j + 1),
            );
        }
        Ok(())
    }

    /// Replaces `rhs` with H⁻¹·`rhs`, given what does that for TᵀHT.
    pub(super) fn solve(
        &self,
        threads: &Threads,
        mut rhs: MatMut<f64>,
        solve_inner: impl FnOnce(MatMut<f64>),
    ) -> Result<()> {
        let mut inner = zeros(rhs.nrows(), rhs.ncols())?;
        doubled::multiply(threads, self.vectors.transpose(), None, rhs.as_ref(), inner.as_mut());
        solve_inner(inner.as_mut());
        matmul(rhs.as_mut(), Accum::Replace, &self.vectors, inner, 1.0, Par::Seq);
        Ok(())
    }

    /// TᵀMT. A column of T that M takes to nothing but the rounding of its entries counts as in its
    /// null space, as it did for the penalty that T was made for.
    pub(super) fn matrix_in(&self, threads: &Threads, matrix: MatRef<f64>) -> Result<Mat<f64>> {
        let (p, vectors) = (matrix.nrows(), self.vectors.as_ref());
        let (mut half, mut whole) = (zeros(p, p)?, zeros(p, p)?);
        doubled::multiply(threads, matrix, None, vectors, half.as_mut());
        doubled::multiply(threads, vectors.transpose(), None, half.as_ref(), whole.as_mut());
        let is_null = |matrix: MatRef<f64>, j: usize| {
            let vector = self.vectors.col_as_slice(j);
            matrix.row_iter().all(|row| {
                let terms: f64 = row.iter().zip(vector).map(|(m, t)| (m * t).abs()).sum();
                Doubled::dot(vector, row.iter()).rounded().abs() <= penalty_rounding(p) * terms
            })
        };
        for j in 0..p {
            if is_null(matrix, j) {
                whole.col_mut(j).fill(0.0);
            }
            if is_null(matrix.transpose(), j) {
                whole.row_mut(j).fill(0.0);
            }
        }
        Ok(whole)
    }
}
