//! Entry points that use the default GPU or decline, for programs with a CPU path of their own.

use super::ToNdarray;
use crate::{Design, IntoMatRef, Result};
use gramlin_core::internal::check_len;
use gramlin_device_runtime::route_through_gpu;
use gramlin_policy::DispatchOp;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

/// Xᵀ diag(w) X on the default GPU, with the same threshold and bits as [`ResidentDesignGram`].
///
/// `None` means no GPU, too little work, a wrong shape, a result that is not finite or a device
/// failure; the reason is traced. It uploads X each time, so a loop should keep a design.
///
/// # Example
/// ```
/// use gramlin_linalg_gpu::{ndarray::array, try_fast_xt_diag_x};
///
/// assert!(try_fast_xt_diag_x(array![[2.0]].view(), array![1.0].view()).is_none()); // too little work
/// ```
pub fn try_fast_xt_diag_x(x: ArrayView2<f64>, w: ArrayView1<f64>) -> Option<Array2<f64>> {
    traced(check_len("the number of weights", x.nrows(), w.len()))?;
    ResidentDesignGram::try_new(x)?.gram(w)
}

/// A design on the default GPU. Where a [`Design`] gives an error or uses the CPU, this gives `None`
/// and traces the reason.
///
/// # Example
/// ```
/// use gramlin_linalg_gpu::{ResidentDesignGram, ndarray::array};
///
/// let (x, w) = (array![[1.0], [2.0]], array![1.0, 1.0]);
/// let on_gpu = ResidentDesignGram::try_new(x.view()).and_then(|design| design.gram(w.view()));
/// let gram = on_gpu.unwrap_or_else(|| x.t().dot(&x)); // too little work, so your own code runs
/// assert_eq!(gram, array![[5.0]]);
/// ```
#[derive(Debug)]
pub struct ResidentDesignGram(Design<'static>);

impl ResidentDesignGram {
    /// Uploads `x`, if [`route_through_gpu`] admits its Gram and all of it fits on the card.
    pub fn try_new(x: ArrayView2<f64>) -> Option<Self> {
        let (n, p) = x.dim();
        let executor = route_through_gpu(DispatchOp::XtDiagX { n, p })?;
        traced(Design::upload(&executor, x.into_mat_ref())).map(Self)
    }

    /// See [`Design::gram`].
    pub fn gram(&self, w: ArrayView1<f64>) -> Option<Array2<f64>> {
        traced(self.0.gram(&w)).map(|gram| gram.to_ndarray())
    }

    /// See [`Design::solve_normal_equations`].
    pub fn solve_normal_equations(
        &self,
        w: ArrayView1<f64>,
        rhs: ArrayView1<f64>,
        ridge: f64,
    ) -> Option<Array1<f64>> {
        traced(self.0.solve_normal_equations(&w, &rhs, ridge)).map(Array1::from)
    }

    /// The numbers of rows and of columns.
    pub fn dims(&self) -> (usize, usize) {
        (self.0.nrows(), self.0.ncols())
    }
}

fn traced<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|reason| tracing::debug!(%reason, "the GPU gave no answer")).ok()
}
