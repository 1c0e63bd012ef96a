//! A job as the kernels take it. The structs mirror kernels/batched/cholesky/job.cuh.

use crate::cholesky::task::{Settings, Task, given_rhs, steps};
use crate::float::padded;
use crate::job::{Array, Job};
use bytemuck::{Pod, Zeroable};
use gramlin_core::{Layout, Result, Scalar};
use gramlin_device_runtime::internal::DeviceSlice;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Operand {
    address: u64,
    pub(super) system_stride: usize,
    pub(super) row_stride: usize,
    pub(super) column_stride: usize,
}

impl Operand {
    fn new<T>(array: Array<T>, layout: Layout, rows: usize, columns: usize) -> Self {
        let (row_step, column_step) = steps(layout, rows, columns);
        // A product wraps only for an extent of 1, whose stride is never used.
        Self {
            address: array.address.addr() as u64,
            system_stride: array.system_stride,
            row_stride: row_step.wrapping_mul(array.element_stride),
            column_stride: column_step.wrapping_mul(array.element_stride),
        }
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct KernelJob {
    pub(super) matrices: Operand,
    pub(super) rhs: Operand,
    pub(super) solutions: Operand,
    active: u64,
    codes: u64,
    any_failed: u64,
    pub(super) systems: usize,
    pub(super) columns: usize,
    pub(super) order: u32,
    steps: u32,
    pivot_tolerance: [u8; 8],
}

impl KernelJob {
    pub(super) fn new<T: Scalar>(
        settings: &Settings,
        task: Task,
        job: &Job<T>,
        codes: &mut DeviceSlice<u32>,
        any_failed: &mut DeviceSlice<u32>,
    ) -> Result<Self> {
        let vectors = |array| Operand::new(array, settings.rhs_layout, job.order, job.rhs_count);
        Ok(Self {
            matrices: Operand::new(job.matrices, settings.layout, job.order, job.order),
            rhs: vectors(given_rhs(job)?),
            solutions: vectors(job.solutions),
            active: job.active.addr() as u64,
            codes: codes.address_mut(),
            any_failed: any_failed.address_mut(),
            systems: job.systems,
            columns: job.rhs_count,
            order: job.order as u32,
            steps: u32::from(task.factors())
                | u32::from(task.keeps_factor()) << 1
                | u32::from(task.sweeps_forward()) << 2
                | u32::from(task.sweeps_backward()) << 3,
            pivot_tolerance: padded::<T>(settings.pivot_tolerance(job.order)),
        })
    }
}
