//! ndarray's arrays as operands and results.

mod optional_gpu;

pub use optional_gpu::{ResidentDesignGram, try_fast_xt_diag_x};

use crate::OwnedMatrix;
use crate::matrix::{AsMatrix, AsMatrixMut, IntoMatRef, Matrices, MatricesMut, Sealed};
use faer::{Mat, MatMut, MatRef};
use ndarray::{Array2, ArrayBase, ArrayView2, Data, DataMut, Ix2};

impl<S: Data<Elem = f64>> Sealed for ArrayBase<S, Ix2> {}

impl<'a> IntoMatRef<'a> for ArrayView2<'a, f64> {
    fn into_mat_ref(self) -> MatRef<'a, f64> {
        let ((rows, columns), strides) = (self.dim(), self.strides());
        // SAFETY: both views address entry (i, j) by the same strides from the same pointer, and
        // this one lends those entries for 'a.
        unsafe { MatRef::from_raw_parts(self.as_ptr(), rows, columns, strides[0], strides[1]) }
    }
}

impl<S: Data<Elem = f64>> AsMatrix for ArrayBase<S, Ix2> {
    fn matrices(&self) -> Matrices<'_> {
        self.into_mat_ref().into()
    }
}

impl<S: DataMut<Elem = f64>> AsMatrixMut for ArrayBase<S, Ix2> {
    fn matrices_mut(&mut self) -> MatricesMut<'_> {
        // First, since a shared array is copied here and may get other strides.
        let first = self.as_mut_ptr();
        let ((rows, columns), strides) = (self.dim(), self.strides());
        // SAFETY: as for a shared view, and the entries are distinct and borrowed uniquely.
        unsafe { MatMut::from_raw_parts_mut(first, rows, columns, strides[0], strides[1]) }.into()
    }
}

impl<'a, S: Data<Elem = f64>> IntoMatRef<'a> for &'a ArrayBase<S, Ix2> {
    fn into_mat_ref(self) -> MatRef<'a, f64> {
        self.view().into_mat_ref()
    }
}

impl OwnedMatrix for Array2<f64> {
    fn view(&self) -> MatRef<'_, f64> {
        self.into_mat_ref()
    }
}

/// Converts a result to ndarray. A vector needs no help: `Array1::from` takes a `Vec` as it is.
///
/// ```
/// use gramlin_linalg_gpu::{Design, Executor, ToNdarray, ndarray::array};
///
/// let x = array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
/// let gram = Design::new(&Executor::auto()?, x.view())?.gram(&array![1.0, 2.0, 3.0])?;
/// assert_eq!(gram.to_ndarray(), array![[94.0, 116.0], [116.0, 144.0]]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub trait ToNdarray: Sealed {
    /// A copy in ndarray's standard layout.
    fn to_ndarray(&self) -> Array2<f64>;
}

impl ToNdarray for Mat<f64> {
    fn to_ndarray(&self) -> Array2<f64> {
        Array2::from_shape_fn(self.shape(), |index| self[index])
    }
}
