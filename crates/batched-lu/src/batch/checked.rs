//! A checked batch, and its way to the right side.

use super::operand::Home;
use super::request::{Operands, role};
use super::shape::Shape;
use super::{Operand, Twins, streamed};
use crate::BatchStatus;
use crate::float::is_f64;
use crate::job::{Array, Job, RightHandSides, code};
use crate::memory::reserve;
use gramlin_core::{Error, Result, Scalar};
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::{Call, Demand, DeviceSlice, ExecutorInternals, Gpu};
use gramlin_policy::DispatchOp::{BatchedLuSubstitute, SmallDenseBatchedPotrf};
use std::cell::RefCell;

/// Every operand has its shape. The `unsafe` methods ask what [`super::Request::run`] does.
pub(super) struct Checked<'a> {
    pub(super) order: usize,
    pub(super) systems: usize,
    pub(super) rhs_count: usize,
    pub(super) first_canonical: Option<usize>,
    pub(super) operands: Operands<'a>,
}

/// How far a batch has come. On the host, later systems are as the caller gave them.
#[derive(Default)]
pub(super) struct Progress {
    /// Every system before this one is finished.
    pub(super) done: usize,
    pub(super) failures: Vec<(usize, u32)>,
}

impl Progress {
    /// Adds the failures among `codes`, the k-th of which is that of `system(k)`.
    pub(super) fn fetch_failures(
        &mut self,
        call: &Call,
        codes: &DeviceSlice<u32>,
        system: impl Fn(usize) -> usize,
    ) -> Result<()> {
        let (mut failures, mut room) = (Vec::new(), Ok(()));
        call.download_with(codes, 1, |first, codes| {
            let failed = (first..).zip(codes).filter(|&(_, &code)| code != code::SOLVED);
            match reserve(&mut failures, failed.clone().count()) {
                Ok(()) => failures.extend(failed.map(|(k, &code)| (system(k), code))),
                Err(error) => room = Err(error),
            }
        })?;
        room.and_then(|()| self.add(failures))
    }

    fn add(&mut self, failures: Vec<(usize, u32)>) -> Result<()> {
        if self.failures.is_empty() {
            self.failures = failures;
        } else {
            reserve(&mut self.failures, failures.len())?;
            self.failures.extend(failures);
        }
        Ok(())
    }

    pub(super) fn into_status(self) -> BatchStatus {
        BatchStatus::new(self.failures)
    }
}

impl<'a> Checked<'a> {
    pub(super) unsafe fn run<T: Scalar>(
        self,
        exec: &Executor,
        twins: &impl Twins<T>,
    ) -> Result<BatchStatus> {
        self.with_reach(
            |gpu| exec.owns(gpu),
            |batch| {
                let progress = RefCell::default();
                // SAFETY: the caller vouches for the twins, and no operand is on another device.
                let gpu =
                    |call: &Call| unsafe { batch.on_gpu(call, twins, &mut progress.borrow_mut()) };
                // SAFETY: as above, and this is called only when no operand is on a device.
                let cpu = || unsafe { batch.on_cpu(exec, twins, &mut progress.borrow_mut()) };
                match batch.present().find_map(Operand::gpu) {
                    Some(device) => device.enter("batch", gpu)?,
                    None => exec.run(batch.demand(twins), cpu, gpu)?,
                }
                Ok(progress.into_inner())
            },
        )
    }

    /// Runs on the CPU, wherever the operands are.
    pub(super) unsafe fn run_on_cpu<T: Scalar>(
        self,
        exec: &Executor,
        twins: &impl Twins<T>,
    ) -> Result<BatchStatus> {
        self.with_reach(
            |_| false,
            |batch| {
                let mut progress = Progress::default();
                // SAFETY: the caller vouches for the twins, and no operand is on a device.
                unsafe { batch.on_cpu(exec, twins, &mut progress) }.map(|()| progress)
            },
        )
    }

    /// Runs on the call's device, wherever the operands are.
    pub(super) unsafe fn run_on_gpu<T: Scalar>(
        self,
        call: &Call,
        twins: &impl Twins<T>,
    ) -> Result<BatchStatus> {
        self.with_reach(
            |gpu| gpu == call.gpu(),
            |batch| {
                let mut progress = Progress::default();
                // SAFETY: the caller vouches for the twins, and no operand is on another device.
                unsafe { batch.on_gpu(call, twins, &mut progress) }.map(|()| progress)
            },
        )
    }

    /// Runs `work`, if there is any, with host copies of the operands on devices that it cannot use.
    fn with_reach(
        mut self,
        reaches: impl Fn(&Gpu) -> bool,
        work: impl FnOnce(&Self) -> Result<Progress>,
    ) -> Result<BatchStatus> {
        let is_output = |operand: &Operand| operand.is_written && operand.shape.elements > 0;
        if self.systems == 0 || !self.present().any(is_output) {
            return Ok(BatchStatus::default());
        }
        for operand in self.operands.iter_mut().flatten() {
            if operand.gpu().is_some_and(|gpu| !reaches(gpu)) {
                operand.move_to_host()?;
            }
        }
        let progress = work(&self)?;
        self.present().try_for_each(Operand::write_back)?;
        Ok(progress.into_status())
    }

