//! Transposed, partial and strided views of a matrix on either side.

use super::{AsMatrix, AsMatrixMut, Geometry, Matrices, MatricesMut, Sealed, zeros};
use crate::{AsVector, AsVectorMut, Result};
use faer::Mat;
use gramlin_core::internal::check_len;

/// A borrowed matrix, on the host or on a GPU. Making one copies nothing.
///
/// ```
/// use gramlin_linalg_gpu::{DeviceMatrix, Executor, faer::mat};
///
/// let a = DeviceMatrix::from_matrix(&Executor::auto()?, mat![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])?;
/// let part = a.view().submatrix(0, 1, 2, 2)?.transpose();
/// assert_eq!(part.to_mat()?, mat![[2.0, 5.0], [3.0, 6.0]]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MatrixView<'a>(pub(super) Matrices<'a>);

/// A [`MatrixView`] that can be written.
#[derive(Debug)]
pub struct MatrixViewMut<'a>(pub(super) MatricesMut<'a>);

impl<'a> MatrixView<'a> {
    /// The matrix whose entry (i, j) is `values[i·row_stride + j·column_stride]`.
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if that leaves `values`, or they
    /// are an ndarray with gaps; [`Error::TooLarge`](crate::Error::TooLarge) if the size overflows.
    pub fn strided(
        values: &'a (impl AsVector + ?Sized),
        [rows, columns]: [usize; 2],
        [row_stride, column_stride]: [usize; 2],
    ) -> Result<Self> {
        let geometry =
            |len| Geometry::within(len, [1, rows, columns], [0, row_stride, column_stride]);
        Matrices::in_vector(&values.operand(), geometry).map(Self)
    }

    /// The number of rows.
    pub fn nrows(self) -> usize {
        self.0.shape().0
    }

    /// The number of columns.
    pub fn ncols(self) -> usize {
        self.0.shape().1
    }

    /// The transpose.
    #[must_use]
    pub fn transpose(self) -> Self {
        Self(self.0.transpose())
    }

    /// The `rows × columns` block whose first entry is (`row`, `column`).
    ///
    /// # Errors
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) if it leaves the matrix.
    pub fn submatrix(self, row: usize, column: usize, rows: usize, columns: usize) -> Result<Self> {
        self.0.submatrix([row, column], [rows, columns]).map(Self)
    }

    /// A copy on the host.
    ///
    /// # Errors
    /// When memory runs out or the device fails.
    pub fn to_mat(self) -> Result<Mat<f64>> {
        let mut copy = zeros(self.nrows(), self.ncols())?;
        copy.matrices_mut().assign(self.0)?;
        Ok(copy)
    }
}

impl<'a> MatrixViewMut<'a> {
    /// As [`MatrixView::strided`].
    ///
    /// # Errors
    /// As there, and the longer stride must step over a whole row or column of the shorter.
    pub fn strided(
        values: &'a mut (impl AsVectorMut + ?Sized),
        [rows, columns]: [usize; 2],
        [row_stride, column_stride]: [usize; 2],
    ) -> Result<Self> {
        let geometry =
            |len| Geometry::within(len, [1, rows, columns], [0, row_stride, column_stride]);
        MatricesMut::in_vector(values.writable(), geometry).map(Self)
    }

    /// The same entries, to be read.
    pub fn view(&self) -> MatrixView<'_> {
        MatrixView(self.0.as_ref())
    }

    /// The transpose.
    #[must_use]
    pub fn transpose(self) -> Self {
        Self(self.0.transpose())
    }

    /// As [`MatrixView::submatrix`].
    ///
    /// # Errors
    /// As there.
    pub fn submatrix(self, row: usize, column: usize, rows: usize, columns: usize) -> Result<Self> {
        self.0.submatrix([row, column], [rows, columns]).map(Self)
    }

    /// Overwrites the entries with those of `matrix`, which may lie anywhere.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch), and the device's errors.
    pub fn copy_from(&mut self, matrix: impl AsMatrix) -> Result<()> {
        let (from, (rows, columns)) = (matrix.matrices(), self.0.as_ref().shape());
        check_len("the number of rows of the source", rows, from.shape().0)?;
        check_len("the number of columns of the source", columns, from.shape().1)?;
        self.0.assign(from)
    }
}

impl Sealed for MatrixView<'_> {}

impl AsMatrix for MatrixView<'_> {
    fn matrices(&self) -> Matrices<'_> {
        self.0
    }
}

impl Sealed for MatrixViewMut<'_> {}

impl AsMatrix for MatrixViewMut<'_> {
    fn matrices(&self) -> Matrices<'_> {
        self.0.as_ref()
    }
}

impl AsMatrixMut for MatrixViewMut<'_> {
    fn matrices_mut(&mut self) -> MatricesMut<'_> {
        self.0.reborrow()
    }
}
