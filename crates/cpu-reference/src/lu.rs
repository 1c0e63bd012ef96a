//! LU with partial pivoting for one system, in the order of operations that every fast version
//! must match bit for bit. The array is always factored as the column-major matrix S.

use crate::Real;
use crate::ratios::{lu_ratio, solve_ratio_in};
use faer::Mat;
use gramlin_core::Layout;

/// Why a system has no solution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LuFailure {
    /// This column's pivot is below the floor, or was only rounding noise.
    Singular(usize),
    /// This column's pivot is a NaN or an infinity.
    NonFiniteMatrix(usize),
    /// The factors are good, but a solution is not finite.
    NonFiniteSolution,
    /// The pivots are not a permutation.
    InvalidPivots,
}

/// An order and the knobs.
#[derive(Clone, Copy, Debug)]
pub struct PlainLu<T> {
    /// The number of rows.
    pub order: usize,
    /// Whether the system is S x = b (`ColMajor`) or Sᵀx = b (`RowMajor`).
    pub layout: Layout,
    /// Whether rows stay in place, with `pivots[row]` its position. Otherwise they move, and
    /// `pivots[position]` is the original row.
    pub logical: bool,
    /// The row in place keeps the pivot when it is at least this fraction of the largest.
    pub relative_pivot_threshold: T,
    /// A pivot below this is singular.
    pub singular_floor: T,
    /// Whether a pivot with |uₖₖ| ≤ 4·n·`EPSILON`·Σⱼ|lₖⱼ·uⱼₖ| is stored as 0.
    pub refuse_noise_pivots: bool,
}

impl<T: Real> PlainLu<T> {
    /// The default knobs, which give LAPACK's pivots.
    pub fn new(order: usize, layout: Layout) -> Self {
        Self {
            order,
            layout,
            logical: false,
            relative_pivot_threshold: T::nearest(1.0),
            singular_floor: T::MIN_POSITIVE,
            refuse_noise_pivots: true,
        }
    }

    /// The factors and the pivots. Elimination runs to the end whatever it meets.
    pub fn factor(&self, matrix: &[T]) -> (Vec<T>, Vec<i32>) {
        let n = self.order;
        assert_eq!(matrix.len(), n * n, "a matrix of this order");
        let mut s = matrix.to_vec();
        let mut rows: Vec<usize> = (0..n).collect();
        for i in 0..n {
            let winner = i + self.pivot_among(rows[i..].iter().map(|&row| s[row + i * n]));
            rows.swap(i, winner);
            let reciprocal = T::nearest(1.0) / s[rows[i] + i * n];
            for &row in &rows[i + 1..] {
                let l = s[row + i * n] * reciprocal;
                s[row + i * n] = l;
                for j in i + 1..n {
                    s[row + j * n] = (-l).fma(s[rows[i] + j * n], s[row + j * n]);
                }
            }
        }
        for k in (1..n).filter(|_| self.refuse_noise_pivots) {
            let size = |position: usize, j: usize| T::nearest(magnitude(s[rows[position] + j * n]));
            let sum = (0..k).fold(T::nearest(0.0), |sum, j| size(k, j).fma(size(j, k), sum));
            if size(k, k) <= T::noise_tolerance(n) * if sum < T::MAX { sum } else { T::MAX } {
                s[rows[k] + k * n] = T::nearest(0.0);
            }
        }
        if self.logical {
            (s, inverse(&rows).iter().map(|&position| position as i32).collect())
        } else {
            let moved = (0..n * n).map(|at| s[rows[at % n] + at / n * n]).collect();
            (moved, rows.iter().map(|&row| row as i32).collect())
        }
    }

    /// What is wrong with a factorization, if anything.
    pub fn status(&self, factors: &[T], pivots: &[i32]) -> Result<(), LuFailure> {
        let rows = self.original_rows(pivots)?;
        (0..self.order).try_for_each(|i| match magnitude(self.entry(factors, &rows, i, i)) {
            size if !size.is_finite() => Err(LuFailure::NonFiniteMatrix(i)),
            size if size < self.singular_floor.into() => Err(LuFailure::Singular(i)),
            _ => Ok(()),
        })
    }

    /// The solutions for right-hand sides that lie one after another.
    pub fn substitute(&self, factors: &[T], pivots: &[i32], b: &[T]) -> Result<Vec<T>, LuFailure> {
        assert!(b.len().is_multiple_of(self.order), "whole right-hand sides");
        self.status(factors, pivots)?;
        let rows = self.original_rows(pivots)?;
        let lu = |i, j| self.entry(factors, &rows, i, j);
        let solve = |b| match self.layout {
            Layout::ColMajor => solve_direct(lu, &rows, b),
            Layout::RowMajor => solve_transposed(lu, &rows, b),
        };
        let x: Vec<T> = b.chunks(self.order.max(1)).flat_map(solve).collect();
        let finite = x.iter().all(|&entry| magnitude(entry).is_finite());
        finite.then_some(x).ok_or(LuFailure::NonFiniteSolution)
    }

    /// `factor`, then `substitute`.
    pub fn solve(&self, matrix: &[T], b: &[T]) -> Result<Vec<T>, LuFailure> {
        let (factors, pivots) = self.factor(matrix);
        self.substitute(&factors, &pivots, b)
    }

    /// `solve` for one right-hand side, then x += A⁻¹(b − Ax) unless that fails.
    pub fn solve_refined(&self, matrix: &[T], b: &[T]) -> Result<Vec<T>, LuFailure> {
        let (n, x) = (self.order, self.solve(matrix, b)?);
        let rest =
            |i: usize| (0..n).fold(b[i], |rest, j| (-self.of_a(matrix, i, j)).fma(x[j], rest));
        let Ok(correction) = self.solve(matrix, &(0..n).map(rest).collect::<Vec<_>>()) else {
            return Ok(x);
        };
        Ok(x.into_iter().zip(correction).map(|(x, by)| by.fma(T::nearest(1.0), x)).collect())
    }

