//! What the kernels take and give. The `repr(C)` structs mirror those in `kernels/cholesky/cholesky.cuh`.

use crate::cholesky::{PENALISED_MATRIX, Penalty, check_order};
use crate::matrix::upload_matrix;
use bytemuck::{Pod, Zeroable};
use gramlin_core::Result;
use gramlin_core::internal::{check_len, non_finite, not_positive_definite};
use gramlin_device_runtime::internal::{Call, DeviceSlice};

/// A penalty by its device addresses, which hold until the call ends.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DevicePenalty {
    matrix: u64,
    diagonal: u64,
    ridge: f64,
}

impl DevicePenalty {
    /// How many entries of device memory `send` needs.
    pub(super) fn room(penalty: &Penalty<'_>) -> usize {
        match penalty {
            Penalty::Matrix(matrix) => matrix.nrows() * matrix.ncols(),
            _ => 0,
        }
    }

    /// A matrix is uploaded to `room`. A diagonal is read once, so it stays in pinned memory.
    pub(super) fn send(
        call: &Call,
        penalty: &Penalty<'_>,
        room: &mut DeviceSlice<f64>,
    ) -> Result<Self> {
        let mut sent = Self::zeroed();
        match *penalty {
            Penalty::None => {}
            Penalty::Ridge(ridge) => sent.ridge = ridge,
            Penalty::Diagonal(diagonal) => sent.diagonal = map_vector(call, diagonal)?.address(),
            Penalty::Matrix(matrix) => {
                upload_matrix(call, room, matrix)?;
                sent.matrix = room.address();
            }
        }
        Ok(sent)
    }
}

/// A copy of `vector` that kernels read in place.
pub(super) fn map_vector<'a>(call: &'a Call, vector: &[f64]) -> Result<&'a DeviceSlice<f64>> {
    call.mapped_input(vector.len(), |to| to.copy_from_slice(vector))
}

/// How a factorization ended.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Outcome {
    log_det: f64,
    overflowed: u32,
    /// Counted from 1.
    failed_pivot: u32,
}

impl Outcome {
    /// The log determinant, or why there is no factor.
    pub(super) fn check(self) -> Result<f64> {
        if self.overflowed != 0 {
            return Err(non_finite(PENALISED_MATRIX, None));
        }
        match self.failed_pivot.checked_sub(1) {
            Some(pivot) => Err(not_positive_definite(pivot as usize)),
            None => Ok(self.log_det),
        }
    }
}

/// A packed symmetric matrix on the device, whose order fits an `i32`, and its checked penalty.
#[derive(Clone, Copy)]
pub(super) struct System<'a> {
    pub(super) matrix: &'a DeviceSlice<f64>,
    pub(super) order: usize,
    pub(super) penalty: &'a Penalty<'a>,
}

impl<'a> System<'a> {
    pub(super) fn new(
        matrix: &'a DeviceSlice<f64>,
        order: usize,
        penalty: &'a Penalty<'a>,
    ) -> Result<Self> {
        check_order("the order of the matrix", order)?;
        check_len("the size of the matrix", order * order, matrix.len())?;
        Ok(Self { matrix, order, penalty })
    }
}
