//! One pass over X for the residuals r = y − b − Xβ and their sums, in doubled precision.
//!
//! X is read as it is stored, since subtracting a shift would round it.

mod cpu;
mod gpu;
mod plan;

use crate::doubled::Doubled;
use crate::{AsVector, Design, Result};
use gramlin_device_runtime::internal::{ExecutorInternals, Operand};

/// b and β for the stored columns.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Model<'a> {
    pub intercept: Doubled,
    pub coefficients: &'a [f64],
}

/// The response and the weights.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Observed<'a> {
    pub y: &'a [f64],
    pub weights: &'a [f64],
    /// The same where the caller has them, which may be on the device. No weights stand for ones.
    pub given: Option<(&'a Operand<'a, f64>, Option<&'a Operand<'a, f64>>)>,
}

/// XᵀWr, then Σ wr and Σ wr².
pub(crate) fn sums(design: &Design, observed: Observed, model: Model) -> Result<Vec<Doubled>> {
    let (threads, Observed { y, weights, given }) = (design.executor().threads(), observed);
    let on_host = (y.operand(), weights.operand());
    let (given_y, given_weights) = given.unwrap_or((&on_host.0, Some(&on_host.1)));
    let sums = design.unshifted().run(
        "gradient",
        |design| cpu::sums(threads, design.x, y, weights, model),
        |call, design| gpu::sums(call, design, given_y, given_weights, model),
    )?;
    Ok(total(&sums, design.ncols() + 2))
}

/// The sum of the rows of `parts`, in order.
pub(crate) fn total(parts: &[Doubled], width: usize) -> Vec<Doubled> {
    let mut sums = vec![Doubled::default(); width];
    parts.chunks(width).for_each(|part| add(&mut sums, part));
    sums
}

pub(crate) fn add(sums: &mut [Doubled], terms: &[Doubled]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = (*sum + *term).normalised());
}
