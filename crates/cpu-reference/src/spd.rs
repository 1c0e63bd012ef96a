//! Symmetric positive definite matrices. Only the lower triangle is read, and an error is the
//! index of the first pivot that is not a positive, finite number.

use crate::products::sum;
use faer::{Mat, MatRef};

/// The lower triangular L with LLᵀ = A, or the failed pivot. Any positive pivot is accepted.
pub fn cholesky(a: MatRef<'_, f64>) -> Result<Mat<f64>, usize> {
    let order = a.nrows();
    assert_eq!(a.ncols(), order, "a square matrix");
    let mut l = Mat::<f64>::zeros(order, order);
    for j in 0..order {
        let pivot = a[(j, j)] - sum((0..j).map(|k| l[(j, k)] * l[(j, k)]));
        if !pivot.is_finite() || pivot <= 0.0 {
            return Err(j);
        }
        l[(j, j)] = pivot.sqrt();
        for i in j + 1..order {
            l[(i, j)] = (a[(i, j)] - sum((0..j).map(|k| l[(i, k)] * l[(j, k)]))) / l[(j, j)];
        }
    }
    Ok(l)
}

/// The X with AX = B, or the failed pivot.
pub fn spd_solve(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Result<Mat<f64>, usize> {
    let order = a.nrows();
    assert_eq!(b.nrows(), order, "right-hand sides as long as the matrix");
    let l = cholesky(a)?;
    let mut x = b.to_owned();
    for j in 0..x.ncols() {
        for i in 0..order {
            x[(i, j)] = (x[(i, j)] - sum((0..i).map(|k| l[(i, k)] * x[(k, j)]))) / l[(i, i)];
        }
        for i in (0..order).rev() {
            let known = sum((i + 1..order).map(|k| l[(k, i)] * x[(k, j)]));
            x[(i, j)] = (x[(i, j)] - known) / l[(i, i)];
        }
    }
    Ok(x)
}

/// ln det A, or the failed pivot.
pub fn log_det(a: MatRef<'_, f64>) -> Result<f64, usize> {
    let l = cholesky(a)?;
    Ok(2.0 * sum((0..l.nrows()).map(|i| l[(i, i)].ln())))
}

/// A⁻¹, or the failed pivot.
pub fn inverse(a: MatRef<'_, f64>) -> Result<Mat<f64>, usize> {
    spd_solve(a, Mat::identity(a.nrows(), a.nrows()).as_ref())
}

/// xᵢᵀA⁻¹xᵢ for each row of X, or the failed pivot.
pub fn leverages(a: MatRef<'_, f64>, x: MatRef<'_, f64>) -> Result<Vec<f64>, usize> {
    let solved = spd_solve(a, x.transpose())?;
    Ok((0..x.nrows()).map(|i| sum((0..x.ncols()).map(|j| x[(i, j)] * solved[(j, i)]))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::mat;

    fn diagonal(entries: &[f64]) -> Mat<f64> {
        Mat::from_fn(entries.len(), entries.len(), |i, j| if i == j { entries[i] } else { 0.0 })
    }

    #[test]
    fn a_known_factor() {
        let a = mat![[4.0, f64::NAN], [2.0, 10.0]];
        assert_eq!(cholesky(a.as_ref()), Ok(mat![[2.0, 0.0], [1.0, 3.0]]));
    }

    #[test]
    fn the_failed_pivot_is_named() {
        assert_eq!(cholesky(mat![[4.0, 6.0], [6.0, 9.0]].as_ref()), Err(1));
        assert_eq!(cholesky(mat![[-1.0, -1.0], [-1.0, 1.0]].as_ref()), Err(0));
        assert_eq!(cholesky(mat![[5.0, 0.0], [f64::NAN, 5.0]].as_ref()), Err(1));
        assert_eq!(cholesky(diagonal(&[9.0, -1.0, 4.0]).as_ref()), Err(1));
        assert_eq!(cholesky(diagonal(&[1.0, 1.0, 0.0]).as_ref()), Err(2));
        assert_eq!(cholesky(diagonal(&[f64::INFINITY, 5.0]).as_ref()), Err(0));
    }

    #[test]
    fn a_known_solve() {
        let (a, b) = (mat![[2.0, 1.0], [1.0, 2.0]], mat![[6.0, 9.0, 12.0], [9.0, 12.0, 15.0]]);
        let x = spd_solve(a.as_ref(), b.as_ref()).unwrap();
        assert!((x - mat![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]).norm_max() < 1e-14);
    }

    #[test]
    fn a_known_determinant_and_inverse() {
        let h = mat![[7.0, 8.0], [8.0, 15.0]];
        assert!((log_det(h.as_ref()).unwrap() - 41_f64.ln()).abs() < 1e-14);
        let expected = mat![[15.0 / 41.0, -8.0 / 41.0], [-8.0 / 41.0, 7.0 / 41.0]];
        assert!((inverse(h.as_ref()).unwrap() - expected).norm_max() < 1e-15);
        assert_eq!(log_det(diagonal(&[]).as_ref()), Ok(0.0));
    }
}
