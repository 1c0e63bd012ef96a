//! Products of a few rows of a wide design, a bounded slab of columns at a time.

mod cpu;
mod gpu;

use super::blocks::cpu::Rows;
use crate::matrix::zeros;
use crate::symmetric::mirror_lower;
use crate::{Design, Result};
use faer::{Mat, MatRef};
use gramlin_core::internal::non_finite;
use gramlin_device_runtime::internal::ExecutorInternals;

/// A, the chosen rows of a design, with each column times its scale.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Slabs<'a> {
    /// Ascending.
    pub rows: &'a [usize],
    pub columns: usize,
    pub scale: Option<&'a [f64]>,
}

/// What is done to each entry of A before a product.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Entries {
    Plain,
    Squared,
}

impl Slabs<'_> {
    /// A·Aᵀ, exactly symmetric.
    pub(crate) fn outer_product(self, design: &Design) -> Result<Mat<f64>> {
        if self.rows.is_empty() {
            return zeros(0, 0);
        }
        let threads = design.executor().threads();
        let mut product = Rows::run(
            design,
            "outer_product",
            |x| cpu::lower_outer_product(threads, x, self),
            |call, x| gpu::lower_outer_product(call, x, self),
        )?;
        mirror_lower(product.as_mut());
        finite("the dual matrix", product)
    }

    /// Aᵀ·`factor`.
    pub(crate) fn transpose_mul(
        self,
        design: &Design,
        entries: Entries,
        factor: MatRef<f64>,
    ) -> Result<Mat<f64>> {
        if self.rows.is_empty() || factor.ncols() == 0 {
            return zeros(self.columns, factor.ncols());
        }
        let threads = design.executor().threads();
        let product = Rows::run(
            design,
            "transpose_mul_rows",
            |x| cpu::transpose_mul(threads, x, self, entries, factor),
            |call, x| gpu::transpose_mul(call, x, self, entries, factor),
        )?;
        finite("a product with the design", product)
    }
}

fn finite(what: &'static str, product: Mat<f64>) -> Result<Mat<f64>> {
    if product.is_all_finite() { Ok(product) } else { Err(non_finite(what, None)) }
}
