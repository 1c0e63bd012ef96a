//! LAPACK's acceptance ratios: residuals in the 1-norm, in units of what rounding explains.
//!
//! Operands are first scaled by powers of two, which is exact, so that nothing overflows or
//! underflows on the way. A NaN or an infinity gives an infinite ratio, which fails any comparison
//! with a limit and survives `f64::max`.

use crate::Real;
use crate::products::sum;
use faer::{Mat, MatRef};

/// A result is accepted when its ratio is below this.
pub const RATIO_LIMIT: f64 = 30.0;

/// LAPACK's ε, 2⁻⁵³.
const UNIT_ROUNDOFF: f64 = <f64 as Real>::UNIT_ROUNDOFF;

/// ‖b − Ax‖ / (‖A‖ ‖x‖ ε) for the worst column of X. All of A is read.
pub fn solve_ratio(a: MatRef<'_, f64>, x: MatRef<'_, f64>, b: MatRef<'_, f64>) -> f64 {
    solve_ratio_in(a, x, b, UNIT_ROUNDOFF)
}

/// `solve_ratio` for the precision whose ε is `unit`.
pub(crate) fn solve_ratio_in(
    a: MatRef<'_, f64>,
    x: MatRef<'_, f64>,
    b: MatRef<'_, f64>,
    unit: f64,
) -> f64 {
    assert_eq!((x.nrows(), b.shape()), (a.ncols(), (a.nrows(), x.ncols())), "shapes of AX = B");
    let a_scale = power_of_two(largest(a));
    let a = divided(a, a_scale);
    let a_norm = norm(a.as_ref());
    let column_ratio = |j| {
        let (x, b) = (x.subcols(j, 1), b.subcols(j, 1));
        let x_scale = power_of_two(largest(x));
        let x = divided(x, x_scale);
        let b = divided(divided(b, a_scale).as_ref(), x_scale);
        ratio(residual(a.as_ref(), x.as_ref(), b.as_ref()), a_norm * norm(x.as_ref()), unit)
    };
    worst((0..x.ncols()).map(column_ratio))
}

/// ‖LLᵀ − A‖ / (n ‖A‖ ε). All of A is read, and the lower triangle of L.
pub fn cholesky_ratio(a: MatRef<'_, f64>, l: MatRef<'_, f64>) -> f64 {
    cholesky_ratio_in(a, l, UNIT_ROUNDOFF)
}

/// `cholesky_ratio` for the precision whose ε is `unit`.
pub(crate) fn cholesky_ratio_in(a: MatRef<'_, f64>, l: MatRef<'_, f64>, unit: f64) -> f64 {
    let order = a.nrows();
    assert_eq!((a.ncols(), l.shape()), (order, (order, order)), "square matrices of one order");
    let scale = power_of_two(largest(a).sqrt());
    let a = divided(divided(a, scale).as_ref(), scale);
    let l = Mat::from_fn(order, order, |i, j| if j <= i { l[(i, j)] / scale } else { 0.0 });
    let size = order as f64 * norm(a.as_ref());
    ratio(residual(l.as_ref(), l.transpose(), a.as_ref()), size, unit)
}

/// ‖LU − A‖ / (n ‖A‖ ε), where `lu` holds U and, below the diagonal, the unit triangle L.
pub(crate) fn lu_ratio(a: MatRef<'_, f64>, lu: MatRef<'_, f64>, unit: f64) -> f64 {
    let order = a.nrows();
    let scale = power_of_two(largest(a));
    let a = divided(a, scale);
    let l = Mat::from_fn(order, order, |i, j| if j < i { lu[(i, j)] } else { f64::from(i == j) });
    let u = Mat::from_fn(order, order, |i, j| if j < i { 0.0 } else { lu[(i, j)] / scale });
    ratio(residual(l.as_ref(), u.as_ref(), a.as_ref()), order as f64 * norm(a.as_ref()), unit)
}

fn ratio(residual: f64, size: f64, unit: f64) -> f64 {
    if residual == 0.0 { 0.0 } else { worst([residual / size / unit]) }
}

