//! A Poisson regression on rows that no single rank ever holds.
//!
//! ```sh
//! cargo build --release -p gramlin-mpi --example sharded
//! mpirun -n 4 target/release/examples/sharded
//! ```

use anyhow::{Context, Result};
use clap::Parser;
use gramlin_mpi::faer::Mat;
use gramlin_mpi::mpi::topology::SimpleCommunicator;
use gramlin_mpi::mpi::traits::Communicator;
use gramlin_mpi::mpi::{self, Threading};
use gramlin_mpi::{Executor, ShardedDesign, executor_for_rank};
use gramlin_regression::{Family, Glm};
use gramlin_testkit::Rng;
use std::io::{Write, stdout};
use std::ops::Range;
use std::process::ExitCode;

const INTERCEPT: f64 = 0.5;

/// Fits a Poisson regression to generated rows, of which each MPI rank makes and keeps a share.
#[derive(Parser)]
pub struct Options {
    /// The rows of all ranks together.
    #[arg(long, default_value_t = 400_000)]
    rows: u32,
    /// The columns.
    #[arg(long, default_value_t = 8)]
    columns: u16,
}

/// A row depends only on its number, so any number of ranks fit the same data.
fn generate(rows: Range<usize>, truth: &[f64]) -> (Mat<f64>, Vec<f64>) {
    let (mut x, mut y) = (Mat::zeros(rows.len(), truth.len()), Vec::new());
    for (i, row) in rows.enumerate() {
        let (mut rng, mut eta) = (Rng::new(row as u64), INTERCEPT);
        for (j, beta) in truth.iter().enumerate() {
            x[(i, j)] = rng.signed();
            eta += x[(i, j)] * beta;
        }
        // The arrivals of a Poisson process of rate 1 before the time exp(η).
        let (mut count, mut time) = (0.0, -rng.unit().ln());
        while time < eta.exp() {
            (count, time) = (count + 1.0, time - rng.unit().ln());
        }
        y.push(count);
    }
    (x, y)
}

/// Every rank runs it. Each says where its rows are, and rank 0 reports the fit.
pub fn run(world: &SimpleCommunicator, options: &Options, out: &mut impl Write) -> Result<()> {
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    let (n, p) = (options.rows as usize, usize::from(options.columns));
    let truth: Vec<f64> = (0..p).map(|j| (j as f64).cos() / (p as f64).sqrt()).collect();
    let (x, y) = generate(n * rank / ranks..n * (rank + 1) / ranks, &truth);

    let exec = executor_for_rank(world, Executor::builder())?;
    let design = ShardedDesign::new(world, &exec, &x)?;
    let fit = Glm::new(Family::Poisson).fit(&design, &y)?;

    let (rows, bytes) = (design.local_rows(), design.bytes_sent());
    let mut report = format!("rank {rank}: rows {rows:?}, {bytes} bytes sent, ");
    report += &format!("{}\n", design.local().placement());
    if rank == 0 {
        report += &format!("{n} rows, {} steps, deviance {:.3}\n", fit.steps(), fit.deviance());
        report += "   column      true  estimate  std. error\n";
        let names = (0..p).map(|j| j.to_string()).chain(["intercept".to_owned()]);
        let estimates = fit.parameters().iter().zip(fit.standard_errors()?);
        for ((name, truth), (estimate, error)) in
            names.zip(truth.iter().chain(&[INTERCEPT])).zip(estimates)
        {
            report += &format!("{name:>9}{truth:>10.5}{estimate:>10.5}{error:>12.5}\n");
        }
    }
    // One write, so that the ranks' lines do not interleave.
    out.write_all(report.as_bytes()).context("cannot write the report")
}

fn main() -> ExitCode {
    let options = Options::parse();
    // Executors have threads of their own, though only this one calls MPI.
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts");
    let world = universe.world();
    let Err(error) = run(&world, &options, &mut stdout()) else { return ExitCode::SUCCESS };
    // gramlin's errors are the same on every rank, so one of them tells.
    if world.rank() == 0 {
        eprintln!("error: {error:#}");
    }
    ExitCode::FAILURE
}
