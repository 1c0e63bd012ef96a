//! Products of a design with a vector.

pub(crate) mod cpu;
pub(crate) mod gpu;
mod plan;

use crate::design::{OnDevice, OnHost};
use crate::matrix::check_finite_vector;
use crate::{AsVector, AsVectorMut, Design, Result};
use gramlin_core::internal::{check_len, zeroed_vec};
use gramlin_device_runtime::internal::{Call, DeviceSlice, ExecutorInternals, Operand, Storage};
use std::cell::RefCell;

pub(crate) const PRODUCT: &str = "the product";
pub(crate) const BETA: &str = "the coefficients";
pub(crate) const V: &str = "the vector";

impl Design<'_> {
    /// Xβ, on the host.
    ///
    /// # Errors
    /// [`Error::ShapeMismatch`](crate::Error::ShapeMismatch) unless `beta` has p entries;
    /// [`Error::NonFinite`](crate::Error::NonFinite), which names the entry of `beta` or of X, or
    /// else an overflow; and the device's errors.
    pub fn mul(&self, beta: &(impl AsVector + ?Sized)) -> Result<Vec<f64>> {
        let beta = self.coefficients(beta)?;
        let mut product = zeroed_vec(self.nrows())?;
        self.mul_to(&beta, Storage::Host(&mut product)).map(|()| product)
    }

    /// Xβ, written to `out`. When that lies with the design, only β crosses the bus.
    ///
    /// # Errors
    /// As [`Design::mul`], and `out` must have n entries. They are unspecified after a failure.
    pub fn mul_into(
        &self,
        beta: &(impl AsVector + ?Sized),
        out: &mut (impl AsVectorMut + ?Sized),
    ) -> Result<()> {
        let beta = self.coefficients(beta)?;
        check_len("the length of the output", self.nrows(), out.operand().len())?;
        self.mul_to(&beta, out.writable())
    }

    /// Xᵀv.
    ///
    /// # Errors
    /// As [`Design::mul`], with n entries in `v`.
    pub fn transpose_mul(&self, v: &(impl AsVector + ?Sized)) -> Result<Vec<f64>> {
        let (v, p) = (v.operand(), self.ncols());
        check_len("the length of the vector", self.nrows(), v.len())?;
        if let Some(blocks) = self.blocks() {
            return blocks.transpose_mul(&v);
        }
        let on_host = |design: OnHost| {
            let (v, threads, mut product) =
                (v.to_host()?, self.executor().threads(), zeroed_vec(p)?);
            cpu::transpose_mul(threads, design.x, design.shift, &v, &mut product)?;
            check_on_host(design, &product, V, &v).map(|()| product)
        };
        let on_device = |call: &Call, design: OnDevice| {
            let (mut sum, mut non_finite) = (call.scratch(p)?, call.mapped_output(1)?);
            design.for_each_panel(call, |rows, view| {
                let (accumulate, staged) = (rows.start > 0, v.stage(call, rows, true)?);
                let (v, sum, flag) = (staged.slice(), sum.slice_mut(), non_finite.slice_mut());
                gpu::add_transpose_mul(call, view, design.shift, v, sum, accumulate, flag)
            })?;
            let product = call.fetch(sum.slice())?.read()?.to_vec();
            check_on_device(call, design, non_finite.read()?, V, &v).map(|()| product)
        };
        self.run("transpose_mul", on_host, on_device)
    }

    fn coefficients<'b>(&self, beta: &'b (impl AsVector + ?Sized)) -> Result<Operand<'b, f64>> {
        let beta = beta.operand();
        check_len("the number of coefficients", self.ncols(), beta.len()).map(|()| beta)
    }

    fn mul_to(&self, beta: &Operand<f64>, out: Storage<f64>) -> Result<()> {
        if let Some(blocks) = self.blocks() {
            return blocks.mul_to(beta, out);
        }
        // Either twin may write it, and the CPU's runs after the GPU's has failed.
        let out = RefCell::new(out);
        let on_host = |design: OnHost| {
            let (beta, threads) = (beta.to_host()?, self.executor().threads());
            out.borrow_mut().write_on_host(|product| {
                cpu::mul(threads, design.x, design.shift, &beta, product)?;
                check_on_host(design, product, BETA, &beta)
            })
        };
        let on_device = |call: &Call, design: OnDevice| {
            let (staged, mut non_finite) =
                (beta.stage(call, 0..beta.len(), false)?, call.mapped_output(1)?);
            let (coefficients, flag) = (staged.slice(), non_finite.slice_mut());
            for run in design.runs() {
                let first = run.start;
                let multiply = |product: &mut DeviceSlice<f64>| {
                    design.for_each_panel_in(run.clone(), call, |rows, view| {
                        let part = product.range_mut(rows.start - first..rows.end - first);
                        gpu::mul(call, view, design.shift, coefficients, part, flag)
                    })
                };
                out.borrow_mut().write_on_device(call, run.clone(), multiply)?;
            }
            check_on_device(call, design, non_finite.read()?, BETA, beta)
        };
        self.run("mul", on_host, on_device)
    }
}

fn check_on_host(
    design: OnHost,
    product: &[f64],
    what: &'static str,
    factor: &[f64],
) -> Result<()> {
    // No early exit, so that it vectorises.
    if product.iter().fold(true, |finite, entry| finite & entry.is_finite()) {
        return Ok(());
    }
    check_finite_vector(what, factor)?;
    Err(design.blame(PRODUCT))
}

fn check_on_device(
    call: &Call,
    design: OnDevice,
    non_finite: &[u32],
    what: &'static str,
    factor: &Operand<f64>,
) -> Result<()> {
    if non_finite == [0] {
        return Ok(());
    }
    check_finite_vector(what, &factor.to_host()?)?;
    Err(design.blame(call, PRODUCT))
}
