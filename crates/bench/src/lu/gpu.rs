//! Batches on the device against cuBLAS and against reading alone, in wall time.

use super::SUITE;
use super::systems::{Systems, all_solved};
use super::vendor::Vendor;
use crate::bandwidth::Reader;
use crate::harness::{Bench, Side, timed};
use anyhow::Result;
use gramlin_batched_lu::{CooperativeLUpp, DeviceVector, Executor, Layout};
use gramlin_device_runtime::internal::ExecutorInternals;
use std::cell::RefCell;

#[derive(Clone, Copy, Default)]
pub struct Targets {
    /// Against getrfBatched and getrsBatched.
    pub solve_once: Option<f64>,
    /// `solve_once` against a read of as many bytes as A, b and x have.
    pub bandwidth: Option<f64>,
    /// Against getrfBatched.
    pub factorize: Option<f64>,
}

pub fn solve_and_factorize(
    bench: &mut Bench,
    exec: &Executor,
    systems: &Systems,
    targets: Targets,
) -> Result<()> {
    let lu = CooperativeLUpp::<f64>::new(exec, systems.order, Layout::ColMajor);
    let gpu = exec.start_gpu()?;
    let vendor = bench.has_cublas.then(|| Vendor::new(&gpu, systems)).transpose()?;
    solve_once(bench, exec, systems, &lu, vendor.as_ref(), targets)?;
    vendor.map_or(Ok(()), |vendor| factorize(bench, exec, systems, &lu, &vendor, targets))
}

fn solve_once(
    bench: &mut Bench,
    exec: &Executor,
    systems: &Systems,
    lu: &CooperativeLUpp<f64>,
    vendor: Option<&Vendor>,
    targets: Targets,
) -> Result<()> {
    let upload = |values| DeviceVector::<f64>::from_slice(exec, values);
    let unsolved = systems.unsolved();
    let (a, b, x) = (upload(&systems.a)?, upload(&systems.b)?, RefCell::new(upload(&unsolved)?));
    let reader = Reader::new(&exec.start_gpu()?, a.len() + 2 * b.len())?;

    let ours = timed(|| lu.solve_once(&a, &b, &mut *x.borrow_mut()));
    let mut sides = vec![
        Side::new("gramlin").route("solve_once", ours, |status| {
            all_solved(&status)?;
            systems.check_solutions(&x.borrow().to_vec()?)
        })?,
        Side::new("bandwidth").route("read", timed(|| reader.read()), |()| reader.check())?,
    ];
    if let Some(vendor) = vendor {
        let cublas = || {
            vendor.restore()?;
            timed(|| vendor.solve())()
        };
        let check = |()| vendor.check_solutions();
        sides.push(Side::new("cuBLAS").route("getrf + getrs", cublas, check)?);
    }
    let timings = bench.race(sides)?;
    let case = format!("gpu solve_once {systems}");
    if let Some(cublas) = timings.get(2) {
        bench.report(SUITE, &case, [&timings[0], cublas], targets.solve_once)?;
    }
    bench.report(SUITE, &case, [&timings[0], &timings[1]], targets.bandwidth)
}

fn factorize(
    bench: &mut Bench,
    exec: &Executor,
    systems: &Systems,
    lu: &CooperativeLUpp<f64>,
    vendor: &Vendor,
    targets: Targets,
) -> Result<()> {
    let a = RefCell::new(DeviceVector::<f64>::zeros(exec, systems.a.len())?);
    let pivots = RefCell::new(DeviceVector::<i32>::zeros(exec, systems.b.len())?);

    let ours = || {
        a.borrow_mut().copy_from(&systems.a)?;
        timed(|| lu.factorize(&mut *a.borrow_mut(), &mut *pivots.borrow_mut()))()
    };
    let cublas = || {
        vendor.restore()?;
        timed(|| vendor.factorize())()
    };
    let timings = bench.race([
        Side::new("gramlin").route("factorize", ours, |status| {
            all_solved(&status)?;
            systems.check_factors(&a.borrow().to_vec()?, &pivots.borrow().to_vec()?)
        })?,
        Side::new("cuBLAS").route("getrf", cublas, |()| vendor.check_factors())?,
    ])?;
    let case = format!("gpu factorize {systems}");
    bench.report(SUITE, &case, [&timings[0], &timings[1]], targets.factorize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lu::{ORDERS, sm_90_targets};

    #[test]
    fn every_route_passes_its_check_at_every_order() {
        let (mut bench, exec) = (Bench::for_test(), gramlin_testkit::device());
        for order in ORDERS {
            let systems = Systems::new(order, if order < 48 { 3 } else { 1 });
            solve_and_factorize(&mut bench, &exec, &systems, sm_90_targets(order)).unwrap();
        }
        let expected = [
            ("gpu solve_once 3 of order 3", "cuBLAS", Some(9.0)),
            ("gpu solve_once 3 of order 3", "bandwidth", Some(0.8)),
            ("gpu factorize 3 of order 3", "cuBLAS", Some(0.9)),
        ];
        assert_eq!(bench.compared()[..3], expected);
        assert_eq!(bench.compared().len(), 3 * ORDERS.len());
    }
}
