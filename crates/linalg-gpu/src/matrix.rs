//! Matrices: how they are passed, made, checked and moved between the sides.

mod batch;
mod device;
mod finite;
mod geometry;
mod kernels;
mod operand;
mod staging;
mod traits;
mod transfer;
mod view;

pub use batch::{MatrixBatch, MatrixBatchMut};
pub use device::DeviceMatrix;
pub(crate) use geometry::{Geometry, Part, checked_len};
pub(crate) use kernels::{Strided, StridedMut};
pub(crate) use operand::{Matrices, MatricesMut};
pub(crate) use staging::{BlasMatrix, BlasOutput, Contents};
pub use traits::{AsMatrix, AsMatrixMut};
pub use view::{MatrixView, MatrixViewMut};

use faer::{Mat, MatMut, MatRef};
use gramlin_core::internal::{checked_size, non_finite, out_of_memory};
use gramlin_core::{Memory, Place, Result};
use gramlin_device_runtime::internal::{Call, DeviceSlice};

/// An [`AsMatrix`] in host memory that can stay borrowed after the call: a view of a matrix,
/// or a reference to one, of faer's or, with their features, of ndarray's or nalgebra's. The trait is sealed.
pub trait IntoMatRef<'a>: AsMatrix {
    /// The same entries as a faer view.
    fn into_mat_ref(self) -> MatRef<'a, f64>;
}

pub trait Sealed {}

impl Sealed for MatRef<'_, f64> {}

impl<'a> IntoMatRef<'a> for MatRef<'a, f64> {
    fn into_mat_ref(self) -> MatRef<'a, f64> {
        self
    }
}

impl<'a> IntoMatRef<'a> for &'a Mat<f64> {
    fn into_mat_ref(self) -> MatRef<'a, f64> {
        self.as_ref()
    }
}

/// A matrix of zeros, or an error where `Mat::zeros` would abort.
pub fn zeros(rows: usize, columns: usize) -> Result<Mat<f64>> {
    let what = "a matrix's size";
    let bytes = checked_size(what, checked_size(what, rows, columns)?, size_of::<f64>())?;
    let mut matrix = Mat::new();
    matrix.try_reserve(rows, columns).map_err(|_| out_of_memory(Memory::Host, bytes))?;
    if bytes == 0 {
        // SAFETY: there are no entries to initialise. faer would walk the columns, however many.
        unsafe { matrix.set_dims(rows, columns) };
    } else {
        matrix.resize_with(rows, columns, |_, _| 0.0);
    }
    Ok(matrix)
}

/// The first NaN or infinity in row order, whatever the layout.
pub(crate) fn first_non_finite(matrix: MatRef<f64>) -> Option<(usize, usize)> {
    // Bands of rows stay in cache, so a search by rows is quick on columns too.
    const BAND: usize = 256;
    if matrix.ncols() == 0 {
        return None;
    }
    (0..matrix.nrows()).step_by(BAND).find_map(|first| {
        let band = matrix.subrows(first, BAND.min(matrix.nrows() - first));
        if band.is_all_finite() {
            return None;
        }
        let mut rows = (first..).zip(band.row_iter());
        rows.find_map(|(i, row)| Some((i, row.iter().position(|entry| !entry.is_finite())?)))
    })
}

/// Names the first NaN or infinity as an entry of `what`.
pub fn check_finite(what: &'static str, matrix: MatRef<f64>) -> Result<()> {
    match first_non_finite(matrix) {
        Some((row, column)) => Err(non_finite(what, Some(Place::Entry(row, column)))),
        None => Ok(()),
    }
}

/// Names the first NaN or infinity as an index into `what`.
pub fn check_finite_vector(what: &'static str, vector: &[f64]) -> Result<()> {
    match vector.iter().position(|entry| !entry.is_finite()) {
        Some(index) => Err(non_finite(what, Some(Place::Index(index)))),
        None => Ok(()),
    }
}

/// Queues a copy of `from` to `to`, packed by columns.
pub fn upload_matrix(call: &Call, to: &mut DeviceSlice<f64>, from: MatRef<f64>) -> Result<()> {
    Matrices::from(from).pack_on_device(call, to)
}

/// Copies `from`, packed by columns, into `to`, and waits.
pub fn download_matrix(call: &Call, from: &DeviceSlice<f64>, to: MatMut<f64>) -> Result<()> {
    MatricesMut::from(to).unpack_from_device(call, from)
}