    pub(super) fn present(&self) -> impl Iterator<Item = &Operand<'a>> {
        self.operands.iter().flatten()
    }

    /// The mask, if there is one on the host.
    pub(super) fn host_mask(&self) -> Option<&[u8]> {
        let mask = self.operands[role::MASK].as_ref().filter(|mask| mask.gpu().is_none())?;
        // SAFETY: a mask has a byte for each system, and nothing writes it.
        Some(unsafe { std::slice::from_raw_parts(mask.address_of(0), self.systems) })
    }

    /// The work and the traffic of a batch that is all on the host. Skipped systems do not cross.
    fn demand<T: Scalar>(&self, twins: &impl Twins<T>) -> Demand {
        let count_active = |mask: &[u8]| mask.iter().filter(|&&flag| flag != 0).count();
        let systems = self.host_mask().map_or(self.systems, count_active);
        let add_traffic = |demand: Demand, operand: &Operand| {
            let bytes = operand.bytes_per_system() * systems;
            let demand = match operand.is_read {
                true if matches!(operand.home, Home::Host { pinned_by: Some(_), .. }) => {
                    demand.pinned(bytes)
                }
                true => demand.upload(bytes),
                false => demand,
            };
            if operand.is_written { demand.download(bytes) } else { demand }
        };
        let (n, rhs) = (self.order, self.rhs_count);
        let demand = match twins.op(n, systems, rhs) {
            // This one alone has no count of right-hand sides.
            op @ SmallDenseBatchedPotrf { batch, .. } => {
                Demand::new(op).followed_by(BatchedLuSubstitute { n, batch, rhs })
            }
            op => Demand::new(op),
        };
        let operands = self.operands[..role::MASK].iter().flatten();
        operands.fold(demand.single_precision(!is_f64::<T>()), add_traffic)
    }

    /// Finishes the systems that are not done. Every operand must be on the host.
    unsafe fn on_cpu<T: Scalar>(
        &self,
        exec: &Executor,
        twins: &impl Twins<T>,
        progress: &mut Progress,
    ) -> Result<()> {
        let first = progress.done;
        if first < self.systems {
            let job = self.job(self.systems - first, |_, operand| {
                Some((operand.address_of(first), operand.shape))
            });
            // SAFETY: the job is the tail of the checked batch.
            let mut failures = unsafe { twins.cpu(exec.threads(), &job) }?;
            failures.iter_mut().for_each(|(system, _)| *system += first);
            progress.add(failures)?;
        }
        Ok(())
    }

    /// Every operand must be on the host or on the call's device.
    unsafe fn on_gpu<T: Scalar>(
        &self,
        call: &Call,
        twins: &impl Twins<T>,
        progress: &mut Progress,
    ) -> Result<()> {
        let is_resident = self.present().all(|operand| operand.gpu().is_some());
        let mut codes = match is_resident.then(|| call.scratch(self.systems)) {
            // Pieces need room only for their own codes.
            None | Some(Err(Error::OutOfMemory { .. })) => {
                // SAFETY: the caller's promise.
                return unsafe { streamed::run(call, self, twins, progress) };
            }
            Some(codes) => codes?,
        };
        let mut any_failed = call.mapped_output::<u32>(1)?;
        let job = self.job(self.systems, |_, operand| Some((operand.address_of(0), operand.shape)));
        // SAFETY: the job is the checked batch, all of it on this device.
        unsafe { twins.gpu(call, &job, codes.slice_mut(), any_failed.slice_mut()) }?;
        if any_failed.read()? != [0] {
            progress.fetch_failures(call, codes.slice(), |system| system)?;
        }
        Ok(())
    }

    /// A job of `systems`, with each operand where `place(role, operand)` says, or left out.
    pub(super) fn job<T>(
        &self,
        systems: usize,
        place: impl Fn(usize, &Operand) -> Option<(*mut u8, Shape)>,
    ) -> Job<T> {
        fn array<E>(place: Option<(*mut u8, Shape)>) -> Array<E> {
            let (address, shape) = place.unwrap_or((std::ptr::null_mut(), Shape::default()));
            let Shape { system_stride, element_stride, .. } = shape;
            Array { address: address.cast(), system_stride, element_stride }
        }
        let [matrices, pivots, rhs, solutions, mask] = std::array::from_fn(|role| {
            let operand = self.operands[role].as_ref().filter(|operand| operand.shape.elements > 0);
            place(role, operand?)
        });
        Job {
            order: self.order,
            systems,
            matrices: array(matrices),
            pivots: array(pivots),
            rhs_count: self.rhs_count,
            rhs: match self.first_canonical {
                Some(first) => RightHandSides::Canonical { first },
                None => RightHandSides::Given(array(rhs.or(solutions))),
            },
            solutions: array(solutions),
            active: array(mask).address,
        }
    }
}
