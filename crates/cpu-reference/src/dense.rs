//! Plain dense products and triangular solves.

use crate::products::sum;
use faer::{Mat, MatRef};

/// A·B.
pub fn gemm(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    assert_eq!(a.ncols(), b.nrows(), "one factor for each entry of the sum");
    Mat::from_fn(a.nrows(), b.ncols(), |i, j| sum((0..a.ncols()).map(|k| a[(i, k)] * b[(k, j)])))
}

/// Solves A·X = B by substitution, reading only the lower triangle of A, or only the upper.
pub fn trsm(a: MatRef<'_, f64>, is_lower: bool, b: MatRef<'_, f64>) -> Mat<f64> {
    let (order, mut x) = (b.nrows(), b.to_owned());
    assert_eq!(a.shape(), (order, order), "a square matrix, of the right-hand sides' order");
    for j in 0..b.ncols() {
        for step in 0..order {
            let (i, known) =
                if is_lower { (step, 0..step) } else { (order - 1 - step, order - step..order) };
            x[(i, j)] = (b[(i, j)] - sum(known.map(|k| a[(i, k)] * x[(k, j)]))) / a[(i, i)];
        }
    }
    x
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::mat;

    #[test]
    fn a_solve_undoes_a_product() {
        let (l, x) = (mat![[2.0, 0.0], [1.0, 4.0]], mat![[1.0, 3.0], [2.0, -1.0]]);
        let below = gemm(l.as_ref(), x.as_ref());
        assert_eq!(below, mat![[2.0, 6.0], [9.0, -1.0]]);
        assert_eq!(trsm(l.as_ref(), true, below.as_ref()), x);
        assert_eq!(trsm(l.transpose(), false, gemm(l.transpose(), x.as_ref()).as_ref()), x);
    }
}
