//! Xᵀ diag(w) Y of two designs.

mod one_off;

pub use one_off::xt_diag_y;

use super::gpu::Source;
use super::sums::Sums;
use super::{WEIGHTS, cpu};
use crate::blocks::Blocks;
use crate::design::{OnDevice, OnHost};
use crate::matrix::{
    Contents, Matrices, MatricesMut, Strided, check_finite, check_finite_vector, zeros,
};
use crate::{AsMatrixMut, AsVector, Design, Executor, Layout, Result};
use faer::{Mat, MatMut};
use gramlin_core::internal::{check_len, non_finite};
use gramlin_device_runtime::internal::{Call, ExecutorInternals, Operand};
use std::cell::RefCell;

pub(crate) const FIRST: &str = "the first matrix";
pub(crate) const SECOND: &str = "the second matrix";
const PRODUCT: &str = "the weighted product";

impl Design<'_> {
    /// Xᵀ diag(w) Y, where X is this design. Weights may be zero or negative.
    ///
    /// It runs on this design's GPU if either design lies there; one that lies elsewhere is brought
    /// over for each call. The bits do not depend on where the weights lie, on the layouts or on the
    /// number of threads. If either has factors or sparse columns, it runs on the host.
    ///
    /// Neither design is scaled into a copy, and up to 128 columns a side each is read once. Before compute
    /// capability 8, cuBLAS scales 16 MiB of the narrower one at a time.
    ///
    /// ```
    /// use gramlin_linalg_gpu::{Design, Executor, faer::mat};
    ///
    /// let exec = Executor::auto()?;
    /// let x = Design::from_owned(&exec, mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]])?;
    /// let y = Design::from_owned(&exec, mat![[3.0], [4.0], [5.0]])?;
    /// assert_eq!(x.xt_diag_y(&y, &[1.0, -1.0, 2.0])?, mat![[9.0], [16.0]]);
    /// # Ok::<(), gramlin_linalg_gpu::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless Y and the weights have X's rows;
    /// [`Error::NonFinite`](crate::Error::NonFinite), which names the entry of the weights, of X or
    /// of Y, or else an overflow; [`Error::OutOfMemory`](crate::Error::OutOfMemory); and the
    /// device's errors.
    pub fn xt_diag_y(&self, y: &Design, weights: &(impl AsVector + ?Sized)) -> Result<Mat<f64>> {
        check_rows(self.nrows(), y.nrows(), &weights.operand())?;
        let mut product = zeros(self.ncols(), y.ncols())?;
        self.xt_diag_y_into(y, weights, &mut product).map(|()| product)
    }

    /// [`Design::xt_diag_y`], written to `out`. With a [`DeviceMatrix`](crate::DeviceMatrix) or a
    /// view of one, the product stays on the device.
    ///
    /// ```
    /// use gramlin_linalg_gpu::{Design, DeviceMatrix, Executor, faer::mat};
    ///
    /// let exec = Executor::auto()?;
    /// let x = Design::from_owned(&exec, mat![[1.0, 0.0], [1.0, 1.0], [1.0, 2.0]])?;
    /// let y = Design::from_owned(&exec, mat![[3.0], [4.0], [5.0]])?;
    /// let mut product = DeviceMatrix::zeros(&exec, 2, 1)?;
    /// x.xt_diag_y_into(&y, &[1.0, -1.0, 2.0], &mut product)?;
    /// assert_eq!(product.to_mat()?, mat![[9.0], [16.0]]);
    /// # Ok::<(), gramlin_linalg_gpu::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Design::xt_diag_y`], and [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless
    /// `out` has the product's shape. After any other error its entries are unspecified.
    pub fn xt_diag_y_into(
        &self,
        y: &Design,
        weights: &(impl AsVector + ?Sized),
        mut out: impl AsMatrixMut,
    ) -> Result<()> {
        self.write_product(y, &weights.operand(), out.matrices_mut())
    }

    fn write_product(&self, y: &Design, weights: &Operand<f64>, out: MatricesMut) -> Result<()> {
        let (p, q) = (self.ncols(), y.ncols());
        check_rows(self.nrows(), y.nrows(), weights)?;
        check_len("the number of rows of the output", p, out.as_ref().shape().0)?;
        check_len("the number of columns of the output", q, out.as_ref().shape().1)?;
        if p == 0 || q == 0 {
            return Ok(());
        }
        if self.blocks().is_some() || y.blocks().is_some() {
            let (product, mut out) = (Blocks::cross(self, (WEIGHTS, weights), y)?, out);
            return out.write_on_host(Contents::Replaced, |out| {
                out.into_item(0).copy_from(&product);
                Ok(())
            });
        }
        // Either twin may write it, and the CPU's after the other has failed.
        let out = RefCell::new(out);
        let on_host = |x: OnHost, y: OnHost| {
            out.borrow_mut().write_on_host(Contents::Replaced, |out| {
                product_on_host(self.executor(), x, y, weights, out.into_item(0))
            })
        };
        let on_device = |call: &Call, x: OnDevice, y: OnDevice| {
            let add_panels = |mut sums: Sums| {
                x.for_each_panel_with(y, call, |rows, x_panel, y_panel| {
                    let x = Source { panel: x_panel, shift: x.shift };
                    sums.add_rows(call, rows, x, Source { panel: y_panel, shift: y.shift })
                })
            };
            let blame = || x.check_finite(call, FIRST).and_then(|()| y.check_finite(call, SECOND));
            product_on_device(call, weights, &mut out.borrow_mut(), add_panels, blame)
        };
        self.run_with(y, "xt_diag_y", on_host, on_device)
    }
}

pub(super) fn check_second_rows(first: usize, second: usize) -> Result<()> {
    check_len("the number of rows of the second matrix", first, second)
}

fn check_rows(first: usize, second: usize, weights: &Operand<f64>) -> Result<()> {
    check_second_rows(first, second)?;
    check_len("the number of weights", first, weights.len())
}

fn product_on_host(
    executor: &Executor,
    x: OnHost,
    y: OnHost,
    weights: &Operand<f64>,
    mut product: MatMut<f64>,
) -> Result<()> {
    let weights = weights.to_host()?;
    cpu::xt_diag_y(executor.threads(), x, &weights, y, product.as_mut())?;
    if product.is_all_finite() {
        return Ok(());
    }
    check_finite_vector(WEIGHTS, &weights)?;
    check_finite(FIRST, x.x)?;
    check_finite(SECOND, y.x)?;
    Err(non_finite(PRODUCT, None))
}

/// Copies to `out` what `add_panels` sums. If that is not finite, `blame` checks X and Y.
fn product_on_device(
    call: &Call,
    weights: &Operand<f64>,
    out: &mut MatricesMut,
    add_panels: impl FnOnce(Sums) -> Result<()>,
    blame: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (p, q) = out.as_ref().shape();
    let (mut product, mut flag) = (call.scratch(p * q)?, call.mapped_output(1)?);
    add_panels(Sums { weights, product: product.slice_mut(), non_finite: flag.slice_mut() })?;
    let product = Strided::packed(product.slice(), [1, p, q], Layout::ColMajor);
    out.copy_from(call, Matrices::on_gpu(call.gpu(), product))?;
    if flag.read()? == [0] {
        return Ok(());
    }
    check_finite_vector(WEIGHTS, &weights.to_host()?)?;
    blame()?;
    Err(non_finite(PRODUCT, None))
}
