//! Weighted products of two matrices.

use crate::products::{gram, sum};
use faer::{Mat, MatRef};

/// Xᵀ diag(w) Y. Weights may be negative.
pub fn xt_diag_y(x: MatRef<'_, f64>, weights: &[f64], y: MatRef<'_, f64>) -> Mat<f64> {
    assert!(weights.len() == x.nrows() && weights.len() == y.nrows(), "one weight for each row");
    Mat::from_fn(x.ncols(), y.ncols(), |i, j| {
        sum((0..x.nrows()).map(|row| x[(row, i)] * weights[row] * y[(row, j)]))
    })
}

/// The symmetric matrix with the blocks AᵀW_aa A, AᵀW_ab B and BᵀW_bb B.
pub fn joint_hessian(a: MatRef<'_, f64>, b: MatRef<'_, f64>, weights: [&[f64]; 3]) -> Mat<f64> {
    let (aa, ab, bb) = (gram(a, weights[0]), xt_diag_y(a, weights[1], b), gram(b, weights[2]));
    let (pa, order) = (a.ncols(), a.ncols() + b.ncols());
    Mat::from_fn(order, order, |i, j| match (i < pa, j < pa) {
        (true, true) => aa[(i, j)],
        (true, false) => ab[(i, j - pa)],
        (false, true) => ab[(j, i - pa)],
        (false, false) => bb[(i - pa, j - pa)],
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::mat;

    #[test]
    fn a_known_joint_hessian() {
        let (a, b) = (mat![[1.0, 0.0], [2.0, 1.0]], mat![[3.0], [4.0]]);
        let found = joint_hessian(a.as_ref(), b.as_ref(), [&[1.0, 1.0], &[1.0, -1.0], &[2.0, 1.0]]);
        assert_eq!(found, mat![[5.0, 2.0, -5.0], [2.0, 1.0, -4.0], [-5.0, -4.0, 34.0]]);
    }
}
