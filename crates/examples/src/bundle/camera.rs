//! The camera of the BAL format, and its derivatives.

use std::array::from_fn;

type Vector = [f64; 3];
type Matrix = [Vector; 3];

/// Below this squared angle, the series are exact to rounding and the closed forms cancel.
const SMALL_ANGLE: f64 = 1e-8;

/// A pinhole camera with radial distortion, which looks down −z.
#[derive(Clone, Debug)]
pub struct Camera {
    rotation: Matrix,
    /// How a change of the rotation vector turns the camera's frame.
    turning: Matrix,
    translation: Vector,
    focal_length: f64,
    radial: [f64; 2],
}

impl Camera {
    /// From a rotation vector, a translation, a focal length and two radial terms.
    pub fn new(&[x, y, z, tx, ty, tz, focal_length, k1, k2]: &[f64; 9]) -> Self {
        let (axis, square) = ([x, y, z], x * x + y * y + z * z);
        let [a, b, c] = match square.sqrt() {
            _ if square < SMALL_ANGLE => [1.0 - square / 6.0, 0.5 - square / 24.0, 1.0 / 6.0],
            angle => {
                let sinc = angle.sin() / angle;
                [sinc, 2.0 * (angle / 2.0).sin().powi(2) / square, (1.0 - sinc) / square]
            }
        };
        let skew = [[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]];
        // I + first·K + second·K², where K is the product with the axis.
        let series = |first: f64, second: f64| {
            let entry = |i: usize, j: usize| {
                let identity = f64::from(i == j);
                identity + first * skew[i][j] + second * (axis[i] * axis[j] - identity * square)
            };
            from_fn(|i| from_fn(|j| entry(i, j)))
        };
        let (rotation, turning) = (series(a, b), series(b, c));
        Self { rotation, turning, translation: [tx, ty, tz], focal_length, radial: [k1, k2] }
    }

    /// Where it stands in the world.
    pub fn centre(&self) -> Vector {
        times(self.translation, &self.rotation).map(|entry| -entry)
    }

    /// Its translation in a world whose origin is at this one's `origin`.
    pub(super) fn translation_from(&self, origin: Vector) -> Vector {
        from_fn(|i| {
            self.translation[i] + (0..3).map(|j| self.rotation[i][j] * origin[j]).sum::<f64>()
        })
    }

    /// Where it sees `point`.
    pub fn project(&self, point: Vector) -> [f64; 2] {
        let (_, _, [u, v]) = self.ray(point);
        let scale = self.focal_length * self.distortion(u * u + v * v);
        [scale * u, scale * v]
    }

    /// [`Self::project`], and its row-major Jacobians: 2 × 9 for the camera, and 2 × 3 for the point.
    pub fn linearize(
        &self,
        point: Vector,
        by_camera: &mut [f64],
        by_point: &mut [f64],
    ) -> [f64; 2] {
        let (turned, depth, plane @ [u, v]) = self.ray(point);
        let (focal, square) = (self.focal_length, u * u + v * v);
        let distortion = self.distortion(square);
        let slope = 2.0 * (self.radial[0] + 2.0 * square * self.radial[1]);
        for (i, own) in plane.into_iter().enumerate() {
            let [by_u, by_v] = from_fn(|j| {
                focal / depth * (f64::from(i == j) * distortion + slope * own * plane[j])
            });
            let by_frame = [by_u, by_v, by_u * u + by_v * v];
            let line = &mut by_camera[9 * i..][..9];
            line[..3].copy_from_slice(&times(cross(turned, by_frame), &self.turning));
            line[3..6].copy_from_slice(&by_frame);
            line[6..].copy_from_slice(
                &[distortion, focal * square, focal * square * square].map(|x| x * own),
            );
            by_point[3 * i..][..3].copy_from_slice(&times(by_frame, &self.rotation));
        }
        let scale = focal * distortion;
        [scale * u, scale * v]
    }

    /// The point turned into the camera's frame, its depth, and its place on the plane at depth 1.
    fn ray(&self, point: Vector) -> (Vector, f64, [f64; 2]) {
        let turned =
            self.rotation.map(|line| line[0] * point[0] + line[1] * point[1] + line[2] * point[2]);
        let [x, y, z] = from_fn(|i| turned[i] + self.translation[i]);
        (turned, -z, [-x / z, -y / z])
    }

    fn distortion(&self, square: f64) -> f64 {
        1.0 + square * (self.radial[0] + square * self.radial[1])
    }
}

/// A row vector times a matrix.
fn times(row: Vector, matrix: &Matrix) -> Vector {
    from_fn(|j| row[0] * matrix[0][j] + row[1] * matrix[1][j] + row[2] * matrix[2][j])
}

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}
