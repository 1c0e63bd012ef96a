//! The program's run, and what it prints.

use super::law::largest;
use super::{Options, Side, TANGENT_TOLERANCE, tangent_error};
use anyhow::{Result, bail, ensure};
use std::io::Write;
use std::time::Instant;

const CHECKED_POINTS: usize = 8;

/// Takes the step on `side` and reports on it. A failed point or a wrong tangent is an error.
pub fn run(out: &mut dyn Write, side: &Side, options: &Options) -> Result<()> {
    let (law, strains) = (options.law(), options.strains()?);
    let points = strains.len();
    writeln!(
        out,
        "Norton viscoplasticity, exponent {}: {points} points, 7 unknowns each",
        law.exponent
    )?;

    let start = Instant::now();
    let responses = side.integrate(&law, &strains)?;
    writeln!(out, "ran on {side}")?;
    writeln!(
        out,
        "took {:.1} ms, with any start-up and copies",
        start.elapsed().as_secs_f64() * 1e3
    )?;

    let iterations = || responses.iter().map(|response| response.iterations);
    let [fewest, most] = [iterations().min(), iterations().max()].map(Option::unwrap_or_default);
    let mean = iterations().map(f64::from).sum::<f64>() / points as f64;
    writeln!(out, "Newton iterations: {fewest} to {most}, {mean:.2} on average")?;

    let failures = responses.iter().filter(|response| response.failed()).count();
    writeln!(out, "failures: {failures}")?;
    if let Some(first) = responses.iter().position(|response| response.failed()) {
        bail!(
            "{failures} of {points} points failed, first point {first} at iteration {}; \
             lower --strain or --time-step, or raise --max-iterations",
            responses[first].iterations
        );
    }

    let errors = (0..points)
        .step_by(points.div_ceil(CHECKED_POINTS))
        .map(|point| tangent_error(side, &law, strains[point], &responses[point]))
        .collect::<Result<Vec<_>>>()?;
    let (checked, error) = (errors.len(), largest(errors));
    writeln!(out, "tangent against central differences at {checked} points: off by {error:.1e}")?;
    ensure!(error <= TANGENT_TOLERANCE, "the tangent is not within {TANGENT_TOLERANCE:e} of them");
    Ok(())
}
