//! The vectors over the rows that an intercept leaves free: those orthogonal to √w.

use super::matrix_of;
use crate::Result;
use faer::{ColRef, Mat, MatRef};
use gramlin_core::internal::non_finite;

/// An orthonormal basis Q: all but the first column of the Householder reflection I − vvᵀ/v₀, which
/// takes √w to the first axis. Without an intercept v is empty, and Q is the identity.
pub(super) struct FreeSpace {
    v: Vec<f64>,
}

impl FreeSpace {
    pub(super) fn new(roots: &[f64], has_intercept: bool) -> Self {
        let length = ColRef::from_slice(roots).norm_l2();
        let mut v: Vec<f64> = roots.iter().filter(|_| has_intercept).map(|x| x / length).collect();
        v.iter_mut().take(1).for_each(|first| *first += 1.0);
        Self { v }
    }

    fn skipped(&self) -> usize {
        usize::from(!self.v.is_empty())
    }

    /// The multiple of v that the reflection takes from `vector`, whose first `skipped` are left out.
    fn share(&self, vector: ColRef<f64>, skipped: usize) -> f64 {
        let product: f64 = vector.iter().zip(self.v.iter().skip(skipped)).map(|(x, v)| x * v).sum();
        self.v.first().map_or(0.0, |first| product / first)
    }

    fn v(&self, row: usize) -> f64 {
        self.v.get(row).copied().unwrap_or(0.0)
    }

    /// Qᵀ·`vectors`.
    pub(super) fn project(&self, vectors: Mat<f64>) -> Result<Mat<f64>> {
        let shares: Vec<f64> = vectors.col_iter().map(|vector| self.share(vector, 0)).collect();
        let skipped = self.skipped();
        matrix_of(vectors.nrows() - skipped, vectors.ncols(), |i, j| {
            vectors[(i + skipped, j)] - shares[j] * self.v(i + skipped)
        })
    }

    /// Q·`vectors`.
    pub(super) fn lift(&self, vectors: MatRef<f64>) -> Result<Mat<f64>> {
        let skipped = self.skipped();
        let shares: Vec<f64> =
            vectors.col_iter().map(|vector| self.share(vector, skipped)).collect();
        matrix_of(vectors.nrows() + skipped, vectors.ncols(), |i, j| {
            i.checked_sub(skipped).map_or(0.0, |row| vectors[(row, j)]) - shares[j] * self.v(i)
        })
    }

    /// Qᵀ·diag(`roots`)·`matrix`·diag(`roots`)·Q, exactly symmetric if `matrix` is.
    pub(super) fn project_both_sides(
        &self,
        mut matrix: Mat<f64>,
        roots: &[f64],
    ) -> Result<Mat<f64>> {
        for (j, across) in roots.iter().enumerate() {
            let column = matrix.col_as_slice_mut(j).iter_mut();
            column.zip(roots).for_each(|(entry, down)| *entry *= down * across);
        }
        // Both reflections together take away vuᵀ + uvᵀ.
        let mut u: Vec<f64> = matrix.col_iter().map(|column| self.share(column, 0)).collect();
        let overlap = self.share(ColRef::from_slice(&u), 0) / 2.0;
        u.iter_mut().zip(&self.v).for_each(|(u, v)| *u -= overlap * v);
        let (skipped, order) = (self.skipped(), roots.len() - self.skipped());
        let projected = matrix_of(order, order, |i, j| {
            let (i, j) = (i + skipped, j + skipped);
            matrix[(i, j)] - (self.v(i) * u[j] + u[i] * self.v(j))
        })?;
        if projected.is_all_finite() {
            Ok(projected)
        } else {
            Err(non_finite("the dual matrix", None))
        }
    }
}
