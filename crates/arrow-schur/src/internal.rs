//! What the benchmarks need. Nothing here is a stable API.

use crate::{ArrowSystem, Result, Ridges};

/// Sx, formed `repeats` times after one factorization, between one upload and one download.
pub fn repeat_schur_mul(
    system: &ArrowSystem,
    ridges: Ridges,
    x: &[f64],
    repeats: usize,
) -> Result<Vec<f64>> {
    system.repeat_schur_mul(ridges, x, repeats.max(1))
}

/// Sends all the packed values to the device again, as a solver that kept nothing there would.
pub fn upload_again(system: &mut ArrowSystem) -> Result<()> {
    system.upload_again()
}
