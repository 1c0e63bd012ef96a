//! The suite `bundle`: the `bundle_adjust` example against Ceres, each as a process of its own on one
//! file. Each reports the time from its Jacobians to its steps, and its peak memory.

use crate::harness::{Bench, Side};
use anyhow::{Context, Result, ensure};
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_linalg_gpu::Executor;
use serde_json::{Value, json};
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

const SUITE: &str = "bundle";
const MAX_SOLVES: usize = 200;
/// Two fits have reached the same cost if they are within this share of it.
const SAME_COST: f64 = 1e-4;
/// A case whose solves take Ceres this long gets one round.
const LONG_SECONDS: f64 = 4.0;
const BOTH: &[&str] = &["DENSE_SCHUR", "SPARSE_SCHUR"];
/// At 1,000 cameras DENSE_SCHUR takes several times as long.
const SPARSE: &[&str] = &["SPARSE_SCHUR"];
const ITERATIVE: &[&str] = &["ITERATIVE_SCHUR"];

#[derive(clap::Args)]
pub struct BundleOptions {
    /// The program built from peers/ceres.cc, for the suite `bundle`.
    #[arg(long, value_name = "PATH")]
    ceres: Option<PathBuf>,
    /// A BAL file to add to that suite. It may be repeated.
    #[arg(long, value_name = "FILE", requires = "ceres")]
    bal: Vec<PathBuf>,
    /// Runs only those of its cases whose names hold this.
    #[arg(long, value_name = "TEXT", requires = "ceres")]
    case: Option<String>,
}

#[derive(Clone, Copy)]
struct Case {
    method: &'static str,
    solvers: &'static [&'static str],
    max_solves: usize,
    target: f64,
}

const fn direct(solvers: &'static [&'static str], max_solves: usize, target: f64) -> Case {
    Case { method: "direct", solvers, max_solves, target }
}

const PCG: Case = Case { method: "pcg", solvers: ITERATIVE, max_solves: MAX_SOLVES, target: 2.0 };

/// Cameras, points, and the neighbouring cameras that a point's views are drawn from.
const SEEDED: [([usize; 3], Case); 6] = [
    ([200, 40_000, 40], direct(BOTH, MAX_SOLVES, 2.0)),
    ([200, 40_000, 200], direct(BOTH, MAX_SOLVES, 2.0)),
    ([1000, 200_000, 40], direct(SPARSE, MAX_SOLVES, 1.3)),
    ([1000, 200_000, 1000], direct(SPARSE, 1, 1.3)),
    ([1000, 200_000, 40], PCG),
    ([1000, 200_000, 1000], PCG),
];

/// What either program prints.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Report {
    final_cost: f64,
    solves: f64,
    linear_seconds: f64,
    peak_bytes: Option<f64>,
}

pub fn run(bench: &mut Bench, options: &BundleOptions) -> Result<()> {
    let Some(ceres) = &options.ceres else {
        eprintln!("skipped the suite bundle: no --ceres was given");
        return Ok(());
    };
    let example = std::env::current_exe()?.with_file_name("examples").join("bundle_adjust");
    ensure!(
        example.exists(),
        "build the example first: cargo build --release --example bundle_adjust"
    );
    let is_chosen = |name: &str| options.case.as_ref().is_none_or(|text| name.contains(text));
    for file in &options.bal {
        let name = format!("direct {}", file.file_stem().unwrap_or_default().display());
        if is_chosen(&name) {
            compare(bench, [&example, ceres], file, &name, direct(BOTH, MAX_SOLVES, 2.0))?;
        }
    }
    let file = std::env::temp_dir().join(format!("gramlin-bundle-{}.txt", std::process::id()));
    for ([cameras, points, window], case) in SEEDED {
        let pattern = if window < cameras { "banded" } else { "full" };
        let name = format!("{} {cameras}x{points} {pattern}", case.method);
        if is_chosen(&name) {
            let sizes = format!(
                "--cameras {cameras} --points {points} --window {window} --max-solves 0 --json --bal"
            );
            let outcome = report_of(Command::new(&example).args(sizes.split(' ')).arg(&file))
                .and_then(|_| compare(bench, [&example, ceres], &file, &name, case));
            outcome.and(std::fs::remove_file(&file).map_err(Into::into))?;
        }
    }
    Ok(())
}

