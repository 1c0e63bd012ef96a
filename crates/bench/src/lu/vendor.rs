//! cuBLAS's batched LU, with the batch and its arrays of addresses on the device beforehand.

use super::systems::Systems;
use anyhow::{Result, ensure};
use bytemuck::Pod;
use gramlin_device_runtime::internal::cublas::OP_N;
use gramlin_device_runtime::internal::{Call, DeviceBuffer, Gpu};
use std::cell::RefCell;

type DeviceResult<T> = gramlin_device_runtime::Result<T>;

pub struct Vendor<'a> {
    systems: &'a Systems,
    gpu: Gpu,
    order: i32,
    count: i32,
    /// What `a` and `b` are restored from, since cuBLAS overwrites them.
    originals: [DeviceBuffer<f64>; 2],
    a: Batch,
    b: Batch,
    swaps: RefCell<DeviceBuffer<i32>>,
    infos: RefCell<DeviceBuffer<i32>>,
}

/// A packed operand, and the address of each system's part.
struct Batch {
    entries: RefCell<DeviceBuffer<f64>>,
    addresses: DeviceBuffer<u64>,
}

impl Batch {
    fn new(call: &Call, count: usize, each: usize) -> DeviceResult<Self> {
        let mut entries = call.alloc::<f64>(count * each)?;
        let address = |system| entries.slice_mut().split_at_mut(system * each).1.address_mut();
        let addresses = call.alloc_from(&(0..count).map(address).collect::<Vec<_>>())?;
        Ok(Self { entries: entries.into(), addresses })
    }
}

impl<'a> Vendor<'a> {
    pub fn new(gpu: &Gpu, systems: &'a Systems) -> Result<Self> {
        let (order, count) = (i32::try_from(systems.order)?, i32::try_from(systems.count)?);
        Ok(gpu.enter("vendor set-up", |call| {
            Ok(Self {
                systems,
                gpu: gpu.clone(),
                order,
                count,
                originals: [call.alloc_from(&systems.a)?, call.alloc_from(&systems.b)?],
                a: Batch::new(call, systems.count, systems.order * systems.order)?,
                b: Batch::new(call, systems.count, systems.order)?,
                swaps: call.alloc(systems.b.len())?.into(),
                infos: call.alloc(systems.count)?.into(),
            })
        })?)
    }

    /// Puts the matrices and the right-hand sides back, and waits.
    pub fn restore(&self) -> DeviceResult<()> {
        self.gpu.enter("vendor restore", |call| {
            call.copy(self.a.entries.borrow_mut().slice_mut(), self.originals[0].slice())?;
            call.copy(self.b.entries.borrow_mut().slice_mut(), self.originals[1].slice())
        })
    }

    pub fn factorize(&self) -> DeviceResult<()> {
        self.gpu.enter("vendor factorize", |call| self.queue_getrf(call))
    }

    pub fn solve(&self) -> Result<()> {
        let (n, swaps, mut info) = (self.order, self.swaps.borrow().slice().as_ptr(), 0);
        let [a, b] = [&self.a, &self.b].map(|batch| batch.addresses.slice().as_ptr());
        self.gpu.enter("vendor solve", |call| {
            self.queue_getrf(call)?;
            // SAFETY: the arrays hold an address or n swaps a system, and `info` is on the host.
            call.blas("cublasDgetrsBatched", |api, handle| unsafe {
                let (a, b) = (a.cast(), b.cast());
                (api.dgetrs_batched)(handle, OP_N, n, 1, a, n, swaps, b, n, &mut info, self.count)
            })
        })?;
        ensure!(info == 0, "getrsBatched reports {info}");
        Ok(())
    }

    pub fn check_factors(&self) -> Result<()> {
        ensure!(self.download(&self.infos)?.iter().all(|&info| info == 0), "a pivot is zero");
        let mut rows = Vec::new();
        for swaps in self.download(&self.swaps)?.chunks(self.systems.order) {
            let first = rows.len();
            rows.extend(0..self.order);
            for (i, &partner) in swaps.iter().enumerate() {
                ensure!((1..=self.order).contains(&partner), "a pivot is {partner}");
                rows.swap(first + i, first + partner as usize - 1);
            }
        }
        self.systems.check_factors(&self.download(&self.a.entries)?, &rows)
    }

    pub fn check_solutions(&self) -> Result<()> {
        self.systems.check_solutions(&self.download(&self.b.entries)?)
    }

    fn queue_getrf(&self, call: &Call) -> DeviceResult<()> {
        let (n, a) = (self.order, self.a.addresses.slice().as_ptr().cast());
        let [swaps, infos] =
            [&self.swaps, &self.infos].map(|it| it.borrow_mut().slice_mut().as_mut_ptr());
        // SAFETY: each system has the address of an n × n matrix, n swaps and an info.
        call.blas("cublasDgetrfBatched", |api, handle| unsafe {
            (api.dgetrf_batched)(handle, n, a, n, swaps, infos, self.count)
        })
    }

    fn download<T: Pod + Send + Sync>(
        &self,
        buffer: &RefCell<DeviceBuffer<T>>,
    ) -> DeviceResult<Vec<T>> {
        let buffer = buffer.borrow();
        let mut values = vec![T::zeroed(); buffer.slice().len()];
        self.gpu.enter("vendor download", |call| call.download(buffer.slice(), &mut values))?;
        Ok(values)
    }
}
