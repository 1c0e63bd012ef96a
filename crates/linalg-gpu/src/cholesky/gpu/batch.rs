//! Factoring checked matrices of one order, 1 or more, from wherever they lie.

use super::operands::{Outcome, System};
use super::{DeviceFactor, large, needs_solver, small};
use crate::matrix::{Matrices, Strided};
use crate::solver::check_info;
use crate::{Penalty, Result};
use gramlin_device_runtime::internal::{Call, DeviceSlice};

/// Each factor with its log determinant, or why there is none. All share one wait.
pub(in crate::cholesky) fn factor_each(
    call: &Call,
    matrices: &[Matrices],
) -> Result<Vec<Result<(DeviceFactor, f64)>>> {
    let mut outcomes = call.mapped_output::<Outcome>(matrices.len())?;
    let uses_solver = matrices.iter().any(|matrix| needs_solver(matrix.shape().0));
    let mut infos = call.scratch(if uses_solver { matrices.len() } else { 0 })?;
    let enqueue_item = |(item, &matrix): (usize, &Matrices)| {
        let info = uses_solver.then(|| infos.slice_mut().range_mut(item..item + 1));
        enqueue(call, matrix, info, outcomes.slice_mut().range_mut(item..item + 1))
    };
    let factors = matrices.iter().enumerate().map(enqueue_item).collect::<Result<Vec<_>>>()?;
    let infos = call.fetch(infos.slice())?;
    let (outcomes, infos) = (outcomes.read()?, infos.read()?);
    for (outcome, &info) in outcomes.iter().zip(infos) {
        if outcome.check().is_ok() {
            check_info(large::POTRF, info)?;
        }
    }
    let judge = |(factor, outcome): (_, &Outcome)| Ok((factor, outcome.check()?));
    Ok(factors.into_iter().zip(outcomes).map(judge).collect())
}

pub(in crate::cholesky) fn factor_one(call: &Call, matrix: Matrices) -> Result<DeviceFactor> {
    Ok(factor_each(call, &[matrix])?.remove(0)?.0)
}

/// With an `info` it goes to cuSOLVER, and otherwise to our own kernel.
fn enqueue(
    call: &Call,
    matrix: Matrices,
    mut info: Option<&mut DeviceSlice<i32>>,
    outcome: &mut DeviceSlice<Outcome>,
) -> Result<DeviceFactor> {
    let order = matrix.shape().0;
    let mut factor = DeviceFactor::allocate(call, order)?;
    let (data, resident) =
        (factor.data.slice_mut(), matrix.within(call).and_then(Strided::as_packed));
    if let (None, Some(info)) = (resident, info.as_deref_mut()) {
        // cuSOLVER works in place, so its matrix needs no room of its own.
        matrix.pack_on_device(call, data)?;
        large::enqueue_factor(call, None, (order, &Penalty::None), data, info, outcome)?;
        return Ok(factor);
    }
    let mut room = call.scratch(resident.map_or(order * order, |_| 0))?;
    if resident.is_none() {
        matrix.pack_on_device(call, room.slice_mut())?;
    }
    let system = System::new(resident.unwrap_or(room.slice()), order, &Penalty::None)?;
    match info {
        Some(info) => {
            large::enqueue_factor(call, resident, (order, system.penalty), data, info, outcome)?
        }
        None => small::enqueue_factor(call, system, data, None, outcome)?,
    }
    Ok(factor)
}
