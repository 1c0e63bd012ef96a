//! A result beside the plain reference's, with a bound on the rounding error of each entry.
//!
//! The bounds are those of Higham's *Accuracy and Stability of Numerical Algorithms*, chapters 3
//! and 10. Each counts ε, twice the unit roundoff, so that it covers the reference's rounding too.

use anyhow::{Result, anyhow, ensure};
use gramlin_cpu_reference as reference;
use gramlin_linalg_gpu::faer::{Mat, MatRef};
use gramlin_testkit::Answer as Numbers;

/// One result of a case.
pub struct Answer {
    what: &'static str,
    found: Vec<f64>,
    plain: Vec<f64>,
    bounds: Vec<f64>,
}

impl Answer {
    /// Each entry may differ from the plain one by `bound`, and with 0 must equal it.
    pub fn within(
        what: &'static str,
        found: impl Numbers,
        plain: impl Numbers,
        bound: f64,
    ) -> Self {
        let plain = plain.numbers();
        Self { what, found: found.numbers(), bounds: vec![bound; plain.len()], plain }
    }

    /// `found` is Xᵀ diag(w) Y, by columns and summed in any order.
    pub(super) fn product(
        what: &'static str,
        found: impl Numbers,
        x: MatRef<f64>,
        weights: &[f64],
        y: MatRef<f64>,
    ) -> Self {
        let absolute = |a: MatRef<f64>| Mat::from_fn(a.nrows(), a.ncols(), |i, j| a[(i, j)].abs());
        let rounding = (weights.len() + 2) as f64 * f64::EPSILON;
        let errors: Vec<_> = weights.iter().map(|weight| rounding * weight.abs()).collect();
        let bounds = reference::xt_diag_y(absolute(x).as_ref(), &errors, absolute(y).as_ref());
        let plain = reference::xt_diag_y(x, weights, y);
        Self { what, found: found.numbers(), plain: plain.numbers(), bounds: bounds.numbers() }
    }

    /// Checks the CPU's answer against the plain one, and gives its largest share of a bound.
    pub(super) fn check_on_cpu(&self) -> Result<f64> {
        self.compare(("the CPU", &self.found), ("the plain reference", &self.plain), 1.0)
    }

    /// The same for the GPU's answer against the CPU's. Each has its own rounding.
    pub(super) fn check_on_gpu(&self, cpu: &Self) -> Result<f64> {
        cpu.compare(("the GPU", &self.found), ("the CPU", &cpu.found), 2.0)
    }

    fn compare(
        &self,
        (side, found): (&str, &[f64]),
        (judge, expected): (&str, &[f64]),
        slack: f64,
    ) -> Result<f64> {
        let (what, count, len) = (self.what, found.len(), expected.len());
        ensure!(count == len, "{side} has {count} entries of {what}, and {judge} {len}");
        let (mut largest, mut wrong) = (0.0_f64, Vec::new());
        for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
            let (error, bound) = ((found - expected).abs(), slack * self.bounds[index]);
            if error <= bound && bound.is_finite() {
                largest = largest.max(error / bound);
            } else {
                wrong.push(index);
            }
        }
        let Some(&first) = wrong.first() else { return Ok(largest) };
        Err(anyhow!(
            "{} of {len} entries of {what} differ; entry {first} is {:e} by {side} and {:e} by \
             {judge}, where rounding explains {:.1e}",
            wrong.len(),
            found[first],
            expected[first],
            slack * self.bounds[first],
        ))
    }
}

/// A positive definite A, and what rounding may do to the results of factoring it. Those are exact
/// for a matrix whose entry (i, j) is off by at most `rounding` · √(aᵢᵢ aⱼⱼ).
pub(super) struct Definite {
    pub matrix: Mat<f64>,
    inverse: Mat<f64>,
    roots: Vec<f64>,
    rounding: f64,
}

impl Definite {
    /// Each entry of `matrix` is a sum of `terms` products.
    pub fn new(matrix: Mat<f64>, terms: usize) -> Self {
        let inverse = reference::inverse(matrix.as_ref()).expect("the case's matrix is definite");
        let roots: Vec<_> = (0..matrix.nrows()).map(|i| matrix[(i, i)].sqrt()).collect();
        let rounding = (terms + 3 * roots.len() + 3) as f64 * f64::EPSILON;
        Self { matrix, inverse, roots, rounding }
    }

    /// A⁻¹B.
    pub fn solve(&self, b: MatRef<f64>) -> Mat<f64> {
        reference::spd_solve(self.matrix.as_ref(), b).expect("the case's matrix is definite")
    }

    /// `plain` holds solutions, one to a column. For a fit, `residuals` is the weighted norm of its
    /// residuals, which bounds the rounding of the right-hand side; otherwise it is 0.
    pub fn solution(
        &self,
        what: &'static str,
        found: impl Numbers,
        plain: Mat<f64>,
        residuals: f64,
    ) -> Answer {
        let weigh = |a: &Mat<f64>| -> Vec<f64> {
            let size = |j| self.roots.iter().zip(a.col(j).iter()).map(|(d, x)| d * x.abs()).sum();
            (0..a.ncols()).map(size).collect()
        };
        let (gains, sizes) = (weigh(&self.inverse), weigh(&plain));
        let bound = |i: usize, j: usize| self.rounding * gains[i] * (sizes[j] + residuals);
        let bounds = Mat::from_fn(plain.nrows(), plain.ncols(), bound).numbers();
        Answer { what, found: found.numbers(), plain: plain.numbers(), bounds }
    }

    /// Positive numbers as sensitive as xᵀA⁻¹x, each of which is held to a share of its own size.
    pub fn positive(&self, what: &'static str, found: impl Numbers, plain: Vec<f64>) -> Answer {
        let share = self.sensitivity();
        let bounds = plain.iter().map(|entry| share * entry).collect();
        Answer { what, found: found.numbers(), plain, bounds }
    }

    pub fn log_det(&self, found: f64) -> Answer {
        let plain = reference::log_det(self.matrix.as_ref()).unwrap_or(f64::NAN);
        Answer::within("ln det", found, plain, self.sensitivity() + self.rounding * plain.abs())
    }

    /// The most that ln det A can move, and that any xᵀA⁻¹x can as a share of itself.
    pub fn sensitivity(&self) -> f64 {
        let terms = self.roots.iter().enumerate().map(|(i, d)| d * self.inverse[(i, i)].sqrt());
        self.rounding * terms.sum::<f64>().powi(2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gramlin_linalg_gpu::faer::mat;

    #[test]
    fn a_small_entry_is_held_to_its_own_size_and_nan_never_passes() {
        let (x, y) = (mat![[1e9, 1e-9]], mat![[1.0]]);
        let product = |found| Answer::product("XᵀY", found, x.as_ref(), &[1.0], y.as_ref());
        let right = product(vec![1e9, 1e-9]);
        assert_eq!(right.check_on_cpu().unwrap(), 0.0);
        for wrong in [vec![1e9, 1.000_000_000_001e-9], vec![1e9, f64::NAN], vec![1e9]] {
            let wrong = product(wrong);
            assert!(wrong.check_on_cpu().is_err() && wrong.check_on_gpu(&right).is_err());
        }
    }
}
