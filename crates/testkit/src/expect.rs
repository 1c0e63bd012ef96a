//! Expected results whose terms may cancel. Each entry carries the scale in its error bound, and
//! [`assert_close`](crate::assert_close) applies the tolerance to that.
//!
//! Rounding moves a sum of n terms by at most nε of its scale. Its errors are as good as random
//! (Higham and Mary), which leaves about √n·ε, and a few ε for any n if the terms have random signs.
//! So 10⁻¹⁴ suits short sums, signed sums and solves, and 10⁻¹³ up to 10⁵ terms of one sign.
//!
//! ```
//! use gramlin_testkit::{Rng, assert_close, expect};
//!
//! let x = Rng::new(1).matrix(100, 3);
//! assert_close(x.transpose() * &x, expect::gram(&x, &[1.0; 100]), 1e-14);
//! ```

use crate::assertions::{Matrix, Scaled, column};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, MatRef, Side};
use gramlin_cpu_reference as reference;

/// `values`, with `scale(row, column)` for each entry that is smaller than that.
pub fn scaled(values: impl Matrix, scale: impl Fn(usize, usize) -> f64) -> Scaled {
    let values = values.as_mat_ref().to_owned();
    let larger = |i, j| values[(i, j)].abs().max(scale(i, j).abs());
    Scaled { scales: Mat::from_fn(values.nrows(), values.ncols(), larger), values }
}

/// [`scaled`] for a slice.
pub fn scaled_vector(values: &[f64], scale: impl Fn(usize) -> f64) -> Scaled {
    scaled(column(values), |i, _| scale(i))
}

/// AB, at the scale |A||B|.
pub fn gemm(a: impl Matrix, b: impl Matrix) -> Scaled {
    let (a, b) = (a.as_mat_ref(), b.as_mat_ref());
    let scales = reference::gemm(abs(a).as_ref(), abs(b).as_ref());
    Scaled { values: reference::gemm(a, b), scales }
}

/// Av, at the scale |A||v|.
pub fn mul(a: impl Matrix, v: &[f64]) -> Scaled {
    gemm(a, column(v))
}

/// XᵀWX, at the scale |X|ᵀ|W||X|.
pub fn gram(x: impl Matrix, weights: &[f64]) -> Scaled {
    let x = x.as_mat_ref();
    let scales = reference::gram(abs(x).as_ref(), &abs_vector(weights));
    Scaled { values: reference::gram(x, weights), scales }
}

/// XᵀWY, at the scale |X|ᵀ|W||Y|.
pub fn xt_diag_y(x: impl Matrix, weights: &[f64], y: impl Matrix) -> Scaled {
    let (x, y) = (x.as_mat_ref(), y.as_mat_ref());
    let scales = reference::xt_diag_y(abs(x).as_ref(), &abs_vector(weights), abs(y).as_ref());
    Scaled { values: reference::xt_diag_y(x, weights, y), scales }
}

/// The joint Hessian, each block at its own scale.
pub fn joint_hessian(a: impl Matrix, b: impl Matrix, weights: [&[f64]; 3]) -> Scaled {
    let (a, b, [aa, ab, bb]) = (a.as_mat_ref(), b.as_mat_ref(), weights.map(abs_vector));
    let scales = reference::joint_hessian(abs(a).as_ref(), abs(b).as_ref(), [&aa, &ab, &bb]);
    Scaled { values: reference::joint_hessian(a, b, weights), scales }
}

/// A covariance, or any semidefinite matrix C, at the scale √(cᵢᵢcⱼⱼ).
pub fn covariance(c: impl Matrix) -> Scaled {
    let c = c.as_mat_ref();
    scaled(c, |i, j| c[(i, i)].sqrt() * c[(j, j)].sqrt())
}

/// A⁻¹B for a positive definite A, at the scale of [`solution`].
pub fn spd_solve(a: impl Matrix, b: impl Matrix) -> Scaled {
    let x = reference::spd_solve(a.as_mat_ref(), b.as_mat_ref()).expect("A is positive definite");
    solution(a, x)
}

/// A known solution X of a positive definite system A, at the scale |A⁻¹|ddᵀ|X| with dᵢ = √aᵢᵢ.
///
/// Cholesky's backward error is a few ε of ddᵀ, and so is that of forming A as a Gram. The scale
/// includes the condition number, so the tolerance does not.
pub fn solution(a: impl Matrix, x: impl Matrix) -> Scaled {
    let (a, x) = (a.as_mat_ref(), x.as_mat_ref());
    let d: Vec<f64> = (0..a.nrows()).map(|i| a[(i, i)].sqrt()).collect();
    let inverse = a.llt(Side::Lower).expect("A is positive definite").inverse();
    let reach = reference::mul(abs(inverse.as_ref()).as_ref(), &d);
    let sizes = reference::transpose_mul(abs(x).as_ref(), &d);
    scaled(x, |i, j| reach[i] * sizes[j])
}

/// The Cholesky factor of A. Row i has the length √aᵢᵢ, which is the scale of its entries.
pub fn cholesky(a: impl Matrix) -> Scaled {
    let a = a.as_mat_ref();
    let lower = reference::cholesky(a).expect("A is positive definite");
    scaled(lower, |i, j| if j <= i { a[(i, i)].sqrt() } else { 0.0 })
}

/// ln det A, at a scale of at least 1: a logarithm's error is its argument's relative one.
pub fn log_det(a: impl Matrix) -> Scaled {
    scaled_vector(&[reference::log_det(a.as_mat_ref()).expect("A is positive definite")], |_| 1.0)
}

fn abs(a: MatRef<f64>) -> Mat<f64> {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)].abs())
}

fn abs_vector(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| value.abs()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assert_close;
    use faer::mat;

    #[test]
    fn a_sum_that_cancels_keeps_the_scale_of_its_terms() {
        let expected = gram(mat![[1.0, 1e-9], [1.0, -1e-9]], &[1.0, -1.0]);
        assert_close(&expected.values, mat![[0.0, 2e-9], [2e-9, 0.0]], 0.0);
        assert_close(&expected.scales, mat![[2.0, 2e-9], [2e-9, 2e-18]], 1e-15);
    }

    #[test]
    fn the_scale_of_a_solution_follows_the_units_of_each_unknown() {
        let expected = solution(mat![[2e20, 1.0], [1.0, 2e-20]], mat![[1e-10], [0.0]]);
        assert_close(&expected.scales, mat![[2e-10], [2e10]], 1e-14);
    }
}
