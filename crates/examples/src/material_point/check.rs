//! The consistent tangent against finite differences.

use super::law::largest;
use super::{Norton, Response, Side, Tensor};
use anyhow::Result;

/// The most that [`tangent_error`] may be. A tangent that misses a term is off by far more.
pub const TANGENT_TOLERANCE: f64 = 1e-6;

/// Of the largest strain. Near the cube root of ε, which balances truncation and rounding.
const RELATIVE_STEP: f64 = 1e-5;

/// How far `response`'s tangent is from central differences of the stress around `strain`, relative
/// to its largest entry. It is NaN if a point failed.
pub fn tangent_error(
    side: &Side,
    law: &Norton,
    strain: Tensor,
    response: &Response,
) -> Result<f64> {
    let step = RELATIVE_STEP * largest(strain);
    let moved = |j: usize, by: f64| {
        let mut moved = strain;
        moved[j] += by;
        moved
    };
    let strains: Vec<_> = (0..6).flat_map(|j| [moved(j, step), moved(j, -step)]).collect();
    let around = side.integrate(law, &strains)?;
    let errors = around.chunks(2).zip(&response.tangent).flat_map(|(pair, column)| {
        (0..6).map(|i| (pair[0].stress[i] - pair[1].stress[i]) / (2.0 * step) - column[i])
    });
    Ok(largest(errors) / largest(response.tangent.into_iter().flatten()))
}
