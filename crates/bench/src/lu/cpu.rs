//! Solves on one thread, against loops over faer, nalgebra and LAPACK.

use super::SUITE;
use super::systems::{Systems, all_solved};
use crate::harness::{Bench, Side, timed};
use crate::python::{Python, Script};
use anyhow::{Result, ensure};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::{factor, solve};
use faer::{Mat, MatMut, MatRef, Par};
use gramlin_batched_lu::{CooperativeLUpp, DeviceChoice, Executor, Layout, SingleLu};
use nalgebra::{Const, DimMin, SMatrix, SVector};
use std::cell::RefCell;
use std::path::Path;

const SCRIPT: Script = Script { text: include_str!("../../peers/lu.py"), needs: "numpy" };

/// A loop over the batch that fills the solutions.
type Loop = fn(&Systems, &mut [f64]) -> Result<()>;

pub fn solve(
    bench: &mut Bench,
    systems: &Systems,
    target: f64,
    python: Option<&Path>,
) -> Result<()> {
    let (shape, operands) = ((systems.b.len(), systems.order), [&systems.a[..], &systems.b]);
    let python = python.map(|path| Python::start(path, SCRIPT, shape, operands, 1)).transpose()?;
    let exec = Executor::builder().device(DeviceChoice::Cpu).threads(1).build()?;
    let lu = &CooperativeLUpp::<f64>::new(&exec, systems.order, Layout::ColMajor);
    let x = &RefCell::new(systems.unsolved());
    let check = |()| systems.check_solutions(&x.replace(systems.unsolved()));
    let looped = |work: Loop| timed(move || work(systems, &mut x.borrow_mut()));

    let mut peers = Side::new("fastest peer").route("faer", looped(faer_loop), check)?;
    if let Some(work) = nalgebra_for(systems.order) {
        peers = peers.route("nalgebra", looped(work), check)?;
    }
    if let Some(python) = &python {
        let theirs = || python.run("numpy", systems.b.len());
        peers = peers.route("numpy", theirs, |x| systems.check_solutions(&x))?;
    }
    let solve_once = || all_solved(&lu.solve_once(&systems.a, &systems.b, &mut *x.borrow_mut())?);
    let (mut a, mut pivots) = (systems.a.clone(), vec![0; systems.b.len()]);
    let solve = move || {
        a.copy_from_slice(&systems.a);
        let (status, time) =
            timed(|| lu.solve(&mut a, &mut pivots, &systems.b, &mut *x.borrow_mut()))()?;
        Ok((all_solved(&status)?, time))
    };
    let timings = bench.race([
        peers,
        Side::new("gramlin").route("solve_once", timed(solve_once), check)?,
        Side::new("gramlin").route("solve", solve, check)?,
        Side::new("gramlin").route("SingleLu loop", looped(single_loop), check)?,
    ])?;
    for (ours, target) in timings[1..].iter().zip([Some(target), Some(target), None]) {
        bench.report(
            SUITE,
            &format!("cpu {} {systems}", ours.route),
            [ours, &timings[0]],
            target,
        )?;
    }
    Ok(())
}

/// Each system's matrix, right-hand side and solution.
fn each<'a>(
    systems: &'a Systems,
    x: &'a mut [f64],
) -> impl Iterator<Item = ((&'a [f64], &'a [f64]), &'a mut [f64])> {
    let n = systems.order;
    systems.a.chunks_exact(n * n).zip(systems.b.chunks_exact(n)).zip(x.chunks_exact_mut(n))
}

fn single_loop(systems: &Systems, x: &mut [f64]) -> Result<()> {
    let n = systems.order;
    let (lu, mut factors, mut pivots) =
        (SingleLu::new(n, Layout::ColMajor), vec![0.0; n * n], vec![0; n]);
    for ((a, b), x) in each(systems, x) {
        factors.copy_from_slice(a);
        lu.solve(&mut factors, &mut pivots, b, x)??;
    }
    Ok(())
}

/// faer's in-place functions, with one aligned matrix and one scratch for the whole batch.
fn faer_loop(systems: &Systems, x: &mut [f64]) -> Result<()> {
    let (n, par) = (systems.order, Par::Seq);
    let (mut lu, mut forward, mut inverse) = (Mat::zeros(n, n), vec![0_usize; n], vec![0; n]);
    let for_factors = factor::lu_in_place_scratch::<usize, f64>(n, n, par, Default::default());
    let mut scratch =
        MemBuffer::new(for_factors.or(solve::solve_in_place_scratch::<usize, f64>(n, 1, par)));
    let stack = MemStack::new(&mut scratch);
    for ((a, b), x) in each(systems, x) {
        lu.copy_from(MatRef::from_column_major_slice(a, n, n));
        x.copy_from_slice(b);
        let (_, rows) = factor::lu_in_place(
            lu.as_mut(),
            &mut forward,
            &mut inverse,
            par,
            stack,
            Default::default(),
        );
        let x = MatMut::from_column_major_slice_mut(x, n, 1);
        solve::solve_in_place(lu.as_ref(), lu.as_ref(), rows, x, par, stack);
    }
    Ok(())
}

/// Each order is compiled apart. At those left out, faer is well ahead.
fn nalgebra_for(order: usize) -> Option<Loop> {
    macro_rules! among {
        ($($order:literal)*) => {
            match order {
                $($order => Some(nalgebra_loop::<$order>),)*
                _ => None,
            }
        };
    }
    among!(3 4 6 7 8 9 12 16 17 19 24 32 33)
}

pub fn nalgebra_loop<const N: usize>(systems: &Systems, x: &mut [f64]) -> Result<()>
where
    Const<N>: DimMin<Const<N>, Output = Const<N>>,
{
    for ((a, b), x) in each(systems, x) {
        let mut solution = SVector::<f64, N>::from_column_slice(b);
        ensure!(
            SMatrix::<f64, N, N>::from_column_slice(a).lu().solve_mut(&mut solution),
            "singular"
        );
        x.copy_from_slice(solution.as_slice());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lu::ORDERS;

    #[test]
    fn every_route_passes_its_check_at_every_order() {
        let mut bench = Bench::for_test();
        ORDERS
            .iter()
            .for_each(|&order| solve(&mut bench, &Systems::new(order, 5), 2.0, None).unwrap());
        let expected = [
            ("cpu solve_once 5 of order 3", "fastest peer", Some(2.0)),
            ("cpu solve 5 of order 3", "fastest peer", Some(2.0)),
            ("cpu SingleLu loop 5 of order 3", "fastest peer", None),
        ];
        assert_eq!(bench.compared()[..3], expected);
        assert_eq!(bench.compared().len(), 3 * ORDERS.len());
    }
}
