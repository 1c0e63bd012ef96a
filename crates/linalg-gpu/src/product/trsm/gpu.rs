//! Triangular solves by cuBLAS.

use super::System;
use crate::Result;
use crate::matrix::{MatricesMut, Part};
use crate::product::output::OnDevice;
use gramlin_device_runtime::internal::cublas::{
    DIAG_NON_UNIT, FILL_LOWER, FILL_UPPER, SIDE_LEFT, SIDE_RIGHT,
};

pub(super) fn solve(system: &System, output: &OnDevice) -> Result<()> {
    let OnDevice { call, matrices: x, flag, .. } = *output;
    if let Some(b) = system.b {
        MatricesMut::on_gpu(call.gpu(), x.entries).copy_from(call, b)?;
    }
    let staged = system.a.stage(call)?;
    let a = staged.blas()?;
    // All of the triangle, since a solver may skip the entries that a zero multiplies.
    a.entries.flag_bad_divisor(call, system.part, flag)?;

    let is_stored_below = (system.part == Part::Lower) != a.is_transposed;
    let fill = if is_stored_below { FILL_LOWER } else { FILL_UPPER };
    // A solution that lies by rows is found from Xᵀ·Aᵀ = Bᵀ.
    let (side, a) = if x.is_transposed { (SIDE_RIGHT, a.transpose()) } else { (SIDE_LEFT, a) };
    let ([_, m, n], op, lda, ldx) = (x.stored_shape(), a.operation(), a.ld, x.ld);
    let (a, x) = (a.as_ptr(), x.as_ptr());
    // SAFETY: the shapes agree, each matrix has its leading dimension, and X lies apart.
    output.write("cublasDtrsm_v2", |api, handle| unsafe {
        (api.dtrsm)(handle, side, fill, op, DIAG_NON_UNIT, m, n, &1.0, a, lda, x, ldx)
    })
}
