//! Making a design, which is when it is placed.

use super::panel::{PANEL_ROWS, Panel, stride_for};
use super::repack::repack;
use super::{Copies, Data, Design, Host, Panels};
use crate::cholesky::check_order;
use crate::matrix::{IntoMatRef, Sealed, zeros};
use crate::{AsVector, DeviceVector, Executor, Layout, Placement, Result};
use faer::{Mat, MatRef};
use gramlin_core::Memory;
use gramlin_core::internal::{check_len, checked_size, out_of_memory};
use gramlin_device_runtime::internal::{Call, ExecutorInternals, Operand};
use gramlin_policy::DispatchOp;
use std::sync::Arc;

/// The device's limits hold on the CPU too, so that a shape gives the same error everywhere.
fn check_shape(rows: usize, columns: usize) -> Result<()> {
    check_order("the number of columns", columns)?;
    // With no columns there are still vectors of `rows` entries.
    let row_bytes = stride_for(columns).max(1) * size_of::<f64>();
    checked_size("the design's size in bytes", rows, row_bytes).map(drop)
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

impl<'a> Design<'a> {
    /// Borrows `x`, which may have any strides, and uploads it if it belongs on the GPU.
    ///
    /// On the device it takes n·p entries, with p rounded up to an even number. A design with no
    /// rows or no columns stays on the host on every executor.
    ///
    /// # Errors
    /// [`Error::TooLarge`](crate::Error::TooLarge) above 46,340 columns, or when the size in bytes
    /// overflows. On [`Executor::gpu`], also [`Error::OutOfMemory`](crate::Error::OutOfMemory) and
    /// the device's errors.
    pub fn new(executor: &Executor, x: impl IntoMatRef<'a>) -> Result<Self> {
        Self::place(executor, Host::Borrowed(x.into_mat_ref()))
    }

    fn place(executor: &Executor, host: Host<'a>) -> Result<Self> {
        let x = host.view();
        let (n, p) = x.shape();
        check_shape(n, p)?;
        let upload = |call: &Call| Panels::fill(call, n, p, |panel| panel.upload(call, x));
        let (panels, placement) = if n == 0 || p == 0 {
            (None, executor.placement_of_empty())
        } else {
            executor.place(DispatchOp::XtDiagX { n, p }, upload)?
        };
        let copies = match panels {
            Some(panels) => Copies::Device(panels, executor.may_fall_back().then_some(host)),
            None => Copies::Host(host),
        };
        Ok(Self::assemble(executor, (n, p), copies, placement))
    }

    fn assemble(
        executor: &Executor,
        (rows, columns): (usize, usize),
        copies: Copies<'a>,
        placement: Placement,
    ) -> Self {
        let data = Data { executor: executor.clone(), rows, columns, copies, placement };
        Self { data: Arc::new(data), shift: None }
    }
}

impl Design<'static> {
    /// Like [`Design::new`], but it takes `x`, so that it can be stored or sent anywhere.
    ///
    /// [`Executor::gpu`] drops `x` after the upload. [`Executor::auto`] keeps it to fall back on.
    ///
    /// # Errors
    /// As [`Design::new`].
    pub fn from_owned(executor: &Executor, x: impl OwnedMatrix) -> Result<Self> {
        Self::place(executor, Host::Owned(Box::new(x)))
    }

    /// Copies a packed `rows × columns` matrix out of `x`. If that is on the executor's GPU, the
    /// design is too, nothing crosses the bus, and there is no host copy to fall back on.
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
        match x.operand() {
            Operand::Device { gpu, slice } if len > 0 && executor.owns(gpu) => {
                let (row_stride, column_stride) = match layout {
                    Layout::RowMajor => (columns, 1),
                    Layout::ColMajor => (1, rows),
                };
                let panels = gpu.enter("repack", |call| {
                    Panels::fill(call, rows, columns, |panel| {
                        let source = slice.range(panel.rows().start * row_stride..len);
                        repack(call, source, row_stride, column_stride, panel.view())
                    })
                })?;
                let (copies, placement) =
                    (Copies::Device(panels, None), executor.placement_on(gpu));
                Ok(Self::assemble(executor, (rows, columns), copies, placement))
            }
            // faer would walk the rows of an empty matrix, however many.
            _ if len == 0 => Self::from_owned(executor, zeros(rows, columns)?),
            elsewhere => {
                let (packed, mut owned) = (elsewhere.to_host()?, zeros(rows, columns)?);
                owned.copy_from(match layout {
                    Layout::RowMajor => MatRef::from_row_major_slice(&packed, rows, columns),
                    Layout::ColMajor => MatRef::from_column_major_slice(&packed, rows, columns),
                });
                Self::from_owned(executor, owned)
            }
        }
    }

    /// Uploads `x`, which is not empty, and keeps no hold on it.
    #[cfg(feature = "ndarray")]
    pub(crate) fn upload(executor: &Executor, x: MatRef<f64>) -> Result<Self> {
        let ((n, p), gpu) = (x.shape(), executor.start_gpu()?);
        check_shape(n, p)?;
        let upload = |call: &Call| Panels::fill(call, n, p, |panel| panel.upload(call, x));
        let copies = Copies::Device(gpu.enter("upload", upload)?, None);
        Ok(Self::assemble(executor, (n, p), copies, executor.placement_on(&gpu)))
    }
}

impl Panels {
    /// Allocates every panel before it fills any, so that a design that cannot fit fails quickly.
    pub(super) fn fill(
        call: &Call,
        rows: usize,
        columns: usize,
        fill: impl Fn(&Panel) -> Result<()>,
    ) -> Result<Self> {
        let bytes = rows * stride_for(columns) * size_of::<f64>();
        if bytes > call.card().total_memory() {
            return Err(out_of_memory(Memory::Device, bytes));
        }
        let allocate = |first| Panel::allocate(call, first..rows.min(first + PANEL_ROWS), columns);
        let list = (0..rows).step_by(PANEL_ROWS).map(allocate).collect::<Result<Vec<_>>>()?;
        list.iter().try_for_each(fill)?;
        Ok(Self { gpu: call.gpu().clone(), list })
    }
}
