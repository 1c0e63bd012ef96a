//! The suite `cholesky`: many small systems, each factored in place and solved.

mod cpu;
mod gpu;

use crate::harness::{Bench, real_gpu};
use anyhow::{Result, ensure};
use gramlin_cpu_reference::{PlainCholesky, RATIO_LIMIT};
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_testkit::Rng;
use std::fmt;

const SUITE: &str = "cholesky";

const ORDERS: [usize; 15] = [2, 3, 4, 6, 7, 8, 9, 12, 16, 17, 19, 24, 32, 33, 64];

/// Against cuSOLVER on sm_90, up to order 32.
const GPU_TARGET: f64 = 4.0;

pub fn run(bench: &mut Bench) -> Result<()> {
    let gpu = real_gpu("the GPU cases of cholesky")?;
    for order in ORDERS {
        cpu::solve(bench, &Systems::new(order, (1 << 20) / (order * order)))?;
    }
    let Some(exec) = gpu else { return Ok(()) };
    let card = exec.start_gpu()?.card().clone();
    eprintln!("GPU cases run on {card}");
    for order in ORDERS {
        let systems = Systems::new(order, ((1 << 26) / (order * order)).min(500_000));
        let has_target = order <= 32 && card.compute_capability() == (9, 0);
        gpu::solve(bench, &exec, &systems, has_target.then_some(GPU_TARGET))?;
    }
    Ok(())
}

/// Packed symmetric positive definite matrices, each with one right-hand side.
struct Systems {
    order: usize,
    count: usize,
    matrices: Vec<f64>,
    rhs: Vec<f64>,
}

impl Systems {
    fn new(order: usize, count: usize) -> Self {
        let mut rng = Rng::new(order as u64);
        let mut matrices = rng.vector(count * order * order);
        for a in matrices.chunks_mut(order * order) {
            for j in 0..order {
                a[j * order + j] = order as f64 + rng.unit();
                (0..j).for_each(|i| a[j * order + i] = a[i * order + j]);
            }
        }
        Self { order, count, matrices, rhs: rng.vector(count * order) }
    }

    /// LAPACK's residual ratio, for a spread of the systems and the last.
    fn check(&self, solutions: &[f64]) -> Result<()> {
        let n = self.order;
        for system in (0..self.count).step_by(self.count / 500 + 1).chain([self.count - 1]) {
            let a = &self.matrices[system * n * n..][..n * n];
            let [x, b] = [solutions, &self.rhs].map(|all| &all[system * n..][..n]);
            let ratio = PlainCholesky::new(n, a).map_or(f64::INFINITY, |l| l.solve_ratio(a, x, b));
            ensure!(ratio < RATIO_LIMIT, "system {system} has a residual ratio of {ratio}");
        }
        Ok(())
    }
}

impl fmt::Display for Systems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of order {}", self.count, self.order)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_passes_its_check() {
        let (mut bench, exec) = (Bench::for_test(), gramlin_testkit::device());
        for order in ORDERS {
            let systems = Systems::new(order, 3);
            cpu::solve(&mut bench, &systems).unwrap();
            gpu::solve(&mut bench, &exec, &systems, Some(GPU_TARGET)).unwrap();
        }
        let first =
            [("cpu 3 of order 2", "faer", None), ("gpu 3 of order 2", "cuSOLVER", Some(4.0))];
        assert_eq!(bench.compared()[..2], first);
    }

    #[test]
    fn a_wrong_solution_fails_the_check() {
        let systems = Systems::new(3, 4);
        assert!(systems.check(&systems.rhs).is_err());
    }
}
