//! A matrix in the executor's own memory.

use super::{
    AsMatrix, AsMatrixMut, Geometry, Matrices, MatricesMut, MatrixView, MatrixViewMut, Sealed,
    checked_len,
};
use crate::{AsVector, AsVectorMut, DeviceVector, Executor, Layout, Result};
use faer::Mat;
use gramlin_core::internal::{check_len, zeroed_vec};
use gramlin_device_runtime::internal::{ExecutorInternals, device_vector_on_host};

/// A matrix that stays where the executor works: in GPU memory, or on the CPU in plain memory.
///
/// It is a [`DeviceVector`] packed by columns, and is placed by the same rule.
///
/// ```
/// use gramlin_linalg_gpu::{DeviceMatrix, Executor, faer::mat};
///
/// let mut a = DeviceMatrix::zeros(&Executor::auto()?, 2, 2)?;
/// a.view_mut().submatrix(1, 0, 1, 2)?.copy_from(mat![[3.0, 4.0]])?;
/// assert_eq!(a.to_mat()?, mat![[0.0, 0.0], [3.0, 4.0]]);
/// # Ok::<(), gramlin_linalg_gpu::Error>(())
/// ```
#[derive(Debug)]
pub struct DeviceMatrix {
    entries: DeviceVector,
    rows: usize,
    columns: usize,
}

impl DeviceMatrix {
    /// A matrix of zeros.
    ///
    /// # Errors
    /// When the size overflows, memory runs out or the device fails. After the device's errors
    /// [`Executor::auto`] uses plain memory.
    pub fn zeros(executor: &Executor, rows: usize, columns: usize) -> Result<Self> {
        let entries = DeviceVector::zeros(executor, checked_len([1, rows, columns])?)?;
        Ok(Self { entries, rows, columns })
    }

    /// A copy of `matrix`.
    ///
    /// # Errors
    /// As [`Self::zeros`].
    pub fn from_matrix(executor: &Executor, matrix: impl AsMatrix) -> Result<Self> {
        let (from, (rows, columns)) = (matrix.matrices(), matrix.matrices().shape());
        let mut copy = Self::zeros(executor, rows, columns)?;
        let outcome = copy.matrices_mut().assign(from);
        if !copy.is_on_gpu() {
            return outcome.map(|()| copy);
        }
        executor.or_on_cpu(outcome, || {
            copy.entries = device_vector_on_host(zeroed_vec(copy.entries.len())?);
            copy.matrices_mut().assign(from)
        })?;
        Ok(copy)
    }

    /// Takes `entries` as a matrix packed by columns, without a copy.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless there are `rows · columns`.
    pub fn from_vector(entries: DeviceVector, rows: usize, columns: usize) -> Result<Self> {
        let len = checked_len([1, rows, columns])?;
        check_len("the length of the packed matrix", len, entries.len())?;
        Ok(Self { entries, rows, columns })
    }

    /// The entries, packed by columns.
    pub fn as_vector(&self) -> &DeviceVector {
        &self.entries
    }

    /// The entries, packed by columns, without a copy.
    pub fn into_vector(self) -> DeviceVector {
        self.entries
    }

    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn ncols(&self) -> usize {
        self.columns
    }

    /// Whether it is in GPU memory.
    pub fn is_on_gpu(&self) -> bool {
        self.entries.is_on_gpu()
    }

    /// A view, to transpose or to take a block of.
    pub fn view(&self) -> MatrixView<'_> {
        MatrixView(self.matrices())
    }

    /// A view that can be written.
    pub fn view_mut(&mut self) -> MatrixViewMut<'_> {
        MatrixViewMut(self.matrices_mut())
    }

    /// A copy on the host.
    ///
    /// # Errors
    /// When memory runs out or the device fails.
    pub fn to_mat(&self) -> Result<Mat<f64>> {
        self.view().to_mat()
    }

    fn geometry(&self) -> Geometry {
        Geometry::packed([1, self.rows, self.columns], Layout::ColMajor)
    }
}

const PACKED: &str = "a device vector has no gaps, and packed entries are distinct";

impl Sealed for DeviceMatrix {}

impl AsMatrix for DeviceMatrix {
    fn matrices(&self) -> Matrices<'_> {
        Matrices::in_vector(&self.entries.operand(), |_| Ok(self.geometry())).expect(PACKED)
    }
}

impl AsMatrixMut for DeviceMatrix {
    fn matrices_mut(&mut self) -> MatricesMut<'_> {
        let geometry = self.geometry();
        MatricesMut::in_vector(self.entries.writable(), |_| Ok(geometry)).expect(PACKED)
    }
}
