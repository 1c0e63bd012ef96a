//! A matrix argument, or a batch of them, wherever it lies.

use super::geometry::Geometry;
use super::kernels::{Strided, StridedMut};
use faer::{MatMut, MatRef};
use gramlin_core::internal::invalid_argument;
use gramlin_core::{Layout, Result};
use gramlin_device_runtime::Executor;
use gramlin_device_runtime::internal::{
    Call, Demand, DeviceSlice, ExecutorInternals, Gpu, Operand, Storage,
};
use std::borrow::Cow;
use std::marker::PhantomData;

/// Equally spaced matrices of one shape. A single matrix is a batch of one.
#[derive(Clone, Copy, Debug)]
pub struct Matrices<'a> {
    origin: Origin<'a>,
    geometry: Geometry,
}

/// Matrices with distinct entries, borrowed uniquely.
#[derive(Debug)]
pub struct MatricesMut<'a>(Matrices<'a>);

/// Entry (0, 0) of the first item.
#[derive(Clone, Copy, Debug)]
enum Origin<'a> {
    Host(*mut f64, PhantomData<&'a f64>),
    Device(&'a Gpu, &'a DeviceSlice<f64>),
}

// SAFETY: the pointer stands for a borrow of `f64`s, and only a unique `MatricesMut` writes them.
unsafe impl Send for Origin<'_> {}
// SAFETY: as above.
unsafe impl Sync for Origin<'_> {}

impl<'a> Matrices<'a> {
    /// `geometry` must stay within `values`.
    pub(super) fn in_slice(values: &'a [f64], geometry: Geometry) -> Self {
        Self { origin: Origin::Host(values.as_ptr().cast_mut(), PhantomData), geometry }
    }

    /// Matrices in `vector`, as `geometry` places them given its length. It must stay within that.
    pub(crate) fn in_vector(
        vector: &Operand<'a, f64>,
        geometry: impl FnOnce(usize) -> Result<Geometry>,
    ) -> Result<Self> {
        match *vector {
            Operand::Host(Cow::Borrowed(values)) => {
                Ok(Self::in_slice(values, geometry(values.len())?))
            }
            Operand::Pinned { gpu, host, .. } => {
                gpu.check_usable()?;
                Ok(Self::in_slice(host, geometry(host.len())?))
            }
            Operand::Device { gpu, slice } => {
                Ok(Self::on_gpu(gpu, Strided { data: slice, geometry: geometry(slice.len())? }))
            }
            _ => Err(invalid_argument("vector", "its entries must be next to each other")),
        }
    }

    /// `vector` as a single column.
    pub(crate) fn column(vector: &'a Operand<f64>) -> Result<Self> {
        #[cfg(feature = "ndarray")]
        if let Operand::Strided(view) = vector {
            return Ok(
                crate::IntoMatRef::into_mat_ref(view.view().insert_axis(ndarray::Axis(1))).into()
            );
        }
        Self::in_vector(vector, |len| Ok(Geometry::packed([1, len, 1], Layout::ColMajor)))
    }

    pub(crate) fn on_gpu(gpu: &'a Gpu, Strided { data, geometry }: Strided<'a>) -> Self {
        Self { origin: Origin::Device(gpu, data), geometry }
    }

    pub(crate) fn geometry(self) -> Geometry {
        self.geometry
    }

    /// The rows and columns of an item.
    pub(crate) fn shape(self) -> (usize, usize) {
        (self.geometry.rows, self.geometry.columns)
    }

    pub(crate) fn transpose(self) -> Self {
        Self { geometry: self.geometry.transpose(), ..self }
    }

    pub(crate) fn submatrix(self, start: [usize; 2], [rows, columns]: [usize; 2]) -> Result<Self> {
        let (whole, [row, column]) = (self.shape(), start);
        let fits =
            |start: usize, len, whole| start.checked_add(len).is_some_and(|end| end <= whole);
        if !fits(row, rows, whole.0) || !fits(column, columns, whole.1) {
            let reason = format!(
                "{rows} × {columns} from ({row}, {column}) leaves a {} × {} matrix",
                whole.0, whole.1
            );
            return Err(invalid_argument("submatrix", reason));
        }
        let geometry = Geometry { rows, columns, ..self.geometry };
        let offset = if geometry.is_empty() { 0 } else { geometry.offset(0, row, column) };
        let origin = match self.origin {
            Origin::Host(first, owner) => Origin::Host(first.wrapping_offset(offset), owner),
            Origin::Device(gpu, data) => {
                Origin::Device(gpu, data.range(offset as usize..data.len()))
            }
        };
        Ok(Self { origin, geometry })
    }

    /// The diagonal of each square item, as a column.
    pub(crate) fn diagonal(self) -> Self {
        let row_stride = self.geometry.row_stride.wrapping_add(self.geometry.column_stride);
        let columns = self.geometry.columns.min(1);
        Self { geometry: Geometry { columns, row_stride, ..self.geometry }, ..self }
    }

    /// The GPU that holds them and their place there, or `None` on the host.
    pub(crate) fn device(self) -> Option<(&'a Gpu, Strided<'a>)> {
        match self.origin {
            Origin::Host(..) => None,
            Origin::Device(gpu, data) => Some((gpu, Strided { data, geometry: self.geometry })),
        }
    }

    /// # Panics
    /// If they are on a device or there is no such item, which is a bug in gramlin.
    fn host_item(self, item: usize) -> *mut f64 {
        match self.origin {
            Origin::Host(first, _) if item < self.geometry.count => {
                first.wrapping_offset(self.geometry.offset(item, 0, 0))
            }
            _ => unreachable!("item {item} of {self:?} is not on the host"),
        }
    }

