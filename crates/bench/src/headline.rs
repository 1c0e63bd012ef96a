//! The few cases that tell the most: `--headline`, and the times that the `doctor` example prints.

use crate::harness::{Bench, Row, real_gpu};
use crate::{gram, lu, regression};
use anyhow::{Context, Result, ensure};
use gramlin_linalg_gpu::Executor;
use std::fmt;
use std::path::Path;

/// A GPU case of one of the suites, by its columns or its order.
#[derive(Clone, Copy, Debug)]
pub enum Headline {
    /// The weighted Gram.
    Gram(usize),
    /// One step of a Poisson fit.
    GlmStep(usize),
    /// Batched LU, with and without the solve.
    Lu(usize),
}

impl Headline {
    /// A case for each of the main kernels.
    pub const ALL: [Self; 7] = [
        Self::Gram(16),
        Self::Gram(64),
        Self::Gram(256),
        Self::GlmStep(64),
        Self::Lu(3),
        Self::Lu(16),
        Self::Lu(32),
    ];

    /// Checks and times the case on `gpu`, with the suite's rows or systems divided by `divisor`.
    ///
    /// # Errors
    /// When a contender fails, or gives a wrong result.
    pub fn time(self, gpu: &Executor, has_cublas: bool, divisor: usize) -> Result<Vec<Row>> {
        let mut bench = Bench::quiet();
        bench.has_cublas = has_cublas;
        self.run(&mut bench, gpu, divisor).map(|()| bench.into_rows())
    }

    fn run(self, bench: &mut Bench, gpu: &Executor, divisor: usize) -> Result<()> {
        match self {
            Self::Gram(columns) => gram::on_gpu(bench, gpu, columns, divisor),
            Self::GlmStep(columns) => regression::step_on_gpu(bench, gpu, columns, divisor),
            Self::Lu(order) => lu::on_gpu(bench, gpu, order, divisor),
        }
    }
}

impl fmt::Display for Headline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gram(columns) => write!(f, "Gram, p = {columns}"),
            Self::GlmStep(columns) => write!(f, "GLM step, p = {columns}"),
            Self::Lu(order) => write!(f, "LU, order {order}"),
        }
    }
}

/// The orders that the README cites.
const CPU_ORDERS: [usize; 3] = [3, 16, 64];

pub fn run(bench: &mut Bench, python: Option<&Path>) -> Result<()> {
    let Some(gpu) = real_gpu("the GPU cases, for those on the CPU")? else {
        bench.hurry();
        gram::on_cpu(bench, python)?;
        CPU_ORDERS.into_iter().try_for_each(|order| lu::on_cpu(bench, order, python))?;
        return python.map_or(Ok(()), |python| regression::beside_fastest_peers(bench, python));
    };
    for finding in Executor::builder().diagnose() {
        eprintln!("{}: {}", finding.subject(), finding.detail());
        bench.has_cublas &= finding.subject() != "cuBLAS" || finding.remedy().is_none();
    }
    on_gpu(bench, &gpu, &Headline::ALL, 1)
}

/// A card is seldom at hand, so a case that fails does not stop the others.
fn on_gpu(bench: &mut Bench, gpu: &Executor, cases: &[Headline], divisor: usize) -> Result<()> {
    let mut failures = 0;
    for case in cases {
        if let Err(error) = case.run(bench, gpu, divisor).context(*case) {
            eprintln!("error: {error:#}");
            failures += 1;
        }
    }
    ensure!(failures == 0, "{failures} of {} cases failed", cases.len());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cases_after_one_that_fails_still_run() {
        let (mut bench, device) = (Bench::for_test(), gramlin_testkit::device());
        let outcome = on_gpu(&mut bench, &device, &[Headline::Gram(17), Headline::Lu(3)], 1 << 20);
        assert_eq!(outcome.unwrap_err().to_string(), "1 of 2 cases failed");
        assert_eq!(bench.compared()[0].0, "gpu solve_once 4 of order 3");
    }
}
