//! The `sae` example.

use crate::assert_fails;
use anyhow::Result;
use clap::Parser;
use gramlin_arrow_schur::{ArrowSystem, Executor, Method, Ridges};
use gramlin_examples::sae::{self, Fit, Model, Options, Parameters, linearize};
use gramlin_testkit::{device, executors};

const SMALL: &str = "--rows 40 --channels 5 --atoms 3 --basis 2 --rank 2";
const LANES: [&str; 2] = ["sparse", "framed"];

fn options(line: &str) -> Result<Options> {
    Ok(Options::try_parse_from(["sae"].into_iter().chain(line.split(' ')))?)
}

fn fit(executor: &Executor, line: &str) -> (Model, Fit) {
    let options = options(line).unwrap();
    let model = options.model().unwrap();
    let fit = sae::fit(executor, &model, &options.method(), options.max_steps(), |_| Ok(()));
    (model, fit.unwrap())
}

fn output(executor: &Executor, line: &str) -> Result<String> {
    let mut out = Vec::new();
    sae::run(&mut out, executor, &options(line)?)?;
    Ok(String::from_utf8(out)?)
}

#[test]
fn every_lane_and_method_fits_down_to_the_noise() {
    for lane in LANES {
        let losses = ["block-jacobi", "scalar-jacobi", "direct"].map(|method| {
            let line = format!("--rows 400 --channels 8 --atoms 4 --lane {lane} --method {method}");
            let (model, fit) = fit(&Executor::cpu(), &line);
            assert!(fit.steps.is_sorted_by(|a, b| a.loss >= b.loss), "{line}");
            // The angles absorb the noise in two of the eight channels.
            let error = model.rms_error(&fit.parameters);
            assert!((0.008..0.010).contains(&error), "{line}: {error}");
            model.loss(&fit.parameters)
        });
        assert!(losses.iter().all(|loss| (loss / losses[2] - 1.0).abs() < 1e-3), "{losses:?}");
    }
}

#[test]
fn a_heavily_damped_step_follows_the_gradient_of_the_loss() {
    const RIDGE: f64 = 1e10;
    const STEP: f64 = 1e-5;
    for lane in LANES {
        let model = options(&format!("{SMALL} --lane {lane}")).unwrap().model().unwrap();
        let mut at = model.start();
        let wave = |(index, entry): (usize, &mut f64)| *entry += (index as f64).sin();
        at.t.iter_mut().chain(&mut at.beta).enumerate().for_each(wave);
        let system = ArrowSystem::new(&Executor::cpu(), &linearize(&model, &at).unwrap()).unwrap();
        let solved = system.solve(Ridges::new(RIDGE, RIDGE), &Method::Direct).unwrap();
        let solved = solved.into_solution().unwrap();
        for (index, change) in solved.t().iter().chain(solved.beta()).enumerate() {
            let loss = |shift: f64| {
                let Parameters { mut t, mut beta } = at.clone();
                *t.iter_mut().chain(&mut beta).nth(index).unwrap() += shift;
                model.loss(&Parameters { t, beta })
            };
            let slope = (loss(STEP) - loss(-STEP)) / (2.0 * STEP);
            assert!((slope + RIDGE * change).abs() < 1e-6, "{lane}, {index}: {slope} and {change}");
        }
    }
}

#[test]
fn the_device_takes_the_same_steps_and_uploads_once_for_each() {
    for (lane, method) in LANES.into_iter().zip(["block-jacobi", "direct"]) {
        let line = format!("{SMALL} --lane {lane} --method {method}");
        let [on_cpu, on_gpu] = executors().map(|executor| fit(&executor, &line).1);
        assert!(on_gpu.placement.is_on_gpu() && on_cpu.bytes_uploaded == 0);
        assert_eq!(on_gpu.steps.len(), on_cpu.steps.len());
        let [a, b] = [&on_cpu, &on_gpu].map(|fit| fit.steps.last().unwrap().loss);
        assert!((a / b - 1.0).abs() < 1e-6, "{a} and {b}");
        assert!(on_gpu.first_upload < on_gpu.bytes_uploaded);
        assert!(on_gpu.bytes_uploaded <= on_gpu.steps.len() * on_gpu.first_upload);
    }
}

#[test]
fn the_output_has_the_report_and_the_bytes() {
    let line = format!("{SMALL} --lane framed --method direct");
    let Fit { steps, report, .. } = fit(&Executor::cpu(), &line).1;
    let text = output(&Executor::cpu(), &line).unwrap();
    let (solves, once) = (3 * steps.len(), steps.len() * report.total_bytes);
    let traffic =
        format!("{once} bytes, against {} with an upload for each of the {solves}", 3 * once);
    for expected in [&report.to_string(), "uploaded nothing", &traffic] {
        assert!(text.contains(expected), "{text} lacks {expected}");
    }
    assert!(!output(&device(), &line).unwrap().contains("nothing"));
}

#[test]
fn the_smallest_sizes_work() {
    for lane in LANES {
        let line =
            format!("--rows 1 --channels 1 --atoms 1 --basis 1 --rank 1 --active 1 --lane {lane}");
        assert!(output(&Executor::cpu(), &line).unwrap().contains("converged"));
    }
}

#[test]
fn bad_options_are_explained() {
    for (line, expected) in [
        ("--rows 0", "not in 1.."),
        ("--lane dense", "sparse, framed"),
        ("--active 13", "only 12 atom(s)"),
        ("--rank 17", "only 16 channel(s)"),
        ("--rows 4000000000 --channels 4096", "more memory than is available"),
        ("--atoms 4000000000", "more memory than is available"),
        ("--rows 50 --max-steps 1", "raise --max-steps"),
    ] {
        assert_fails(output(&Executor::cpu(), line), expected);
    }
}
