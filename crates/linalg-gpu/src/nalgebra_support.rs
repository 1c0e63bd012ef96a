//! nalgebra's matrices as operands and results.

use crate::OwnedMatrix;
use crate::matrix::{AsMatrix, AsMatrixMut, IntoMatRef, Matrices, MatricesMut, Sealed};
use faer::{Mat, MatMut, MatRef};
use nalgebra::{DMatrix, Dim, Matrix, MatrixView, RawStorage, RawStorageMut};

impl<R, C, S> Sealed for Matrix<f64, R, C, S> {}

/// # Safety
/// The entries of `x` must stay borrowed for `'a`.
unsafe fn view_of<'a, R: Dim, C: Dim>(
    x: &Matrix<f64, R, C, impl RawStorage<f64, R, C>>,
) -> MatRef<'a, f64> {
    let ((rows, columns), (down, across)) = (x.shape(), x.strides());
    // SAFETY: both views address entry (i, j) by the same strides from the same pointer.
    unsafe { MatRef::from_raw_parts(x.as_ptr(), rows, columns, down as isize, across as isize) }
}

impl<'a, R: Dim, C: Dim, S: RawStorage<f64, R, C>> IntoMatRef<'a> for &'a Matrix<f64, R, C, S> {
    fn into_mat_ref(self) -> MatRef<'a, f64> {
        // SAFETY: the matrix is borrowed for 'a.
        unsafe { view_of(self) }
    }
}

impl<'a, R: Dim, C: Dim, Down: Dim, Across: Dim> IntoMatRef<'a>
    for MatrixView<'a, f64, R, C, Down, Across>
{
    fn into_mat_ref(self) -> MatRef<'a, f64> {
        // SAFETY: the view lends its entries for 'a.
        unsafe { view_of(&self) }
    }
}

impl<R: Dim, C: Dim, S: RawStorage<f64, R, C>> AsMatrix for Matrix<f64, R, C, S> {
    fn matrices(&self) -> Matrices<'_> {
        self.into_mat_ref().into()
    }
}

impl<R: Dim, C: Dim, S: RawStorageMut<f64, R, C>> AsMatrixMut for Matrix<f64, R, C, S> {
    fn matrices_mut(&mut self) -> MatricesMut<'_> {
        let ((rows, columns), (down, across)) = (self.shape(), self.strides());
        // SAFETY: as for a shared view, and the entries are distinct and borrowed uniquely.
        unsafe {
            MatMut::from_raw_parts_mut(
                self.as_mut_ptr(),
                rows,
                columns,
                down as isize,
                across as isize,
            )
        }
        .into()
    }
}

impl OwnedMatrix for DMatrix<f64> {
    fn view(&self) -> MatRef<'_, f64> {
        self.into_mat_ref()
    }
}

/// Converts a result to nalgebra. A vector needs no help: `DVector::from` takes a `Vec` as it is.
///
/// ```
/// use gramlin_linalg_gpu::nalgebra::{DMatrix, DVector};
/// use gramlin_linalg_gpu::{Design, Executor, ToNalgebra};
///
/// let x = DMatrix::from_row_slice(3, 2, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
/// let gram = Design::new(&Executor::auto()?, &x)?.gram(&DVector::repeat(3, 1.0))?;
/// assert_eq!(gram.to_nalgebra(), x.transpose() * &x);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
pub trait ToNalgebra: Sealed {
    /// A copy.
    fn to_nalgebra(&self) -> DMatrix<f64>;
}

impl ToNalgebra for Mat<f64> {
    fn to_nalgebra(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.nrows(), self.ncols(), |row, column| self[(row, column)])
    }
}
