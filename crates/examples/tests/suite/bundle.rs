//! The bundle adjustment example.

use crate::assert_fails;
use anyhow::Result;
use clap::Parser;
use gramlin_arrow_schur::{Executor, Method, Pcg};
use gramlin_examples::bundle::{self, Camera, Eliminated, Options, Scene, adjust, bal, generate};
use gramlin_testkit::{assert_close_vector, device, expect};
use std::array::from_fn;

/// One camera at the origin that sees two points, the second one pixel from where it should.
const SMALL: &str = "1 2 2|0 0 1.0 0|0 1 0 3|0 0 0 0 0 0 2 0 0|1|0|-2|0|1|-1|";

fn read(text: &str) -> Result<Scene> {
    bal::read(text.replace('|', "\n").as_bytes())
}

/// Standard output, and the log.
fn output(arguments: &[&str]) -> Result<[String; 2]> {
    let options = Options::try_parse_from([&["bundle_adjust"], arguments].concat())?;
    let (mut out, mut log) = (Vec::new(), Vec::new());
    bundle::run(&mut out, &mut log, &Executor::cpu(), &options)?;
    Ok([String::from_utf8(out)?, String::from_utf8(log)?])
}

#[test]
fn the_jacobians_match_central_differences() {
    const STEP: f64 = 1e-5;
    for turn in [0.0, 3e-5, 0.7, 2.0] {
        let values = [turn, -turn, 0.5 * turn, 0.1, 0.2, -5.0, 2.0, 0.3, -0.2, 0.5, -0.7, 0.4];
        let parts =
            |values: [f64; 12]| (Camera::new(&from_fn(|j| values[j])), from_fn(|j| values[9 + j]));
        let (mut by_camera, mut by_point, (camera, point)) = ([0.0; 18], [0.0; 6], parts(values));
        assert_eq!(camera.linearize(point, &mut by_camera, &mut by_point), camera.project(point));
        for i in 0..2 {
            let moved = |j: usize, by: f64| {
                let (camera, point) = parts(from_fn(|at| values[at] + by * f64::from(at == j)));
                camera.project(point)[i]
            };
            let slopes: [f64; 12] = from_fn(|j| (moved(j, STEP) - moved(j, -STEP)) / (2.0 * STEP));
            // The third derivatives are about 1, so a difference is off by about STEP².
            let found = [&by_camera[9 * i..][..9], &by_point[3 * i..][..3]].concat();
            assert_close_vector(
                &found,
                &expect::scaled_vector(&slopes, |_| 1.0),
                10.0 * STEP * STEP,
            );
        }
    }
}

#[test]
fn each_method_and_elimination_reaches_the_noise() {
    let pcg = Method::Pcg(Pcg::new().tolerance(0.01));
    let routes = [Eliminated::Points, Eliminated::Cameras]
        .map(|rows| [(rows, &Method::Direct), (rows, &pcg)]);
    let costs = routes.concat().into_iter().map(|route| {
        let fit =
            adjust(&Executor::cpu(), &mut generate(6, 80, 6), route, 200, |_| Ok(())).unwrap();
        assert!(fit.has_converged);
        fit.final_cost
    });
    let costs: Vec<_> = costs.collect();
    // 800 residuals of variance 1/3, less 287 parameters, leave 85.5 ± 4.
    assert!((70.0..100.0).contains(&costs[0]), "{costs:?}");
    assert_close_vector(&costs, &[costs[0]; 4], 1e-4);
}

#[test]
fn a_scene_in_map_coordinates_reaches_the_same_cost_and_stays_there() {
    let [near, far] = [0.0, -4e6].map(|north| {
        let mut scene = generate(6, 60, 6);
        scene.parameters.move_origin([0.1 * north, north, 0.0]);
        adjust(
            &Executor::cpu(),
            &mut scene,
            (Eliminated::Points, &Method::Direct),
            200,
            |_| Ok(()),
        )
        .unwrap();
        assert!((scene.parameters.points[0][1] + north).abs() < 100.0);
        scene.parameters.cost(&scene.observations)
    });
    assert_close_vector(&[far], &[near], 1e-4);
}

#[test]
fn the_device_takes_the_steps_of_the_cpu() {
    let [on_cpu, on_gpu] = [Executor::cpu(), device()].map(|executor| {
        let route = (Eliminated::Points, &Method::Direct);
        adjust(&executor, &mut generate(3, 20, 3), route, 2, |_| Ok(())).unwrap()
    });
    assert!(on_gpu.placement.is_on_gpu() && on_gpu.final_cost < 0.1 * on_gpu.initial_cost);
    assert_close_vector(&[on_gpu.final_cost], &[on_cpu.final_cost], 1e-8);
}

#[test]
fn the_cheaper_unknowns_are_eliminated() {
    assert_eq!(Eliminated::cheaper(&generate(20, 1000, 20)), Eliminated::Points);
    assert_eq!(Eliminated::cheaper(&generate(300, 30, 300)), Eliminated::Cameras);
}

