//! The kernels' argument.

use crate::float::padded;
use crate::job::{Job, RightHandSides};
use crate::lu::settings::{RowInterchange, Settings, Task};
use bytemuck::{Pod, Zeroable};
use gramlin_core::{Layout, Scalar};
use gramlin_device_runtime::internal::DeviceSlice;

/// The twin of `Batch` in `kernels/batched/lu/batch.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Batch {
    matrices: [u64; 3],
    pivots: [u64; 3],
    rhs: [u64; 3],
    solutions: [u64; 3],
    active: u64,
    codes: u64,
    any_failed: u64,
    systems: u64,
    rhs_count: u64,
    threshold: [u8; 8],
    floor: [u8; 8],
    order: u32,
    first_canonical: u32,
    task: u32,
    layout: u32,
    interchange: u32,
    refuses_noise: u32,
}

impl Batch {
    pub(super) fn new<T: Scalar>(
        settings: &Settings<T>,
        task: Task,
        job: &Job<T>,
        codes: &mut DeviceSlice<u32>,
        any_failed: &mut DeviceSlice<u32>,
    ) -> Self {
        let (rhs, first_canonical) = match job.rhs {
            RightHandSides::Given(given) if job.rhs_count > 0 => (given.words(), 0),
            RightHandSides::Given(_) => ([0; 3], 0),
            RightHandSides::Canonical { first } => ([0; 3], first as u32),
        };
        Self {
            matrices: job.matrices.words(),
            pivots: job.pivots.words(),
            rhs,
            solutions: job.solutions.words(),
            active: job.active.addr() as u64,
            codes: codes.address_mut(),
            any_failed: any_failed.address_mut(),
            systems: job.systems as u64,
            rhs_count: job.rhs_count as u64,
            threshold: padded(settings.relative_pivot_threshold),
            floor: padded(settings.singular_floor),
            order: job.order as u32,
            first_canonical,
            task: match task {
                Task::Factorize => 0,
                Task::Substitute => 1,
                Task::SolveOnce => 2,
            },
            layout: (settings.layout == Layout::RowMajor).into(),
            interchange: (settings.interchange == RowInterchange::Physical).into(),
            refuses_noise: settings.refuse_noise_pivots.into(),
        }
    }
}
