//! The suite `scratch`: repeated solves on the GPU, with and without reuse of their scratch.

use crate::harness::{Bench, Side, real_gpu, timed};
use crate::problem::{Layout, Problem};
use anyhow::{Result, ensure};
use gramlin_linalg_gpu::{Design, Executor};

const SHAPES: [(usize, usize); 3] = [(20_000, 64), (20_000, 256), (2_000_000, 64)];

pub fn run(bench: &mut Bench) -> Result<()> {
    let Some(exec) = real_gpu("scratch")? else { return Ok(()) };
    SHAPES.into_iter().try_for_each(|shape| solve(bench, &exec, &Problem::new(shape)))
}

fn solve(bench: &mut Bench, exec: &Executor, problem: &Problem) -> Result<()> {
    let design = Design::new(exec, problem.x(Layout::ColumnMajor))?;
    let solve = || design.solve_normal_equations(&problem.weights, &problem.rhs, 0.0);
    let allocations = || exec.stats().device_allocations;

    // Each trimmed solve leaves the scratch warm for the solve that follows it.
    let before = allocations();
    let trim_and_solve = || {
        exec.trim();
        solve()
    };
    let trimmed = Side::new("gramlin").route("trimmed first", timed(trim_and_solve), |beta| {
        ensure!(allocations() > before, "it allocated nothing, so there is nothing to compare");
        problem.check_solution(&beta)
    })?;
    let before = allocations();
    let warm = Side::new("gramlin").route("warm", timed(solve), |beta| {
        ensure!(allocations() == before, "it allocated device memory");
        problem.check_solution(&beta)
    })?;
    let timings = bench.race([warm, trimmed])?;
    bench.report("scratch", &format!("gpu solve {problem}"), [&timings[0], &timings[1]], None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warm_and_trimmed_solves_pass_their_checks() {
        let (mut bench, exec) = (Bench::for_test(), gramlin_testkit::device());
        solve(&mut bench, &exec, &Problem::new((200, 9))).unwrap();
        solve(&mut bench, &exec, &Problem::new((300, 130))).unwrap();
        let cases = ["gpu solve 200x9", "gpu solve 300x130"];
        assert_eq!(bench.compared(), cases.map(|case| (case, "gramlin", None)));
    }
}
