//! Cholesky for one system, in the order of operations that every batched version must match bit
//! for bit. Matrices are column-major, and right-hand sides lie one after another.

use crate::Real;
use crate::ratios::{cholesky_ratio_in, solve_ratio_in};
use faer::Mat;

/// Why a system has no solution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CholeskyFailure {
    /// This column's pivot is zero, negative or only rounding noise.
    NotPositiveDefinite(usize),
    /// This column's pivot is a NaN or an infinity.
    NonFiniteMatrix(usize),
    /// The factor is good, but a solution is not finite.
    NonFiniteSolution,
}

/// The factor L of A = LLᵀ.
#[derive(Clone, Debug)]
pub struct PlainCholesky<T> {
    order: usize,
    l: Vec<T>,
}

impl<T: Real> PlainCholesky<T> {
    /// Factors the matrix whose lower triangle is given.
    pub fn new(order: usize, matrix: &[T]) -> Result<Self, CholeskyFailure> {
        Self::with_tolerance(order, matrix, T::noise_tolerance(order))
    }

    /// The same, where a pivot must exceed `tolerance` times its diagonal entry.
    pub fn with_tolerance(
        order: usize,
        matrix: &[T],
        tolerance: T,
    ) -> Result<Self, CholeskyFailure> {
        let n = order;
        assert_eq!(matrix.len(), n * n, "a matrix of this order");
        let mut l = vec![T::nearest(0.0); n * n];
        for j in 0..n {
            let reduced = |l: &[T], i: usize| {
                (0..j).fold(matrix[i + j * n], |rest, k| (-l[i + k * n]).fma(l[j + k * n], rest))
            };
            let pivot: f64 = reduced(&l, j).into();
            if !pivot.is_finite() {
                return Err(CholeskyFailure::NonFiniteMatrix(j));
            } else if pivot <= (tolerance * matrix[j + j * n]).into() {
                return Err(CholeskyFailure::NotPositiveDefinite(j));
            }
            // An f64 root rounded again is the correctly rounded f32 root.
            l[j + j * n] = T::nearest(pivot.sqrt());
            for i in j + 1..n {
                l[i + j * n] = reduced(&l, i) * (T::nearest(1.0) / l[j + j * n]);
            }
        }
        Ok(Self { order, l })
    }

    /// L, with zeros above the diagonal.
    pub fn factor(&self) -> &[T] {
        &self.l
    }

    /// L⁻¹B.
    pub fn solve_lower(&self, b: &[T]) -> Result<Vec<T>, CholeskyFailure> {
        let rows: Vec<usize> = (0..self.order).collect();
        self.sweep(&rows, |i, k| self.l[i + k * self.order], b)
    }

    /// L⁻ᵀB.
    pub fn solve_upper(&self, b: &[T]) -> Result<Vec<T>, CholeskyFailure> {
        let rows: Vec<usize> = (0..self.order).rev().collect();
        self.sweep(&rows, |i, k| self.l[k + i * self.order], b)
    }

    /// A⁻¹B.
    pub fn solve(&self, b: &[T]) -> Result<Vec<T>, CholeskyFailure> {
        self.solve_upper(&self.solve_lower(b)?)
    }

    /// ln det A. Other versions match it to rounding, not bit for bit.
    pub fn log_determinant(&self) -> f64 {
        self.l.iter().step_by(self.order + 1).map(|&entry| 2.0 * entry.into().ln()).sum()
    }

    /// LAPACK's ‖LLᵀ − A‖ / (n ‖A‖ ε). All of A is read.
    pub fn factor_ratio(&self, matrix: &[T]) -> f64 {
        let [a, l] = [matrix, &self.l].map(|entries| self.widen(entries));
        cholesky_ratio_in(a.as_ref(), l.as_ref(), T::UNIT_ROUNDOFF)
    }

    /// LAPACK's ‖b − Ax‖ / (‖A‖ ‖x‖ ε) for the worst right-hand side. All of A is read.
    pub fn solve_ratio(&self, matrix: &[T], x: &[T], b: &[T]) -> f64 {
        let [a, x, b] = [matrix, x, b].map(|entries| self.widen(entries));
        solve_ratio_in(a.as_ref(), x.as_ref(), b.as_ref(), T::UNIT_ROUNDOFF)
    }

    fn widen(&self, entries: &[T]) -> Mat<f64> {
        let n = self.order;
        Mat::from_fn(n, entries.len() / n.max(1), |i, j| entries[i + j * n].into())
    }

    /// Solves for `rows` in turn, each of which depends on those before it.
    fn sweep(
        &self,
        rows: &[usize],
        entry: impl Fn(usize, usize) -> T,
        b: &[T],
    ) -> Result<Vec<T>, CholeskyFailure> {
        assert!(b.len().is_multiple_of(self.order), "whole right-hand sides");
        let mut solutions = b.to_vec();
        for x in solutions.chunks_mut(self.order.max(1)) {
            for (step, &i) in rows.iter().enumerate() {
                let rest =
                    rows[..step].iter().fold(x[i], |rest, &k| (-entry(i, k)).fma(x[k], rest));
                x[i] = rest * (T::nearest(1.0) / entry(i, i));
            }
        }
        let finite = solutions.iter().all(|&entry| entry.into().is_finite());
        finite.then_some(solutions).ok_or(CholeskyFailure::NonFiniteSolution)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_answers() {
        let cholesky = PlainCholesky::new(2, &[4.0, 2.0, f32::NAN, 17.0]).unwrap();
        assert_eq!(cholesky.factor(), [2.0, 1.0, 0.0, 4.0]);
        assert_eq!(cholesky.solve_lower(&[2.0, 9.0]), Ok(vec![1.0, 2.0]));
        assert_eq!(cholesky.solve_upper(&[4.0, 8.0]), Ok(vec![1.0, 2.0]));
        assert_eq!(cholesky.solve(&[8.0, 36.0]), Ok(vec![1.0, 2.0]));
        assert!((cholesky.log_determinant() - 64_f64.ln()).abs() < 1e-15);
        let failure = PlainCholesky::new(2, &[4.0, 6.0, 6.0, 9.0]).unwrap_err();
        assert_eq!(failure, CholeskyFailure::NotPositiveDefinite(1));
    }
}
