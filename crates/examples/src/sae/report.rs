//! The program's run, and what it prints.

use super::model::NOISE;
use super::{Fit, Options, Step, fit};
use anyhow::Result;
use gramlin_arrow_schur::Executor;
use std::io::Write;

/// Generates the model, fits it and reports on it.
pub fn run(out: &mut dyn Write, executor: &Executor, options: &Options) -> Result<()> {
    let model = options.model()?;
    let ((channels, rows), atoms) = (model.data.shape(), model.frames.len());
    writeln!(
        out,
        "{rows} rows of {channels} channels; {atoms} atoms of {} basis functions, {} in each row",
        model.basis, model.active
    )?;
    writeln!(out, "\nstep  {:>14}  {:>7}  solves  iterations", "loss", "ridge")?;
    writeln!(out, "{:>4}  {:>14.8e}", 0, model.loss(&model.start()))?;
    let fit = fit(executor, &model, &options.method(), options.max_steps(), |step| {
        let Step { number, loss, ridge, solves, iterations } = step;
        writeln!(out, "{number:>4}  {loss:>14.8e}  {ridge:>7.0e}  {solves:>6}  {iterations:>10}")
    })?;
    let (steps, error) = (fit.steps.len(), model.rms_error(&fit.parameters));
    writeln!(out, "\nconverged at step {steps}: rms error {error:.5}, with noise of {NOISE}")?;
    writeln!(out, "{}", fit.report)?;
    writeln!(out, "ran on {}", fit.placement)?;
    Ok(write_traffic(out, &fit)?)
}

fn write_traffic(out: &mut dyn Write, fit: &Fit) -> std::io::Result<()> {
    let solves: usize = fit.steps.iter().map(|step| step.solves).sum();
    let (moved, each) = if fit.first_upload > 0 {
        write!(out, "uploaded")?;
        (fit.bytes_uploaded, fit.first_upload)
    } else {
        write!(out, "uploaded nothing; by the report, a GPU would take")?;
        (fit.steps.len() * fit.report.total_bytes, fit.report.total_bytes)
    };
    let again = solves * each;
    writeln!(out, " {moved} bytes, against {again} with an upload for each of the {solves} solves")
}