    /// 1 / (‖A‖₁ ‖A⁻¹‖₁), from the whole inverse in `f64`.
    pub fn reciprocal_condition(&self, matrix: &[T]) -> Result<f64, LuFailure> {
        let n = self.order;
        let norm = |a: &[f64]| {
            a.chunks(n).map(|column| column.iter().map(|x| x.abs()).sum()).fold(0.0, f64::max)
        };
        let a: Vec<f64> = (0..n * n).map(|at| self.of_a(matrix, at % n, at / n).into()).collect();
        let size = norm(&a);
        let unit: Vec<f64> = a.iter().map(|entry| entry / size).collect();
        let identity: Vec<f64> = (0..n * n).map(|at| f64::from(at % (n + 1) == 0)).collect();
        Ok(norm(&PlainLu::new(n, Layout::ColMajor).solve(&unit, &identity)?).recip())
    }

    /// Entry (i, j) of the system's matrix.
    fn of_a(&self, matrix: &[T], i: usize, j: usize) -> T {
        let (row, column) = if self.layout == Layout::RowMajor { (j, i) } else { (i, j) };
        matrix[row + column * self.order]
    }

    /// LAPACK's ‖PLU − S‖ / (n ‖S‖ ε), infinite if the pivots are no permutation.
    pub fn factor_ratio(&self, matrix: &[T], factors: &[T], pivots: &[i32]) -> f64 {
        let n = self.order;
        let Ok(rows) = self.original_rows(pivots) else { return f64::INFINITY };
        let permuted = Mat::from_fn(n, n, |i, j| matrix[rows[i] + j * n].into());
        let lu = Mat::from_fn(n, n, |i, j| self.entry(factors, &rows, i, j).into());
        lu_ratio(permuted.as_ref(), lu.as_ref(), T::UNIT_ROUNDOFF)
    }

    /// LAPACK's ‖b − Ax‖ / (‖A‖ ‖x‖ ε) for the worst right-hand side.
    pub fn solve_ratio(&self, matrix: &[T], x: &[T], b: &[T]) -> f64 {
        let n = self.order;
        let [s, x, b] = [matrix, x, b].map(|entries| {
            Mat::from_fn(n, entries.len() / n.max(1), |i, j| entries[i + j * n].into())
        });
        let a = if self.layout == Layout::RowMajor { s.transpose() } else { s.as_ref() };
        solve_ratio_in(a, x.as_ref(), b.as_ref(), T::UNIT_ROUNDOFF)
    }

    /// The index of the pivot among a column's live entries, the first being the one in place.
    fn pivot_among(&self, live: impl Iterator<Item = T>) -> usize {
        let sizes: Vec<f64> = live.map(magnitude).collect();
        let beats = |a: f64, b: f64| a > b || (a.is_nan() && !b.is_nan());
        let best =
            (0..sizes.len()).fold(0, |best, r| if beats(sizes[r], sizes[best]) { r } else { best });
        let needed = self.relative_pivot_threshold * T::nearest(sizes[best]);
        if sizes[0] >= needed.into() && sizes[0] >= self.singular_floor.into() { 0 } else { best }
    }

    /// The original row at each position.
    fn original_rows(&self, pivots: &[i32]) -> Result<Vec<usize>, LuFailure> {
        assert_eq!(pivots.len(), self.order, "a pivot for each row");
        if !(0..self.order as i32).all(|index| pivots.contains(&index)) {
            return Err(LuFailure::InvalidPivots);
        }
        let pivots: Vec<usize> = pivots.iter().map(|&pivot| pivot as usize).collect();
        Ok(if self.logical { inverse(&pivots) } else { pivots })
    }

    /// L's entry below the diagonal, and U's elsewhere.
    fn entry(&self, factors: &[T], rows: &[usize], position: usize, column: usize) -> T {
        factors[column * self.order + if self.logical { rows[position] } else { position }]
    }
}

fn solve_direct<T: Real>(lu: impl Fn(usize, usize) -> T, rows: &[usize], b: &[T]) -> Vec<T> {
    let n = rows.len();
    let mut y: Vec<T> = rows.iter().map(|&row| b[row]).collect();
    for i in 0..n {
        (i + 1..n).for_each(|r| y[r] = (-lu(r, i)).fma(y[i], y[r]));
    }
    for i in (0..n).rev() {
        y[i] = y[i] * (T::nearest(1.0) / lu(i, i));
        (0..i).for_each(|r| y[r] = (-lu(r, i)).fma(y[i], y[r]));
    }
    y
}

fn solve_transposed<T: Real>(lu: impl Fn(usize, usize) -> T, rows: &[usize], b: &[T]) -> Vec<T> {
    let n = rows.len();
    let mut z = b.to_vec();
    for i in 0..n {
        z[i] = z[i] * (T::nearest(1.0) / lu(i, i));
        (i + 1..n).for_each(|j| z[j] = (-lu(i, j)).fma(z[i], z[j]));
    }
    for i in (0..n).rev() {
        (0..i).for_each(|j| z[j] = (-lu(i, j)).fma(z[i], z[j]));
    }
    inverse(rows).iter().map(|&position| z[position]).collect()
}

fn magnitude<T: Real>(value: T) -> f64 {
    value.into().abs()
}

fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; permutation.len()];
    permutation.iter().enumerate().for_each(|(from, &to)| inverse[to] = from);
    inverse
}

#[cfg(test)]
mod tests;
