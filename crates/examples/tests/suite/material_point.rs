//! `material_point`, and the build script that finds its header.

use crate::assert_fails;
use anyhow::Result;
use clap::Parser;
use gramlin_device_runtime::Executor;
use gramlin_driver_sys::Symbols;
use gramlin_examples::material_point::{
    self, Norton, Options, Response, Side, TANGENT_TOLERANCE, Tensor, tangent_error,
};
use gramlin_linalg_gpu::faer::MatRef;
use gramlin_simulator::{Card, Library, Simulator};
use gramlin_testkit::{assert_close, assert_close_vector, column, expect, on_simulator, real_gpu};

fn cpu() -> Side {
    Side::choose("cpu", Executor::builder()).unwrap()
}

/// The example calls cust itself, so a simulator must serve this thread as well as the executor.
fn on_device(work: impl FnOnce(&Side)) {
    if real_gpu().is_ok() {
        return work(&Side::choose("gpu", Executor::builder()).unwrap());
    }
    let simulator = Simulator::new(Card::t4());
    let side = Side::choose("gpu", on_simulator(&simulator)).unwrap();
    Symbols::new(simulator.clone()).select(|| work(&side));
    assert_eq!(simulator.violations(), [""; 0]);
    assert!(simulator.launched().contains(&"material_point".to_owned()));
}

fn on_both_sides(work: impl Fn(&Side)) {
    work(&cpu());
    on_device(work);
}

fn options(line: &str) -> Result<Options> {
    Ok(Options::try_parse_from(["material_point"].into_iter().chain(line.split(' ')))?)
}

fn problem(line: &str) -> (Norton, Vec<Tensor>) {
    let options = options(line).unwrap();
    (options.law(), options.strains().unwrap())
}

fn run(side: &Side, line: &str) -> Result<String> {
    let mut out = Vec::new();
    material_point::run(&mut out, side, &options(line)?)?;
    Ok(String::from_utf8(out)?)
}

#[track_caller]
fn assert_same_response(found: &Response, expected: &Response) {
    // A tensor's components mix when the axes turn, so they share one scale.
    let size = column(&expected.stress).norm_max();
    assert_close_vector(&found.stress, &expect::scaled_vector(&expected.stress, |_| size), 1e-11);
    let [found, expected] =
        [found, expected].map(|response| MatRef::from_column_major_array(&response.tangent));
    assert_close(found, expect::covariance(expected), 1e-10);
}

#[test]
fn a_build_script_finds_the_header() {
    let header = include_str!(concat!(env!("COOPERATIVE_LU_INCLUDE"), "/cooperative_lu.cuh"));
    assert!(header.contains("substitute_canonical"));
}

#[test]
fn the_device_agrees_with_the_cpu() {
    on_device(|device| {
        for line in ["--points 150", "--points 33 --exponent 12 --strain 3e-3"] {
            let (law, strains) = problem(line);
            let [found, expected] = [device, &cpu()].map(|s| s.integrate(&law, &strains).unwrap());
            assert_eq!(found.len(), strains.len());
            for (found, expected) in found.iter().zip(&expected) {
                assert_same_response(found, expected);
                assert!(found.iterations.abs_diff(expected.iterations) <= 1);
            }
        }
    });
}

#[test]
fn linear_creep_relaxes_a_shear_as_maxwells_model_does() {
    let law = Norton::steel(1, 2.0, 10);
    let relaxed = 2.0 * law.mu / (1.0 + 3.0 * law.mu * law.creep_at_drag_stress / law.drag_stress);
    on_both_sides(|side| {
        let response = side.integrate(&law, &[[0.0, 0.0, 0.0, 1e-3, 0.0, 0.0]]).unwrap()[0];
        assert_close_vector(&response.stress, &[0.0, 0.0, 0.0, relaxed * 1e-3, 0.0, 0.0], 1e-13);
        assert_close_vector(&response.tangent[4], &[0.0, 0.0, 0.0, 0.0, relaxed, 0.0], 1e-13);
    });
}

#[test]
fn a_point_at_rest_is_elastic() {
    let law = Norton::steel(5, 1.0, 10);
    on_both_sides(|side| {
        let response = side.integrate(&law, &[[0.0; 6]]).unwrap()[0];
        assert_eq!((response.stress, response.iterations), ([0.0; 6], 1));
        let column = [law.lambda + 2.0 * law.mu, law.lambda, law.lambda, 0.0, 0.0, 0.0];
        assert_close_vector(&response.tangent[0], &column, 1e-15);
    });
}

#[test]
fn the_tangent_matches_finite_differences_and_the_elastic_one_does_not() {
    on_both_sides(|side| {
        for exponent in [1, 5, 12] {
            let (law, strains) = problem(&format!("--points 4 --exponent {exponent}"));
            let elastic = side.integrate(&Norton::steel(5, 1.0, 1), &[[0.0; 6]]).unwrap()[0];
            for (&strain, response) in strains.iter().zip(side.integrate(&law, &strains).unwrap()) {
                let error = |response| tangent_error(side, &law, strain, response).unwrap();
                assert!(error(&response) < TANGENT_TOLERANCE, "{}", error(&response));
                assert!(error(&elastic) > 1e-2, "{}", error(&elastic));
            }
        }
    });
}

#[test]
fn a_failed_point_is_nan_and_spares_its_neighbours() {
    let (law, good) = problem("--points 5");
    let mut strains = good.clone();
    (strains[1][2], strains[3][4]) = (f64::NAN, 1e200);
    on_both_sides(|side| {
        let [found, expected] = [&strains, &good].map(|s| side.integrate(&law, s).unwrap());
        for (point, (found, expected)) in found.iter().zip(&expected).enumerate() {
            assert_eq!(found.failed(), point % 2 == 1);
            if found.failed() {
                assert!(found.tangent.as_flattened().iter().all(|entry| entry.is_nan()));
            } else {
                assert_eq!((found.stress, found.tangent), (expected.stress, expected.tangent));
            }
        }
    });
}

#[test]
fn the_report_says_where_it_ran_and_how_it_went() {
    on_both_sides(|side| {
        let report = run(side, "--points 40").unwrap();
        let place = format!("ran on {side}");
        for expected in ["40 points", &place, "Newton iterations: ", "failures: 0", "at 8 points"] {
            assert!(report.contains(expected), "{report:?} lacks {expected:?}");
        }
        let failure = "40 of 40 points failed, first point 0 at iteration 1";
        assert_fails(run(side, "--points 40 --max-iterations 1"), failure);
    });
}

#[test]
fn only_a_demanded_gpu_must_exist() {
    let bare = Simulator::builder().without(Library::Driver).build();
    let choose = |setting| Side::choose(setting, on_simulator(&bare));
    assert!(choose("").unwrap().to_string().starts_with("CPU: no CUDA driver"));
    assert_eq!(choose("CPU").unwrap().to_string(), "CPU: GRAMLIN_DEVICE=cpu");
    assert_fails(choose("gpu"), "no CUDA driver");
    assert_fails(choose("tpu"), "GRAMLIN_DEVICE: invalid device: \"tpu\"; use auto, cpu");
}

#[test]
fn bad_options_are_explained() {
    for (line, expected) in [
        ("--points 0", "--points"),
        ("--points -3", "--points"),
        ("--points 4294967295", "more memory than is available"),
        ("--strain 0", "finite and above 0"),
        ("--strain NaN", "finite and above 0"),
        ("--time-step -1", "finite and above 0"),
        ("--exponent 31", "1..=30"),
        ("--max-iterations 0", "1..=1000"),
    ] {
        assert_fails(run(&cpu(), line), expected);
    }
}
