//! Triangular solves by faer.

use super::System;
use crate::matrix::{MatricesMut, Part};
use crate::parallel::with_parallelism;
use crate::product::{PARALLEL_WORK, work};
use crate::{Executor, Result};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use gramlin_device_runtime::internal::ExecutorInternals;

/// Whether the diagonal can be divided by and the solution is finite.
pub(super) fn solve(executor: &Executor, system: &System, mut x: MatricesMut) -> Result<bool> {
    let copy = system.a.to_host()?;
    let a = copy.view();
    // Dividing by an infinity would leave no trace. Any other bad entry reaches the solution.
    if a.diagonal().column_vector().iter().any(|&entry| entry == 0.0 || !entry.is_finite()) {
        return Ok(false);
    }
    system.b.map_or(Ok(()), |b| x.assign(b))?;
    let is_large = work(system.op, &[x.as_ref()]) >= PARALLEL_WORK;
    let solution = x.reborrow().into_item(0);
    with_parallelism(executor.threads(), is_large, |par| match system.part {
        Part::Upper => solve_upper_triangular_in_place(a, solution, par),
        _ => solve_lower_triangular_in_place(a, solution, par),
    });
    Ok(x.as_ref().is_finite_on_host(Part::All))
}
