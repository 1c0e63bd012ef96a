//! The Newton loop of one point, on the CPU.
//!
//! The unknowns y are the elastic strain e and the plastic multiplier p. With s the deviator of the
//! stress, q = √(3/2) |s| and the direction of flow n = 3s / 2q, backward Euler asks for
//!
//! ```text
//! e − ε + p n = 0,    p − ṗ₀ Δt (q / K)ᵐ = 0.
//! ```
//!
//! ε enters only as −ε, so ∂y/∂εⱼ is column j of the inverse of the Jacobian, and Hooke's law turns
//! that into a column of the tangent.

use super::law::largest;
use super::{Norton, Response, Tensor};
use gramlin_batched_lu::{Layout, Result, SingleLu};
use std::array::from_fn;

const UNKNOWNS: usize = 7;
/// The loop ends with a step that is this small beside the strain.
const TOLERANCE: f64 = 1e-12;

type Vector = [f64; UNKNOWNS];

pub(super) fn integrate(law: &Norton, strain: &Tensor) -> Result<Response> {
    let lu = SingleLu::<f64>::new(UNKNOWNS, Layout::RowMajor);
    let (mut y, mut pivots) = ([0.0; UNKNOWNS], [0; UNKNOWNS]);
    y[..6].copy_from_slice(strain);
    for iterations in 1..=law.max_iterations {
        let (mut jacobian, mut step) = linearize(law, strain, &y);
        let factors = jacobian.as_flattened_mut();
        if lu.solve_inplace(factors, &mut pivots, &mut step)?.is_err() {
            return Ok(Response::failure(iterations));
        }
        y = from_fn(|i| y[i] - step[i]);
        if largest(step) <= TOLERANCE * largest(*strain) {
            let mut columns = [[0.0; UNKNOWNS]; 6];
            let solved =
                lu.substitute_canonical(factors, &pivots, 0..6, columns.as_flattened_mut())?;
            let (stress, tangent) = (law.stress(&y), columns.map(|column| law.stress(&column)));
            return Ok(solved.map_or(Response::failure(iterations), |()| Response {
                stress,
                tangent,
                iterations,
            }));
        }
    }
    Ok(Response::failure(law.max_iterations))
}

/// The rows of the Jacobian, and the residual.
fn linearize(law: &Norton, strain: &Tensor, y: &Vector) -> ([Vector; UNKNOWNS], Vector) {
    let mean = (y[0] + y[1] + y[2]) / 3.0;
    let deviator: Tensor = from_fn(|i| 2.0 * law.mu * (y[i] - if i < 3 { mean } else { 0.0 }));
    let q = (1.5 * deviator.iter().map(|s| s * s).sum::<f64>()).sqrt();
    let per_q = if q > 0.0 { 1.0 / q } else { 0.0 };
    let normal = deviator.map(|s| 1.5 * per_q * s);
    let creep_per_q = (1..law.exponent)
        .fold(law.creep_at_drag_stress / law.drag_stress, |creep, _| creep * (q / law.drag_stress));
    let turning = 2.0 * law.mu * y[6] * per_q;

    let (mut jacobian, mut residual) = ([[0.0; UNKNOWNS]; UNKNOWNS], [0.0; UNKNOWNS]);
    for i in 0..6 {
        for j in 0..6 {
            let projector = 1.5 * f64::from(i == j) - 0.5 * f64::from(i < 3 && j < 3);
            jacobian[i][j] = f64::from(i == j) + turning * (projector - normal[i] * normal[j]);
        }
        jacobian[i][6] = normal[i];
        jacobian[6][i] = -2.0 * law.mu * f64::from(law.exponent) * creep_per_q * normal[i];
        residual[i] = y[i] - strain[i] + y[6] * normal[i];
    }
    jacobian[6][6] = 1.0;
    residual[6] = y[6] - creep_per_q * q;
    (jacobian, residual)
}
