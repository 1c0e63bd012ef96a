//! What `irls` prints.

use crate::{dataset, fit};
use gramlin_examples::irls::{self, Family, Model, report};
use gramlin_examples::run_program;
use gramlin_linalg_gpu::Executor;
use std::process::ExitCode;

const TABLE: &str = "y,\"x \"\"1\"\"\"|0,0|2,0|4,0|5,1|7,1";

#[test]
fn the_text_has_each_step_and_ten_digits() {
    let (data, model, mut out) = (dataset(TABLE), Model::new(Family::Poisson, 0.0), Vec::new());
    let fit = irls::fit(&Executor::cpu(), &data, &model, |step| report::write_step(&mut out, step));
    let fit = fit.unwrap();
    assert_eq!(String::from_utf8_lossy(&out).trim().lines().count(), 1 + fit.steps.len());
    report::write_summary(&mut out, &data, &fit).unwrap();
    let text = String::from_utf8(out).unwrap();
    for expected in ["1.098612289", "0.6931471806", "0.4082482905", "ran on CPU: ", "moved 0 bytes"]
    {
        assert!(text.contains(expected), "{text} lacks {expected}");
    }
}

#[test]
fn the_json_is_one_document() {
    let (data, model, mut out) = (dataset(TABLE), Model::new(Family::Poisson, 0.0), Vec::new());
    let fit = fit(&gramlin_testkit::device(), &data, model.clone()).unwrap();
    report::write_json(&mut out, &data, &model, &fit).unwrap();
    let json: serde_json::Value = serde_json::from_slice(&out).unwrap();
    assert_eq!(json["terms"][0]["name"], "x \"1\"");
    assert_eq!(json["terms"][1]["name"], "(intercept)");
    assert!((json["terms"][1]["coefficient"].as_f64().unwrap() - 2.0_f64.ln()).abs() < 1e-14);
    assert_eq!(json["steps"].as_array().unwrap().len(), fit.steps.len());
    assert_eq!(json["device"], "gpu");
    assert_eq!(json["bytes_to_device"], fit.stats.bytes_to_device);
}

#[test]
fn rows_that_are_left_out_are_counted_in_the_text_and_the_json() {
    let (data, model) = (dataset(&format!("{TABLE}|NA,1|3,")), Model::new(Family::Poisson, 0.0));
    let (mut text, mut json) = (Vec::new(), Vec::new());
    report::write_heading(&mut text, &data, &model).unwrap();
    assert!(String::from_utf8_lossy(&text).contains("5 rows (2 left out for missing values) × 2"));
    report::write_json(
        &mut json,
        &data,
        &model,
        &fit(&Executor::cpu(), &data, model.clone()).unwrap(),
    )
    .unwrap();
    let json: serde_json::Value = serde_json::from_slice(&json).unwrap();
    assert_eq!([&json["rows"], &json["rows_left_out"]], [5, 2]);
}

#[test]
fn a_closed_pipe_ends_the_program_with_its_own_code() {
    let code = run_program(|_| {
        let closed = |_: &_| Err(std::io::ErrorKind::BrokenPipe.into());
        irls::fit(&Executor::cpu(), &dataset(TABLE), &Model::new(Family::Poisson, 0.0), closed)?;
        Ok(())
    });
    assert_eq!(code, ExitCode::from(141));
}