    /// An item of matrices that are on the host, as [`Self::to_host`] gives them.
    pub(crate) fn item(self, item: usize) -> MatRef<'a, f64> {
        let Geometry { rows, columns, row_stride, column_stride, .. } = self.geometry;
        let first = self.host_item(item);
        // SAFETY: the geometry stays within entries that are borrowed for 'a.
        unsafe { MatRef::from_raw_parts(first, rows, columns, row_stride, column_stride) }
    }

    /// The entries of matrices that are on the host and not empty, if they have no gaps.
    pub(super) fn as_slice(self) -> Option<&'a [f64]> {
        let is_packed = self.geometry.is_packed() || self.geometry.transpose().is_packed();
        let len = self.geometry.bytes() / size_of::<f64>();
        // SAFETY: packed entries fill that range, and they are borrowed for 'a.
        is_packed.then(|| unsafe { std::slice::from_raw_parts(self.host_item(0), len) })
    }

    /// Adds one pass over these entries to `demand`, by where they lie.
    pub(crate) fn add_to(self, demand: Demand, executor: &Executor) -> Demand {
        match self.origin {
            Origin::Device(gpu, _) if executor.owns(gpu) => demand.resident(self.geometry.bytes()),
            _ => demand.upload(self.geometry.bytes()),
        }
    }

    /// [`Self::add_to`] for entries that must be on the device all at once.
    pub(crate) fn add_whole_to(self, demand: Demand, executor: &Executor) -> Demand {
        let is_there = self.device().is_some_and(|(gpu, _)| executor.owns(gpu));
        self.add_to(demand, executor).occupies(if is_there { 0 } else { self.geometry.bytes() })
    }
}

impl<'a> From<MatRef<'a, f64>> for Matrices<'a> {
    fn from(matrix: MatRef<'a, f64>) -> Self {
        let ((rows, columns), row_stride, column_stride) =
            (matrix.shape(), matrix.row_stride(), matrix.col_stride());
        let geometry =
            Geometry { count: 1, rows, columns, item_stride: 0, row_stride, column_stride };
        Self { origin: Origin::Host(matrix.as_ptr().cast_mut(), PhantomData), geometry }
    }
}

impl<'a> MatricesMut<'a> {
    /// As [`Matrices::in_vector`]. Overlapping entries are refused.
    pub(crate) fn in_vector(
        vector: Storage<'a, f64>,
        geometry: impl FnOnce(usize) -> Result<Geometry>,
    ) -> Result<Self> {
        let (origin, len) = match vector {
            Storage::Host(values) => (Origin::Host(values.as_mut_ptr(), PhantomData), values.len()),
            Storage::Device { gpu, slice } => (Origin::Device(gpu, &*slice), slice.len()),
        };
        let geometry = geometry(len)?;
        geometry.check_distinct().map(|()| Self(Matrices { origin, geometry }))
    }

    pub(crate) fn on_gpu(gpu: &'a Gpu, StridedMut { data, geometry }: StridedMut<'a>) -> Self {
        Self(Matrices::on_gpu(gpu, Strided { data, geometry }))
    }

    /// Their place on this call's device, if that is where they are.
    pub(crate) fn within(&mut self, call: &Call) -> Option<StridedMut<'_>> {
        let Strided { data, geometry } = self.0.within(call)?;
        // SAFETY: every constructor takes a unique borrow, which `self` holds.
        let data = unsafe { DeviceSlice::from_raw_parts(data.address(), data.len()) };
        Some(StridedMut { data, geometry })
    }

    pub(crate) fn as_ref(&self) -> Matrices<'_> {
        self.0
    }

    pub(crate) fn reborrow(&mut self) -> MatricesMut<'_> {
        MatricesMut(self.0)
    }

    pub(crate) fn transpose(self) -> Self {
        Self(self.0.transpose())
    }

    pub(crate) fn submatrix(self, start: [usize; 2], shape: [usize; 2]) -> Result<Self> {
        self.0.submatrix(start, shape).map(Self)
    }

    /// Runs of `len` items of matrices that are on the host, each with the index of its first.
    pub(crate) fn runs(self, len: usize) -> impl ExactSizeIterator<Item = (usize, Self)> + Send {
        let (whole, count) = (self.0, self.0.geometry.count);
        (0..count).step_by(len).map(move |first| {
            let geometry = Geometry { count: len.min(count - first), ..whole.geometry };
            let origin = Origin::Host(whole.host_item(first), PhantomData);
            (first, Self(Matrices { origin, geometry }))
        })
    }

    /// The items of matrices that are on the host.
    pub(crate) fn items(self) -> impl ExactSizeIterator<Item = MatMut<'a, f64>> + Send {
        (0..self.0.geometry.count).map(move |item| Self(self.0).into_item(item))
    }

    /// An item of matrices that are on the host.
    pub(crate) fn into_item(self, item: usize) -> MatMut<'a, f64> {
        let Geometry { rows, columns, row_stride, column_stride, .. } = self.0.geometry;
        let first = self.0.host_item(item);
        // SAFETY: the entries are distinct, within and between items, and uniquely borrowed for 'a.
        unsafe { MatMut::from_raw_parts_mut(first, rows, columns, row_stride, column_stride) }
    }
}

impl<'a> From<MatMut<'a, f64>> for MatricesMut<'a> {
    fn from(matrix: MatMut<'a, f64>) -> Self {
        let origin = Origin::Host(matrix.as_ptr_mut(), PhantomData);
        Self(Matrices { origin, geometry: Matrices::from(matrix.as_ref()).geometry })
    }
}
