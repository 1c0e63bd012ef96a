//! A curve as text and as JSON.

use super::curve::predictors;
use super::{Curve, Score};
use crate::Dataset;
use crate::digits::digits;
use serde_json::{Map, Value, json};
use std::io::{Result, Write};

/// A line for each λ, each score's choice, and where the fit ran.
pub fn write_text(out: &mut dyn Write, data: &Dataset, curve: &Curve) -> Result<()> {
    writeln!(out, "ridge fit of {:?}: {}\n", data.response, size(data, curve))?;
    write!(out, "{:>12}  {:>16}", "λ", "edf")?;
    curve.scores.iter().try_for_each(|score| write!(out, "  {:>17}", score.title))?;
    for (index, (&lambda, &edf)) in curve.lambdas.iter().zip(&curve.edf).enumerate() {
        write!(out, "\n{:>12}  {:>16}", short(lambda), edf.map_or("undetermined".into(), digits))?;
        for score in &curve.scores {
            write!(out, "  {:>17}", score.values[index].map_or("undefined".into(), digits))?;
        }
    }
    writeln!(out, "\n")?;
    for Score { title, best, .. } in &curve.scores {
        let Some(best) = best else {
            writeln!(out, "{title} is undefined at every λ")?;
            continue;
        };
        let (score, lambda) = (digits(best.score()), short(best.lambda()));
        let may_improve = best.is_at_edge() && best.lambda() > 0.0;
        let edge = if may_improve { ", the edge of the grid; widen --lambdas" } else { "" };
        writeln!(out, "lowest {title}: {score} at λ = {lambda}{edge}")?;
    }
    writeln!(out, "ran on {}", curve.placement)
}

/// Everything that the text holds, and the chosen model, as one document.
pub fn write_json(out: &mut dyn Write, data: &Dataset, curve: &Curve) -> Result<()> {
    let by_score = |value: &dyn Fn(&Score) -> Value| -> Map<_, _> {
        curve.scores.iter().map(|score| (score.key.to_owned(), value(score))).collect()
    };
    let point = |index: usize| {
        let mut point = by_score(&|score| json!(score.values[index]));
        point.insert("lambda".into(), curve.lambdas[index].into());
        point.insert("edf".into(), curve.edf[index].into());
        point
    };
    let best = by_score(&|score| {
        json!(score.best.map(|best| {
            json!({ "lambda": best.lambda(), "score": best.score(), "at_edge": best.is_at_edge() })
        }))
    });
    let model = curve.model.as_ref().map(|(lambda, model)| {
        let values = model.coefficients().iter().copied().chain([model.intercept()]);
        let term = |(name, value)| json!({ "name": name, "coefficient": value });
        let terms: Vec<_> = data.terms.iter().zip(values).map(term).collect();
        json!({ "lambda": lambda, "terms": terms })
    });
    let document = json!({
        "response": data.response,
        "rows": data.y.len(),
        "rows_left_out": data.left_out,
        "predictors": predictors(data).ncols(),
        "folds": curve.folds,
        "path": (0..curve.lambdas.len()).map(point).collect::<Vec<_>>(),
        "best": best,
        "model": model,
        "device": if curve.placement.is_on_gpu() { "gpu" } else { "cpu" },
        "placement": curve.placement.to_string(),
    });
    writeln!(out, "{document:#}")
}

pub(super) fn size(data: &Dataset, curve: &Curve) -> String {
    let (n, p) = predictors(data).shape();
    let (note, plural) = (data.note_on_rows(), if p == 1 { "" } else { "s" });
    match curve.folds.len() {
        0 => format!("{n} rows{note}, {p} predictor{plural}"),
        folds => format!("{n} rows{note}, {p} predictor{plural}, {folds} folds"),
    }
}

/// The fewest digits that give the number back.
pub(super) fn short(value: f64) -> String {
    let is_plain = value == 0.0 || (1e-3..1e5).contains(&value.abs());
    if is_plain { value.to_string() } else { format!("{value:e}") }
}
