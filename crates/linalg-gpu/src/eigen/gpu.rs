//! The eigendecomposition on the GPU, through cuSOLVER's syevd.

use super::{DECOMPOSITION, SymmetricEigen};
use crate::Result;
use crate::matrix::Matrices;
use crate::solver::{check_info, solver_workspace};
use crate::symmetric::gpu::{largest_magnitude, scale_lower};
use crate::symmetric::power_of_two_near;
use gramlin_core::internal::no_convergence;
use gramlin_device_runtime::internal::cusolver::{EIG_MODE_VECTOR, FILL_LOWER};
use gramlin_device_runtime::internal::{Call, DeviceSlice, device_vector_in};

const SYEVD: &str = "cusolverDnDsyevd";

/// The order is 1 or more. The matrix must be finite: syevd reports a NaN as a failure to converge.
pub(super) fn decompose(call: &Call, a: Matrices) -> Result<SymmetricEigen> {
    let order = a.shape().0;
    let mut vectors = call.alloc(order * order)?;
    a.pack_on_device(call, vectors.slice_mut())?;
    let scale = power_of_two_near(largest_magnitude(call, vectors.slice(), order)?);
    scale_lower(call, vectors.slice_mut(), order, scale.recip())?;

    let (mut values, mut info) = (call.scratch(order)?, call.scratch(1)?);
    enqueue_syevd(call, vectors.slice_mut(), values.slice_mut(), info.slice_mut())?;
    let (values, info) = (call.fetch(values.slice())?, call.fetch(info.slice())?);
    check_convergence(info.read()?[0])?;
    SymmetricEigen::new(values.read()?.to_vec(), scale, device_vector_in(vectors))
}

/// Replaces a packed matrix with its eigenvectors.
fn enqueue_syevd(
    call: &Call,
    matrix: &mut DeviceSlice<f64>,
    values: &mut DeviceSlice<f64>,
    info: &mut DeviceSlice<i32>,
) -> Result<()> {
    let (n, a, w) = (values.len() as i32, matrix.as_mut_ptr(), values.as_mut_ptr());
    // SAFETY: the matrix is packed and of the values' order, and the length is written to the host.
    let mut work =
        solver_workspace(call, "cusolverDnDsyevd_bufferSize", |api, handle, len| unsafe {
            (api.dsyevd_buffer_size)(handle, EIG_MODE_VECTOR, FILL_LOWER, n, a, n, w, len)
        })?;
    let (len, work) = (work.slice().len() as i32, work.slice_mut().as_mut_ptr());
    // SAFETY: as above; the workspace has the length that was asked for, and `info` is on the device.
    call.solver(SYEVD, |api, handle| unsafe {
        (api.dsyevd)(handle, EIG_MODE_VECTOR, FILL_LOWER, n, a, n, w, work, len, info.as_mut_ptr())
    })
}

fn check_convergence(info: i32) -> Result<()> {
    if info > 0 { Err(no_convergence(DECOMPOSITION)) } else { check_info(SYEVD, info) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;
    use gramlin_device_runtime::internal::ExecutorInternals;

    /// No finite matrix is known to make syevd fail, so a NaN goes in past the checks.
    #[test]
    fn a_positive_info_is_a_failure_to_converge() {
        let a = faer::Mat::from_fn(40, 40, |i, j| if (i, j) == (7, 3) { f64::NAN } else { 1.0 });
        let gpu = gramlin_testkit::device().start_gpu().unwrap();
        let error = gpu.enter("eigen", |call| decompose(call, a.as_ref().into())).unwrap_err();
        assert!(matches!(error, Error::NoConvergence { .. }), "{error}");
        assert!(matches!(check_convergence(-3), Err(Error::Device { code: -3, .. })));
    }
}
