//! The eigendecomposition on the CPU, through faer's in-place routine.

use super::{DECOMPOSITION, SymmetricEigen};
use crate::Result;
use crate::matrix::{AsMatrixMut, Matrices, zeros};
use crate::parallel::{is_worth_threads, with_parallelism, with_stack};
use crate::symmetric::power_of_two_near;
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::{ColMut, MatMut};
use gramlin_core::internal::{no_convergence, zeroed_vec};
use gramlin_device_runtime::internal::{Threads, device_vector_on_host};
use gramlin_policy::DispatchOp;

pub(super) fn decompose(threads: &Threads, a: Matrices) -> Result<SymmetricEigen> {
    let order = a.shape().0;
    let (mut values, mut vectors) = (zeroed_vec(order)?, zeroed_vec(order * order)?);
    if order == 0 {
        return SymmetricEigen::new(values, 1.0, device_vector_on_host(vectors));
    }
    let mut scaled = zeros(order, order)?;
    scaled.matrices_mut().assign(a)?;
    let largest = (0..order).map(|j| scaled.get(j.., j).norm_max()).fold(0.0, f64::max);
    let scale = power_of_two_near(largest);
    scaled *= faer::Scale(scale.recip());

    let flops = DispatchOp::SymmetricEigen { p: order }.flops() as f64;
    let ending = with_parallelism(threads, is_worth_threads(flops), |par| {
        let params = Default::default();
        let needs = self_adjoint_evd_scratch::<f64>(order, ComputeEigenvectors::Yes, par, params);
        let values = ColMut::from_slice_mut(&mut values).as_diagonal_mut();
        let vectors = MatMut::from_column_major_slice_mut(&mut vectors, order, order);
        with_stack(needs, |stack| {
            self_adjoint_evd(scaled.as_ref(), values, Some(vectors), par, stack, params)
        })
    })?;
    if ending.is_err() || !vectors.iter().all(|entry| entry.is_finite()) {
        return Err(no_convergence(DECOMPOSITION));
    }
    SymmetricEigen::new(values, scale, device_vector_on_host(vectors))
}
