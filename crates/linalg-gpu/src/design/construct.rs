//! Making a design, which is when it is placed.

use super::panel::row_bytes;
use super::panels::split_for;
use super::repack::repack;
use super::source::Source;
use super::{Copies, Data, Design, DesignBuilder, Host, Panels};
use crate::cholesky::check_order;
use crate::matrix::{IntoMatRef, Sealed, zeros};
use crate::{AsVector, DeviceVector, Executor, Layout, Placement, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::{check_len, checked_size};
use gramlin_device_runtime::internal::{Call, ExecutorInternals, Operand, pinning_gpu};
use gramlin_policy::DispatchOp;
use gramlin_policy::internal::Demand;
use std::sync::Arc;

/// The device's limits hold on the CPU too, so that a shape gives the same error everywhere.
fn check_shape(rows: usize, columns: usize) -> Result<()> {
    check_order("the number of columns", columns)?;
    // With no columns there are still vectors of `rows` entries.
    checked_size("the design's size in bytes", rows, row_bytes(columns.max(1))).map(drop)
}

/// A matrix that a design can own: a faer `Mat`, with the `ndarray` feature an `Array2`, or either
/// in an `Arc`. The trait is sealed.
pub trait OwnedMatrix: Sealed + Send + Sync + 'static {
    #[doc(hidden)]
    fn view(&self) -> MatRef<'_, f64>;
}

impl Sealed for Mat<f64> {}

impl OwnedMatrix for Mat<f64> {
    fn view(&self) -> MatRef<'_, f64> {
        self.as_ref()
    }
}

impl<M: OwnedMatrix> Sealed for Arc<M> {}

impl<M: OwnedMatrix> OwnedMatrix for Arc<M> {
    fn view(&self) -> MatRef<'_, f64> {
        (**self).view()
    }
}

/// `demand`, with `rows` of the rows of `x` crossing the bus at each use.
pub(crate) fn sending(demand: Demand, executor: &Executor, x: MatRef<f64>, rows: usize) -> Demand {
    let bytes = rows.saturating_mul(row_bytes(x.ncols()));
    let is_pinned = pinning_gpu(executor, x.as_ptr()).is_some();
    if Source::new(x, is_pinned).is_direct() { demand.pinned(bytes) } else { demand.upload(bytes) }
}

impl DesignBuilder {
    pub(super) fn place(self, host: Host<'_>) -> Result<Design<'_>> {
        let (x, executor) = (host.view(), &self.executor);
        let (n, p) = x.shape();
        check_shape(n, p)?;
        let (panels, placement) =
            if n == 0 || p == 0 { (None, executor.placement_of_empty()) } else { self.upload(x)? };
        let copies = match panels {
            Some(panels) => {
                let keeps_host = panels.streams() || executor.may_fall_back();
                Copies::Device(panels, keeps_host.then_some(host))
            }
            None => Copies::Host(host),
        };
        Ok(self.assemble((n, p), copies, placement))
    }

    /// Only a started GPU can say what fits. So the policy first hears the best case, and hears
    /// again if rows must stream.
    fn upload(&self, x: MatRef<f64>) -> Result<(Option<Panels>, Placement)> {
        let upload = |call: &Call, split| Panels::upload(call, x, split, &self.progress);
        let mut streaming = None;
        let (whole, placement) = self.executor.place(self.demand(x, x.nrows()), |call| {
            let split = split_for(call, x.shape())?;
            streaming = Some(split).filter(|split| split.resident_rows < x.nrows());
            streaming.is_none().then(|| upload(call, split)).transpose()
        })?;
        let (Some(None), Some(split)) = (&whole, streaming) else {
            return Ok((whole.flatten(), placement));
        };
        self.executor.place(self.demand(x, split.resident_rows), |call| upload(call, split))
    }

    fn demand(&self, x: MatRef<f64>, resident_rows: usize) -> Demand {
        let (n, p) = x.shape();
        let gram = Demand::new(DispatchOp::XtDiagX { n, p })
            .upload(n * size_of::<f64>())
            .download(p * p * size_of::<f64>())
            .one_off_upload(resident_rows * row_bytes(p))
            .expected_uses(self.uses);
        sending(gram, &self.executor, x, n - resident_rows)
    }

    fn assemble(
        self,
        (rows, columns): (usize, usize),
        copies: Copies<'_>,
        placement: Placement,
    ) -> Design<'_> {
        let Self { executor, progress, .. } = self;
        let pinned_by = copies.host().and_then(|host| pinning_gpu(&executor, host.view().as_ptr()));
        let data = Data { executor, rows, columns, copies, placement, progress, pinned_by };
        Design { data: Arc::new(data), shift: None }
    }
}

