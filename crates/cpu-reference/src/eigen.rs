//! Symmetric eigenproblems. Only the lower triangle is read.

use crate::products::sum;
use faer::{Mat, MatRef};

fn mirrored(a: MatRef<'_, f64>) -> Mat<f64> {
    Mat::from_fn(a.nrows(), a.nrows(), |i, j| a[(i.max(j), i.min(j))])
}

/// The eigenvalues in ascending order, by rotations to tridiagonal form and then bisection. The
/// squares of the entries must neither overflow nor underflow.
pub fn eigenvalues(a: MatRef<'_, f64>) -> Vec<f64> {
    let (order, t) = (a.nrows(), tridiagonal(mirrored(a)));
    // Sylvester's law: as many pivots of T − xI are negative as eigenvalues are below x.
    let count_below = |x: f64| {
        let mut pivot = 1.0;
        let is_negative = |&i: &usize| {
            let beside = if i == 0 { 0.0 } else { t[(i, i - 1)] };
            pivot = t[(i, i)] - x - beside * beside / pivot;
            if pivot == 0.0 {
                pivot = f64::MIN_POSITIVE;
            }
            pivot < 0.0
        };
        (0..order).filter(is_negative).count()
    };
    let bound = 4.0 * t.norm_max();
    let bisect = |index| {
        let (mut low, mut high) = (-bound, bound);
        for _ in 0..64 {
            let middle = (low + high) / 2.0;
            *(if count_below(middle) > index { &mut high } else { &mut low }) = middle;
        }
        low
    };
    (0..order).map(bisect).collect()
}

fn tridiagonal(mut a: Mat<f64>) -> Mat<f64> {
    let order = a.nrows();
    for (j, i) in (0..order).flat_map(|j| (j + 2..order).map(move |i| (j, i))) {
        let (sine, cosine) = a[(i, j)].atan2(a[(j + 1, j)]).sin_cos();
        let turn = |x: f64, y: f64| (cosine * x + sine * y, cosine * y - sine * x);
        for k in 0..order {
            (a[(j + 1, k)], a[(i, k)]) = turn(a[(j + 1, k)], a[(i, k)]);
        }
        for k in 0..order {
            (a[(k, j + 1)], a[(k, i)]) = turn(a[(k, j + 1)], a[(k, i)]);
        }
    }
    a
}

/// LAPACK's ‖A − VΛVᵀ‖ / (n‖A‖ε) and ‖I − VᵀV‖ / (nε), in 1-norms and with its ε = 2⁻⁵² for
/// eigenproblems. Each must stay below [`RATIO_LIMIT`](crate::RATIO_LIMIT).
pub fn eigen_ratios(a: MatRef<'_, f64>, values: &[f64], vectors: MatRef<'_, f64>) -> [f64; 2] {
    let (n, a, v) = (a.nrows(), mirrored(a), vectors);
    let norm = |entry: &dyn Fn(usize, usize) -> f64| {
        let columns = (0..n).map(|j| sum((0..n).map(|i| entry(i, j).abs())));
        columns.max_by(f64::total_cmp).unwrap_or(0.0)
    };
    let scale = a.norm_max().max(f64::MIN_POSITIVE);
    let rebuilt = |i, j| sum((0..n).map(|k| v[(i, k)] * (values[k] / scale) * v[(j, k)]));
    let residual = norm(&|i, j| a[(i, j)] / scale - rebuilt(i, j));
    let drift = norm(&|i, j| f64::from(i == j) - sum((0..n).map(|k| v[(k, i)] * v[(k, j)])));
    let size = norm(&|i, j| a[(i, j)] / scale).max(1.0);
    [residual / size, drift].map(|error| error / (n.max(1) as f64 * f64::EPSILON))
}

#[cfg(test)]
mod tests {
    use super::*;
    use faer::mat;

    #[test]
    fn known_eigenvalues() {
        let a = mat![[2.0, f64::NAN, f64::NAN], [1.0, 2.0, f64::NAN], [1.0, 1.0, 2.0]];
        for (found, expected) in eigenvalues(a.as_ref()).into_iter().zip([1.0, 1.0, 4.0]) {
            assert!((found - expected).abs() < 1e-14, "{found}");
        }
    }

    #[test]
    fn the_ratios_tell_right_from_wrong() {
        let (a, swap) = (mat![[3.0, 0.0], [0.0, -1.0]], mat![[0.0, 1.0], [1.0, 0.0]]);
        assert_eq!(eigen_ratios(a.as_ref(), &[-1.0, 3.0], swap.as_ref()), [0.0, 0.0]);
        assert!(eigen_ratios(a.as_ref(), &[3.0, -1.0], swap.as_ref())[0] > 1e15);
        assert!(eigen_ratios(a.as_ref(), &[-1.0, 3.0], a.as_ref())[1] > 1e15);
    }
}
