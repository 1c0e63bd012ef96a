//! Cholesky factorization of a penalised symmetric matrix, and what can be done with the factor.

mod basis;
pub(crate) mod cpu;
mod factor;
pub(crate) mod gpu;
mod implicit;
mod penalty;
mod potrf;
mod qr;
mod spd_solve;

pub(crate) use basis::Basis;
pub use basis::penalty_rounding;
pub use factor::CholeskyFactor;
pub use implicit::{Implicit, implicit_factor};
pub use penalty::Penalty;
pub use potrf::{cholesky, cholesky_batch};
pub use spd_solve::{SolveRoute, solve_with_factor, spd_solve, spd_solve_or_qr};

use crate::matrix::{Matrices, check_finite, check_finite_vector};
use faer::MatRef;
use gramlin_core::Result;
use gramlin_core::internal::{check_len, checked_size, non_finite, too_large};
use gramlin_device_runtime::internal::Operand;
use std::borrow::Cow;

/// How errors name the sum of a matrix and its penalty.
const PENALISED_MATRIX: &str = "the penalised matrix";
const RIGHT_HAND_SIDES: &str = "the right-hand sides";
const SOLUTION: &str = "the solution";

/// A pivot at or below this multiple of its diagonal entry is lost in rounding.
pub fn pivot_tolerance(order: usize) -> f64 {
    4.0 * order as f64 * f64::EPSILON
}

/// cuSOLVER counts a matrix's entries in 32 bits. The limit holds on the CPU too, so that an input
/// gives the same error everywhere.
pub fn check_order(what: &'static str, order: usize) -> Result<()> {
    const LIMIT: usize = i32::MAX.isqrt() as usize;
    if order <= LIMIT { Ok(()) } else { Err(too_large(what, LIMIT)) }
}

/// One right-hand side of a system of this order, on the host.
pub fn checked_rhs<'a>(order: usize, rhs: &'a Operand<f64>) -> Result<Cow<'a, [f64]>> {
    check_len("the length of the right-hand side", order, rhs.len())?;
    let rhs = rhs.to_host()?;
    check_finite_vector("the right-hand side", &rhs).map(|()| rhs)
}

fn check_rhs_shape(order: usize, rhs: Matrices) -> Result<()> {
    let (rows, count) = rhs.shape();
    check_len("the number of rows of the right-hand sides", order, rows)?;
    // Before the entries are walked: a view with a stride of 0 can have any number of them.
    checked_size("the right-hand sides' size in bytes", count, order * size_of::<f64>()).map(drop)
}

/// The operands were finite, so anything else in a result is an overflow.
fn check_result(what: &'static str, result: MatRef<'_, f64>) -> Result<()> {
    check_finite(what, result).map_err(|_| non_finite(what, None))
}

fn finite_solution(solution: Vec<f64>) -> Result<Vec<f64>> {
    check_result(SOLUTION, MatRef::from_column_major_slice(&solution, solution.len(), 1))?;
    Ok(solution)
}