fn compare(
    bench: &mut Bench,
    [example, ceres]: [&Path; 2],
    file: &Path,
    name: &str,
    case: Case,
) -> Result<()> {
    let (threads, limit) =
        (&Executor::cpu().threads().count().to_string(), &case.max_solves.to_string());
    let timed = move |command: &mut Command| {
        let report = report_of(command)?;
        Ok((report, case.time_of(report)))
    };
    let (ours, theirs) = (&Cell::new(Report::default()), &Cell::new(Report::default()));
    let run_ours = move || {
        let arguments = ["--json", "--method", case.method, "--max-solves", limit];
        timed(Command::new(example).arg(file).args(arguments).env("GRAMLIN_DEVICE", "cpu"))
    };
    let gramlin = Side::new("gramlin").route(case.method, run_ours, |report| {
        ours.set(report);
        Ok(())
    })?;
    let mut peer = Side::new("Ceres");
    for &solver in case.solvers {
        let run_theirs = move || {
            let mut command = Command::new(ceres);
            command.envs(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"].map(|name| (name, threads)));
            timed(command.arg(file).args([solver, threads, limit]))
        };
        peer = peer.route(solver, run_theirs, |report| {
            theirs.set(report);
            check_costs(ours.get(), report)
        })?;
    }
    let timings = match theirs.get().linear_seconds < LONG_SECONDS {
        true => bench.race_briefly([gramlin, peer]),
        false => bench.race_once([gramlin, peer]),
    }?;
    bench.report(SUITE, name, [&timings[0], &timings[1]], Some(case.target))?;
    let [Some(bytes), Some(peer_bytes)] = [ours, theirs].map(|report| report.get().peak_bytes)
    else {
        return Ok(());
    };
    let miss = if case.method == PCG.method && bytes > peer_bytes { " MISS" } else { "" };
    bench.print(
        Some(json!({"suite": SUITE, "case": name, "peak_bytes": bytes, "peer_peak_bytes": peer_bytes})),
        &format!("{:9}peak memory {:.0} MB, against {:.0} MB{miss}", "", bytes / 1e6, peer_bytes / 1e6),
    )
}

impl Case {
    /// That of a direct step, or of all the solves by conjugate gradients.
    fn time_of(self, report: Report) -> Duration {
        let count = if self.method == PCG.method { 1.0 } else { report.solves.max(1.0) };
        Duration::from_secs_f64(report.linear_seconds / count)
    }
}

fn check_costs(ours: Report, theirs: Report) -> Result<()> {
    let [ours, theirs] = [ours.final_cost, theirs.final_cost];
    ensure!(
        (ours - theirs).abs() <= SAME_COST * theirs,
        "gramlin's cost is {ours}, and Ceres' {theirs}"
    );
    Ok(())
}

fn report_of(command: &mut Command) -> Result<Report> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {program}"))?;
    ensure!(
        output.status.success(),
        "{program} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    parse(&output.stdout).with_context(|| format!("{program} printed no report"))
}

fn parse(text: &[u8]) -> Option<Report> {
    let report: Value = serde_json::from_slice(text).ok()?;
    let number = |key: &str| report[key].as_f64().filter(|&value| value >= 0.0);
    Some(Report {
        final_cost: number("final_cost")?,
        solves: number("solves")?,
        linear_seconds: number("linear_seconds")?,
        peak_bytes: number("peak_bytes"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_direct_step_is_timed_alone_and_only_at_the_same_cost() {
        let report = parse(br#"{"final_cost": 100, "solves": 4, "linear_seconds": 8.0}"#).unwrap();
        assert_eq!([SEEDED[0].1, PCG].map(|case| case.time_of(report).as_secs()), [2, 8]);
        assert!(check_costs(Report { final_cost: 100.009, ..report }, report).is_ok());
        assert!(check_costs(Report { final_cost: 100.011, ..report }, report).is_err());
        assert_eq!(parse(br#"{"final_cost": 100}"#), None);
    }
}
