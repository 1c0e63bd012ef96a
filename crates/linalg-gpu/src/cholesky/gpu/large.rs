//! Orders above 128, on cuSOLVER. It reports success on infinities and accepts any positive pivot,
//! so our own kernels look at the matrix before and after.

use super::operands::{Outcome, System};
use super::steps;
use crate::Penalty;
use crate::solver::{check_info, solver_workspace};
use gramlin_core::Result;
use gramlin_core::internal::checked_i32;
use gramlin_device_runtime::internal::cusolver::FILL_LOWER;
use gramlin_device_runtime::internal::{Call, DeviceSlice, Readback};

pub(super) const POTRF: &str = "cusolverDnDpotrf";

/// Writes L to the lower triangle of `factor`, and returns the log determinant.
pub(super) fn factor(
    call: &Call,
    system: System<'_>,
    factor: &mut DeviceSlice<f64>,
) -> Result<f64> {
    Factoring::enqueue(call, system, factor)?.check()
}

pub(super) fn solve_once(call: &Call, system: System<'_>, rhs: &[f64]) -> Result<Vec<f64>> {
    solve_once_in(call, system, call.scratch_from(rhs)?.slice_mut())
}

/// The solve is queued before the factor is known to be good, so that one wait covers both.
pub(super) fn solve_once_in(
    call: &Call,
    system: System<'_>,
    column: &mut DeviceSlice<f64>,
) -> Result<Vec<f64>> {
    let mut factor = call.scratch(system.matrix.len())?;
    let factoring = Factoring::enqueue(call, system, factor.slice_mut())?;
    let solution = solve_in(call, factor.slice(), column);
    factoring.check()?;
    solution
}

pub(super) fn solve(call: &Call, factor: &DeviceSlice<f64>, rhs: &[f64]) -> Result<Vec<f64>> {
    solve_in(call, factor, call.scratch_from(rhs)?.slice_mut())
}

fn solve_in(
    call: &Call,
    factor: &DeviceSlice<f64>,
    column: &mut DeviceSlice<f64>,
) -> Result<Vec<f64>> {
    let info = enqueue_potrs(call, factor, column.len(), column)?;
    let solution = call.fetch(column)?;
    info.check()?;
    Ok(solution.read()?.to_vec())
}

/// A factorization that has been queued.
struct Factoring<'call> {
    outcome: Readback<'call, Outcome>,
    info: Info<'call>,
}

impl<'call> Factoring<'call> {
    fn enqueue(
        call: &'call Call,
        system: System<'_>,
        factor: &mut DeviceSlice<f64>,
    ) -> Result<Self> {
        let (mut info, mut outcome) = (call.scratch(1)?, call.mapped_output(1)?);
        let System { matrix, order, penalty } = system;
        enqueue_factor(
            call,
            Some(matrix),
            (order, penalty),
            factor,
            info.slice_mut(),
            outcome.slice_mut(),
        )?;
        Ok(Self { outcome, info: Info::fetch(call, POTRF, info.slice())? })
    }

    fn check(self) -> Result<f64> {
        let log_det = self.outcome.read()?[0].check()?;
        self.info.check()?;
        Ok(log_det)
    }
}

/// With no `matrix`, `factor` holds it.
pub(super) fn enqueue_factor(
    call: &Call,
    matrix: Option<&DeviceSlice<f64>>,
    (order, penalty): (usize, &Penalty),
    factor: &mut DeviceSlice<f64>,
    info: &mut DeviceSlice<i32>,
    outcome: &mut DeviceSlice<Outcome>,
) -> Result<()> {
    let mut diagonal = call.scratch(order)?;
    steps::add_penalty(call, matrix, penalty, factor, diagonal.slice_mut(), outcome)?;
    enqueue_potrf(call, factor, order, info)?;
    steps::check_pivots(call, factor, diagonal.slice(), info, outcome)
}

fn enqueue_potrf(
    call: &Call,
    matrix: &mut DeviceSlice<f64>,
    order: usize,
    info: &mut DeviceSlice<i32>,
) -> Result<()> {
    let (n, a) = (order as i32, matrix.as_mut_ptr());
    // SAFETY: the matrix is packed and of this order, and the length is written to the host.
    let mut work =
        solver_workspace(call, "cusolverDnDpotrf_bufferSize", |api, handle, len| unsafe {
            (api.dpotrf_buffer_size)(handle, FILL_LOWER, n, a, n, len)
        })?;
    let work_len = work.slice().len() as i32;
    // SAFETY: as above; the workspace has the length that was asked for, and `info` is on the device.
    call.solver(POTRF, |api, handle| unsafe {
        (api.dpotrf)(
            handle,
            FILL_LOWER,
            n,
            a,
            n,
            work.slice_mut().as_mut_ptr(),
            work_len,
            info.as_mut_ptr(),
        )
    })
}

/// Replaces packed right-hand sides with their solutions.
pub(super) fn enqueue_potrs<'call>(
    call: &'call Call,
    factor: &DeviceSlice<f64>,
    order: usize,
    columns: &mut DeviceSlice<f64>,
) -> Result<Info<'call>> {
    const NAME: &str = "cusolverDnDpotrs";
    let count = checked_i32("the size of the right-hand sides", columns.len())? / order as i32;
    let (n, l, b) = (order as i32, factor.as_ptr(), columns.as_mut_ptr());
    let mut info = call.scratch(1)?;
    // SAFETY: the factor and the `count` columns are packed and of this order, and `info` is on
    // the device.
    call.solver(NAME, |api, handle| unsafe {
        (api.dpotrs)(handle, FILL_LOWER, n, count, l, n, b, n, info.slice_mut().as_mut_ptr())
    })?;
    Info::fetch(call, NAME, info.slice())
}

/// A routine's `info`, on its way to the host.
#[must_use]
pub(super) struct Info<'call> {
    routine: &'static str,
    value: Readback<'call, i32>,
}

impl<'call> Info<'call> {
    fn fetch(call: &'call Call, routine: &'static str, info: &DeviceSlice<i32>) -> Result<Self> {
        Ok(Self { routine, value: call.fetch(info)? })
    }

    pub(super) fn check(self) -> Result<()> {
        check_info(self.routine, self.value.read()?[0])
    }
}
