//! Designs from a matrix that is already on the device.

use super::check_shape;
use crate::design::panels::{Lent, Panels};
use crate::design::repack::repack;
use crate::matrix::zeros;
use crate::{AsVector, Design, DeviceVector, Executor, Layout, Result};
use faer::MatRef;
use gramlin_core::internal::check_len;
use gramlin_device_runtime::internal::{ExecutorInternals, Operand};
use std::borrow::Cow;

impl Design<'static> {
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
        check_packed(x, rows, columns)?;
        if x.is_empty() {
            // faer would walk the rows of an empty matrix, however many.
            return Self::from_owned(executor, zeros(rows, columns)?);
        }
        let x = x.operand();
        if let Operand::Device { gpu, slice } = x
            && executor.owns(gpu)
        {
            let strides = strides(rows, columns, layout);
            let whole = gpu.enter("repack", |call| {
                let split = super::split_for(call, (rows, columns), |rows| {
                    crate::gram::scratch_bytes(call.card(), rows, columns)
                })?;
                if split.resident_rows < rows {
                    return Ok(None);
                }
                let mut panels = Panels::allocate(call, (rows, columns), split)?;
                for panel in &mut panels.list {
                    let source = slice.range(panel.rows().start * strides.0..slice.len());
                    repack(call, source, strides, columns, panel.data_mut())?;
                }
                Ok(Some(panels))
            })?;
            if let Some(panels) = whole {
                return Ok(Self::resident(executor, panels));
            }
        }
        let (packed, mut owned) = (x.to_host()?, zeros(rows, columns)?);
        owned.copy_from(view(&packed, rows, columns, layout));
        Self::from_owned(executor, owned)
    }
}

impl<'a> Design<'a> {
    /// Like [`Design::from_device`], but it borrows `x` and takes no room for a copy.
    ///
    /// Rows of an even number of entries, or a single column, are read in place. Any other matrix is
    /// rearranged in scratch by each operation, 32 MiB at a time, so copy it if there is room. A
    /// vector on the host is borrowed as by [`Design::new`], and one on another GPU is copied.
    ///
    /// # Errors
    /// As [`Design::from_device`].
    ///
    /// ```
    /// use gramlin_linalg_gpu::{Design, DeviceVector, Executor, Layout};
    ///
    /// let exec = Executor::auto()?;
    /// let x = DeviceVector::from_slice(&exec, &[1.0, 2.0, 3.0, 4.0])?;
    /// let design = Design::borrow_device(&exec, &x, 2, 2, Layout::RowMajor)?;
    /// assert_eq!(design.mul(&[1.0, 1.0])?, [3.0, 7.0]);
    /// # Ok::<(), gramlin_linalg_gpu::Error>(())
    /// ```
    pub fn borrow_device(
        executor: &Executor,
        x: &'a DeviceVector,
        rows: usize,
        columns: usize,
        layout: Layout,
    ) -> Result<Self> {
        check_packed(x, rows, columns)?;
        match x.operand() {
            Operand::Device { gpu, slice } if executor.owns(gpu) && !x.is_empty() => {
                gpu.check_usable()?;
                let lent = Lent { entries: slice, strides: strides(rows, columns, layout) };
                Ok(Self::resident(executor, Panels::lent(gpu, (rows, columns), lent)))
            }
            Operand::Host(Cow::Borrowed(packed)) if !x.is_empty() => {
                Self::new(executor, view(packed, rows, columns, layout))
            }
            _ => Design::from_device(executor, x, rows, columns, layout),
        }
    }
}

fn check_packed(x: &DeviceVector, rows: usize, columns: usize) -> Result<()> {
    check_shape(rows, columns)?;
    check_len("the length of the packed matrix", rows * columns, x.len())
}

fn strides(rows: usize, columns: usize, layout: Layout) -> (usize, usize) {
    match layout {
        Layout::RowMajor => (columns, 1),
        Layout::ColMajor => (1, rows),
    }
}

fn view(packed: &[f64], rows: usize, columns: usize, layout: Layout) -> MatRef<'_, f64> {
    match layout {
        Layout::RowMajor => MatRef::from_row_major_slice(packed, rows, columns),
        Layout::ColMajor => MatRef::from_column_major_slice(packed, rows, columns),
    }
}
