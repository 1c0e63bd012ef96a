//! Against cuSOLVER's potrfBatched and potrsBatched, in wall time, with everything on the device.

use super::{SUITE, Systems};
use crate::harness::{Bench, Side, timed};
use anyhow::{Result, ensure};
use gramlin_batched_lu::{BatchedCholesky, DeviceVector, Executor, Layout};
use gramlin_device_runtime::internal::cusolver::FILL_LOWER;
use gramlin_device_runtime::internal::{DeviceBuffer, DeviceSlice, ExecutorInternals, Gpu};
use std::cell::RefCell;
use std::time::Duration;

pub fn solve(
    bench: &mut Bench,
    exec: &Executor,
    systems: &Systems,
    target: Option<f64>,
) -> Result<()> {
    let cholesky = BatchedCholesky::new(exec, systems.order, Layout::ColMajor);
    let mut a = DeviceVector::from_slice(exec, &systems.matrices)?;
    let mut b = DeviceVector::from_slice(exec, &systems.rhs)?;
    let ours = || {
        a.copy_from(&systems.matrices)?;
        b.copy_from(&systems.rhs)?;
        let (status, time) = timed(|| cholesky.solve_inplace(&mut a, &mut b))()?;
        ensure!(status.is_ok(), "{status:?}");
        Ok((b.to_vec()?, time))
    };
    let vendor = Vendor::new(exec, systems)?;
    let check = |solutions: Vec<f64>| systems.check(&solutions);
    let timings = bench.race([
        Side::new("gramlin").route("solve_inplace", ours, check)?,
        Side::new("cuSOLVER").route("potrfBatched + potrsBatched", || vendor.solve(), check)?,
    ])?;
    bench.report(SUITE, &format!("gpu {systems}"), [&timings[0], &timings[1]], target)
}

/// Every buffer is allocated, and the arrays of addresses are uploaded, beforehand.
struct Vendor<'a> {
    systems: &'a Systems,
    gpu: Gpu,
    a: RefCell<DeviceBuffer<f64>>,
    b: RefCell<DeviceBuffer<f64>>,
    addresses: [DeviceBuffer<u64>; 2],
    /// The status of each factorization, then that of the solve.
    infos: RefCell<DeviceBuffer<i32>>,
}

impl<'a> Vendor<'a> {
    fn new(exec: &Executor, systems: &'a Systems) -> Result<Self> {
        let (gpu, count) = (exec.start_gpu()?, systems.count);
        Ok(gpu.enter("vendor set-up", |call| {
            let (mut a, mut b) =
                (call.alloc(systems.matrices.len())?, call.alloc(systems.rhs.len())?);
            let addresses_in = |all: &mut DeviceSlice<f64>| {
                let address = |system| all.address_mut() + (system * all.bytes() / count) as u64;
                call.alloc_from(&(0..count).map(address).collect::<Vec<_>>())
            };
            let addresses = [addresses_in(a.slice_mut())?, addresses_in(b.slice_mut())?];
            let (a, b, infos) = (a.into(), b.into(), call.alloc(count + 1)?.into());
            Ok(Self { systems, gpu: gpu.clone(), a, b, addresses, infos })
        })?)
    }

    /// The solutions, and the time of the two calls alone.
    fn solve(&self) -> Result<(Vec<f64>, Duration)> {
        let Self { systems, gpu, .. } = self;
        gpu.enter("vendor upload", |call| {
            call.upload(self.a.borrow_mut().slice_mut(), &systems.matrices)?;
            call.upload(self.b.borrow_mut().slice_mut(), &systems.rhs)
        })?;
        let (n, count) = (i32::try_from(systems.order)?, i32::try_from(systems.count)?);
        let [a, b] =
            self.addresses.each_ref().map(|addresses| addresses.slice().as_ptr().cast_mut().cast());
        let infos = self.infos.borrow_mut().slice_mut().as_mut_ptr();
        let ((), time) = timed(|| {
            gpu.enter("vendor solve", |call| {
                // SAFETY: there is an n × n matrix, and a status, for each system.
                call.solver("cusolverDnDpotrfBatched", |api, handle| unsafe {
                    (api.dpotrf_batched)(handle, FILL_LOWER, n, a, n, infos, count)
                })?;
                let info = infos.wrapping_add(systems.count);
                // SAFETY: likewise, and each right-hand side has n entries.
                call.solver("cusolverDnDpotrsBatched", |api, handle| unsafe {
                    (api.dpotrs_batched)(handle, FILL_LOWER, n, 1, a, n, b, n, info, count)
                })
            })
        })()?;
        let (mut solutions, mut infos) = (systems.rhs.clone(), vec![0; systems.count + 1]);
        gpu.enter("vendor download", |call| {
            call.download(self.b.borrow().slice(), &mut solutions)?;
            call.download(self.infos.borrow().slice(), &mut infos)
        })?;
        ensure!(infos.iter().all(|&info| info == 0), "cuSOLVER reports a failure");
        Ok((solutions, time))
    }
}
