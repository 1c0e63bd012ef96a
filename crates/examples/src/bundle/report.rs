//! The program's run, and what it prints and writes.

use super::{Adjustment, Eliminated, Options, Parameters, Step, adjust, bal, ply};
use crate::memory::peak_memory;
use anyhow::{Context, Result, ensure};
use gramlin_arrow_schur::Executor;
use serde_json::json;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

/// Unless the command line sets a limit, a fit that needs more fails.
const MAX_SOLVES: usize = 1000;

/// Reads or generates the scene, adjusts it and reports on it. With `--json` the progress goes to `log`.
pub fn run(
    out: &mut dyn Write,
    log: &mut dyn Write,
    executor: &Executor,
    options: &Options,
) -> Result<()> {
    let mut scene = options.scene()?;
    let (eliminated, observations) = (Eliminated::cheaper(&scene), scene.observations.len());
    let Parameters { cameras, points } = &scene.parameters;
    let (cameras, points) = (cameras.len(), points.len());

    let progress: &mut dyn Write = if options.json { &mut *log } else { &mut *out };
    writeln!(
        progress,
        "{cameras} cameras, {points} points, {observations} observations; eliminating the {eliminated}"
    )?;
    writeln!(progress, "\nsolve  {:>14}  {:>7}  iterations", "cost", "λ")?;
    writeln!(progress, "{:>5}  {:>14.8e}", 0, scene.parameters.cost(&scene.observations))?;
    let limit = options.max_solves.unwrap_or(MAX_SOLVES);
    let fit = adjust(executor, &mut scene, (eliminated, &options.method()), limit, |step| {
        let Step { number, cost, lambda, is_taken, iterations } = step;
        let iterations = iterations.map_or("-".to_owned(), |count| count.to_string());
        let note = if *is_taken { "" } else { "  not taken" };
        writeln!(progress, "{number:>5}  {cost:>14.8e}  {lambda:>7.1e}  {iterations:>10}{note}")
    })?;

    let Adjustment { initial_cost, final_cost, solves, has_converged, linear_time, placement } =
        fit;
    let seconds = linear_time.as_secs_f64();
    if options.json {
        let report = json!({
            "initial_cost": initial_cost,
            "final_cost": final_cost,
            "solves": solves,
            "linear_seconds": seconds,
            "converged": has_converged,
            "cameras": cameras,
            "points": points,
            "observations": observations,
            "eliminated": eliminated.to_string(),
            "peak_bytes": peak_memory(),
        });
        writeln!(out, "{report}")?;
    } else {
        let ending = if has_converged { "converged" } else { "stopped" };
        let error = (2.0 * final_cost / observations.max(1) as f64).sqrt();
        writeln!(
            out,
            "\n{ending} at solve {solves}: cost {final_cost:.8e}, rms error {error:.4} pixels"
        )?;
        writeln!(out, "the linear algebra took {seconds:.3} s, and ran on {placement}")?;
    }
    save(options.ply.as_deref(), |file| ply::write(file, &scene.parameters))?;
    save(options.bal.as_deref(), |file| bal::write(file, &scene))?;
    ensure!(
        has_converged || options.max_solves.is_some(),
        "it has not converged after {MAX_SOLVES} solves; set --max-solves"
    );
    Ok(())
}

fn save(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let written = File::create(path).map(BufWriter::new).and_then(|mut file| {
        write(&mut file)?;
        file.flush()
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}
