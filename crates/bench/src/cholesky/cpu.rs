//! One thread against faer in a loop, which allocates nothing while it is timed.

use super::{SUITE, Systems};
use crate::harness::{Bench, Side, timed};
use anyhow::{Result, ensure};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::{factor, solve};
use faer::{MatMut, Par};
use gramlin_batched_lu::{BatchedCholesky, Executor, Layout};
use gramlin_device_runtime::DeviceChoice;
use std::time::Duration;

pub fn solve(bench: &mut Bench, systems: &Systems) -> Result<()> {
    let n = systems.order;
    let exec = Executor::builder().device(DeviceChoice::Cpu).threads(1).build()?;
    let cholesky = BatchedCholesky::new(&exec, n, Layout::ColMajor);
    let ours = on_copies(systems, |a, b| {
        ensure!(cholesky.solve_inplace(a, b)?.is_ok(), "a system failed");
        Ok(())
    });

    let room = factor::cholesky_in_place_scratch::<f64>(n, Par::Seq, Default::default());
    let mut room = MemBuffer::new(room.or(solve::solve_in_place_scratch::<f64>(n, 1, Par::Seq)));
    let theirs = on_copies(systems, |a, b| {
        let stack = MemStack::new(&mut room);
        for (a, b) in a.chunks_exact_mut(n * n).zip(b.chunks_exact_mut(n)) {
            let mut a = MatMut::from_column_major_slice_mut(a, n, n);
            let b = MatMut::from_column_major_slice_mut(b, n, 1);
            factor::cholesky_in_place(
                a.as_mut(),
                Default::default(),
                Par::Seq,
                stack,
                Default::default(),
            )?;
            solve::solve_in_place(a.as_ref(), b, Par::Seq, stack);
        }
        Ok(())
    });

    let check = |solutions: Vec<f64>| systems.check(&solutions);
    let timings = bench.race([
        Side::new("gramlin").route("solve_inplace", ours, check)?,
        Side::new("faer").route("in a loop", theirs, check)?,
    ])?;
    bench.report(SUITE, &format!("cpu {systems}"), [&timings[0], &timings[1]], None)
}

/// Times `work` alone, on fresh copies of the matrices and the right-hand sides.
fn on_copies(
    systems: &Systems,
    mut work: impl FnMut(&mut [f64], &mut [f64]) -> Result<()>,
) -> impl FnMut() -> Result<(Vec<f64>, Duration)> {
    move || {
        let (mut a, mut b) = (systems.matrices.clone(), systems.rhs.clone());
        let ((), time) = timed(|| work(&mut a, &mut b))()?;
        Ok((b, time))
    }
}
