//! The command line of `bundle_adjust`.

use super::generate::VIEWS;
use super::{Scene, bal, generate};
use crate::memory::available_memory;
use anyhow::{Context, Result, ensure};
use clap::value_parser;
use gramlin_arrow_schur::{Method, Pcg};
use std::fs::File;
use std::path::PathBuf;

/// An inexact step is enough, since the next one starts from it.
const PCG_TOLERANCE: f64 = 0.1;
const PCG_ITERATIONS: usize = 500;
/// For its Jacobians, its part of B and their indices.
const BYTES_AN_OBSERVATION: f64 = 600.0;
const BYTES_A_CAMERA: f64 = 4000.0;

/// Adjusts cameras and points to their observations by Levenberg-Marquardt.
/// GRAMLIN_DEVICE=auto|cpu|gpu|gpu:N chooses where its systems are solved.
#[derive(Debug, clap::Parser)]
#[command(name = "bundle_adjust", allow_negative_numbers = true)]
pub struct Options {
    /// A problem in the BAL text format; seeded data if left out
    pub(super) file: Option<PathBuf>,
    /// How each system is solved
    #[arg(long, value_enum, default_value_t = Route::Direct)]
    method: Route,
    /// Prints one JSON object, and the progress on standard error
    #[arg(long)]
    pub(super) json: bool,
    /// Writes the cameras' centres and the points as a PLY file
    #[arg(long, value_name = "FILE")]
    pub(super) ply: Option<PathBuf>,
    /// Writes the result in the BAL format
    #[arg(long, value_name = "FILE")]
    pub(super) bal: Option<PathBuf>,
    /// Stops after this many solves, converged or not
    #[arg(long, value_name = "N")]
    pub(super) max_solves: Option<usize>,
    /// The cameras of the seeded data
    #[arg(long, value_name = "N", default_value_t = 50, conflicts_with = "file", value_parser = value_parser!(u32).range(1..))]
    cameras: u32,
    /// Its points, each seen by 5 cameras
    #[arg(long, value_name = "N", default_value_t = 10_000, conflicts_with = "file", value_parser = value_parser!(u32).range(1..))]
    points: u32,
    /// A point's cameras are among this many neighbours
    #[arg(long, value_name = "N", default_value_t = 40, conflicts_with = "file", value_parser = value_parser!(u32).range(1..))]
    window: u32,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Route {
    /// Forms and factors the Schur complement
    Direct,
    /// Conjugate gradients with block Jacobi
    Pcg,
}

impl Options {
    /// The file's scene, or the seeded one.
    pub(super) fn scene(&self) -> Result<Scene> {
        if let Some(path) = &self.file {
            let scene = File::open(path).map_err(Into::into).and_then(bal::read);
            return scene.with_context(|| path.display().to_string());
        }
        let bytes = f64::from(self.points) * VIEWS as f64 * BYTES_AN_OBSERVATION
            + f64::from(self.cameras) * BYTES_A_CAMERA;
        ensure!(
            available_memory().is_none_or(|available| bytes <= available),
            "this scene needs about {:.1} GB, which is more memory than is available",
            bytes / 1e9
        );
        Ok(generate(self.cameras as usize, self.points as usize, self.window as usize))
    }

    pub(super) fn method(&self) -> Method {
        match self.method {
            Route::Direct => Method::Direct,
            Route::Pcg => {
                Method::Pcg(Pcg::new().tolerance(PCG_TOLERANCE).max_iterations(PCG_ITERATIONS))
            }
        }
    }
}