/// ‖product − left · right‖.
fn residual(left: MatRef<'_, f64>, right: MatRef<'_, f64>, product: MatRef<'_, f64>) -> f64 {
    let entry =
        |i, j| product[(i, j)] - sum((0..left.ncols()).map(|k| left[(i, k)] * right[(k, j)]));
    norm(Mat::from_fn(product.nrows(), product.ncols(), entry).as_ref())
}

fn norm(a: MatRef<'_, f64>) -> f64 {
    worst(a.col_iter().map(|column| sum(column.iter().map(|entry| entry.abs()))))
}

fn largest(a: MatRef<'_, f64>) -> f64 {
    worst(a.col_iter().flat_map(|column| column.iter().map(|entry| entry.abs())))
}

/// The greatest value, where a NaN counts as infinite and nothing as 0.
fn worst(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().map(|v| if v.is_nan() { f64::INFINITY } else { v }).fold(0.0, f64::max)
}

/// The normal power of two next below `size`.
fn power_of_two(size: f64) -> f64 {
    const EXPONENT_BITS: u64 = 0x7ff << 52;
    f64::from_bits(size.clamp(f64::MIN_POSITIVE, f64::MAX).to_bits() & EXPONENT_BITS)
}

fn divided(a: MatRef<'_, f64>, scale: f64) -> Mat<f64> {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)] / scale)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{cholesky, spd_solve};
    use faer::{Scale, mat};

    #[test]
    fn ratios_have_their_defined_values() {
        let (a, x) = (mat![[2.0, 0.0], [0.0, 2.0]], mat![[1.0], [1.0]]);
        let b = mat![[2.0 + 64.0 * UNIT_ROUNDOFF], [2.0]];
        assert_eq!(solve_ratio(a.as_ref(), x.as_ref(), b.as_ref()), 16.0);
        let a = mat![[4.0, 0.0], [0.0, 1.0 + 64.0 * UNIT_ROUNDOFF]];
        let l = mat![[2.0, f64::NAN], [0.0, 1.0]];
        assert_eq!(cholesky_ratio(a.as_ref(), l.as_ref()), 8.0);
    }

    #[test]
    fn right_passes_and_wrong_fails_at_any_scale() {
        for scale in [1e-305, 1.0, 1.5e307] {
            let a = Scale(scale) * mat![[7.0, 8.0], [8.0, 11.0]];
            let b = Scale(scale) * mat![[1.0, 0.5], [1.0, 1.0]];
            let mut x = spd_solve(a.as_ref(), b.as_ref()).unwrap();
            let mut l = cholesky(a.as_ref()).unwrap();
            assert!(solve_ratio(a.as_ref(), x.as_ref(), b.as_ref()) < RATIO_LIMIT);
            assert!(cholesky_ratio(a.as_ref(), l.as_ref()) < RATIO_LIMIT);
            x[(1, 1)] *= 1.0 + 1e-12;
            l[(1, 0)] *= 1.0 + 1e-12;
            assert!(solve_ratio(a.as_ref(), x.as_ref(), b.as_ref()) > RATIO_LIMIT);
            assert!(cholesky_ratio(a.as_ref(), l.as_ref()) > RATIO_LIMIT);
        }
    }

    #[test]
    fn nan_and_infinity_never_pass() {
        let one = mat![[1.0]];
        for bad in [mat![[f64::NAN]], mat![[f64::INFINITY]]] {
            let (one, bad) = (one.as_ref(), bad.as_ref());
            for (a, x, b) in [(bad, one, one), (one, bad, one), (one, one, bad), (bad, bad, bad)] {
                assert_eq!(solve_ratio(a, x, b), f64::INFINITY);
            }
            for (a, l) in [(bad, one), (one, bad), (bad, bad)] {
                assert_eq!(cholesky_ratio(a, l), f64::INFINITY);
            }
        }
    }

    #[test]
    fn a_zero_solution_passes_only_for_a_zero_right_hand_side() {
        let (one, zero, empty) = (mat![[1.0]], mat![[0.0]], Mat::zeros(0, 0));
        assert_eq!(solve_ratio(one.as_ref(), zero.as_ref(), zero.as_ref()), 0.0);
        assert_eq!(solve_ratio(one.as_ref(), zero.as_ref(), one.as_ref()), f64::INFINITY);
        assert_eq!(cholesky_ratio(empty.as_ref(), empty.as_ref()), 0.0);
    }
}
