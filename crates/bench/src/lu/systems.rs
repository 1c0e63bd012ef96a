//! A packed batch of random systems, and the checks of what a contender makes of it.

use anyhow::{Result, ensure};
use gramlin_batched_lu::BatchStatus;
use gramlin_cpu_reference::{Layout, PlainLu, RATIO_LIMIT};
use gramlin_testkit::Rng;
use std::fmt;

/// The reference is slow, so LAPACK's ratios are taken for about this many entries of a batch.
const SAMPLED_ENTRIES: usize = 1 << 18;

/// Entries are uniform in [−1, 1), so nearly every step exchanges rows.
pub struct Systems {
    pub order: usize,
    pub count: usize,
    /// Column-major.
    pub a: Vec<f64>,
    pub b: Vec<f64>,
}

impl Systems {
    pub fn new(order: usize, count: usize) -> Self {
        let mut rng = Rng::new(order as u64);
        Self { order, count, a: rng.vector(count * order * order), b: rng.vector(count * order) }
    }

    /// Room for the solutions, which fails the check wherever it is left unwritten.
    pub fn unsolved(&self) -> Vec<f64> {
        vec![f64::NAN; self.b.len()]
    }

    pub fn check_solutions(&self, x: &[f64]) -> Result<()> {
        ensure!(x.iter().all(|entry| entry.is_finite()), "a solution is not finite");
        let n = self.order;
        self.check_sample("solution", |lu, a, s| {
            lu.solve_ratio(a, &x[s * n..][..n], &self.b[s * n..][..n])
        })
    }

    /// `rows` are the original rows at each position, counted from 0.
    pub fn check_factors(&self, factors: &[f64], rows: &[i32]) -> Result<()> {
        let n = self.order;
        self.check_sample("factorization", |lu, a, s| {
            lu.factor_ratio(a, &factors[s * n * n..][..n * n], &rows[s * n..][..n])
        })
    }

    /// Takes `ratio` of systems all over the batch, the first and the last among them.
    fn check_sample(
        &self,
        what: &str,
        ratio: impl Fn(PlainLu<f64>, &[f64], usize) -> f64,
    ) -> Result<()> {
        let (lu, len) = (PlainLu::new(self.order, Layout::ColMajor), self.order * self.order);
        // An odd step meets every lane of a vector or a warp.
        let step = (self.a.len() / SAMPLED_ENTRIES) | 1;
        for system in (0..self.count).step_by(step).chain([self.count - 1]) {
            let ratio = ratio(lu, &self.a[system * len..][..len], system);
            ensure!(ratio < RATIO_LIMIT, "the {what} of system {system} has a ratio of {ratio}");
        }
        Ok(())
    }
}

impl fmt::Display for Systems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of order {}", self.count, self.order)
    }
}

pub fn all_solved(status: &BatchStatus) -> Result<()> {
    ensure!(status.is_ok(), "{} systems failed", status.failures().len());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slightly_wrong_result_fails() {
        let (systems, lu) = (Systems::new(5, 1), PlainLu::new(5, Layout::ColMajor));
        let (mut factors, rows) = lu.factor(&systems.a);
        let mut x = lu.substitute(&factors, &rows, &systems.b).unwrap();
        systems.check_solutions(&x).and(systems.check_factors(&factors, &rows)).unwrap();
        x[2] += 1e-10;
        factors[7] += 1e-10;
        assert!(systems.check_solutions(&x).is_err());
        assert!(systems.check_solutions(&systems.unsolved()).is_err());
        assert!(systems.check_factors(&factors, &rows).is_err());
    }
}
