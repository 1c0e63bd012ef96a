//! A scene as a cloud of points, for MeshLab or CloudCompare.

use super::{Camera, Parameters};
use std::io::{self, Write};

/// Writes the cameras' centres in green, and then the points in white.
pub fn write(out: &mut dyn Write, parameters: &Parameters) -> io::Result<()> {
    let count = parameters.cameras.len() + parameters.points.len();
    writeln!(out, "ply\nformat ascii 1.0\nelement vertex {count}")?;
    writeln!(out, "property double x\nproperty double y\nproperty double z")?;
    writeln!(out, "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header")?;
    let centres = parameters.cameras.iter().map(|camera| (Camera::new(camera).centre(), "0 255 0"));
    let mut vertices = centres.chain(parameters.points.iter().map(|&point| (point, "255 255 255")));
    vertices.try_for_each(|([x, y, z], colour)| writeln!(out, "{x} {y} {z} {colour}"))
}
