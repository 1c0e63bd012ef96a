//! Times a Newton step on single-threaded ranks beside the same step in one process.

use anyhow::{Result, ensure};
use clap::Parser;
use gramlin_mpi::faer::Mat;
use gramlin_mpi::mpi::topology::SimpleCommunicator;
use gramlin_mpi::mpi::traits::{Communicator, CommunicatorCollectives};
use gramlin_mpi::mpi::{self, Threading};
use gramlin_mpi::{Design, DeviceChoice, Executor, ShardedDesign};
use gramlin_testkit::Rng;
use serde_json::json;
use std::io::{Write, stdout};
use std::ops::Range;
use std::time::{Duration, Instant};

const ROWS: usize = 1_000_000;
const COLUMNS: usize = 64;
/// For two ranks at the default size.
const TARGET: f64 = 1.7;
const ROUNDS: usize = 15;
const EMPTY_STEPS: usize = 200;

/// Times a Newton step on single-threaded ranks beside the same step in one process.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench mpi")]
pub struct Options {
    /// The rows of all ranks together. Rank 0 also holds a copy of all of them.
    #[arg(long, default_value_t = ROWS)]
    rows: usize,
    /// The columns.
    #[arg(long, default_value_t = COLUMNS)]
    columns: usize,
    /// Prints one JSON object.
    #[arg(long)]
    json: bool,
}

/// Xβ, Xᵀv, a Gram and a solve, which with no ridge give β back.
macro_rules! step {
    ($design:expr, $weights:expr, $beta:expr, $ridge:expr) => {
        $design.mul($beta).and_then(|mut v| {
            v.iter_mut().zip($weights).for_each(|(v, weight)| *v *= weight);
            $design.solve_normal_equations($weights, &$design.transpose_mul(&v)?, $ridge)
        })
    };
}

/// The same numbers for a row, whichever rank makes it.
fn generate(rows: Range<usize>, columns: usize) -> (Mat<f64>, Vec<f64>) {
    let entry = |i, j| Rng::new((i * (columns + 1) + j) as u64).signed();
    let x = Mat::from_fn(rows.len(), columns, |i, j| entry(rows.start + i, j));
    (x, rows.map(|i| 1.0 + 0.5 * entry(i, columns)).collect())
}

/// A barrier that leaves the core, and its sibling thread, to a rank that is being timed.
fn sleep_until_all_arrive(world: &SimpleCommunicator) {
    let mut barrier = world.immediate_barrier();
    while let Err(pending) = barrier.test() {
        barrier = pending;
        std::thread::sleep(Duration::from_millis(1));
    }
    world.barrier();
}

/// The median times of `alone`, which only rank 0 runs, and of `together`. They take turns.
fn race(
    world: &SimpleCommunicator,
    alone: impl Fn() -> Result<()>,
    together: impl Fn() -> Result<()>,
) -> Result<[f64; 2]> {
    let time = |work: &dyn Fn() -> Result<()>| {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    };
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        times[0].push(if world.rank() == 0 { time(&alone)? } else { Duration::ZERO });
        sleep_until_all_arrive(world);
        times[1].push(time(&together)?);
    }
    Ok(times.map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64()))
}

/// Every rank runs it, and rank 0 writes the report.
pub fn run(world: &SimpleCommunicator, options: &Options, out: &mut impl Write) -> Result<()> {
    let &Options { rows: n, columns: p, .. } = options;
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    let exec = Executor::builder().device(DeviceChoice::Cpu).threads(1).build()?;
    let (all_x, all_w) = generate(0..if rank == 0 { n } else { 0 }, p);
    let (x, w) = generate(n * rank / ranks..n * (rank + 1) / ranks, p);
    let (whole, sharded) = (Design::new(&exec, &all_x)?, ShardedDesign::new(world, &exec, &x)?);

    let beta = &Rng::new(0).vector(p);
    let check = |found: Vec<f64>| {
        let is_right = found.iter().zip(beta).all(|(found, beta)| (found - beta).abs() < 1e-10);
        ensure!(is_right, "the step does not give the coefficients back");
        Ok(())
    };
    let [one, all] = race(
        world,
        || check(step!(whole, &all_w, beta, 0.0)?),
        || check(step!(sharded, &w, beta, 0.0)?),
    )?;

    // With no rows, what is left is the solve and the messages.
    let (x, w) = generate(0..0, p);
    let (whole, sharded) = (Design::new(&exec, &x)?, ShardedDesign::new(world, &exec, &x)?);
    let [empty_one, empty_all] = race(
        world,
        || Ok((0..EMPTY_STEPS).try_for_each(|_| step!(whole, &w, beta, 1.0).map(drop))?),
        || Ok((0..EMPTY_STEPS).try_for_each(|_| step!(sharded, &w, beta, 1.0).map(drop))?),
    )?
    .map(|seconds| seconds / EMPTY_STEPS as f64);
    if rank > 0 {
        return Ok(());
    }

    let (case, ratio) = (format!("{ranks} ranks {n}x{p}"), one / all);
    let target = ((ranks, n, p) == (2, ROWS, COLUMNS)).then_some(TARGET);
    if options.json {
        let row = json!({
            "suite": "mpi", "case": case, "peer": "one process", "peer_route": "Design",
            "ratio": ratio, "target": target, "seconds": all, "peer_seconds": one,
            "empty_seconds": empty_all, "peer_empty_seconds": empty_one,
        });
        return Ok(writeln!(out, "{row}")?);
    }
    let verdict =
        |target| format!(", target {target}{}", if ratio < target { ": MISS" } else { "" });
    let (verdict, [one, all]) = (target.map(verdict).unwrap_or_default(), [1e3 * one, 1e3 * all]);
    writeln!(
        out,
        "{case}: {all:.1} ms a step; one process {one:.1} ms; ratio {ratio:.2}{verdict}"
    )?;
    let [one, all] = [1e6 * empty_one, 1e6 * empty_all];
    Ok(writeln!(out, "with no rows: {all:.1} µs a step; one process {one:.1} µs")?)
}

fn main() {
    let options = Options::parse();
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).expect("MPI starts");
    if let Err(error) = run(&universe.world(), &options, &mut stdout()) {
        eprintln!("error: {error:#}");
        // The other ranks may be waiting for rank 0's turn alone.
        universe.world().abort(1);
    }
}
