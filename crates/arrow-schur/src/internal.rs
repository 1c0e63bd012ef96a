//! What the benchmarks and the tests need. Nothing here is a stable API.

use crate::{ArrowSystem, Result, Ridges};

/// Sx, formed `repeats` times after one factorization, between one upload and one download.
pub fn repeat_schur_mul(
    system: &ArrowSystem,
    ridges: Ridges,
    x: &[f64],
    repeats: usize,
) -> Result<Vec<f64>> {
    system.repeat_schur_mul(ridges.into(), x, repeats.max(1))
}

/// Whether the direct method factors S as a sparse matrix, and whether the CPU's conjugate gradients
/// form it.
pub fn routes(system: &ArrowSystem) -> Result<[bool; 2]> {
    let packed = system.packed();
    Ok([packed.analysis()?.sparse.is_some(), packed.plans.for_products(&packed.pattern)?.is_some()])
}

/// Sends all the packed values to the device again, as a solver that kept nothing there would.
pub fn upload_again(system: &mut ArrowSystem) -> Result<()> {
    system.upload_again()
}
