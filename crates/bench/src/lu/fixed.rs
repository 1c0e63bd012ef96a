//! One system at a time at an order that is fixed at compile time, against fixed-size nalgebra.

use super::SUITE;
use super::cpu::nalgebra_loop;
use super::systems::Systems;
use crate::harness::{Bench, Side, timed};
use anyhow::Result;
use gramlin_batched_lu::{FixedLu, Layout};
use nalgebra::{Const, DimMin};
use std::cell::RefCell;

const TARGET: f64 = 2.0;

/// `count` gives the systems of each order.
pub fn run(bench: &mut Bench, count: impl Fn(usize) -> usize) -> Result<()> {
    let cases = [case::<3>, case::<4>, case::<5>, case::<6>, case::<7>, case::<8>, case::<9>];
    cases
        .into_iter()
        .zip(3..)
        .try_for_each(|(case, order)| case(bench, &Systems::new(order, count(order))))
}

fn case<const N: usize>(bench: &mut Bench, systems: &Systems) -> Result<()>
where
    Const<N>: DimMin<Const<N>, Output = Const<N>>,
{
    let x = &RefCell::new(systems.unsolved());
    let check = |()| systems.check_solutions(&x.replace(systems.unsolved()));
    let looped = |work: fn(&Systems, &mut [f64]) -> Result<()>| {
        timed(move || work(systems, &mut x.borrow_mut()))
    };
    let timings = bench.race([
        Side::new("nalgebra").route("fixed size", looped(nalgebra_loop::<N>), check)?,
        Side::new("gramlin").route("solve_once", looped(fixed_loop::<N, false>), check)?,
        Side::new("gramlin").route("solve", looped(fixed_loop::<N, true>), check)?,
    ])?;
    for (ours, target) in timings[1..].iter().zip([Some(TARGET), None]) {
        let name = format!("cpu FixedLu {} {systems}", ours.route);
        bench.report(SUITE, &name, [ours, &timings[0]], target)?;
    }
    Ok(())
}

fn fixed_loop<const N: usize, const KEEPS_FACTORS: bool>(
    systems: &Systems,
    x: &mut [f64],
) -> Result<()> {
    let lu = FixedLu::<f64, N>::new(Layout::ColMajor);
    let (a, b) = (systems.a.as_chunks::<N>().0.as_chunks::<N>().0, systems.b.as_chunks::<N>().0);
    for ((a, b), x) in a.iter().zip(b).zip(x.as_chunks_mut::<N>().0) {
        *x = if KEEPS_FACTORS {
            lu.solve(&mut { *a }, &mut [0; N], b)
        } else {
            lu.solve_once(a, b)
        }?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_passes_its_check_at_every_order() {
        let mut bench = Bench::for_test();
        run(&mut bench, |_| 5).unwrap();
        assert_eq!(
            bench.compared()[12],
            ("cpu FixedLu solve_once 5 of order 9", "nalgebra", Some(2.0))
        );
    }
}
