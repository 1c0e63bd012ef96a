//! Whole solves by one method against another.

use super::{Case, SUITE};
use crate::harness::{Bench, Side, timed};
use anyhow::{Result, ensure};
use gramlin_arrow_schur::{ArrowSystem, Executor, Method, Pcg, Preconditioner, Ridges};

pub const TOLERANCE: f64 = 1e-4;
/// What an iteration must reach to stand in for a direct solve.
const TIGHT_TOLERANCE: f64 = 1e-10;

pub fn pcg(preconditioner: Preconditioner, tolerance: f64) -> Method {
    Method::Pcg(Pcg::new().preconditioner(preconditioner).tolerance(tolerance).max_iterations(2000))
}

pub fn preconditioners(bench: &mut Bench, exec: &Executor, case: &Case) -> Result<()> {
    let system = ArrowSystem::new(exec, &case.problem)?;
    let side =
        |name, preconditioner| side(name, &system, case, pcg(preconditioner, TOLERANCE), TOLERANCE);
    let (block, fewer) = side("block Jacobi", Preconditioner::BlockJacobi)?;
    let (scalar, more) = side("scalar Jacobi", Preconditioner::ScalarJacobi)?;
    ensure!(fewer < more, "block Jacobi took {fewer} iterations, and scalar Jacobi {more}");
    let timings = bench.race([block, scalar])?;
    let name = format!("{}, {fewer} iterations", case.name(&system, "block"));
    bench.report(SUITE, &name, [&timings[0], &timings[1]], None)
}

pub fn direct(bench: &mut Bench, exec: &Executor, case: &Case) -> Result<()> {
    let system = ArrowSystem::new(exec, &case.problem)?;
    let side = |name, method| side(name, &system, case, method, TIGHT_TOLERANCE);
    let iterative = side("block Jacobi", pcg(Preconditioner::BlockJacobi, TIGHT_TOLERANCE))?.0;
    let timings = bench.race([side("direct", Method::Direct)?.0, iterative])?;
    let name = format!("{}, k = {}", case.name(&system, "direct"), case.plain.beta_dim());
    bench.report(SUITE, &name, [&timings[0], &timings[1]], None)
}

/// A solve with no ridge, and its iterations.
fn side<'a>(
    name: &'static str,
    system: &'a ArrowSystem,
    case: &Case,
    method: Method,
    tolerance: f64,
) -> Result<(Side<'a>, usize)> {
    let solve = move || system.solve(Ridges::new(0.0, 0.0), &method)?.into_solution();
    let iterations = solve()?.convergence().map_or(0, |convergence| convergence.iterations());
    let check = |solution| case.check(&solution, [0.0; 2], tolerance);
    Ok((
        Side::new(name).route(format!("{iterations} iterations"), timed(solve), check)?,
        iterations,
    ))
}
