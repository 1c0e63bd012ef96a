//! Cameras, points, and where the cameras saw the points.

use super::Camera;
use rayon::prelude::*;

/// The cost is summed in runs of this many observations, so that it does not depend on the threads.
const RUN: usize = 4096;

/// A point's place in a camera's image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observation {
    /// The camera's index.
    pub camera: u32,
    /// The point's index.
    pub point: u32,
    /// In pixels from the image's centre.
    pub seen: [f64; 2],
}

/// The unknowns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters {
    /// Each as [`Camera::new`] takes it.
    pub cameras: Vec<[f64; 9]>,
    /// In the world's frame.
    pub points: Vec<[f64; 3]>,
}

/// A problem, with its current estimate.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scene {
    /// Their indices are in range.
    pub observations: Vec<Observation>,
    /// The estimate.
    pub parameters: Parameters,
}

impl Parameters {
    /// The cameras, ready to project.
    pub fn prepared_cameras(&self) -> Vec<Camera> {
        self.cameras.iter().map(Camera::new).collect()
    }

    /// Half the sum of the squared residuals.
    pub fn cost(&self, observations: &[Observation]) -> f64 {
        let cameras = self.prepared_cameras();
        let square = |&Observation { camera, point, seen }: &Observation| {
            let [x, y] = cameras[camera as usize].project(self.points[point as usize]);
            (x - seen[0]).powi(2) + (y - seen[1]).powi(2)
        };
        let sums: Vec<f64> =
            observations.par_chunks(RUN).map(|run| run.iter().map(square).sum()).collect();
        sums.iter().fold(0.0, |total, sum| total + sum) / 2.0
    }

    /// The points' median, if the origin is far outside them, as in map coordinates.
    pub(super) fn far_centre(&self) -> Option<[f64; 3]> {
        let median = |mut values: Vec<f64>| {
            let middle = values.len() / 2;
            *values.select_nth_unstable_by(middle, f64::total_cmp).1
        };
        self.points.first()?;
        let centre = [0, 1, 2].map(|j| median(self.points.iter().map(|point| point[j]).collect()));
        let distance = |point: &[f64; 3]| (0..3).map(|j| (point[j] - centre[j]).abs()).sum::<f64>();
        (distance(&[0.0; 3]) > 30.0 * median(self.points.iter().map(distance).collect()))
            .then_some(centre)
    }

    /// Moves the world's origin to `origin`, which changes no image.
    pub fn move_origin(&mut self, origin: [f64; 3]) {
        for camera in &mut self.cameras {
            let translation = Camera::new(camera).translation_from(origin);
            camera[3..6].copy_from_slice(&translation);
        }
        self.points.iter_mut().for_each(|point| *point = [0, 1, 2].map(|j| point[j] - origin[j]));
    }

    /// These, plus a step for each kind.
    pub fn moved(&self, cameras: &[f64], points: &[f64]) -> Self {
        let mut moved = self.clone();
        let entries = moved.cameras.iter_mut().flatten().chain(moved.points.iter_mut().flatten());
        entries.zip(cameras.iter().chain(points)).for_each(|(entry, step)| *entry += step);
        moved
    }
}
