//! A fixed list of models of R's data sets, each against statsmodels.

use crate::harness::Bench;
use anyhow::{Context, Result, ensure};
use faer::MatRef;
use gramlin_regression::{Design, Executor, Glm};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

const SCRIPT: &str = include_str!("../../peers/rdatasets_sweep.py");
const MODELS: &str = include_str!("../../peers/rdatasets_models.txt");
/// As a share of a standard error, or of the deviance.
const AGREEMENT: f64 = 1e-6;

pub fn sweep(bench: &Bench, python: Option<&Path>) -> Result<()> {
    let python = python.context("this suite needs --python")?;
    let mut child =
        Command::new(python).args(["-c", SCRIPT, MODELS]).stdout(Stdio::piped()).spawn()?;
    let (mut count, mut wrong) = (0, 0);
    for line in BufReader::new(child.stdout.take().context("Python has no output")?).lines() {
        let case: Value = serde_json::from_str(&line?)?;
        let outcome = compare(&case);
        (count, wrong) = (count + 1, wrong + usize::from(outcome.is_err()));
        let (model, verdict) =
            (text(&case["model"]), outcome.unwrap_or_else(|error| format!("DIFFERS: {error:#}")));
        bench.print(
            Some(json!({ "suite": "rdatasets", "model": model, "verdict": verdict })),
            &format!("{model}\n    {verdict}"),
        )?;
    }
    ensure!(child.wait()?.success(), "Python stopped early; it needs rdatasets and statsmodels");
    ensure!(wrong == 0, "{wrong} of {count} models differ");
    bench.print(None, &format!("all {count} models agree"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Null is NaN.
fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().into_iter().flatten().map(|each| each.as_f64().unwrap_or(f64::NAN)).collect()
}

fn compare(case: &Value) -> Result<String> {
    let [x, y, weights, offset] =
        ["x", "y", "weights", "offset"].map(|field| numbers(&case[field]));
    let design = Design::new(
        &Executor::auto()?,
        MatRef::from_row_major_slice(&x, y.len(), x.len() / y.len()),
    )?;
    let glm = Glm::new(text(&case["family"]).parse()?).link(text(&case["link"]).parse()?);
    let (outcome, refusal) = (
        glm.weights(&weights).offset(&offset).set_aside(true).fit(&design, &y),
        text(&case["refusal"]),
    );
    let fit = match outcome {
        Err(error) if !refusal.is_empty() && error.to_string().contains(refusal) => {
            return Ok(format!("rightly refused: {error}"));
        }
        outcome => outcome?,
    };
    ensure!(refusal.is_empty(), "it was fitted, though {refusal}");
    let [dropped, separated] =
        [fit.set_aside().dropped_columns(), fit.set_aside().separated_rows()];
    ensure!(json!(dropped) == case["dropped"], "it dropped {dropped:?}, not {}", case["dropped"]);
    ensure!(
        json!(separated) == case["separated"],
        "it set aside {separated:?}, not {}",
        case["separated"]
    );

    let [parameters, errors] = ["parameters", "errors"].map(|field| numbers(&case[field]));
    for (what, found, expected) in
        [("parameter", fit.parameters(), &parameters), ("error", &fit.standard_errors()?, &errors)]
    {
        for (j, (found, expected)) in found.iter().zip(expected).enumerate() {
            let agrees = (found - expected).abs() <= AGREEMENT * errors[j]
                || found.is_nan() && expected.is_nan();
            ensure!(agrees, "{what} {j} is {found}, not {expected}");
        }
    }
    let deviance = case["deviance"].as_f64().unwrap_or(f64::NAN);
    ensure!(
        (fit.deviance() - deviance).abs() <= AGREEMENT * (1.0 + deviance),
        "the deviance is {}, not {deviance}",
        fit.deviance()
    );
    Ok(format!(
        "agrees, with {} column(s) dropped and {} row(s) separated",
        dropped.len(),
        separated.len()
    ))
}
