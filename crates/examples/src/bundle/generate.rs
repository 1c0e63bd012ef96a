//! A seeded scene: a ring of cameras around a cloud of points.

use super::{Observation, Parameters, Scene};
use gramlin_testkit::Rng;
use std::array::from_fn;
use std::f64::consts::TAU;

/// The cameras that see each point, if there are as many.
pub const VIEWS: usize = 5;
/// The cloud is a cube of this half width, and the ring has this radius.
const CLOUD: f64 = 3.0;
const RING: f64 = 10.0;
/// Observations are off by up to this many pixels.
const NOISE: f64 = 1.0;
/// How far the starting estimate is from the truth, at most.
const CAMERA_ERRORS: [f64; 9] = [0.003, 0.003, 0.003, 0.03, 0.03, 0.03, 3.0, 0.0, 0.0];
const POINT_ERROR: f64 = 0.03;

/// Each point is seen by some of `window` neighbouring cameras. Both counts of cameras are at least 1.
pub fn generate(cameras: usize, points: usize, window: usize) -> Scene {
    let (mut rng, window) = (Rng::new(1), window.min(cameras));
    let camera = |index: usize| {
        let [a, b, c, d, e, f, g] = from_fn(|_| rng.signed());
        let angle = TAU * (index as f64 / cameras as f64 - 0.5);
        [0.2 * a, angle, 0.2 * b, c, d, e - RING, 800.0 + 50.0 * f, 0.02 * g, 0.0]
    };
    let mut parameters =
        Parameters { cameras: (0..cameras).map(camera).collect(), points: Vec::new() };
    let prepared = parameters.prepared_cameras();
    let mut observations = Vec::with_capacity(points * VIEWS.min(window));
    for point in 0..points as u32 {
        let truth = from_fn(|_| CLOUD * rng.signed());
        let (first, mut views) = (rng.bits() as usize % cameras, Vec::new());
        while views.len() < VIEWS.min(window) {
            let camera = (first + rng.bits() as usize % window) % cameras;
            if !views.contains(&camera) {
                views.push(camera);
            }
        }
        views.sort_unstable();
        observations.extend(views.into_iter().map(|camera| {
            let seen = prepared[camera].project(truth).map(|entry| entry + NOISE * rng.signed());
            Observation { camera: camera as u32, point, seen }
        }));
        parameters.points.push(truth.map(|entry| entry + POINT_ERROR * rng.signed()));
    }
    for camera in &mut parameters.cameras {
        camera
            .iter_mut()
            .zip(CAMERA_ERRORS)
            .for_each(|(entry, error)| *entry += error * rng.signed());
    }
    Scene { observations, parameters }
}