impl<'a> Design<'a> {
    /// Borrows `x`, which may have any strides, and uploads it if it belongs on the GPU.
    ///
    /// On the device it takes n·p entries, with p rounded up to an even number. Rows that do not
    /// fit stay in `x`, and every operation streams them. A view of a
    /// [`PinnedVector`](crate::PinnedVector) of this executor goes up from where it lies. A design
    /// with no rows or no columns stays on the host on every executor.
    ///
    /// # Errors
    /// [`Error::TooLarge`](crate::Error::TooLarge) above 46,340 columns, or when the size in bytes
    /// overflows. On [`Executor::gpu`], also the device's errors, and
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if there is not even room to stream.
    pub fn new(executor: &Executor, x: impl IntoMatRef<'a>) -> Result<Self> {
        Self::builder(executor).build(x)
    }

    /// For a design with options: its expected uses, and a callback for progress.
    pub fn builder(executor: &Executor) -> DesignBuilder {
        DesignBuilder::new(executor)
    }
}

impl Design<'static> {
    /// Like [`Design::new`], but it takes `x`, so that it can be stored or sent anywhere.
    ///
    /// [`Executor::gpu`] drops `x` after the upload, unless rows must stream from it.
    /// [`Executor::auto`] always keeps it, to fall back on.
    ///
    /// # Errors
    /// As [`Design::new`].
    pub fn from_owned(executor: &Executor, x: impl OwnedMatrix) -> Result<Self> {
        Self::builder(executor).build_owned(x)
    }

    /// Copies a packed `rows × columns` matrix out of `x`. If that is on the executor's GPU, the
    /// design is too, nothing crosses the bus, and there is no host copy to fall back on. Only if
    /// the card has no room for the copy is it made on the host, and placed like any other.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless `x` has `rows · columns`
    /// entries, and those of [`Design::new`].
    pub fn from_device(
        executor: &Executor,
        x: &DeviceVector,
        rows: usize,
        columns: usize,
        layout: Layout,
    ) -> Result<Self> {
        check_shape(rows, columns)?;
        let len = rows * columns;
        check_len("the length of the packed matrix", len, x.len())?;
        if len == 0 {
            // faer would walk the rows of an empty matrix, however many.
            return Self::from_owned(executor, zeros(rows, columns)?);
        }
        let x = x.operand();
        if let Operand::Device { gpu, slice } = x
            && executor.owns(gpu)
        {
            let (row_stride, column_stride) = match layout {
                Layout::RowMajor => (columns, 1),
                Layout::ColMajor => (1, rows),
            };
            let whole = gpu.enter("repack", |call| {
                let split = split_for(call, (rows, columns))?;
                if split.resident_rows < rows {
                    return Ok(None);
                }
                let mut panels = Panels::allocate(call, (rows, columns), split)?;
                for panel in &mut panels.list {
                    let source = slice.range(panel.rows().start * row_stride..len);
                    repack(call, source, (row_stride, column_stride), columns, panel.data_mut())?;
                }
                Ok(Some(panels))
            })?;
            if let Some(panels) = whole {
                return Ok(Self::resident(executor, panels));
            }
        }
        let (packed, mut owned) = (x.to_host()?, zeros(rows, columns)?);
        owned.copy_from(match layout {
            Layout::RowMajor => MatRef::from_row_major_slice(&packed, rows, columns),
            Layout::ColMajor => MatRef::from_column_major_slice(&packed, rows, columns),
        });
        Self::from_owned(executor, owned)
    }

    /// Uploads all of `x`, which is not empty, and keeps no hold on it.
    #[cfg(feature = "ndarray")]
    pub(crate) fn upload(executor: &Executor, x: MatRef<f64>) -> Result<Self> {
        let ((n, p), gpu) = (x.shape(), executor.start_gpu()?);
        check_shape(n, p)?;
        let whole = super::Split::whole(n, p, usize::MAX);
        let panels = gpu.enter("upload", |call| Panels::upload(call, x, whole, &<_>::default()))?;
        Ok(Self::resident(executor, panels))
    }

    fn resident(executor: &Executor, panels: Panels) -> Self {
        let (shape, placement) =
            ((panels.rows, panels.columns), executor.placement_on(&panels.gpu));
        Self::builder(executor).assemble(shape, Copies::Device(panels, None), placement)
    }
}
