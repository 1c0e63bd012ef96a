//! Triangular solves by cuBLAS.

use super::System;
use crate::Result;
use crate::matrix::{MatricesMut, Part};
use crate::product::output::OnDevice;
use gramlin_device_runtime::internal::cublas::{
    DIAG_NON_UNIT, FILL_LOWER, FILL_UPPER, SIDE_LEFT, SIDE_RIGHT,
};

pub(super) fn solve(system: &System, output: &mut OnDevice) -> Result<()> {
    let call = output.call;
    if let Some(b) = system.b {
        MatricesMut::on_gpu(call.gpu(), output.matrices.entries()).copy_from(call, b)?;
    }
    let staged = system.a.stage(call)?;
    let (a, x) = (staged.blas()?, output.matrices.as_ref());
    // All of the triangle, since a solver may skip the entries that a zero multiplies.
    a.entries.flag_bad_divisor(call, system.part, output.flag)?;

    let is_stored_below = (system.part == Part::Lower) != a.is_transposed;
    let fill = if is_stored_below { FILL_LOWER } else { FILL_UPPER };
    // A solution that lies by rows is found from Xᵀ·Aᵀ = Bᵀ.
    let (side, a) = if x.is_transposed { (SIDE_RIGHT, a.transpose()) } else { (SIDE_LEFT, a) };
    let ([_, m, n], op, lda, ldx) = (x.stored_shape(), a.operation(), a.ld, x.ld);
    let a = a.as_ptr();
    // SAFETY: the shapes agree, each matrix has its leading dimension, and X lies apart.
    output.write("cublasDtrsm_v2", |api, handle, x| unsafe {
        (api.dtrsm)(handle, side, fill, op, DIAG_NON_UNIT, m, n, &1.0, a, lda, x, ldx)
    })
}
