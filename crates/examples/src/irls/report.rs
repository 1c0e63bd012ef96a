//! A fit as text and as JSON.

use super::{Fit, Model, Step};
use crate::Dataset;
use crate::digits::digits;
use serde_json::json;
use std::io::{Result, Write};

/// What is about to be fitted.
pub fn write_heading(out: &mut dyn Write, data: &Dataset, model: Model) -> Result<()> {
    let (n, p, Model { family, ridge, .. }) = (data.y.len(), data.columns(), model);
    writeln!(
        out,
        "{family} fit of {:?}: {n} rows{} × {p} columns with the intercept, ridge {ridge:?}",
        data.response,
        data.note_on_rows()
    )
}

/// One line of the table of steps, under its titles if it is the first.
pub fn write_step(out: &mut dyn Write, step: &Step) -> Result<()> {
    let Step { number, change, halvings, .. } = *step;
    if number == 1 {
        writeln!(out, "\nstep  {:>18}  {:>8}  halvings  {:>9}", "deviance", "change", "ms")?;
    }
    let (deviance, milliseconds) = (digits(step.deviance), step.time.as_secs_f64() * 1e3);
    writeln!(out, "{number:>4}  {deviance:>18}  {change:>8.1e}  {halvings:>8}  {milliseconds:>9.1}")
}

/// The coefficients, where the fit ran, and the bytes that it moved.
pub fn write_summary(out: &mut dyn Write, data: &Dataset, fit: &Fit) -> Result<()> {
    let width = fit.terms.iter().map(|name| name.chars().count()).max().unwrap_or(0).min(40);
    writeln!(out, "\n{:width$}  {:>18}  {:>18}", "term", "coefficient", "standard error")?;
    for (name, coefficient, error) in terms(fit) {
        writeln!(out, "{name:width$}  {:>18}  {:>18}", digits(coefficient), digits(error))?;
    }
    let (steps, deviance, dispersion) =
        (fit.steps.len(), digits(fit.deviance), digits(fit.dispersion));
    writeln!(out, "\nconverged at step {steps}: deviance {deviance}, dispersion {dispersion}")?;
    if let Some(warning) = &fit.warning {
        writeln!(out, "warning: {warning}")?;
    }
    writeln!(out, "ran on {}", fit.placement)?;
    if fit.stats.fallbacks > 0 {
        writeln!(
            out,
            "the CPU answered {} operation(s) that failed on the GPU",
            fit.stats.fallbacks
        )?;
    }
    let (sent, received) = (fit.stats.bytes_to_device, fit.stats.bytes_to_host);
    let x_bytes = size_of_val(&data.rows[..])
        + data.factors.iter().map(|factor| size_of_val(&factor.codes[..])).sum::<usize>();
    writeln!(out, "moved {sent} bytes to the device and {received} back; X is {x_bytes} bytes")
}

/// Everything that the text holds, as one document.
pub fn write_json(out: &mut dyn Write, data: &Dataset, model: Model, fit: &Fit) -> Result<()> {
    let term = |(name, coefficient, error)| json!({ "name": name, "coefficient": coefficient, "standard_error": error });
    let step = |step: &Step| {
        json!({
            "step": step.number,
            "deviance": step.deviance,
            "change": step.change,
            "halvings": step.halvings,
            "seconds": step.time.as_secs_f64(),
        })
    };
    let document = json!({
        "family": model.family.to_string(),
        "ridge": model.ridge,
        "response": data.response,
        "rows": data.y.len(),
        "rows_left_out": data.left_out,
        "columns": fit.terms.len(),
        "terms": terms(fit).map(term).collect::<Vec<_>>(),
        "deviance": fit.deviance,
        "dispersion": fit.dispersion,
        "steps": fit.steps.iter().map(step).collect::<Vec<_>>(),
        "warning": fit.warning,
        "device": if fit.placement.is_on_gpu() { "gpu" } else { "cpu" },
        "placement": fit.placement.to_string(),
        "bytes_to_device": fit.stats.bytes_to_device,
        "bytes_to_host": fit.stats.bytes_to_host,
        "fallbacks": fit.stats.fallbacks,
    });
    writeln!(out, "{document:#}")
}

fn terms<'a>(fit: &'a Fit) -> impl Iterator<Item = (&'a str, f64, f64)> {
    let term =
        |(j, name): (usize, &'a String)| (&**name, fit.coefficients[j], fit.standard_errors[j]);
    fit.terms.iter().enumerate().map(term)
}
