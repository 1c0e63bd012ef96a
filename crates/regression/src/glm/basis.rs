//! Coordinates in which a heavy matrix penalty does not round the data away.
//!
//! Where S dwarfs XᵀWX their sum has lost the data, which alone determine what lies in the null
//! space of S. Symmetric elimination moves the heavy part of S onto the diagonal, and there
//! Cholesky's method does not mind its size.

use super::penalty::dot;
use crate::{CholeskyFactor, Executor, Penalty, Result, penalty};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use gramlin_linalg_gpu::internal::{factor_from_lower, mirror_lower, zeros};

/// The coefficients are β = Tγ. Only the columns that S ties together are mixed, and column j of T
/// has a 1 in row j.
pub(super) struct Basis {
    /// T.
    vectors: Mat<f64>,
    /// T⁻ᵀ.
    duals: Mat<f64>,
    /// TᵀST, in the lower triangle.
    penalty: Mat<f64>,
}

impl Basis {
    /// `information` is the Gram's diagonal. The arithmetic is plain, so all machines agree.
    pub(super) fn new(given: &Penalty, information: &[f64]) -> Result<Self> {
        let p = information.len();
        let (mut vectors, mut duals, mut left) = (zeros(p, p)?, zeros(p, p)?, zeros(p, p)?);
        for j in 0..p {
            (vectors[(j, j)], duals[(j, j)]) = (1.0, 1.0);
            (j..p).for_each(|i| left[(i, j)] = penalty::entry(given, i, j));
        }
        let diagonal: Vec<f64> = (0..p).map(|j| left[(j, j)]).collect();
        let rounding = 8.0 * (p as f64).sqrt() * f64::EPSILON;
        let is_rounding = |vector: &[f64], entry: f64| {
            entry <= vector.iter().zip(&diagonal).map(|(t, s)| rounding * s * t * t).sum::<f64>()
        };
        let clear = |left: &mut Mat<f64>, j: usize| {
            (0..p).for_each(|i| left[(i.max(j), i.min(j))] = 0.0);
        };

        let mut remaining: Vec<usize> = (0..p).collect();
        loop {
            let is_heavy = |&j: &usize| {
                left[(j, j)] > information[j] && !is_rounding(vectors.col_as_slice(j), left[(j, j)])
            };
            let share = |j: usize| left[(j, j)] / diagonal[j];
            let heavy = remaining.iter().copied().filter(is_heavy);
            let Some(k) = heavy.max_by(|&a, &b| share(a).total_cmp(&share(b))) else { break };
            remaining.retain(|&j| j != k);
            let column: Vec<f64> = (0..p).map(|i| left[(i.max(k), i.min(k))]).collect();
            let vector = vectors.col_as_slice(k).to_vec();
            for (at, &j) in remaining.iter().enumerate().filter(|&(_, &j)| column[j] != 0.0) {
                let multiple = column[j] / column[k];
                duals[(j, k)] = multiple;
                remaining[at..].iter().for_each(|&i| left[(i, j)] -= multiple * column[i]);
                let entries = vectors.col_as_slice_mut(j).iter_mut().zip(&vector);
                entries.for_each(|(entry, taken)| *entry -= multiple * taken);
            }
            clear(&mut left, k);
            left[(k, k)] = column[k];
        }
        // What rounding leaves in the null space of a heavy penalty would pass for a penalty.
        for j in remaining {
            if is_rounding(vectors.col_as_slice(j), left[(j, j)]) {
                clear(&mut left, j);
            }
        }
        Ok(Self { vectors, duals, penalty: left })
    }

    /// The penalty on γ.
    pub(super) fn penalty(&self) -> Penalty<'_> {
        Penalty::Matrix(self.penalty.as_ref())
    }

    /// γ from β. Here and below, an intercept at the end is passed on.
    pub(super) fn parameters_in(&self, parameters: &[f64]) -> Vec<f64> {
        transpose_mul(&self.duals, parameters)
    }

    /// β from γ.
    pub(super) fn parameters_out(&self, parameters: &[f64]) -> Vec<f64> {
        mul(&self.vectors, parameters)
    }

    /// A sum of rows of XT, from that of X.
    pub(super) fn row_in(&self, row: &[f64]) -> Vec<f64> {
        transpose_mul(&self.vectors, row)
    }

    /// A sum of rows of X, from that of XT.
    pub(super) fn row_out(&self, row: &[f64]) -> Vec<f64> {
        mul(&self.duals, row)
    }

    /// TᵀGT.
    pub(super) fn gram_in(&self, gram: MatRef<f64>) -> Result<Mat<f64>> {
        congruent(self.vectors.transpose(), gram)
    }

    /// What the diagonal of TᵀGT would be if nothing cancelled. Its rounding goes by this.
    pub(super) fn uncancelled(&self, gram: MatRef<f64>) -> Vec<f64> {
        let size =
            |j: usize| (0..gram.nrows()).map(move |i| self.vectors[(i, j)].powi(2) * gram[(i, i)]);
        (0..gram.ncols()).map(|j| size(j).sum()).collect()
    }

    /// The inverse Hessian of β from that of γ.
    pub(super) fn inverse_out(&self, inverse: MatRef<f64>) -> Result<Mat<f64>> {
        congruent(self.vectors.as_ref(), inverse)
    }

    /// The factor for β from that for γ, by Givens rotations, which never form the Hessian.
    pub(super) fn factor_out(
        &self,
        executor: &Executor,
        factor: &CholeskyFactor,
    ) -> Result<CholeskyFactor> {
        let p = factor.order();
        let mut root = product(self.duals.as_ref(), factor.lower()?.as_ref())?;
        let mut lower = zeros(p, p)?;
        for source in 0..p {
            let column = root.col_as_slice_mut(source);
            for j in 0..p {
                if column[j] == 0.0 {
                    continue;
                }
                let length = lower[(j, j)].hypot(column[j]);
                let (cos, sin) = (lower[(j, j)] / length, column[j] / length);
                for (kept, rest) in lower.col_as_slice_mut(j).iter_mut().zip(&mut *column).skip(j) {
                    (*kept, *rest) = (cos * *kept + sin * *rest, cos * *rest - sin * *kept);
                }
            }
        }
        Ok(factor_from_lower(executor, lower))
    }
}

fn transpose_mul(matrix: &Mat<f64>, vector: &[f64]) -> Vec<f64> {
    let products = (0..matrix.ncols()).map(|j| dot(matrix.col_as_slice(j), vector));
    products.chain(vector.get(matrix.nrows()).copied()).collect()
}

fn mul(matrix: &Mat<f64>, vector: &[f64]) -> Vec<f64> {
    let products =
        matrix.row_iter().map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum::<f64>());
    products.chain(vector.get(matrix.ncols()).copied()).collect()
}

fn product(a: MatRef<f64>, b: MatRef<f64>) -> Result<Mat<f64>> {
    let mut product = zeros(a.nrows(), b.ncols())?;
    matmul(product.as_mut(), Accum::Replace, a, b, 1.0, Par::Seq);
    Ok(product)
}

/// `outer`·`inner`·`outer`ᵀ, exactly symmetric.
fn congruent(outer: MatRef<f64>, inner: MatRef<f64>) -> Result<Mat<f64>> {
    let mut congruent = product(product(outer, inner)?.as_ref(), outer.transpose())?;
    mirror_lower(congruent.as_mut());
    Ok(congruent)
}