#[test]
fn a_file_is_read_however_its_lines_end() {
    let scene = read(SMALL).unwrap();
    assert_eq!(scene.parameters.cost(&scene.observations), 0.5);
    for other in
        [SMALL.replace('|', "\r\n"), SMALL.replace('|', "\r"), format!("\u{feff}|{SMALL}|")]
    {
        assert_eq!(read(&other.replace(' ', " \t")).unwrap(), scene);
    }
    let (seeded, mut text) = (generate(3, 5, 3), Vec::new());
    bal::write(&mut text, &seeded).unwrap();
    assert_eq!(bal::read(&text[..]).unwrap(), seeded);
}

#[test]
fn a_bad_file_is_an_error_with_its_line() {
    let huge = usize::MAX;
    for (text, expected) in [
        (String::new(), "line 1: the file is empty"),
        ("1 2".to_owned(), "line 1: expected the numbers of cameras"),
        ("1 -2 2".to_owned(), "line 1: \"-2\" is not a count"),
        (format!("{huge} {huge} {huge}|0 0 1 1"), "line 2: the file ends after 1 of its"),
        (format!("{huge} {huge} 1|0 0 1 1|5"), "line 3: the file ends after 1 of the"),
        (SMALL.replace("1 2 2|", "1 2 3|"), "line 4, observation 3 of 3: expected a camera"),
        (SMALL.replace("1 2 2|", "1 2 1|"), "line 3: another observation"),
        (SMALL.replace("1 2 2|", "1 3 2|"), "line 10: the file ends after 15 of the 18 values"),
        (
            SMALL.replace("0 1 0 3", "1 1 0 3").replace('|', "\r\n"),
            "line 3, observation 2 of 2: camera 1, but",
        ),
        (SMALL.replace("0 1 0 3", "0 2 0 3"), "line 3, observation 2 of 2: point 2, but"),
        (SMALL.replace("-2", "nan"), "line 7: \"nan\" is not a finite number"),
        (format!("{SMALL}7"), "line 11: more than the 15 values"),
    ] {
        assert_fails(read(&text), expected);
    }
    let mut flat = read(&SMALL.replace("-2", "0")).unwrap();
    let route = (Eliminated::Points, &Method::Direct);
    assert_fails(
        adjust(&Executor::cpu(), &mut flat, route, 1, |_| Ok(())),
        "point 0 has no finite image",
    );
}

#[test]
fn the_program_reports_and_writes_its_result() {
    let path = |end: &str| {
        std::env::temp_dir().join(format!("gramlin-bundle-{}.{end}", std::process::id()))
    };
    let [ply, saved] = ["ply", "txt"].map(|end| path(end).display().to_string());
    let seeded = ["--cameras", "6", "--points", "40", "--json", "--ply", &ply, "--bal", &saved];
    let [out, log] = output(&seeded).unwrap();
    let report: serde_json::Value = serde_json::from_str(&out).unwrap();
    let number = |key: &str| report[key].as_f64().unwrap();
    assert!(number("final_cost") < number("initial_cost") && number("linear_seconds") > 0.0);
    assert_eq!(log.lines().count(), 4 + number("solves") as usize);

    let cloud = std::fs::read_to_string(&ply).unwrap();
    let (header, vertices) = cloud.split_once("end_header\n").unwrap();
    assert!(header.contains("element vertex 46") && vertices.lines().count() == 46);
    let [text, _] = output(&[&saved, "--max-solves", "0"]).unwrap();
    assert!(
        text.contains(&format!("stopped at solve 0: cost {:.8e}", number("final_cost"))),
        "{text}"
    );
    [ply, saved].iter().for_each(|file| std::fs::remove_file(file).unwrap());

    assert_fails(output(&["missing.txt"]), "missing.txt");
    assert_fails(output(&["file.txt", "--points", "5"]), "cannot be used with");
    assert_fails(output(&["--cameras", "0"]), "not in 1..");
}

#[test]
#[ignore = "needs GRAMLIN_REFERENCE_DATA"]
fn reference_data_video_tracks_reach_the_costs_of_ceres() {
    let folder = std::env::var("GRAMLIN_REFERENCE_DATA").expect("GRAMLIN_REFERENCE_DATA is set");
    for (name, costs) in [("tracks-1", [4607.59436, 3241.00]), ("tracks-3", [297.994534, 222.3425])]
    {
        for method in ["direct", "pcg"] {
            let [out, _] =
                output(&[&format!("{folder}/bal/{name}.txt"), "--json", "--method", method])
                    .unwrap();
            let report: serde_json::Value = serde_json::from_str(&out).unwrap();
            let found = ["initial_cost", "final_cost"].map(|key| report[key].as_f64().unwrap());
            assert_close_vector(&found, &costs, 1e-4);
        }
    }
}

#[test]
fn a_camera_knows_where_it_stands() {
    let quarter_turn =
        Camera::new(&[0.0, 0.0, std::f64::consts::FRAC_PI_2, 1.0, 0.0, 3.0, 1.0, 0.0, 0.0]);
    assert_close_vector(
        &quarter_turn.centre(),
        &expect::scaled_vector(&[0.0, 1.0, -3.0], |_| 1.0),
        1e-15,
    );
}
