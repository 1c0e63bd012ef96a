//! A fit as text and as JSON.

use super::{Errors, Family, Fit, Model, Step};
use crate::Dataset;
use crate::digits::digits;
use serde_json::json;
use std::io::{Result, Write};

/// What is about to be fitted.
pub fn write_heading(out: &mut dyn Write, data: &Dataset, model: &Model) -> Result<()> {
    let (n, p, Model { family, ridge, lasso, .. }) = (data.y.len(), data.columns(), model);
    let lasso = if *lasso > 0.0 { format!(", lasso {lasso:?}") } else { String::new() };
    let errors = if model.errors == Errors::ModelBased {
        String::new()
    } else {
        format!(", {} errors", name_of(model.errors))
    };
    writeln!(
        out,
        "{family} fit of {:?}: {n} rows{} × {p} columns with the intercept, ridge {ridge:?}{lasso}{errors}",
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
    writeln!(
        out,
        "\n{:width$}  {:>18}  {:>18}  {:>9}",
        "term", "coefficient", "standard error", "p"
    )?;
    let or_na = |value: f64| if value.is_nan() { "NA".to_owned() } else { digits(value) };
    for (name, [coefficient, error, p]) in terms(fit) {
        let p = if p.is_nan() { or_na(p) } else { format!("{p:.2e}") };
        writeln!(out, "{name:width$}  {:>18}  {:>18}  {p:>9}", or_na(coefficient), or_na(error))?;
    }
    let known = |figures: &[(&str, f64)]| {
        Vec::from_iter(
            figures
                .iter()
                .filter(|figure| !figure.1.is_nan())
                .map(|&(name, value)| format!("{name} {}", digits(value))),
        )
        .join(", ")
    };
    let at = fit.steps.last().map(|step| format!(" at step {}", step.number)).unwrap_or_default();
    let figures =
        known(&[("deviance", fit.deviance), ("dispersion", fit.dispersion), ("size", size(fit))]);
    writeln!(out, "\nconverged{at}: {figures}, {} link", fit.link)?;
    let [null, likelihood, aic, bic] = fit.comparisons;
    let comparisons = known(&[
        ("null deviance", null),
        ("log-likelihood", likelihood),
        ("AIC", aic),
        ("BIC", bic),
    ]);
    if !comparisons.is_empty() {
        let scope = if fit.set_aside.separated_rows().is_empty() {
            ""
        } else {
            ", all without the separated rows"
        };
        writeln!(out, "{comparisons}{scope}")?;
    }
    write_set_aside(out, fit)?;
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

fn write_set_aside(out: &mut dyn Write, fit: &Fit) -> Result<()> {
    const SHOWN: usize = 10;
    let mut write = |what: &str, places: &[usize], name: &dyn Fn(usize) -> String| {
        let names = Vec::from_iter(places.iter().take(SHOWN).map(|&place| name(place))).join(", ");
        let more = if places.len() > SHOWN { ", …" } else { "" };
        if places.is_empty() {
            Ok(())
        } else {
            writeln!(out, "{} {what}: {names}{more}", places.len())
        }
    };
    let term = &|j: usize| fit.terms[j].clone();
    write("aliased column(s) dropped", fit.set_aside.dropped_columns(), term)?;
    write(
        "separated row(s) set aside, counting the rows used from 1",
        fit.set_aside.separated_rows(),
        &|row| (row + 1).to_string(),
    )?;
    write("term(s) with no estimate without those rows", fit.set_aside.runaway_parameters(), term)
}

fn size(fit: &Fit) -> f64 {
    if let Family::NegativeBinomial(Some(size)) = fit.family { size } else { f64::NAN }
}

fn name_of(errors: Errors) -> &'static str {
    match errors {
        Errors::ModelBased => "model-based",
        Errors::Robust => "HC1",
        Errors::Clustered => "clustered",
    }
}

/// Everything that the text holds, as one document. A figure that is not finite is null.
pub fn write_json(out: &mut dyn Write, data: &Dataset, model: &Model, fit: &Fit) -> Result<()> {
    let term = |(name, [coefficient, error, p]): (&str, [f64; 3])| json!({ "name": name, "coefficient": coefficient, "standard_error": error, "p_value": p });
    let [null_deviance, log_likelihood, aic, bic] = fit.comparisons;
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
        "link": fit.link,
        "size": size(fit),
        "ridge": model.ridge,
        "lasso": model.lasso,
        "errors": (model.lasso == 0.0).then(|| name_of(model.errors)),
        "response": data.response,
        "rows": data.y.len(),
        "rows_left_out": data.left_out,
        "columns": fit.terms.len(),
        "terms": terms(fit).map(term).collect::<Vec<_>>(),
        "deviance": fit.deviance,
        "dispersion": fit.dispersion,
        "null_deviance": null_deviance,
        "log_likelihood": log_likelihood,
        "aic": aic,
        "bic": bic,
        "dropped": Vec::from_iter(fit.set_aside.dropped_columns().iter().map(|&j| &fit.terms[j])),
        "separated_rows": Vec::from_iter(fit.set_aside.separated_rows().iter().map(|row| row + 1)),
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

fn terms(fit: &Fit) -> impl Iterator<Item = (&str, [f64; 3])> {
    (0..fit.terms.len())
        .map(|j| (&*fit.terms[j], [fit.coefficients[j], fit.standard_errors[j], fit.p_values[j]]))
}
