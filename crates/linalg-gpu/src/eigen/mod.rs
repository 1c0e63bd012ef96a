//! The symmetric eigendecomposition.
//!
//! Both twins first scale the matrix by a power of two to a size near 1, so that their squares and
//! tolerances hold whatever its units.

mod cpu;
mod gpu;

use crate::matrix::{AsMatrix, Matrices};
use crate::symmetric::{check_entries, order_of};
use crate::{DeviceMatrix, DeviceVector, Executor, Result};
use gramlin_core::internal::{non_finite, too_large};
use gramlin_device_runtime::internal::{Demand, ExecutorInternals, Library};
use gramlin_policy::DispatchOp;
use gramlin_policy::internal::eigen_bytes;

const DECOMPOSITION: &str = "the eigendecomposition";

/// cuSOLVER counts its workspace of about 4p² entries in 32 bits. The limit holds on the CPU too,
/// so that an input gives the same error everywhere.
const MAX_ORDER: usize = 20_000;

/// A = V·diag(λ)·Vᵀ, from [`symmetric_eigen`] or [`ResidentGram::eigen`](crate::ResidentGram::eigen).
#[derive(Debug)]
pub struct SymmetricEigen {
    values: Vec<f64>,
    vectors: DeviceMatrix,
}

impl SymmetricEigen {
    /// `values` are those of the matrix divided by `scale`.
    fn new(mut values: Vec<f64>, scale: f64, vectors: DeviceVector) -> Result<Self> {
        values.iter_mut().for_each(|value| *value *= scale);
        if !values.iter().all(|value| value.is_finite()) {
            return Err(non_finite("the eigenvalues", None));
        }
        let vectors = DeviceMatrix::from_vector(vectors, values.len(), values.len())?;
        Ok(Self { values, vectors })
    }

    /// The eigenvalues, in ascending order.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The orthonormal eigenvectors, one in each column, on the side that made them. Their signs,
    /// and the basis for a repeated eigenvalue, may differ between the CPU and the GPU.
    pub fn vectors(&self) -> &DeviceMatrix {
        &self.vectors
    }

    /// The values and the vectors, without a copy.
    pub fn into_parts(self) -> (Vec<f64>, DeviceMatrix) {
        (self.values, self.vectors)
    }
}

/// The eigenvalues and eigenvectors of a symmetric matrix, which need not be definite.
///
/// `a` must be symmetric up to rounding, as for [`cholesky()`](crate::cholesky()). Its lower
/// triangle is used, and it is left unchanged.
///
/// faer does the work on the CPU, and cuSOLVER's `syevd` on the GPU, with about 4p² entries of scratch and at
/// least 520 KiB. Each eigenvalue is accurate to a small multiple of ε‖A‖, so a semidefinite matrix may get
/// slightly negative ones.
///
/// # Errors
/// [`Error::NonFinite`](crate::Error::NonFinite) for an entry, or an eigenvalue that overflows;
/// [`Error::NotSymmetric`](crate::Error::NotSymmetric);
/// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless `a` is square;
/// [`Error::TooLarge`](crate::Error::TooLarge) above order 20,000;
/// [`Error::NoConvergence`](crate::Error::NoConvergence); and when memory runs out or the device
/// fails.
///
/// ```
/// use gramlin_linalg_gpu::{Executor, faer::mat, symmetric_eigen};
///
/// let eigen = symmetric_eigen(&Executor::auto()?, mat![[1.0, 2.0], [2.0, 1.0]])?;
/// assert!((eigen.values()[0] + 1.0).abs() < 1e-14 && (eigen.values()[1] - 3.0).abs() < 1e-14);
/// let vectors = eigen.vectors().to_mat()?;
/// assert!((vectors[(0, 1)] - vectors[(1, 1)]).abs() < 1e-14);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub fn symmetric_eigen(executor: &Executor, a: impl AsMatrix) -> Result<SymmetricEigen> {
    let a = a.matrices();
    let order = checked_order(a)?;
    check_entries(executor.threads(), a)?;
    if order == 0 {
        return cpu::decompose(executor.threads(), a);
    }
    let demand = Demand::new(DispatchOp::SymmetricEigen { p: order })
        .needs(Library::Solver)
        .occupies(eigen_bytes(order));
    executor.run(
        a.add_to(demand, executor).download(order * size_of::<f64>()),
        || cpu::decompose(executor.threads(), a),
        |call| gpu::decompose(call, a),
    )
}

/// Decomposes a matrix that is known to be finite and symmetric, on the side that holds it.
pub(crate) fn where_it_lies(executor: &Executor, a: Matrices) -> Result<SymmetricEigen> {
    checked_order(a)?;
    match a.device().map(|(home, _)| home.enter("eigen", |call| gpu::decompose(call, a))) {
        Some(outcome) => executor.or_on_cpu(outcome, || cpu::decompose(executor.threads(), a)),
        None => cpu::decompose(executor.threads(), a),
    }
}

fn checked_order(a: Matrices) -> Result<usize> {
    match order_of(a)? {
        order @ ..=MAX_ORDER => Ok(order),
        _ => Err(too_large("the order of an eigendecomposition", MAX_ORDER)),
    }
}
