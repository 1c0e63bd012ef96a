//! Products with a design matrix.

use faer::{Mat, MatRef};

/// Xᵀ diag(w) X, exactly symmetric. Weights may be negative.
pub fn gram(x: MatRef<'_, f64>, weights: &[f64]) -> Mat<f64> {
    assert_eq!(weights.len(), x.nrows(), "one weight for each row");
    let mut gram = Mat::zeros(x.ncols(), x.ncols());
    for j in 0..x.ncols() {
        for i in j..x.ncols() {
            let entry = sum((0..x.nrows()).map(|row| x[(row, i)] * weights[row] * x[(row, j)]));
            gram[(i, j)] = entry;
            gram[(j, i)] = entry;
        }
    }
    gram
}

/// X with `shift[j]` subtracted from every entry of column j.
pub fn shifted(x: MatRef<'_, f64>, shift: &[f64]) -> Mat<f64> {
    assert_eq!(shift.len(), x.ncols(), "one shift for each column");
    Mat::from_fn(x.nrows(), x.ncols(), |i, j| x[(i, j)] - shift[j])
}

/// Xβ.
pub fn mul(x: MatRef<'_, f64>, beta: &[f64]) -> Vec<f64> {
    assert_eq!(beta.len(), x.ncols(), "one factor for each entry of the sum");
    (0..x.nrows()).map(|i| sum((0..x.ncols()).map(|j| x[(i, j)] * beta[j]))).collect()
}

/// Xᵀv.
pub fn transpose_mul(x: MatRef<'_, f64>, v: &[f64]) -> Vec<f64> {
    mul(x.transpose(), v)
}

/// Adds from left to right. An empty sum is 0, where `Iterator::sum` gives −0.
pub(crate) fn sum(terms: impl Iterator<Item = f64>) -> f64 {
    terms.fold(0.0, |total, term| total + term)
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::mat;

    #[test]
    fn known_grams() {
        let x = mat![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
        assert_eq!(gram(x.as_ref(), &[1.0, 2.0, 3.0]), mat![[94.0, 116.0], [116.0, 144.0]]);
        let x = mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]];
        assert_eq!(gram(x.as_ref(), &[2.0, -0.25, 2.0]), mat![[3.75, 3.75], [3.75, 7.75]]);
        assert_eq!(gram(x.as_ref(), &[1.0, -3.0, 1.0]), mat![[-1.0, -1.0], [-1.0, 1.0]]);
    }

    #[test]
    fn a_zero_weight_does_not_hide_a_nan() {
        assert!(gram(mat![[1.0], [f64::NAN]].as_ref(), &[1.0, 0.0])[(0, 0)].is_nan());
    }

    #[test]
    fn a_shift_comes_before_the_product() {
        let x = Mat::from_fn(5, 1, |i, _| 1e9 + (i + 1) as f64);
        let centred = shifted(x.as_ref(), &[1e9 + 3.0]);
        assert_eq!(gram(centred.as_ref(), &[1.0; 5]), mat![[10.0]]);
        assert_eq!(transpose_mul(centred.as_ref(), &[3.0, 5.0, 7.0, 9.0, 11.0]), [20.0]);
    }

    #[test]
    fn known_products_with_vectors() {
        let x = mat![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
        assert_eq!(mul(x.as_ref(), &[2.0, -1.0]), [0.0, 2.0, 4.0]);
        assert_eq!(transpose_mul(x.as_ref(), &[1.0, 2.0, 3.0]), [22.0, 28.0]);
    }

    #[test]
    fn empty_shapes_give_zeros() {
        assert_eq!(gram(Mat::zeros(0, 2).as_ref(), &[]), Mat::<f64>::zeros(2, 2));
        assert_eq!(gram(Mat::zeros(2, 0).as_ref(), &[1.0; 2]).shape(), (0, 0));
        assert_eq!(mul(Mat::zeros(2, 0).as_ref(), &[]), [0.0; 2]);
    }
}
