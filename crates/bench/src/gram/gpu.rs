//! The GPU Gram and the whole solve against cuBLAS and cuSOLVER, in wall time.

use super::SUITE;
use super::vendor::{Product, Vendor};
use crate::bandwidth::Reader;
use crate::harness::{Bench, Side, timed};
use crate::problem::{Layout, Problem};
use anyhow::Result;
use gramlin_device_runtime::internal::ExecutorInternals;
use gramlin_device_runtime::{AsVector, DeviceVector, PinnedVector};
use gramlin_linalg_gpu::{Design, Executor};

pub fn gram(
    bench: &mut Bench,
    exec: &Executor,
    problem: &Problem,
    target: Option<f64>,
) -> Result<()> {
    let design = Design::new(exec, problem.x(Layout::ColumnMajor))?;
    let weights = DeviceVector::from_slice(exec, &problem.weights)?;
    let reader = Reader::new(&exec.start_gpu()?, problem.shape.0 * problem.shape.1)?;
    let vendor = bench.has_cublas.then(|| Vendor::new(exec, problem)).transpose()?;

    let ours =
        Side::new("gramlin").route("fused", timed(|| design.resident_gram(&weights)), |gram| {
            problem.check_gram(gram.to_mat()?.as_ref())
        })?;
    let read =
        Side::new("bandwidth").route("read", timed(|| reader.read()), |()| reader.check())?;
    let cublas = vendor.as_ref().map(|vendor| cublas_gram(vendor, problem)).transpose()?;
    let timings = bench.race([ours, read].into_iter().chain(cublas))?;
    let case = format!("gpu {problem}");
    if let Some(cublas) = timings.get(2) {
        bench.report(SUITE, &case, [&timings[0], cublas], target)?;
    }
    bench.report(SUITE, &case, [&timings[0], &timings[1]], None)
}

fn cublas_gram<'a>(vendor: &'a Vendor, problem: &Problem) -> Result<Side<'a>> {
    let mut cublas = Side::new("cuBLAS");
    for layout in Layout::BOTH {
        for product in Product::ALL {
            let name = format!("dgmm + {product}, {layout}");
            cublas = cublas.route(name, timed(move || vendor.gram(product, layout)), |()| {
                problem.check_gram(vendor.take_gram()?.as_ref())
            })?;
        }
    }
    Ok(cublas)
}

/// The targets are for weights on the device, pinned, and in ordinary memory.
pub fn solve(
    bench: &mut Bench,
    exec: &Executor,
    problem: &Problem,
    targets: [Option<f64>; 3],
) -> Result<()> {
    let design = Design::new(exec, problem.x(Layout::ColumnMajor))?;
    let on_device = DeviceVector::from_slice(exec, &problem.weights)?;
    let pinned = PinnedVector::from_slice(exec, &problem.weights)?;
    let vendor = &Vendor::for_solves(exec, problem)?;

    let mut peer = Side::new("cuBLAS + cuSOLVER");
    for layout in Layout::BOTH {
        let solve = timed(move || vendor.solve(layout));
        peer = peer.route(layout, solve, |beta| problem.check_solution(&beta))?;
    }
    let timings = bench.race([
        peer,
        our_solve("w on the device", &design, problem, &on_device)?,
        our_solve("w pinned", &design, problem, &pinned)?,
        our_solve("w in ordinary memory", &design, problem, &problem.weights)?,
    ])?;
    for (ours, target) in timings[1..].iter().zip(targets) {
        let case = format!("gpu solve {problem}, {}", ours.route);
        bench.report(SUITE, &case, [ours, &timings[0]], target)?;
    }
    Ok(())
}

fn our_solve<'a>(
    route: &str,
    design: &'a Design,
    problem: &'a Problem,
    weights: &'a impl AsVector,
) -> Result<Side<'a>> {
    let solve = timed(move || design.solve_normal_equations(weights, &problem.rhs, 0.0));
    Side::new("gramlin").route(route, solve, |beta| problem.check_solution(&beta))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_route_passes_its_check() {
        let (mut bench, exec) = (Bench::for_test(), gramlin_testkit::device());
        gram(&mut bench, &exec, &Problem::new((131, 5)), Some(1.4)).unwrap();
        gram(&mut bench, &exec, &Problem::new((19, 70)), None).unwrap();
        solve(&mut bench, &exec, &Problem::new((131, 20)), [Some(8.0), Some(5.0), None]).unwrap();
        let expected = [
            ("gpu 131x5", "cuBLAS", Some(1.4)),
            ("gpu 131x5", "bandwidth", None),
            ("gpu 19x70", "cuBLAS", None),
            ("gpu 19x70", "bandwidth", None),
            ("gpu solve 131x20, w on the device", "cuBLAS + cuSOLVER", Some(8.0)),
            ("gpu solve 131x20, w pinned", "cuBLAS + cuSOLVER", Some(5.0)),
            ("gpu solve 131x20, w in ordinary memory", "cuBLAS + cuSOLVER", None),
        ];
        assert_eq!(bench.compared(), expected);
    }
}
